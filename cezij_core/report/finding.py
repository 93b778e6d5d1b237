"""One finding of the report's opening, and how far to trust it."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Trust:
    """docs/results.md gives the rule behind each grade."""

    grade: Literal["firm", "tentative", "unclear", "counted", "unchecked"]
    why: str


@dataclass(frozen=True)
class Finding:
    topic: str
    anchor: str  # of the section with the evidence
    headline: str
    details: list[str]
    trust: Trust
