"""The panel stage: raw logs to one row per player and day. Later stages load its results here."""

import datetime
import re
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from cezij_core import progress
from cezij_core.config.logs import LogsConfig
from cezij_core.frames.calendar import plain_names, promotion_columns
from cezij_core.frames.panel import Layout
from cezij_core.spark import panel
from cezij_core.spark.intake.coverage import calendar_date, day_number
from cezij_core.spark.intake.logs import Logs, open_logs
from cezij_core.spark.intake.ready import read_panel
from cezij_core.spark.intake.times import DAY
from cezij_core.spark.panel_summary import Summary, summarise
from cezij_core.spark.players import plain_errors
from cezij_core.stages.context import Context

FACTS = "panel.json"
_FORMAT = 1


def run(context: Context) -> None:
    if context.config.logs is None:
        _copy_ready_made(context)
    else:
        _build(context, context.config.logs)


def load_panel(context: Context) -> DataFrame:
    """The panel, whether it was built from logs or is ready-made, which is read in place."""
    if context.config.panel is not None:
        return read_panel(context.spark, context.config.panel)
    return context.output.read_table("panel")


def load_facts(context: Context) -> dict[str, Any]:
    if context.config.panel is not None:
        return {"format": _FORMAT, "ready_made": True}
    return context.output.read_json(FACTS)


def load_layout(context: Context) -> Layout | None:
    """How the panel's predictors were made. None for a ready-made panel."""
    facts = load_facts(context)
    if facts["ready_made"]:
        return None

    def number(text: str) -> int:
        return day_number(datetime.date.fromisoformat(text))

    return Layout(
        last_date=number(facts["last_date"]),
        silent_days=facts["silent_days"],
        incomplete=tuple(map(number, facts["incomplete_days"])),
        promotions=tuple(
            (one["name"], number(one["first_day"]), number(one["last_day"]))
            for one in facts["promotions"]
        ),
        counters=tuple(one["name"] for one in facts["counters"]),
        has_lengths=facts["activity_unit"] == "minutes",
        has_engagement=facts["has_engagement"],
    )


def load_players(context: Context) -> DataFrame:
    return context.output.read_table("players")


def load_events(context: Context, source: str) -> DataFrame:
    """One source's events: `player_id`, `time` (days since the install) and `amount`."""
    events = context.output.read_table("events").filter(F.col("source") == source)
    age = (F.unix_micros("time") - F.unix_micros("installed")) / DAY
    installs = load_players(context).select("player_id", "installed")
    return events.join(installs, "player_id").select("player_id", age.alias("time"), "amount")


def _copy_ready_made(context: Context) -> None:
    with plain_errors():
        frame = load_panel(context)
        refused = [name for name in frame.columns if re.search(r"[ ,;{}()\n\t=]", name)]
        renamed = plain_names(refused, taken=map(str.lower, frame.columns))
        context.output.write_table("panel", frame.withColumnsRenamed(renamed))
    context.output.write_json(FACTS, load_facts(context))
    context.headline("a ready-made panel")


def _build(context: Context, config: LogsConfig) -> None:
    with (
        progress.task("Building the panel", total=6) as task,
        open_logs(context.spark, config) as logs,
    ):
        task.advance(1, "logs read")
        layout = Layout(
            last_date=logs.coverage.last_date,
            silent_days=context.config.churn.silent_days,
            incomplete=logs.coverage.incomplete,
            promotions=logs.promotions(),
            counters=config.sessions.counters,
            has_lengths=config.sessions.has_lengths,
            has_engagement=any(
                one.weight and logs.accounts[one.name].kept for one in config.engagement
            ),
        )
        attributes = panel.attribute_columns(config.attributes, layout)
        columns = list(attributes.values())
        players = panel.describe_players(logs, attributes)
        days = panel.sum_days(logs, players, layout).persist()
        tables = {
            "panel": panel.expand(days, layout, columns),
            "players": players.drop("first_date", "last_date"),
            "events": panel.list_events(logs),
            "rejects": logs.rejects,
        }
        # Side by side, since a small job spends most of its time being planned.
        with ThreadPoolExecutor(len(tables)) as pool:
            writes = [pool.submit(context.output.write_table, *table) for table in tables.items()]
            summary = summarise(days, layout, logs.coverage.first_date, columns)
            task.advance(1, "days summed")
            for name, write in zip(tables, writes, strict=True):
                write.result()
                task.advance(1, f"{name} written")
        days.unpersist()

    notes = _notes(logs, layout, summary)
    context.output.write_csv("panel_by_day.csv", summary.by_day)
    context.output.write_json(FACTS, _facts(logs, layout, attributes, summary) | {"notes": notes})
    for name, account in logs.accounts.items():
        progress.say(f"  {name}: {account.describe()}.")
        counts = {"read": account.read, "kept": account.kept, "rejected": account.rejected.total()}
        counts |= {f"rejected/{reason}": count for reason, count in account.rejected.items()}
        counts |= {f"kept but/{flaw}": count for flaw, count in account.flaws.items()}
        context.tracker.log_metrics({f"panel/{name}/{key}": n for key, n in counts.items()})
    for note in notes:
        progress.note(note)
    rejected = sum(account.rejected.total() for account in logs.accounts.values())
    totals = {"players": summary.players, "active_days": summary.active_days, "rejected": rejected}
    context.tracker.log_metrics({f"panel/{key}": count for key, count in totals.items()})
    context.headline(
        f"{summary.players:,} players, {summary.active_days:,} active days, "
        f"{rejected:,} rows set aside"
    )


