"""The rules that compare a row with the same player's other rows, and with the calendar."""

from collections import defaultdict
from functools import reduce

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from cezij_core.config.logs import LogsConfig
from cezij_core.spark.intake.coverage import Coverage, day_number
from cezij_core.spark.intake.rules import Flaw, Reason
from cezij_core.spark.intake.times import DAY, HOUR, MINUTE

SESSIONS, PLAYERS, PROMOTIONS = "sessions", "players", "promotions"


def compare(sources: list[DataFrame]) -> DataFrame:
    """Bring each player's rows together, in one shuffle, and add what their neighbours show."""
    rows = reduce(lambda one, other: one.unionByName(other, allowMissingColumns=True), sources)
    sound = F.isnull("reason")
    session, listed = (sound & (F.col("source") == name) for name in (SESSIONS, PLAYERS))
    rows = rows.repartition("player_id").withColumns(
        {
            "hour": F.floor(F.col("clock") / HOUR).cast("int"),
            "date": F.floor(F.col("clock") / DAY).cast("int"),
            "is_session": session,
        }
    )
    alike = Window.partitionBy("player_id", "source", "key")
    repeat = F.row_number().over(alike.orderBy("reason", F.asc_nulls_last("time"), "record")) > 1
    rows = rows.withColumn("repeat", repeat)

    in_order = Window.partitionBy("player_id").orderBy(
        "time", F.desc("is_session"), "source", "repeat", "key"
    )
    before = in_order.rowsBetween(Window.unboundedPreceding, -1)
    ever = in_order.rowsBetween(Window.unboundedPreceding, Window.unboundedFollowing)
    first = F.col("is_session") & ~F.col("repeat")
    end = F.col("time") + F.round(F.col("minutes") * MINUTE).cast("long")
    return rows.withColumns(
        {
            "playing_until": F.max(F.when(first, end)).over(before),
            "session_hour": F.max(F.when(first, F.col("hour"))).over(before),
            "has_sessions": F.max("is_session").over(ever),
            "is_listed": F.max(listed).over(ever),
            "listed_install": F.min(F.when(listed, F.col("time"))).over(ever),
        }
    )


def census(rows: DataFrame) -> DataFrame:
    """Count, by hour, the players who began a session, and those who began their day's first."""
    first = F.col("is_session") & ~F.col("repeat")
    last_hour = F.col("session_hour")
    new_hour = first & ~last_hour.eqNullSafe(F.col("hour"))
    new_day = first & ~F.floor(last_hour / 24).eqNullSafe(F.col("date"))
    return rows.groupBy("source", F.when(first, F.col("hour")).alias("hour")).agg(
        F.count_if(new_hour).alias("players"),
        F.count_if(new_day).alias("arrivals"),
        F.bit_or(F.when(~F.col("reason").eqNullSafe(Reason.EXCLUDED.value), F.col("hints"))).alias(
            "hints"
        ),
    )


def judge(rows: DataFrame, config: LogsConfig, coverage: Coverage, timed: list[str]) -> DataFrame:
    """Give each row its final `reason` (null if kept), `flaws`, `date` and `own_minutes`.

    `timed` names the sources that have times of day. In the others two equal rows may be two
    events, and nothing can be said of overlaps.
    """
    source, time, date = F.col("source"), F.col("time"), F.col("date")
    engaged = source.isin([one.name for one in config.engagement])
    event = engaged | (source == SESSIONS)
    with_ids = [name for name, one in config.sources.items() if getattr(one, "id", None)]
    repeat = F.col("repeat")
    unwanted = F.lit(False)
    if config.first_day:
        unwanted |= date < day_number(config.first_day)
    if config.last_day:
        unwanted |= date > day_number(config.last_day)
    idle = (source == PLAYERS) & ~F.col("has_sessions")
    reasons = {
        Reason.DUPLICATE: repeat & (~event | source.isin([*timed, *with_ids])),
        Reason.OUT_OF_RANGE: event & unwanted,
        Reason.STRAY: event & ~date.between(coverage.first_date, coverage.last_date),
        Reason.UNKNOWN_PLAYER: engaged & ~F.col("has_sessions") & ~F.col("is_listed"),
        Reason.NEVER_SEEN: idle & F.isnull("listed_install"),
        Reason.LATE_INSTALL: idle & (date > coverage.last_date),
    }

    ordered = source.isin(timed) & F.lit(SESSIONS in timed)
    shared = F.when(ordered, (F.col("playing_until") - time) / MINUTE)  # minutes
    session_date = F.greatest(F.floor(F.col("session_hour") / 24), F.lit(coverage.first_date))
    carried = engaged & (shared >= 0) & (session_date < date)
    # A date alone is before the install only if it is an earlier day.
    slack = F.when(source.isin(timed), 0).otherwise(DAY - 1)
    flaws = {
        Flaw.OVERLAP: F.isnotnull("minutes") & (shared > 0),
        Flaw.AFTER_MIDNIGHT: carried,
        Flaw.BEFORE_INSTALL: event & (time + slack < F.col("listed_install")),
        Flaw.UNLISTED: (source == SESSIONS) & ~F.col("is_listed") & F.lit(bool(config.players)),
        Flaw.REPEAT: repeat,
    }
    own = F.greatest(F.col("minutes") - F.greatest(shared, F.lit(0.0)), F.lit(0.0))
    return rows.withColumns(
        {
            "reason": F.coalesce("reason", *_marks(reasons)),
            "flaws": F.concat_ws("\n", "flaws", *_marks(flaws)),
            "date": F.when(carried, session_date.cast("int")).otherwise(date),
            "own_minutes": own,
            "date_alone": event & ~source.isin(timed),
        }
    )


def unify_levels(rows: DataFrame) -> DataFrame:
    """Give the commonest spelling to levels that differ only in case or a final full stop."""
    cells = [name for name in rows.columns if "_attribute" in name]
    if not cells:
        return rows
    levels = rows.filter(F.isnull("reason")).unpivot([], [*cells], "cell", "level").dropna()
    spellings = F.sort_array(F.collect_list(F.struct(-F.col("count"), "level")))
    clashes = (
        levels.groupBy("cell", "level")
        .count()
        .groupBy("cell", F.rtrim(F.lower("level"), F.lit(".")))
        .agg(spellings.getField("level").alias("levels"))
        .filter(F.size("levels") > 1)
    )
    renamed: dict[str, dict[str, str]] = defaultdict(dict)
    for cell, _, (usual, *others) in clashes.collect():
        renamed[cell] |= dict.fromkeys(others, usual)
    for cell, changes in renamed.items():
        rows = rows.replace([*changes], [*changes.values()], subset=[cell])
    return rows


def _marks(conditions: dict[Reason, Column] | dict[Flaw, Column]) -> list[Column]:
    return [F.when(condition, text.value) for text, condition in conditions.items()]
