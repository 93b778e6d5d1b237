"""Fits the benchmarks side by side, one in each task, on a bounded sample of players."""

from collections.abc import Iterator
from functools import partial

from pyspark.sql import DataFrame

from cezij_core.frames.batches import joined
from cezij_core.frames.rivals import Outcome, Rivals
from cezij_core.spark.keys import player_key
from cezij_core.spark.players import plain_errors
from cezij_core.spark.session import threads_per_task
from cezij_core.spark.transfer import AS_BYTES, Pieces, map_to_objects


def fit_rivals(training: DataFrame, rivals: Rivals) -> dict[str, Outcome]:
    """The sample is made into pandas frames once, and every task reads them all."""
    cores = threads_per_task(training.sparkSession.sparkContext, len(rivals.names))

    def task(name: str, pieces: Pieces) -> Iterator[tuple[str, Outcome]]:
        return ((name, rivals.fit(name, sample, cores)) for sample in joined(pieces))

    sampled = training.where(player_key(rivals.key_seed) < rivals.key_limit)
    with plain_errors():
        pieces = map_to_objects(sampled, iter).persist(AS_BYTES)
        try:
            if not pieces.map(len).sum():
                return dict.fromkeys(rivals.names, "its sample has no players.")
            fits = [pieces.coalesce(1).mapPartitions(partial(task, name)) for name in rivals.names]
            return dict(pieces.context.union(fits).collect())
        finally:
            pieces.unpersist()
