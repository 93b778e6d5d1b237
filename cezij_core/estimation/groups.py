"""Where the packed splits live: what a fit asks of them, and the kind that uses local threads."""

import operator
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import reduce
from itertools import pairwise
from typing import Protocol, TypeVar

import numpy as np

from cezij_core.estimation.e_step import Request, Sums, e_step
from cezij_core.estimation.profile import Profile
from cezij_core.model.players import Players

T = TypeVar("T")
_LEAST_ROWS_PER_THREAD = 4000


class Groups(Protocol):
    profiles: list[Profile]  # of each split

    def each(
        self, function: Callable[[Players, Profile], T], splits: Sequence[int]
    ) -> Iterator[tuple[int, T]]:
        """Apply `function` to these splits, and yield each result as it is ready."""

    def run_pass(self, request: Request) -> Sums:
        """The E-step, summed over all players."""


class LocalGroups:
    """The kernels release the GIL, so threads use the cores and share the arrays."""

    def __init__(self, splits: Sequence[Players], pool: ThreadPoolExecutor, cores: int) -> None:
        self._splits, self._pool = splits, pool
        self.profiles = list(pool.map(Profile.of, splits))
        rows = sum(len(players.design) for players in splits)
        threads = int(np.clip(rows // _LEAST_ROWS_PER_THREAD, 1, cores))
        pieces = [_cut(players, threads) for players in splits]
        self._shares = list(zip(*pieces, strict=True))

    def each(
        self, function: Callable[[Players, Profile], T], splits: Sequence[int]
    ) -> Iterator[tuple[int, T]]:
        running = {
            self._pool.submit(function, self._splits[k], self.profiles[k]): k for k in splits
        }
        return ((running[done], done.result()) for done in as_completed(running))

    def run_pass(self, request: Request) -> Sums:
        return reduce(
            operator.add, self._pool.map(lambda share: e_step(share, request), self._shares)
        )


def _cut(players: Players, pieces: int) -> list[Players]:
    edges = np.linspace(0, len(players.keys), pieces + 1).astype(int)
    return [
        players._replace(
            keys=players.keys[first:end],
            starts=players.starts[first : end + 1],
            open_from=players.open_from[first:end],
        )
        for first, end in pairwise(edges)
    ]
