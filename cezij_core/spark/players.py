"""Runs pandas functions on batches of whole players, across the cluster, in bounded memory."""

import operator
import pickle
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import reduce
from typing import TypeVar

import pandas as pd
from pyspark.errors import PythonException
from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from cezij_core.errors import CezijError
from cezij_core.frames.batches import rejoin_players

T = TypeVar("T")


def only(frame: DataFrame, names: Iterable[str]) -> DataFrame:
    """Keep those of the named columns that the frame has, whatever characters they hold."""
    wanted = set(names)
    return frame.select(
        ["`" + name.replace("`", "``") + "`" for name in frame.columns if name in wanted]
    )


def map_players(
    panel: DataFrame, function: Callable[[pd.DataFrame], pd.DataFrame], schema: StructType | str
) -> DataFrame:
    """Apply `function` to batches that hold all of each player's rows, in no order of days."""
    return _map_pieces(
        _together(panel), lambda pieces: map(function, rejoin_players(pieces)), schema
    )


def sum_players(panel: DataFrame, function: Callable[[pd.DataFrame], T]) -> T | None:
    """Add up `function`'s results over batches of whole players. None if there are no rows."""
    return sum_partitions(_together(panel), lambda pieces: map(function, rejoin_players(pieces)))


def sum_partitions(
    frame: DataFrame, function: Callable[[Iterable[pd.DataFrame]], Iterable[T]]
) -> T | None:
    """Add up all that `function` yields. Each partition sends the driver one total."""

    def task(pieces: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        results = iter(function(pieces))
        if (first := next(results, None)) is not None:
            yield pd.DataFrame({"total": [pickle.dumps(reduce(operator.add, results, first))]})

    with plain_errors():
        rows = _map_pieces(frame, task, "total binary").collect()
    return reduce(operator.add, (pickle.loads(row.total) for row in rows)) if rows else None


@contextmanager
def plain_errors() -> Iterator[None]:
    """Raise a task's CezijError as itself, rather than inside Spark's traceback."""
    try:
        yield
    except PythonException as error:
        if found := re.search(r"CezijError: (.*)", str(error)):
            raise CezijError(found[1]) from None
        raise


def _together(panel: DataFrame) -> DataFrame:
    return panel.repartition("player_id").sortWithinPartitions("player_id")


def _map_pieces(
    frame: DataFrame,
    task: Callable[[Iterable[pd.DataFrame]], Iterator[pd.DataFrame]],
    schema: StructType | str,
) -> DataFrame:
    """Columns travel by position, because mapInPandas reads a dot in a name as a field."""
    names = frame.columns

    def named(pieces: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        return task(piece.set_axis(names, axis=1, copy=False) for piece in pieces)

    return frame.toDF(*(f"column_{k}" for k in range(len(names)))).mapInPandas(named, schema)
