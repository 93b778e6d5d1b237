"""Events on Spark for A/B tests: packed into arrays, shuffled once, and never collected.

The players come to the driver, since their follow-ups make the risk sets.
"""

import pickle
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark import RDD
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame, functions, types

from cezij_core.abtest.blocks import Block, Summable, Sums, add_sums
from cezij_core.errors import CezijError
from cezij_core.frames.abtest.events import read_events
from cezij_core.frames.abtest.players import Roster
from cezij_core.spark.players import plain_errors
from cezij_core.spark.transfer import AS_BYTES, unpickled

_CHUNK_ROWS = 1_000_000
_PLAYERS_PER_BLOCK = (2_000, 100_000)  # fewest and most
_PLAIN_TYPES = (types.StringType, types.NumericType, types.BooleanType)


@dataclass(frozen=True)
class SparkEvents:
    """Each pass reads the shuffle's files, so nothing stays cached for the caller to release."""

    blocks: RDD
    players: range

    def total(self, statistic: Callable[[Any], Sums]) -> Sums:
        return self.blocks.map(statistic).treeReduce(add_sums)

    @contextmanager
    def by_time(self, prepare: Callable[[Block], Any]) -> Iterator[Summable]:
        parts = self.blocks.getNumPartitions()
        pieces = self.blocks.flatMap(partial(_split_by_time, parts, self.players))
        blocks = pieces.partitionBy(parts, int).values().mapPartitions(_join).map(prepare)
        blocks.persist(AS_BYTES)
        try:
            yield SparkEvents(blocks, self.players)
        finally:
            blocks.unpersist()


def collect_players(
    players: DataFrame, needed: Sequence[str], others: int, where: str | None
) -> tuple[pd.DataFrame, np.ndarray | None]:
    """The needed columns and a few other plain ones, and which rows pass the SQL filter."""
    plain = [field.name for field in players.schema if isinstance(field.dataType, _PLAIN_TYPES)]
    extra = [name for name in plain if name not in needed and plain.count(name) == 1][:others]
    columns = [_column(players, name) for name in [*needed, *extra]]
    if where is None:
        return _to_pandas(players.select(*columns).toArrow()), None
    try:
        passes = functions.when(functions.expr(where), True).otherwise(False)
        table = players.select(*columns, passes).toArrow()
    except PySparkException as error:
        reason = str(error).splitlines()[0]
        raise CezijError(f"The filter {where!r} cannot be applied as Spark SQL: {reason}") from None
    last = table.num_columns - 1
    return _to_pandas(table.remove_column(last)), table.column(last).to_numpy()


def distribute(
    events: DataFrame, roster: Roster, amount: str | None
) -> tuple[SparkEvents, Counter[str]]:
    """Place each event, and bring each player's events together."""
    names = dict.fromkeys(["player_id", "time", *([amount] if amount else [])])
    chunks = events.select(*(_column(events, name) for name in names))
    players, (fewest, most) = len(roster.followup), _PLAYERS_PER_BLOCK
    cores = events.sparkSession.sparkContext.defaultParallelism
    width = min(max(-(-players // (4 * cores)), fewest), most)
    packed = chunks.mapInArrow(partial(_pack, roster, amount, width), "part int, piece binary")
    with plain_errors():
        pieces = unpickled(packed.repartitionById(-(-players // width), "part").select("piece"))
        account: Counter[str] = pieces.map(lambda piece: piece[1]).fold(Counter(), Counter.__add__)
    return SparkEvents(pieces.keys().mapPartitions(_join), range(players)), account


def _column(frame: DataFrame, name: str) -> Column:
    column = functions.col("`" + name.replace("`", "``") + "`")
    exact = isinstance(frame.schema[name].dataType, types.DecimalType) and name != "player_id"
    return column.cast("double").alias(name) if exact else column


def _to_pandas(table: pa.Table) -> pd.DataFrame:
    return table.to_pandas(integer_object_nulls=True)  # floats would merge large ids


def _keep_ids(kind: pa.DataType) -> pd.ArrowDtype | None:
    """Text and whole numbers stay in Arrow, where ids are looked up."""
    return pd.ArrowDtype(kind) if kind in (pa.string(), pa.int64()) else None


def _pack(
    roster: Roster, amount: str | None, width: int, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    for chunk in _chunks(batches):
        block, account = read_events(chunk.to_pandas(types_mapper=_keep_ids), roster, amount)
        for part, rows in _rows_by_part(block.player // width) or [(0, np.arange(0))]:
            players = block.players[part * width : (part + 1) * width]
            piece = pickle.dumps((block.take(rows, players), account))
            yield pa.record_batch({"part": pa.array([part], pa.int32()), "piece": [piece]})
            account = Counter()


def _chunks(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    held, rows = [], 0
    for batch in batches:
        held.append(batch)
        rows += batch.num_rows
        if rows >= _CHUNK_ROWS:
            yield pa.Table.from_batches(held)
            held, rows = [], 0
    if rows:
        yield pa.Table.from_batches(held)


def _rows_by_part(part: np.ndarray) -> list[tuple[int, np.ndarray]]:
    return [(int(key), rows) for key, rows in pd.Series(part).groupby(part).indices.items()]


def _join(pieces: Iterable[Block]) -> Iterator[Block]:
    if blocks := list(pieces):
        yield Block.join(blocks)


def _split_by_time(parts: int, players: range, block: Block) -> Iterator[tuple[int, Block]]:
    for part, rows in _rows_by_part(pd.util.hash_array(block.time + 0.0) % parts):
        yield part, block.take(rows, players)
