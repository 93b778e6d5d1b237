"""What each part has to work with, learnt before any fit, as sums that merge."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cezij_core.estimation.structure import Scaling
from cezij_core.model.parameters import Floats
from cezij_core.model.parts import AMOUNTS
from cezij_core.model.players import Players
from cezij_core.model.rows import Flags, Integers

_ALIASED = 1e-8  # share of a term's variance that the terms before it leave unexplained


@dataclass(frozen=True)
class Profile:
    """Over each part's own rows. The last of the p + 1 columns is the part's response."""

    rows: Integers  # (5,)
    mean: Floats  # (5, p + 1)
    scatter: Floats  # (5, p + 1, p + 1) about the mean
    lowest: Floats  # (5, p + 1)
    highest: Floats
    events: Integers  # (5,) the rows of a lognormal part, or those with a 1 of a logistic one
    players_with_events: Integers  # (5,)
    players: int
    player_days: int

    @classmethod
    def of(cls, players: Players) -> "Profile":
        n, width = len(players.keys), players.design.shape[1] + 1
        mean, scatter = np.zeros((5, width)), np.zeros((5, width, width))
        lowest, highest = np.full((5, width), np.inf), np.full((5, width), -np.inf)
        used = ~np.isnan(players.response)
        for part in np.flatnonzero(used.any(axis=0)):
            values = np.column_stack([players.design, players.response[:, part]])[used[:, part]]
            origin = np.r_[players.origin, 0.0]
            lowest[part], highest[part] = origin + values.min(axis=0), origin + values.max(axis=0)
            centre = values.mean(axis=0, dtype=np.float64)
            centred = values - centre
            mean[part], scatter[part] = origin + centre, centred.T @ centred
        event = np.where(np.isin(np.arange(5), AMOUNTS), used, players.response == 1)
        so_far = np.vstack([np.zeros(5, np.int64), np.cumsum(event, axis=0)])[players.starts]
        with_events = (np.diff(so_far, axis=0) > 0).sum(axis=0)
        counts = event.sum(axis=0), with_events, n, len(used)
        return cls(used.sum(axis=0), mean, scatter, lowest, highest, *counts)

    def __add__(self, other: Self) -> Self:
        rows, gap = self.rows + other.rows, other.mean - self.mean
        share = (other.rows / np.maximum(rows, 1))[:, None]
        between = (self.rows[:, None] * share * gap)[:, :, None] * gap[:, None]
        return type(self)(
            rows,
            self.mean + share * gap,
            self.scatter + other.scatter + between,
            np.minimum(self.lowest, other.lowest),
            np.maximum(self.highest, other.highest),
            self.events + other.events,
            self.players_with_events + other.players_with_events,
            self.players + other.players,
            self.player_days + other.player_days,
        )

    @property
    def variance(self) -> Floats:
        return np.diagonal(self.scatter, axis1=1, axis2=2) / np.maximum(self.rows, 1)[:, None]

    @property
    def varies(self) -> Flags:
        """(5, p + 1). Rows are packed in single precision, about their group's first row."""
        widest = np.nan_to_num(self.highest.max(axis=0) - self.lowest.min(axis=0), neginf=0)
        return self.highest - self.lowest > 1e-6 * np.where(
            np.arange(len(widest)) < len(widest) - 1, widest, 1
        )

    @property
    def evidence(self) -> Integers:
        """(5,) the rows of a lognormal part, and the rarer outcome's rows of a logistic one."""
        rarer = np.minimum(self.events, self.rows - self.events)
        return np.where(np.isin(np.arange(5), AMOUNTS), self.rows * self.varies[:, -1], rarer)

    def scaling(self) -> Scaling:
        """A term with two values is scaled by half its range, however rare one of them is."""
        varies, mean = self.varies, self.mean
        low, high = np.where(varies, self.lowest, 0), np.where(varies, self.highest, 2)
        two_valued = np.isclose(self.variance, (mean - low) * (high - mean), rtol=1e-4, atol=0)
        spread = np.where(two_valued | ~varies, (high - low) / 2, np.sqrt(self.variance))
        return Scaling(np.where(varies, mean, 0)[:, :-1], spread[:, :-1])

    def aliases(self, part: int, columns: list[int]) -> dict[int, list[int]]:
        """Map each column that adds nothing to those before it, to the ones that it repeats."""
        aliased: dict[int, list[int]] = {}
        kept: list[int] = []
        size = np.sqrt(np.diag(self.scatter[part]).clip(1e-300))
        correlation, varies = self.scatter[part] / size / size[:, None], self.varies[part]
        for column in columns:
            weights = np.linalg.solve(correlation[np.ix_(kept, kept)], correlation[kept, column])
            if not varies[column]:
                aliased[column] = []
            elif 1 - weights @ correlation[kept, column] < _ALIASED:
                aliased[column] = [kept[k] for k in np.flatnonzero(np.abs(weights) > 1e-3)]
            else:
                kept.append(column)
        return aliased
