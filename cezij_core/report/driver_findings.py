"""What moves play, spend and churn, in sentences."""

import math
from collections.abc import Iterator

from cezij_core.frames.fitted import Fitted
from cezij_core.report.drivers import BEHAVIOUR, PROMOTIONS, Driver, Effect, Step, thin_parts
from cezij_core.report.finding import Finding, Trust
from cezij_core.report.results import Results
from cezij_core.report.wording import change, listed, name, number, percent

_TOPICS = {
    "Play": ("active", "activity"),
    "Spend": ("engaged", "engagement"),
    "Churn": ("dropout",),
}
_MOST_SAID = 3  # effects in one finding
_LEAST_CHANGE = 0.01
_RETENTION_DAYS = (1, 7, 30)
_LEAST_COHORT = 30


def driver_findings(results: Results, drivers: list[Driver]) -> Iterator[Finding]:
    """Without a model there is still what the logs show by counting."""
    fitted = results.fitted
    modelled = {record["part"] for record in fitted.account.parts} if fitted else set()
    seen = {"Play": _play_seen, "Spend": _spend_seen, "Churn": _churn_seen}
    for topic, parts in _TOPICS.items():
        counted = seen[topic](results) if results.facts else []
        chosen = _choose(drivers, parts)
        said = [_sentence(results, *one) for one in chosen]
        title = f"What moves {topic.lower()}"
        if fitted and chosen:
            yield Finding(title, "drivers", said[0], said[1:] + counted, _trust(fitted, chosen))
        elif modelled.intersection(parts):
            nothing = f"No {_on_offer(results)} clearly moves {topic.lower()}."
            why = "An effect that was not found may still be there, too small for these data."
            first, *rest = [*counted, nothing]
            trust = Trust("counted", "Counted in the logs. " + why) if counted else None
            yield Finding(title, "drivers", first, rest, trust or Trust("unclear", why))
        elif counted:
            trust = Trust("counted", "Counted in the logs, with no model.")
            yield Finding(topic, "days", counted[0], counted[1:], trust)


def _choose(drivers: list[Driver], parts: tuple[str, ...]) -> list[tuple[Step, str, Effect]]:
    """What a manager can act on comes first, then the firm, then the large; but vary the kinds."""
    clear = [
        (driver.step, part, effect)
        for driver in drivers
        for part, effect in driver.effects.items()
        if part in parts and effect.grade != "unclear" and abs(effect.ratio - 1) >= _LEAST_CHANGE
    ]
    chosen: list[tuple[Step, str, Effect]] = []

    def rank(one: tuple[Step, str, Effect]) -> tuple:
        step, part, effect = one
        repeats = sum((step.group == s.group) + (part == p) for s, p, _ in chosen)
        size = abs(math.log(max(effect.ratio, 1e-9)))
        return step.group == BEHAVIOUR, effect.grade != "firm", repeats, -size

    while clear and len(chosen) < _MOST_SAID:
        chosen.append(clear.pop(clear.index(min(clear, key=rank))))
    return chosen


def _sentence(results: Results, step: Step, part: str, effect: Effect) -> str:
    show = number if part in ("activity", "engagement") else percent
    outcome = {
        "active": "the chance of playing",
        "activity": f"{results.unit} on a day of play",
        "engaged": "the chance of engaging on a day of play",
        "engagement": "the amount when engaging",
        "dropout": f"the {leaving(results)}",
    }[part]
    before, after = show(effect.before), show(effect.after)
    if before == after and show is percent:
        before, after = (f"{number(100 * share)}%" for share in (effect.before, effect.after))
    against = f" (against {step.against})" if step.against and step.group != PROMOTIONS else ""
    verb = "raises" if effect.ratio > 1 else "lowers"
    return f"{step.label}{against} {verb} {outcome} from {before} to {after}."


def leaving(results: Results) -> str:
    after_play = results.fitted is None or results.fitted.churn.dated == "last_active"
    return "chance of leaving after a day of play" if after_play else "daily chance of leaving"


def _trust(fitted: Fitted, chosen: list[tuple[Step, str, Effect]]) -> Trust:
    _, part, effect = chosen[0]
    why = (
        f"The headline is a change of {change(effect.ratio)} (95% interval {change(effect.low)} to "
        f"{change(effect.high)})."
    )
    if effect.grade == "firm" and (weaker := [s.label for s, _, e in chosen if e.grade != "firm"]):
        why += f" Less sure: {listed(weaker)}."
    if part in thin_parts(fitted):
        why += f" It rests on only {thin_parts(fitted)[part]} players."
    if not fitted.account.converged:
        why += " The fit did not converge."
    return Trust(effect.grade, why + " These are patterns in the data, not proof of cause.")


def _on_offer(results: Results) -> str:
    if not results.facts:
        return "predictor"
    kinds = {
        "promotion": results.facts["promotions"],
        "player attribute": results.facts["attributes"],
        "counter": results.facts["counters"],
        "day of the week": True,
    }
    return listed(kind for kind, has in kinds.items() if has).replace(" and ", " or ")


def _play_seen(results: Results) -> list[str]:
    ages = results.days_by("age").set_index("day")
    shares = [
        f"{percent(ages.at[day + 1, 'share_active'])} on day {day}"
        for day in _RETENTION_DAYS
        if day + 1 in ages.index and ages.at[day + 1, "players"] >= _LEAST_COHORT
    ]
    return [f"Counting from their first day, players are back: {listed(shares)}."] if shares else []


def _spend_seen(results: Results) -> list[str]:
    days, weights = results.days_by("date"), results.facts["engagement"]
    if not results.facts["has_engagement"]:
        return []
    blend = " + ".join(
        ("" if weight == 1 else f"{weight:g} \N{MULTIPLICATION SIGN} ") + name(source)
        for source, weight in weights.items()
        if weight
    )
    share, total = days["engaged"].sum() / days["active"].sum(), days["engagement_total"].sum()
    return [
        f"Engagement is {blend}. It happens on {percent(share)} of days of play, and totals "
        f"{number(total)}."
    ]


def _churn_seen(results: Results) -> list[str]:
    ages = results.days_by("age").set_index("day")["share_churned"].dropna()
    if 1 not in ages.index:
        return []
    silence = results.facts["silent_days"]
    return [
        f"{percent(ages.at[1])} of new players leave after their first day. "
        f"Leaving is a final silence of {silence} days or more."
    ]
