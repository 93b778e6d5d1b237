"""Dynamic predictions across a cluster."""

from collections.abc import Callable

import pandas as pd
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql.types import DoubleType, StructField, StructType

from cezij_core.prediction.metrics import LAST_SCORED_DAY
from cezij_core.spark.players import map_players, only


def with_numbers(
    panel: DataFrame,
    read: list[str],
    score: Callable[[pd.DataFrame], pd.DataFrame],
    kept: list[str],
    added: list[str],
) -> DataFrame:
    """`score` is given the columns `read`, and returns `kept` as they were and then `added`."""
    fields = [StructField(name, panel.schema[name].dataType) for name in kept]
    fields += [StructField(name, DoubleType()) for name in added]
    return map_players(only(panel, read), score, StructType(fields))


def scored_days(predictions: DataFrame) -> DataFrame:
    """Keep each player's rows from their second to the last that is scored."""
    place = F.row_number().over(Window.partitionBy("player_id").orderBy("day"))
    numbered = predictions.withColumn("place", place)
    return numbered.where(F.col("place").between(2, LAST_SCORED_DAY)).drop("place")
