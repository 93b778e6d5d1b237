"""Fits the benchmarks side by side, one in each task, on a bounded sample of players."""

from collections.abc import Iterable, Iterator

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from cezij_core.frames.batches import joined
from cezij_core.frames.rivals import Outcome, Rivals
from cezij_core.spark.keys import player_key
from cezij_core.spark.players import sum_partitions

_RIVAL = "cezij_rival"


def fit_rivals(training: DataFrame, rivals: Rivals) -> dict[str, Outcome]:
    def task(pieces: Iterable[pd.DataFrame]) -> Iterator[list[tuple[str, Outcome]]]:
        for sample in joined(pieces):
            name = rivals.names[sample.pop(_RIVAL).iloc[0]]
            yield [(name, rivals.fit(name, sample, cores=1))]

    count = len(rivals.names)
    copies = training.where(player_key(rivals.key_seed) < rivals.key_limit).withColumn(
        _RIVAL, F.explode(F.lit(list(range(count))))
    )
    outcomes = sum_partitions(copies.repartitionById(count, _RIVAL), task)
    return dict(outcomes or [(name, "its sample has no players.") for name in rivals.names])
