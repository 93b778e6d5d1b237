"""Players and events with known rate ratios, for the checks of A/B tests."""

import numpy as np
import pandas as pd

# How much players differ. Each has mean 1.
TAILS = {
    "gamma": lambda rng, n: rng.gamma(0.5, 2, n),
    "lognormal": lambda rng, n: rng.lognormal(-(1.3**2) / 2, 1.3, n),
    "pareto": lambda rng, n: rng.pareto(2.2, n) * 1.2,
}


def draw_players(
    rng: np.random.Generator, count: int, arms: str = "AB", days: tuple[float, float] = (3, 45)
) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "player_id": np.arange(count),
            "variant": np.array(list(arms), object)[np.arange(count) % len(arms)],
            "followup": rng.uniform(*days, count),
        }
    )


def draw_events(
    rng: np.random.Generator,
    players: pd.DataFrame,
    ratio: np.ndarray | pd.Series | float = 1.0,
    tail: str = "gamma",
    fade: np.ndarray | float = 2.0,
) -> pd.DataFrame:
    """Events at the rate 4 * ratio * frailty / (fade + t), with a frailty for each player."""
    fade = np.broadcast_to(fade, len(players))
    span = np.log1p(players["followup"].to_numpy() / fade)
    counts = rng.poisson(4 * np.asarray(ratio) * TAILS[tail](rng, len(players)) * span)
    player = np.repeat(np.arange(len(players)), counts)
    time = fade[player] * np.expm1(rng.random(len(player)) * span[player])
    return pd.DataFrame({"player_id": players["player_id"].to_numpy()[player], "time": time})


def draw_three_factors(rng: np.random.Generator, count: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """About ten events per player. B lifts the rate by 10%, and iOS halves it."""
    players = draw_players(rng, count, "ABC")
    players["platform"] = rng.choice(np.array(["android", "ios"], object), count)
    players["country"] = rng.choice(np.array(["AU", "GB", "NL", "US"], object), count)
    ratio = np.where(players["variant"] == "B", 1.1, 1) * np.where(
        players["platform"] == "ios", 0.5, 1
    )
    return draw_events(rng, players, 1.36 * ratio), players


def draw_upgrade(rng: np.random.Generator, ios: float = 0.41) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The paper's Figure 8: a new version changes nothing, but most of its players are on iOS."""
    players = draw_players(rng, 4000)
    new = np.arange(len(players)) >= 600
    players["variant"] = np.where(new, "1.3x", "1.2x")
    players["platform"] = np.where(new & (rng.random(len(players)) < 0.85), "ios", "android")
    return draw_events(rng, players, np.where(players["platform"] == "ios", ios, 1)), players
