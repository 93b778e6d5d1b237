"""Finds the header and the separator in the first lines of a text file."""

import csv
import io
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from cezij_core.errors import CezijError, choices
from cezij_core.frames.calendar import plain_name

_SEPARATORS = ",;\t|"
_SEARCHED_ROWS = 50

Rows = list[list[str]]


@dataclass(frozen=True)
class Header:
    separator: str
    names: tuple[str, ...]
    multiline: bool  # some quoted text holds a line break
    lines: tuple[tuple[str, ...], ...]  # the header's own row and the titles above it


def find_header(head: str, wanted: Sequence[str], file: str) -> Header:
    """Take the first row that names the wanted columns, or else the first that looks like one."""
    tables = {mark: _split(head, mark, _SEARCHED_ROWS) for mark in _SEPARATORS}
    keys = {_key(name) for name in wanted}
    named = [
        (mark, number)
        for mark, rows in tables.items()
        for number, row in enumerate(rows)
        if keys and keys <= {_key(cell) for cell in row}
    ]
    if named:
        separator, number = max(named, key=lambda place: _filled(tables[place[0]][place[1]]))
    else:
        separator = max(tables, key=lambda mark: _usual_width(tables[mark]))
        width = _usual_width(tables[separator])
        number = next(n for n, row in enumerate(tables[separator]) if _filled(row) >= width)
    rows = tables[separator][: number + 1]
    names = [cell.strip() for cell in rows[-1]]
    while names and not names[-1]:
        names.pop()
    multiline = '"' in head and _has_line_break(head, separator)
    locate_columns(names, wanted, file)
    return Header(separator, tuple(names), multiline, tuple(map(tuple, rows)))


def locate_columns(names: Sequence[str], wanted: Sequence[str], file: str) -> list[int]:
    """Return the position of each wanted column. Case, spaces and punctuation do not count."""
    positions = []
    for column in wanted:
        found = [n for n, name in enumerate(names) if name == column] or [
            n for n, name in enumerate(names) if _key(name) == _key(column)
        ]
        if len(found) > 1:
            raise CezijError(f"{file} has {len(found)} columns named '{column}'. Rename one.")
        if not found:
            raise CezijError(f"{file} has no column '{column}'. {choices(column, names)}")
        positions.append(found[0])
    return positions


def _key(name: str) -> str:
    return plain_name(name).replace("_", "")


def _split(head: str, separator: str, count: int) -> Rows:
    reader = csv.reader(io.StringIO(head, newline=""), delimiter=separator, skipinitialspace=True)
    return list(islice(reader, count))


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _usual_width(rows: Rows) -> int:
    """The commonest number of filled cells; the larger of two that are as common."""
    widths = Counter(filter(None, map(_filled, rows)))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _has_line_break(head: str, separator: str) -> bool:
    """Whether a quoted cell runs over lines and closes. A stray quote costs its own row only."""
    reader = csv.reader(
        io.StringIO(head, newline=""), delimiter=separator, skipinitialspace=True, strict=True
    )
    try:
        return any(reader.line_num > count for count, _ in enumerate(reader, 1))
    except csv.Error:
        return False
