"""Puts the findings, tables and figures on one page that needs no network."""

from base64 import b64encode
from dataclasses import dataclass
from hashlib import sha256
from importlib.metadata import version
from itertools import groupby
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from cezij_core.report import tables, wording
from cezij_core.report.abtest_findings import abtest_findings
from cezij_core.report.calendar_axis import within
from cezij_core.report.driver_findings import driver_findings, leaving
from cezij_core.report.drivers import (
    BEHAVIOUR,
    Driver,
    find_drivers,
    overlapping_terms,
    usual_level,
)
from cezij_core.report.finding import Finding
from cezij_core.report.gallery import Plate, draw_plates
from cezij_core.report.outlook_findings import measure_name, outlook_findings, segment_table
from cezij_core.report.results import Results
from cezij_core.report.style import printable

_FILTERS = (
    "change",
    "count",
    "day",
    "decimals",
    "listed",
    "number",
    "p_value",
    "percent",
    "signed",
    "span",
)


@dataclass(frozen=True)
class Report:
    html: str
    plates: list[Plate]


def build_report(results: Results, title: str) -> Report:
    plates = draw_plates(results)
    return Report(
        render_page(results, title, plates), [plate for some in plates.values() for plate in some]
    )


def render_page(results: Results, title: str, plates: dict[str, list[Plate]]) -> str:
    drivers = (
        find_drivers(results.fitted, results.facts, results.baselines) if results.fitted else []
    )
    segments, ahead = segment_table(results), results.table("forecast/daily.csv")
    planned = (
        within(results.promotions, *pd.to_datetime(ahead["date"]).iloc[[0, -1]])
        if "date" in ahead
        else []
    )
    return (
        _templates()
        .get_template("page.html")
        .render(
            title=title,
            version=version("cezij"),
            results=results,
            facts=results.facts,
            fitted=results.fitted,
            findings=_findings(results, drivers),
            plates=plates,
            segments=segments.to_dict("records"),
            planned=planned,
            **_model(results, drivers),
        )
    )


def _findings(results: Results, drivers: list[Driver]) -> list[Finding]:
    return [
        *driver_findings(results, drivers),
        *outlook_findings(results),
        *abtest_findings(results, drivers),
    ]


def _model(results: Results, drivers: list[Driver]) -> dict[str, Any]:
    fitted = results.fitted
    if fitted is None:
        return {}
    moving = [driver for driver in drivers if driver.effects]
    return {
        "titles": wording.part_titles(results.unit),
        "usual": {one["part"]: usual_level(fitted, one["part"]) for one in fitted.account.parts},
        "leaving": leaving(results),
        "driver_groups": [(k, list(some)) for k, some in groupby(moving, lambda d: d.step.group)],
        "idle": [d.step for d in drivers if not d.effects and d.step.group != BEHAVIOUR],
        "overlapping": overlapping_terms(fitted) if results.facts else set(),
        "coefficients": tables.coefficient_tables(results, fitted),
        "random_effects": tables.random_effect_rows(fitted),
        "habits": tables.habits(fitted),
    }


def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("cezij_core.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: value if isinstance(value, Markup) else printable(value),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {name: getattr(wording, name) for name in _FILTERS}
    templates.filters |= {
        "base64": lambda content: Markup(b64encode(content).decode()),
        "sha256": lambda text: sha256(text.encode()).digest(),
        "measure": measure_name,
        "records": lambda frame: frame.to_dict("records"),
    }
    templates.tests["known"] = pd.notna
    return templates
