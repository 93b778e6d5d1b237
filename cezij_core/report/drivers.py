"""Coefficients as answers to "what changes, and by how much, if ...?".

A driver is a step in the predictors that a reader can picture, such as a Sunday in place of a
Monday. Its effect on a part is a contrast of the fixed effects, with the other terms held still.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import expit, logit, ndtri

from cezij_core.frames.calendar import WEEKDAYS
from cezij_core.frames.encoding import MISSING, OTHER
from cezij_core.frames.fitted import Fitted
from cezij_core.frames.panel import TODAY, YESTERDAY
from cezij_core.model.parts import AMOUNTS, PARTS
from cezij_core.report.wording import HISTORY_MEANINGS, name, number

Grade = Literal["firm", "likely", "unclear"]

PROMOTIONS, CALENDAR, PLAYERS = "Promotions", "Days of the week", "Kinds of player"
BEHAVIOUR, PREDICTORS = "Earlier behaviour: signals, not levers", "Predictors"
FEW_PLAYERS = 50  # with an event in the part
_FIRM_ERRORS, _FIRM_VOTES = 4.0, 0.75
_REACH = float(ndtri(0.975))
_DOUBLING = math.log(2)
_DOUBLED = {
    "log_age": "days since install",
    "timesince": "days since the last login",
    "log_active_days": "days played so far",
    "log_streak": "days played in a row",
    "log_sessions": "sessions so far",
    "log_engaged_days": "days with engagement so far",
    "yesterday_activity": "play yesterday",
    "yesterday_engagement": "engagement yesterday",
}


@dataclass(frozen=True)
class Step:
    group: str
    label: str
    against: str
    weights: Mapping[str, float]  # the change in each term


@dataclass(frozen=True)
class Effect:
    """The outcome after the step over `before`, which is the part's `usual_level`."""

    before: float
    ratio: float
    low: float
    high: float
    grade: Grade

    @property
    def after(self) -> float:
        return self.before * self.ratio


@dataclass(frozen=True)
class Driver:
    step: Step
    effects: Mapping[str, Effect]  # by part, where the step moves it


def find_drivers(fitted: Fitted, facts: Mapping[str, Any]) -> list[Driver]:
    """Every step on offer, with no effects if none of its terms was selected.

    `facts` is empty for a ready-made panel, whose columns can mean anything whatever their names.
    """
    steps = _steps_of_logs(fitted, facts) if facts else _steps_of_panel(fitted)
    return [Driver(step, dict(_effects(fitted, step))) for step in steps]


def usual_level(fitted: Fitted, part: str) -> float:
    """The share of the part's rows with an event, or the geometric mean of its amounts."""
    (record,) = (record for record in fitted.account.parts if record["part"] == part)
    return math.exp(record["mean"]) if PARTS.index(part) in AMOUNTS else record["mean"]


def thin_parts(fitted: Fitted) -> dict[str, int]:
    """The parts that rest on few players, with their number."""
    players = {record["part"]: record["players_with_events"] for record in fitted.account.parts}
    return {part: number for part, number in players.items() if number < FEW_PLAYERS}


def overlapping_terms(fitted: Fitted) -> set[str]:
    """History terms that share a part with another. One cannot move while the rest stay still."""
    terms = np.array(fitted.encoding.terms)
    history = fitted.selected & np.isin(terms, list(HISTORY_MEANINGS))
    return set(terms[history[history.sum(axis=1) > 1].any(axis=0)].tolist())


def _steps_of_logs(fitted: Fitted, facts: Mapping[str, Any]) -> Iterator[Step]:
    terms = fitted.encoding.terms
    for column, text in {one["column"]: one["name"] for one in facts["promotions"]}.items():
        if column in terms:
            yield Step(PROMOTIONS, f"Promotion {name(text)}", "a day without it", {column: 1})
    yield from _days_of_the_week(fitted)
    names = {column: text for text, column in facts["attributes"].items()}
    for column in fitted.encoding.levels:
        yield from _levels(fitted, column, names.get(column, column), PLAYERS)
    counters = {"sessions": "sessions"} | {
        one["column"].removeprefix(TODAY): one["name"] for one in facts["counters"]
    }
    doubled = {YESTERDAY + key: f"{name(text)} yesterday" for key, text in counters.items()}
    overlapping = overlapping_terms(fitted)
    for term, label in (doubled | _DOUBLED).items():
        if term in terms and term not in overlapping:
            yield Step(BEHAVIOUR, f"Twice the {label}", "", {term: _DOUBLING})


