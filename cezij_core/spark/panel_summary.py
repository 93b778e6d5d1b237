"""The game by calendar date and by player age: the paper's Figure 2, from the active days alone."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from cezij_core.frames.panel import SESSIONS, Layout
from cezij_core.spark.intake.coverage import calendar_date

_QUARTILES = {"activity_q1": 0.25, "activity_median": 0.5, "activity_q3": 0.75}
_COUNTS = ["active", "engaged", "churned", "engagement_total", "sessionless"]


@dataclass(frozen=True)
class Summary:
    by_day: pd.DataFrame
    players: int
    active_days: int
    sessionless_days: int  # active through an engagement event alone
    conflicts: dict[str, int]  # players with several values of an attribute


def summarise(days: DataFrame, layout: Layout, attributes: list[str]) -> Summary:
    """`days` is from `sum_days`. A player churns on the last active day of a confirmed silence."""
    dates = np.arange(layout.first_date, layout.last_date + 1)
    complete = dates[~np.isin(dates, layout.incomplete)]
    confirmed = complete[-layout.silent_days] if len(complete) >= layout.silent_days else dates[0]
    date, active = F.col("date"), F.col("active")
    last = date == F.coalesce("last_date", "first_date")
    age = date - F.col("first_date") + 1
    places = F.explode(F.create_map(F.lit("date"), date, F.lit("age"), age))
    counted = days.select("*", places.alias("by", "place"))
    sums = counted.groupBy("by", "place").agg(
        F.count_if(active).alias("active"),
        F.count_if(F.col("engagement") > 0).alias("engaged"),
        F.count_if(last & (date < int(confirmed))).alias("churned"),
        F.sum("engagement").alias("engagement_total"),
        F.count_if(F.col(SESSIONS) == 0).alias("sessionless"),
        F.percentile_approx("activity", list(_QUARTILES.values()), 1000).alias("quartiles"),
    )
    cohorts = (
        days.filter(last)
        .groupBy("first_date")
        .agg(
            F.count("*").alias("new"),
            *(
                F.count_if(F.array_contains("conflicts", name)).alias(f"conflicts {name}")
                for name in attributes
            ),
        )
    )
    starts, totals = _collect(cohorts).set_index("first_date"), _collect(sums)
    new = starts["new"].reindex(dates, fill_value=0).to_numpy()

    by_date = _every_day(totals[totals["by"] == "date"], dates)
    by_date["players"] = new.cumsum() - by_date["churned"].cumsum() + by_date["churned"]
    by_date = by_date.assign(
        by="date",
        date=[calendar_date(int(number)).isoformat() for number in dates],
        new=new,
        complete=np.isin(dates, complete).astype(int),
        churned=by_date["churned"].where(dates < confirmed),
    )
    by_age = _every_day(totals[totals["by"] == "age"], np.arange(1, len(dates) + 1))
    by_age = by_age.assign(by="age", players=new.cumsum()[::-1])
    by_age["churn_base"] = np.r_[new[dates < confirmed].cumsum()[::-1], np.zeros(len(dates))][
        : len(dates)
    ]
    by_date["churn_base"] = by_date["players"]
    table = pd.concat([by_date, by_age[by_age["players"] > 0]], ignore_index=True)
    return Summary(
        _shares(table),
        players=int(new.sum()),
        active_days=int(by_date["active"].sum()),
        sessionless_days=int(by_date["sessionless"].sum()),
        conflicts={name: int(starts[f"conflicts {name}"].sum()) for name in attributes},
    )


def _collect(frame: DataFrame) -> pd.DataFrame:
    return pd.DataFrame(frame.collect(), columns=frame.columns)


def _every_day(sums: pd.DataFrame, places: np.ndarray) -> pd.DataFrame:
    sums = sums.set_index("place").reindex(places)
    counts = sums[_COUNTS].astype(float).fillna(0).reset_index(drop=True)
    blank = [np.nan] * len(_QUARTILES)
    counts[list(_QUARTILES)] = [q if isinstance(q, list) else blank for q in sums["quartiles"]]
    return counts.assign(day=np.arange(1, len(places) + 1))


def _shares(table: pd.DataFrame) -> pd.DataFrame:
    def ratio(top: str, bottom: str) -> pd.Series:
        return table[top] / table[bottom].where(table[bottom] > 0)

    table = table.assign(
        share_active=ratio("active", "players"),
        share_engaged=ratio("engaged", "active"),
        share_churned=ratio("churned", "churn_base"),
        engagement_mean=ratio("engagement_total", "engaged"),
    )
    counts = ["complete", "players", "new", "active", "engaged", "churned"]
    rates = ["share_active", "share_engaged", "share_churned", *_QUARTILES]
    table = table.astype(dict.fromkeys(counts, "Int64"))
    return table[["by", "day", "date", *counts, *rates, "engagement_mean", "engagement_total"]]