def _facts(
    logs: Logs, layout: Layout, attributes: dict[str, str], summary: Summary
) -> dict[str, Any]:
    columns = promotion_columns(layout.promotions)
    return {
        "format": _FORMAT,
        "ready_made": False,
        "timezone": logs.config.timezone,
        "first_date": _iso(logs.coverage.first_date),
        "last_date": _iso(layout.last_date),
        "incomplete_days": [_iso(date) for date in layout.incomplete],
        "silent_days": layout.silent_days,
        "activity_unit": "minutes" if layout.has_lengths else "sessions",
        "has_engagement": layout.has_engagement,
        "engagement": {source.name: source.weight for source in logs.config.engagement},
        "counters": [{"name": n, "column": c} for n, c in layout.counter_columns.items()],
        "attributes": attributes,
        "conflicts": summary.conflicts,
        "promotions": [
            {
                "name": name,
                "column": columns[name],
                "first_day": _iso(first),
                "last_day": _iso(last),
            }
            for name, first, last in layout.promotions
        ],
        "predictors": [*layout.predictors, *attributes.values()],
        "players": summary.players,
        "active_days": summary.active_days,
        "rows": {
            name: {
                "read": account.read,
                "kept": account.kept,
                "rejected": dict(sorted(account.rejected.items())),
                "flaws": dict(sorted(account.flaws.items())),
            }
            for name, account in logs.accounts.items()
        },
    }


def _notes(logs: Logs, layout: Layout, summary: Summary) -> list[str]:
    config, coverage, notes = logs.config, logs.coverage, []
    if not layout.has_lengths:
        notes.append("The sessions have no lengths, so activity is the number of sessions a day.")
    if not layout.has_engagement:
        notes.append("The logs have no engagement, so the model has no engaged or engagement part.")
    if not (config.players and config.players.installed):
        notes.append("There are no install times, so a player's first day is their first session.")
    if layout.incomplete:
        notes.append(
            f"The logs cover {_spans(layout.incomplete)} only in part. Silence then is not read as "
            "players leaving. `logs.outages` overrides this."
        )
    if summary.sessionless_days:
        notes.append(
            f"{summary.sessionless_days:,} player-days have engagement and no session. They count "
            "as active, with unknown activity."
        )
    for name, account in logs.accounts.items():
        if not account.kept:
            notes.append(f"The {name} file has no rows.")
    for source in config.engagement:
        account = logs.accounts[source.name]
        if account.first_date is not None and account.last_date is not None:
            span = account.last_date - account.first_date + 1
            missed = max(
                account.first_date - coverage.first_date, coverage.last_date - account.last_date
            )
            if missed * account.kept / span > 50 and missed >= 2:
                notes.append(
                    f"The {source.name} run from {_iso(account.first_date)} to "
                    f"{_iso(account.last_date)}, and count as zero on the sessions' other days. If "
                    "that export is short, set `logs.first_day` and `logs.last_day`."
                )
    notes += [
        f"{count:,} players have several values of {name}. The panel has the earliest."
        for name, count in summary.conflicts.items()
        if count
    ]
    return notes


def _spans(dates: tuple[int, ...]) -> str:
    runs = [
        [date for _, date in run]
        for _, run in groupby(enumerate(dates), key=lambda item: item[1] - item[0])
    ]
    spans = [_iso(run[0]) + (f" to {_iso(run[-1])}" if len(run) > 1 else "") for run in runs]
    return ", ".join(spans[:8]) + (f" and {len(spans) - 8} more periods" if len(spans) > 8 else "")


def _iso(date: int) -> str:
    return calendar_date(date).isoformat()