def _days_of_the_week(fitted: Fitted) -> Iterator[Step]:
    used = {fitted.encoding.terms[k] for k in np.flatnonzero(fitted.selected.any(axis=0))}
    midweek = [day for day in WEEKDAYS if day in used - {"weekend", "sunday"}]
    against = "a Monday" if midweek else "a weekday"
    for day in midweek:
        yield Step(CALENDAR, f"A {day.capitalize()}", against, {day: 1})
    if "sunday" in used:
        yield Step(CALENDAR, "A Saturday", against, {"weekend": 1})
        yield Step(CALENDAR, "A Sunday", against, {"weekend": 1, "sunday": 1})
    elif "weekend" in fitted.encoding.terms:
        yield Step(CALENDAR, "A weekend day", against, {"weekend": 1})


def _levels(fitted: Fitted, column: str, shown: str, group: str) -> Iterator[Step]:
    baseline, *levels = (
        {MISSING: "unknown", OTHER: "any rare one"}.get(level, name(level))
        for level in fitted.encoding.levels[column]
    )
    for level, term in zip(levels, fitted.encoding.terms_of(column), strict=True):
        yield Step(group, f"{name(shown)} = {level}", baseline, {term: 1})


def _steps_of_panel(fitted: Fitted) -> Iterator[Step]:
    spreads = {record["term"]: record for record in reversed(fitted.account.terms)}
    for column in fitted.encoding.columns:
        if column in fitted.encoding.levels:
            yield from _levels(fitted, column, column, PREDICTORS)
        elif column in spreads:
            low, mean, high, std = (
                spreads[column][k] for k in ("lowest", "mean", "highest", "std")
            )
            if math.isclose(std**2, (mean - low) * (high - mean), rel_tol=1e-4):  # two values
                low, high = np.round([low, high], 6) + 0.0
                label, against, size = f"= {high:g}", f"{low:g}", high - low
            else:
                label, against, size = f"up by {number(std, 2)}", "", float(f"{std:.2g}")
            yield Step(PREDICTORS, f"{name(column)} {label}", against, {column: size})


def _effects(fitted: Fitted, step: Step) -> Iterator[tuple[str, Effect]]:
    terms = fitted.encoding.terms
    weights = np.array([step.weights.get(term, 0.0) for term in terms])
    for index, part in enumerate(PARTS):
        shift = weights @ fitted.parameters.fixed[index]
        if abs(shift) < 1e-7:  # not selected, or held at zero by a constraint
            continue
        block = slice(index * len(terms), (index + 1) * len(terms))
        error = math.sqrt(max(weights @ fitted.fixed_covariance[block, block] @ weights, 0))
        shifts, before = shift + error * np.array([0, -_REACH, _REACH]), usual_level(fitted, part)
        if index in AMOUNTS:
            ratio, low, high = np.exp(shifts.clip(-30, 30))
        else:
            ratio, low, high = expit(logit(before) + shifts) / before
        moved = [terms[k] for k in np.flatnonzero(weights * fitted.selected[index])]
        yield part, Effect(before, ratio, low, high, _grade(fitted, part, moved, abs(shift), error))


def _grade(fitted: Fitted, part: str, terms: list[str], size: float, error: float) -> Grade:
    account, names = fitted.account, {f"{part}:{term}" for term in terms}
    if size < _REACH * error or names & set(account.separated):
        return "unclear"
    contested = any(
        vote["votes"] < _FIRM_VOTES * vote["voters"]
        for vote in account.votes
        if (vote["effect"], vote["part"]) == ("fixed", part) and vote["term"] in terms
    )
    doubtful = contested or names & set(account.at_bound) or part in thin_parts(fitted)
    return "likely" if doubtful or size < _FIRM_ERRORS * error or not account.converged else "firm"
