"""`cezij forecast`: every player's future from the end of the data, and the what-ifs."""

from collections.abc import Iterable
from datetime import date

from cezij_core.api.forecast import answer
from cezij_core.config.forecast import WhatIfConfig
from cezij_core.frames.calendar import (
    PROMOTION,
    Promotion,
    promotion_columns,
    promotion_key,
    unknown_promotion,
)
from cezij_core.frames.forecast.origins import Reading
from cezij_core.frames.forecast.outlook import Calendar, Forecast, Question
from cezij_core.frames.panel import Layout
from cezij_core.spark.forecast import last_date_of
from cezij_core.stages.context import Context
from cezij_core.stages.fit import load_model
from cezij_core.stages.panel import load_layout, load_panel

_EPOCH = date(1970, 1, 1)


def run(context: Context) -> None:
    settings, panel, layout = context.config.forecast, load_panel(context), load_layout(context)
    reading = Reading.of(load_model(context), panel.columns)
    if layout is None:
        last_date = last_date_of(panel) if reading.from_history else 0
        names = {name: name for name in reading.promotions}
    else:
        last_date, names = layout.last_date, _names(layout)
    what_if = {other.name: _calendar(_runs(other), names) for other in settings.what_if}
    planned = planned_calendar(layout) if layout else ()
    question = Question(reading, settings.days, planned, what_if, context.config.seed)
    result = answer(panel, question, last_date)

    context.output.write_table("forecast", result.players)
    context.output.write_csv("forecast/daily.csv", result.daily)
    context.output.write_csv("forecast/totals.csv", result.totals)
    if what_if:
        context.output.write_csv("forecast/what_if.csv", result.what_if)
        context.output.write_csv("forecast/what_if_daily.csv", result.what_if_daily)
    _sum_up(context, result)


def planned_calendar(layout: Layout) -> Calendar:
    return _calendar(layout.promotions, _names(layout))


def _names(layout: Layout) -> dict[str, str]:
    columns = promotion_columns(layout.promotions)
    return {text: column.removeprefix(PROMOTION) for text, column in columns.items()}


def _runs(other: WhatIfConfig) -> list[Promotion]:
    return [(r.name, (r.start - _EPOCH).days, (r.end - _EPOCH).days) for r in other.promotions]


def _calendar(runs: Iterable[Promotion], names: dict[str, str]) -> Calendar:
    """A promotion goes by its name in the logs, or by its column's."""
    names = {name: name for name in names.values()} | names
    by_key = {promotion_key(text): name for text, name in names.items()}
    for text, _, _ in runs:
        if promotion_key(text) not in by_key:
            raise unknown_promotion(text, list(names))
    return [(by_key[promotion_key(text)], first, last) for text, first, last in runs]


def _sum_up(context: Context, result: Forecast) -> None:
    sums, totals = result.sums, result.totals
    context.tracker.log_metrics(
        {
            "forecast/players": sums.players,
            "forecast/players_alive": sums.alive,
            **{f"forecast/{row.measure}_{row.days}d": row.expected for row in totals.itertuples()},
            **{
                f"what_if/{row.calendar}/{row.measure}": row.difference
                for row in result.what_if.itertuples()
            },
        }
    )
    context.tracker.log_series("forecast/active_players", result.daily["active_players"].tolist())
    days = totals.iloc[0]
    context.headline(
        f"{sums.alive:,.0f} of {sums.players:,} players are still there. In the next {days.days} "
        f"days expect {days.expected:,.0f} active days ({days.low:,.0f} to {days.high:,.0f})"
    )
    for row in result.what_if.query("measure == 'active_days'").itertuples():
        context.headline(
            f"What if '{row.calendar}': {row.difference:+,.0f} active days "
            f"({row.low:+,.0f} to {row.high:+,.0f})"
        )
