"""Which arm won each A/B test, in sentences."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from cezij_core.report.drivers import Driver
from cezij_core.report.finding import Finding, Trust
from cezij_core.report.results import Results
from cezij_core.report.wording import change, listed, name, p_value

_MOST_SAID = 3  # arms
_FIRM_SHARE_OF_ALPHA = 0.2


def abtest_findings(results: Results, drivers: list[Driver]) -> Iterator[Finding]:
    for place, test in enumerate(results.tests, start=1):
        arms, topic = results.test_table(test, "arms"), f"Which arm won: {name(test['name'])}"
        if arms.empty:
            trust = Trust("unclear", "There is nothing to compare yet.")
            yield Finding(topic, f"test-{place}", test["verdict"][0], [], trust)
            continue
        others = arms[~arms["baseline"]].assign(verdict=test["verdict"])
        others = others.sort_values("rate_ratio", ascending=False)
        baseline = name(arms.loc[arms["baseline"], "arm"].iloc[0])
        headline, deciding = _winner(others, baseline, name(test["events"]), test["alpha"])
        details = [
            _arm(row, baseline, test["alpha"]) for _, row in others.head(_MOST_SAID).iterrows()
        ]
        if len(others) > _MOST_SAID:
            details.append(f"The test's section has all {len(arms)} arms.")
        column = results.tested_column(test)
        grades = {e.grade for d in drivers if d.step.column == column for e in d.effects.values()}
        if deciding >= test["alpha"] and grades - {"unclear"}:
            details.append(
                "The model does find differences between these arms on a given day. This test adds "
                "up all days and assumes less, so decide by it."
            )
        yield Finding(topic, f"test-{place}", headline, details, _trust(test, deciding))


def _arm(row: pd.Series, baseline: str, alpha: float) -> str:
    """The test's own verdict stands where there is no finite ratio."""
    if pd.isna(row["p_value"]) or not 0 < row["rate_ratio"] < math.inf:
        return row["verdict"]
    level = "" if alpha == 0.05 else f"{100 * (1 - alpha):g}% interval "
    said = (
        f"{name(row['arm'])}: {change(row['rate_ratio'])} against {baseline} ({level}"
        f"{change(row['ci_low'])} to {change(row['ci_high'])})"
    )
    return said + ("." if row["p_corrected"] < alpha else ", which may be chance.")


def _winner(others: pd.DataFrame, baseline: str, events: str, alpha: float) -> tuple[str, float]:
    """Return the sentence, and the p-value that it rests on. The best of `others` comes first."""
    clear = others[others["p_corrected"] < alpha]
    better = clear[clear["rate_ratio"] > 1]
    if len(better):
        best = better.iloc[0]
        rivals = others[(others["ci_high"] >= best["ci_low"]) & (others["arm"] != best["arm"])]
        gain = f"{change(best['rate_ratio'])} {events} per player against {baseline}"
        if best["rate_ratio"] == math.inf:
            gain = f"it has {events}, and {baseline} has none"
        if len(rivals):
            close = listed(map(name, rivals["arm"]), 3)
            return f"{name(best['arm'])} leads: {gain}. {close} may be as good.", best[
                "p_corrected"
            ]
        return f"{name(best['arm'])} wins: {gain}.", best["p_corrected"]
    if len(clear) == len(others):
        sentence = f"{baseline}, the baseline, wins: it has the most {events} per player."
        return sentence, clear["p_corrected"].max()
    worse = f" Clearly worse: {listed(map(name, clear['arm']), 3)}." * bool(len(clear))
    return f"No arm clearly beats {baseline} in {events} per player.{worse}", 1.0


def _trust(test: Mapping[str, Any], deciding: float) -> Trust:
    if warned := dict.fromkeys(one["name"] for one in test["checks"] if one["status"] == "warning"):
        why = f"Its checks warn ({listed(warned)}). Read them in the test's section first."
        return Trust("unclear", why)
    if deciding >= test["alpha"]:
        return Trust(
            "unclear", " ".join(["That does not show the arms to be equal.", *test["plan"]])
        )
    chance = p_value(deciding)
    why = (
        f"Chance is an unlikely cause (p {chance if '<' in chance else '= ' + chance}), and no "
        "check warns. The arm is the cause if players were assigned to it at random."
    )
    return Trust("firm" if deciding < _FIRM_SHARE_OF_ALPHA * test["alpha"] else "tentative", why)
