"""How the results of A/B tests show themselves."""

import textwrap
from collections.abc import Sequence
from html import escape
from importlib import import_module
from typing import Any

import pandas as pd

from cezij_core.frames.abtest.checks import Check


def figures() -> Any:
    """matplotlib takes longer to import than a test takes to run."""
    return import_module("cezij_core.report.abtest_figures")


def format_number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


class Printable:
    """Shows the same paragraphs and tables in a terminal and in a notebook."""

    def _parts(self) -> list[str | pd.DataFrame]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n\n".join(
            "\n".join(textwrap.fill(line, 100, subsequent_indent="  ") for line in part.split("\n"))
            if isinstance(part, str)
            else part.to_string(index=False, na_rep="", float_format=format_number)
            for part in self._parts()
        )

    def _repr_html_(self) -> str:
        return "".join(
            "<p>" + escape(part).replace("\n", "<br>") + "</p>"
            if isinstance(part, str)
            else part.to_html(index=False, na_rep="", float_format=format_number, border=0)
            for part in self._parts()
        )


def remarks(findings: Sequence[Check], *statuses: str) -> list[str]:
    lines = [
        f"{status.capitalize()}: {check.message}"
        for status in statuses
        for check in findings
        if check.status == status
    ]
    return ["\n".join(lines)] if lines else []
