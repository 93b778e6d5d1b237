"""Dynamic predictions across a cluster."""

from collections.abc import Callable

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql.types import DoubleType, StructField, StructType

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
