"""Turns simulated days into the raw logs that a game's servers would have written."""

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from cezij_core.simulation.game import ATTRIBUTES, Game

SOCIAL_WEIGHT = 0.01  # a reward point is worth a cent
_PAYERS = 0.2  # the share of players who engage by paying; the rest earn social rewards
_SOCIAL_KINDS = ("invite", "like", "share", "partner_app")
_DAY, _PAUSE = 86_400, 60  # seconds


def raw_logs(days: pd.DataFrame, game: Game, block: int) -> dict[str, pa.Table]:
    """Return the sessions, purchases, social events and players of one block of `play`."""
    rng = np.random.default_rng([game.seed, block, 0, 1])
    ids = pa.array(days["player_id"])
    counts = days["today_sessions"].to_numpy(np.int64)
    day = np.repeat(np.arange(len(days)), counts)
    heads = np.cumsum(counts) - counts
    weights = rng.gamma(2.0, size=len(day))

    played = np.round(days["activity"].to_numpy() * 60).astype(np.int64)
    seconds = 1 + _share(played - counts, weights, counts)
    free = _DAY - played - _PAUSE * counts
    waits = _share(
        (free * rng.beta(5, 2, len(days))).astype(np.int64), rng.random(len(day)), counts
    )
    spans = waits + seconds + _PAUSE
    before = np.cumsum(spans) - spans
    start = days["date"].to_numpy()[day] * _DAY + before - before[heads][day] + waits
    sessions = {
        "player_id": ids.take(day),
        "session_start": _times(start),
        "session_end": _times(start + seconds),
        **{
            counter: _share(days[column].to_numpy(np.int64), weights, counts)
            for counter, column in game.layout.counter_columns.items()
        },
    }

    player = pd.factorize(days["player_id"])[0]
    pays = (rng.random(player.max() + 1) < _PAYERS)[player]
    amount = days["engagement"].to_numpy()
    bought, shared = np.flatnonzero(pays & (amount > 0)), np.flatnonzero(~pays & (amount > 0))
    moment = start[heads] + seconds[heads] // 2
    new = np.flatnonzero(days["date"] == days["first_date"])
    return {
        "sessions": pa.table(sessions),
        "purchases": pa.table(
            {"player_id": ids.take(bought), "time": _times(moment[bought]), "usd": amount[bought]}
        ),
        "social": pa.table(
            {
                "player_id": ids.take(shared),
                "time": _times(moment[shared]),
                "kind": pa.array(rng.choice(_SOCIAL_KINDS, len(shared)), pa.string()),
                "points": np.round(amount[shared] / SOCIAL_WEIGHT).astype(np.int64),
            }
        ),
        "players": pa.table(
            {
                "player_id": ids.take(new),
                "installed_at": _times(start[heads][new]),
                **{name: days[name].to_numpy()[new] for name in ATTRIBUTES},
            }
        ),
    }


def promotion_log(game: Game) -> pa.Table:
    names, firsts, lasts = zip(*game.layout.promotions, strict=True)
    first_day, last_day = (pa.array(days, pa.date32()) for days in (firsts, lasts))
    return pa.table({"name": names, "first_day": first_day, "last_day": last_day})


def _share(totals: NDArray[np.int64], weights: NDArray, counts: NDArray[np.int64]) -> NDArray:
    """Split each whole total over its `counts` consecutive sessions, by weight and exactly."""
    heads = np.cumsum(counts) - counts
    running = np.cumsum(weights)
    running -= np.repeat(running[heads] - weights[heads], counts)
    reached = np.round(running * np.repeat(totals / running[heads + counts - 1], counts))
    shares = np.diff(reached, prepend=0)
    shares[heads] = reached[heads]
    return shares.astype(np.int64)


def _times(seconds: NDArray[np.int64]) -> pa.Array:
    return pa.array(seconds, pa.timestamp("s"))
