"""Opens CSV, JSON Lines, Parquet and Delta as one kind of table, without interpreting a value."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from typing import Any

from pyspark.sql import Column, DataFrame, DataFrameReader, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StringType, StructField, StructType

from cezij_core.config.base import for_spark
from cezij_core.errors import CezijError
from cezij_core.frames.calendar import plain_name
from cezij_core.spark.intake.files import SourceFiles, decode_head, unreadable_files
from cezij_core.spark.intake.header import Header, find_header, locate_columns

_SPARE_CELLS = 2  # read beyond the header's last column, to notice rows that are too long


@dataclass(frozen=True)
class Table:
    """A source's rows.

    `frame` has the user's columns under plain names, the k-th wanted column again as `_k`, the
    row's `_file`, its `_record` as JSON, and `_malformed`.
    """

    frame: DataFrame
    columns: dict[str, str]  # from the file's names to the frame's
    kind: str  # CSV, JSON Lines, Parquet or Delta
    separators: str = ""


def open_table(spark: SparkSession, location: str, wanted: Sequence[str] = ()) -> Table:
    """Tell the format from the content, and check that each file has the wanted columns."""
    files = SourceFiles(spark, location)
    if files.is_delta():
        return _typed(spark.read.format("delta").load(for_spark(location)), "Delta", wanted, files)
    paths = files.paths()
    if files.head(paths[0]).startswith(b"PAR1"):
        return _typed(_parquet(spark, files, paths), "Parquet", wanted, files)

    def look(path: str) -> Header | list[str] | None:
        head = decode_head(files.head(path), path)
        if re.match(r"\s*\[\s*[{\]]", head):
            raise CezijError(f"{path} is one JSON array. Save it as JSON Lines: an object a line.")
        if head.lstrip().startswith("{"):
            return _json_keys(head)
        return find_header(head, wanted, path) if head.strip() else None

    with ThreadPoolExecutor(8) as pool:
        looks = {path: seen for path, seen in zip(paths, pool.map(look, paths), strict=True)}
    headers = {path: seen for path, seen in looks.items() if isinstance(seen, Header)}
    keys = {path: seen for path, seen in looks.items() if isinstance(seen, list)}
    if headers and keys:
        raise CezijError(f"{location} mixes CSV and JSON. Name the files of one kind with a glob.")
    if headers:
        return _csv(spark, headers, wanted)
    if keys:
        return _json_lines(spark, keys, wanted, location)
    raise CezijError(f"{location} is empty. The export may have failed.")


def quoted(name: str) -> Column:
    return F.col("`" + name.replace("`", "``") + "`")


def _reader(spark: SparkSession) -> DataFrameReader:
    """The paths are already expanded, and a damaged file is an error whatever the cluster says."""
    return spark.read.options(
        __globPaths__="false", ignoreCorruptFiles="false", ignoreMissingFiles="false"
    )


def _parquet(spark: SparkSession, files: SourceFiles, paths: list[str]) -> DataFrame:
    reader = _reader(spark).option("mergeSchema", "true")
    if partitioned := re.match(r"(.*?)/[^/]+=[^/]*/", paths[0][len(files.location) :]):
        reader = reader.option("basePath", for_spark(files.location + partitioned[1]))
    with unreadable_files(files.location):
        frame = reader.parquet(*map(for_spark, paths))
    epoch = F.expr("timestamp_ntz'1970-01-01 00:00:00'")
    return frame.withColumns(
        {
            name: F.timestamp_add(
                "MICROSECOND", F.call_function("div", quoted(name), F.lit(1000)), epoch
            )
            for name in files.local_nanosecond_columns(paths[0])
        }
    )


def _typed(frame: DataFrame, kind: str, wanted: Sequence[str], files: SourceFiles) -> Table:
    cells = list(_leaves(frame.schema))
    rows = frame.withColumn("_malformed", F.lit(False))
    return Table(*_name(rows, cells, wanted, files.location), kind)


def _leaves(
    schema: StructType, parent: Column | None = None, prefix: str = ""
) -> Iterator[tuple[str, Column]]:
    """Name nested fields with points, as in `user.id`."""
    for field in schema:
        cell = quoted(field.name) if parent is None else parent.getField(field.name)
        if isinstance(field.dataType, StructType):
            yield from _leaves(field.dataType, cell, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name, cell


def _csv(spark: SparkSession, headers: dict[str, Header], wanted: Sequence[str]) -> Table:
    """Read files of each layout apart, so that columns are matched by name and never by place."""
    layouts: dict[tuple[str, tuple[str, ...], bool], list[str]] = defaultdict(list)
    for path, header in headers.items():
        layouts[header.separator, header.names, header.multiline].append(path)
    frames = []
    columns: dict[str, str] = {}
    for (separator, names, multiline), paths in layouts.items():
        places = [f"c{place}" for place in range(len(names) + _SPARE_CELLS)]
        rows = _reader(spark).csv(
            [for_spark(path) for path in paths],
            StructType([StructField(place, StringType()) for place in places]),
            sep=separator,
            escape='"',
            multiLine=multiline,
            ignoreLeadingWhiteSpace=True,
            ignoreTrailingWhiteSpace=True,
        )
        titles = {
            "".join(cell.strip(" \t") for cell in line[: len(places)])
            for path in paths
            for line in headers[path].lines
        }
        joined = F.concat_ws("", *map(F.trim, places))
        rows = rows.filter(~joined.isin(sorted(titles - {""})))
        rows = rows.withColumn("_malformed", F.coalesce(*places[len(names) :]).isNotNull())
        cells = [(name, F.col(place)) for name, place in zip(names, places, strict=False)]
        spare = [F.col(place).alias(f"_extra_{place}") for place in places[len(names) :]]
        frame, named = _name(rows, cells, wanted, paths[0], spare)
        frames.append(frame)
        columns |= named
    frame = reduce(lambda one, other: one.unionByName(other, allowMissingColumns=True), frames)
    return Table(frame, columns, "CSV", "".join(sorted({key[0] for key in layouts})))


def _json_keys(head: str) -> list[str]:
    def keys(value: Any, prefix: str) -> Iterator[str]:
        for key, inner in value.items():
            if isinstance(inner, dict):
                yield from keys(inner, f"{prefix}{key}\0")
            else:
                yield prefix + key

    found: dict[str, None] = {}
    for line in head.split("\n"):
        with suppress(ValueError):
            if isinstance(value := json.loads(line), dict):
                found |= dict.fromkeys(keys(value, ""))
    return list(found)


def _json_lines(
    spark: SparkSession, keys: dict[str, list[str]], wanted: Sequence[str], location: str
) -> Table:
    """Every value is read as text. A wanted key may first appear deep in a file."""
    paths = [key.split("\0") for key in dict.fromkeys(k for some in keys.values() for k in some)]
    if not paths:
        raise CezijError(f"{location} is not JSON Lines. Save it with one whole object a line.")
    for name in wanted:
        try:
            locate_columns([".".join(path) for path in paths], [name], location)
        except CezijError:
            paths.append(name.split("."))
    schema = _nest(paths)
    parsed = F.from_json(
        "value",
        StructType([*schema, StructField("_unparsed", StringType())]),
        {"columnNameOfCorruptRecord": "_unparsed"},
    )
    lines = _reader(spark).text([for_spark(path) for path in keys]).filter(F.trim("value") != "")
    rows = lines.withColumn("row", parsed).withColumn("_malformed", F.isnotnull("row._unparsed"))
    cells = list(_leaves(schema, F.col("row")))
    frame, columns = _name(rows, cells, wanted, location, record=F.make_valid_utf8("value"))
    return Table(frame, columns, "JSON Lines")


def _nest(paths: list[list[str]]) -> StructType:
    below: dict[str, list[list[str]]] = defaultdict(list)
    for key, *rest in paths:
        below[key] += [rest] if rest else []
    return StructType(
        [StructField(key, _nest(rest) if rest else StringType()) for key, rest in below.items()]
    )


def _name(
    rows: DataFrame,
    cells: list[tuple[str, Column]],
    wanted: Sequence[str],
    file: str,
    spare: Sequence[Column] = (),
    record: Column | None = None,
) -> tuple[DataFrame, dict[str, str]]:
    plain: dict[str, Column] = {}
    columns: dict[str, str] = {}
    for name, cell in cells:
        alias = plain_name(name)
        while alias in plain:
            alias += "_"
        plain[alias] = cell.alias(alias)
        columns.setdefault(name, alias)
    if record is None:  # In a fixed order, so that a row reads the same in every file.
        record = F.to_json(F.struct(*(plain[alias] for alias in sorted(plain)), *spare))
    places = locate_columns([name for name, _ in cells], wanted, file)
    frame = rows.select(
        *plain.values(),
        *(cells[place][1].alias(f"_{number}") for number, place in enumerate(places)),
        F.col("_metadata.file_name").alias("_file"),
        record.alias("_record"),
        "_malformed",
    )
    return frame, columns
