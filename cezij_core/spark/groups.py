"""Packed splits that live on the executors: one task for each, and passes as distributed sums."""

import operator
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any, TypeVar

import pyarrow as pa
from pyspark import RDD, StorageLevel
from pyspark.sql import DataFrame
from pyspark.util import inheritable_thread_target

from cezij_core.estimation.e_step import Request, Sums, e_step
from cezij_core.estimation.profile import Profile
from cezij_core.frames.fit.splitting import Packing
from cezij_core.model.players import Players

T = TypeVar("T")
_MOST_JOBS = 256
_MOST_SUMS_TO_DRIVER = 16


class SparkGroups:
    """Tasks change nothing in place, so one that is lost and run again gives the same result."""

    def __init__(self, dealt: DataFrame, packing: Packing) -> None:
        """Partition k of `dealt` holds the rows of split k."""

        names = dealt.columns  # mapInArrow cannot resolve a name with a dot in it
        dealt = dealt.toDF(*(f"column_{k}" for k in range(len(names))))

        def pack(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            players = packing.pack(pa.Table.from_batches(batches).rename_columns(names).to_pandas())
            yield pa.record_batch({"players": [pickle.dumps(players, protocol=5)]})

        self._spark, self._context = dealt.sparkSession, dealt.sparkSession.sparkContext
        self._splits = dealt.mapInArrow(pack, "players binary").rdd
        self._splits.persist(StorageLevel.MEMORY_AND_DISK)
        self._stored: RDD[Any] = self._splits
        # A pass costs a fixed amount per task, so it runs as few as keep the cores busy.
        self._blocks: RDD[Any] = self._splits.coalesce(self._context.defaultParallelism)
        self.profiles = self._splits.map(lambda row: Profile.of(_unpack(row))).collect()

    def each(
        self, function: Callable[[Players, Profile], T], splits: Sequence[int]
    ) -> Iterator[tuple[int, T]]:
        """One job for each split, so that its result can be saved as soon as it is ready."""

        def run(split: int) -> T:
            profile = self.profiles[split]

            def task(rows: Iterable[Any]) -> list[T]:
                return [function(_unpack(row), profile) for row in rows]

            return self._context.runJob(self._splits.mapPartitions(task), list, [split])[0]

        pool = ThreadPoolExecutor(min(self._context.defaultParallelism + 1, _MOST_JOBS))
        try:
            running = {
                pool.submit(inheritable_thread_target(self._spark)(run), k): k for k in splits
            }
            yield from ((running[done], done.result()) for done in as_completed(running))
        finally:
            pool.shutdown(cancel_futures=True)

    def run_pass(self, request: Request) -> Sums:
        if not request.keep_proposals:
            return _add(self._blocks.mapPartitions(lambda rows: [e_step(_players(rows), request)]))

        def adapt(rows: Iterable[Any]) -> Iterator[Any]:
            sums = None
            for players in _players(rows):
                own = e_step([players], request)
                sums = own if sums is None else sums + own
                yield (pickle.dumps(players, protocol=5),)
            yield sums

        adapted = self._blocks.mapPartitions(adapt).persist(StorageLevel.MEMORY_AND_DISK)
        sums = _add(adapted.filter(lambda item: isinstance(item, Sums)))
        self.close()
        self._stored = self._blocks = adapted
        return sums

    def close(self) -> None:
        self._stored.unpersist()


def _unpack(row: Any) -> Players:
    return pickle.loads(row[0])


def _players(items: Iterable[Any]) -> Iterator[Players]:
    return (_unpack(item) for item in items if isinstance(item, tuple))


def _add(sums: RDD[Sums]) -> Sums:
    many = sums.getNumPartitions() > _MOST_SUMS_TO_DRIVER
    return sums.treeReduce(operator.add) if many else sums.reduce(operator.add)
