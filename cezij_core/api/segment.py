"""Segments of players by their churn curves, from a pandas or a Spark panel."""

from typing import Any

import pandas as pd

from cezij_core.api.forecast import forecast
from cezij_core.config.segments import MOST_ASKED_FOR
from cezij_core.errors import CezijError
from cezij_core.frames.batches import player_batches
from cezij_core.frames.fitted import Fitted
from cezij_core.frames.segments import ProfileSums, Segments, assign, cluster, describe
from cezij_core.frames.traits import Traits


def segment(
    fitted: Fitted, panel: Any, count: int | None = None, days: int = 30, seed: int = 0
) -> Segments:
    """Cluster the players' chances of having left, over the `days` days after the panel's end.

    Without `count`, the number of segments is chosen by prediction strength, and may be one.
    """
    if count is not None and count not in range(1, MOST_ASKED_FOR + 1):
        raise CezijError(f"count must be a whole number from 1 to {MOST_ASKED_FOR}, not {count}.")
    players = forecast(fitted, panel, days, seed=seed).players
    return segment_forecast(fitted, panel, players, count, seed)


def segment_forecast(
    fitted: Fitted, panel: Any, players: Any, count: int | None, seed: int
) -> Segments:
    """The same from a forecast's `players`, which is a frame of the panel's kind."""
    traits = Traits.of(fitted, panel.columns)
    if not isinstance(panel, pd.DataFrame):
        from cezij_core.spark.segments import segment_frame

        return segment_frame(panel, players, traits, count, seed)
    centres, candidates = cluster(players, seed, count)
    batches = player_batches(panel[panel.columns.intersection(traits.columns)])
    sums = ProfileSums.of(centres, players.merge(pd.concat(map(traits, batches)), on="player_id"))
    return describe(assign(centres, players), sums, traits.names, candidates)
