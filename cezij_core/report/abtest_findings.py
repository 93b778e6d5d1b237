"""Which arm won each A/B test, in sentences."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from cezij_core.report.finding import Finding, Trust
from cezij_core.report.results import Results
from cezij_core.report.wording import change, listed, name, p_value

_MOST_SAID = 3  # arms
_FIRM_SHARE_OF_ALPHA = 0.2


def abtest_findings(results: Results) -> Iterator[Finding]:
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
        details = others["verdict"].head(_MOST_SAID).tolist()
        if len(others) > _MOST_SAID:
            details.append(f"The test's section has all {len(arms)} arms.")
        yield Finding(topic, f"test-{place}", headline, details, _trust(test, deciding))


def _winner(others: pd.DataFrame, baseline: str, events: str, alpha: float) -> tuple[str, float]:
    """Return the sentence, and the p-value that it rests on. The best of `others` comes first."""
    clear = others[others["p_corrected"] < alpha]
    better = clear[clear["rate_ratio"] > 1]
    if len(better):
        best = better.iloc[0]
        rivals = others[(others["ci_high"] >= best["ci_low"]) & (others["arm"] != best["arm"])]
        gain = f"{change(best['rate_ratio'])} {events} per player against {baseline}"
        if best["rate_ratio"] == float("inf"):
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
    warnings = [check["message"] for check in test["checks"] if check["status"] == "warning"]
    if warnings:
        more = f" The test's section has {len(warnings) - 1} more." * (len(warnings) > 1)
        return Trust("unclear", f"A check failed. {warnings[0]}{more}")
    if deciding >= test["alpha"]:
        return Trust("unclear", "That does not show the arms to be equal: see the intervals.")
    chance = p_value(deciding)
    why = (
        f"Chance is an unlikely cause (p {chance if '<' in chance else '= ' + chance}), and no "
        "check warns. The arm is the cause if players were assigned to it at random."
    )
    return Trust("firm" if deciding < _FIRM_SHARE_OF_ALPHA * test["alpha"] else "likely", why)
