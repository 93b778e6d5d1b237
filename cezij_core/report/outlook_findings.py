"""Who is at risk and what is to come, in sentences, with the checks that bear on them."""

from collections.abc import Iterator

import pandas as pd

from cezij_core.frames.rivals import NAIVE
from cezij_core.report.finding import Finding, Trust
from cezij_core.report.results import Results
from cezij_core.report.wording import (
    about,
    change,
    count,
    listed,
    name,
    number,
    percent,
    rounded,
    words,
)

_TENTATIVE_AUC = 0.7
_FIRM_ERROR, _TENTATIVE_ERROR = 0.1, 0.25  # of the backtest's total of active days
_FEW_HELD_OUT = 200
_TRAITS_SAID = 3
_TRAITS = {
    "active_days": "days played",
    "days_from_first_to_last_active": "days from first to last play",
    "silent_days_since": "days since last play",
    "engaged_days": "days with engagement",
    "log_arrival": "log days into the logs at arrival",
    "total_engagement": "total engagement",
}


def outlook_findings(results: Results) -> Iterator[Finding]:
    segments, totals = segment_table(results), results.table("forecast/totals.csv")
    if results.lacks_churn:
        why = "The model has no dropout part. The notes on the fit say why."
        yield Finding("Who is at risk", "fit", "These data cannot tell.", [], Trust("unclear", why))
    elif len(segments):
        yield _at_risk(results, segments)
    if len(totals):
        yield _forecast(results, totals)


def segment_table(results: Results) -> pd.DataFrame:
    """Add how many of each segment are still there, and how many of these will leave."""
    table = results.table("segments.csv")
    if table.empty or results.lacks_churn:
        return pd.DataFrame()
    (left,) = (column for column in table if column.startswith("p_left_"))
    there, traits = table["players"] * table["p_alive"], results.table("segment_traits.csv")
    return table.assign(
        days=int(left.removeprefix("p_left_").removesuffix("d")),
        p_left=table[left],
        there=there,
        leaving=(there - table["players"] * (1 - table[left])).clip(lower=0),
        portrait=[_portrait(traits[traits["segment"] == segment]) for segment in table["segment"]],
        traits=[
            _traits(traits[traits["notable"] & (traits["segment"] == segment)], results.unit)
            for segment in table["segment"]
        ],
    )


def _traits(traits: pd.DataFrame, unit: str) -> list[str]:
    said = []
    for row in traits.head(_TRAITS_SAID).itertuples():
        if "=" in row.trait:
            label, show = name(row.trait.replace("=", " = ", 1)), percent
        else:
            label = _TRAITS.get(row.trait, name(words(row.trait)))
            label = f"{unit} per active day" if row.trait == "activity_per_active_day" else label
            show = _short
        said.append(f"{label}: {show(row.mean)} (others {show(row.others)})")
    return said


def _short(share: float) -> str:
    return number(share, 2)


def _portrait(traits: pd.DataFrame) -> str:
    means = traits.set_index("trait")["mean"]
    return (
        f"On average its players have played on {_short(means['active_days'])} days, and have "
        f"since been away for {_short(means['silent_days_since'])}."
    )


def _at_risk(results: Results, segments: pd.DataFrame) -> Finding:
    there, leaving, days = (
        segments["there"].sum(),
        segments["leaving"].sum(),
        segments["days"].max(),
    )
    gone = segments.loc[segments["segment"] == 0, "players"].sum()
    quietly = segments["players"].sum() - gone - there
    headline = (
        f"About {about(there)} players are still there, and about {about(leaving)} of them will "
        f"leave in the next {days} days."
    )
    details = [
        f"Another {count(gone)} are known to have left, and about {about(quietly)} more have "
        "probably left too recently to confirm."
    ]
    remaining = segments[segments["there"] >= 1]
    if len(remaining) > 1 and leaving >= 1:
        riskiest = (remaining["leaving"] / remaining["there"]).idxmax()
        largest = remaining["leaving"].idxmax()
        titles = {riskiest: "The risk is highest in"}
        titles.setdefault(largest, "The loss is largest in")
        for place, title in titles.items():
            row = remaining.loc[place]
            details.append(
                f"{title} segment {row['segment']}, where {percent(row['leaving'] / row['there'])} "
                f"of the {about(row['there'])} still there will leave. {row['portrait']}"
            )
    return Finding("Who is at risk", "segments", headline, details, _risk_trust(results))


def _risk_trust(results: Results) -> Trust:
    """Nobody can see who has left for good, so the check is of next-day play. It is never firm."""
    scores = results.table("evaluation.csv")
    if "active_auc" not in scores or pd.isna(scores["active_auc"].iloc[0]):
        return Trust("unchecked", "The model was not checked on held-out players.")
    own, naive = scores.iloc[0], scores[scores["model"] == NAIVE]
    beaten = (naive["active_log_loss"] <= own["active_log_loss"]).any()
    why = (
        f"Among {count(own['players'])} held-out players, the model ranks a day of play above a "
        f"silent day {percent(own['active_auc'])} of the time. Leaving itself cannot be checked "
        "until the silence has run its course."
    )
    if beaten:
        why += " A naive rule predicted next-day play at least as well."
    sound = own["active_auc"] >= _TENTATIVE_AUC and own["players"] >= _FEW_HELD_OUT and not beaten
    return Trust("tentative" if sound else "unclear", why)


def _forecast(results: Results, totals: pd.DataFrame) -> Finding:
    first, *rest = (
        f"{rounded(row.expected)} {'in ' * (row.measure in ('activity', 'engagement'))}"
        f"{measure_name(row.measure)} ({rounded(row.low)} to {rounded(row.high)})"
        for row in totals.itertuples()
    )
    details = [f"With them come {listed(rest)}."] if rest else []
    what_if = results.table("forecast/what_if.csv")
    for calendar, rows in list(what_if.groupby("calendar", sort=False))[:2] if len(what_if) else ():
        changes = (
            f"{change(row.what_if / row.planned)} in {measure_name(row.measure)}"
            + " (may be chance)" * (row.low < 0 < row.high)
            for row in rows[rows["planned"] > 0].itertuples()
        )
        details.append(
            f"With “{name(calendar)}” in place of the planned calendar: "
            f"{listed(changes) or 'no change'}."
        )
    details.append("Players who have yet to install are not counted.")
    if results.lacks_churn:
        details.append("With no dropout part, nobody leaves for good, so this may be too high.")
    headline = (
        f"Today's players will bring about {first} in the next {totals['days'].iloc[0]} days."
    )
    return Finding("What is to come", "forecast", headline, details, _forecast_trust(results))


def _forecast_trust(results: Results) -> Trust:
    totals = results.table("backtest/totals.csv")
    if totals.empty or pd.isna(totals["error"].iloc[0]):
        return Trust("unchecked", "There was no backtest of the forecast.")
    days = totals.iloc[0]
    misses = [
        f"{change(1 + row.error)} in {measure_name(row.measure)}"
        for row in totals.dropna().itertuples()
    ]
    why = (
        f"Tried on the last {results.record('backtest/facts.json')['days']} days of the logs, the "
        f"forecast was off by {listed(misses)}."
    )
    covered = days["low"] <= days["actual"] <= days["high"]
    if not covered:
        why += " The days of play fell outside its interval, so read the ranges as too narrow."
    if covered and abs(days["error"]) <= _FIRM_ERROR:
        return Trust("firm", why)
    return Trust("tentative" if abs(days["error"]) <= _TENTATIVE_ERROR else "unclear", why)


def measure_name(measure: str) -> str:
    return "days of play" if measure == "active_days" else measure
