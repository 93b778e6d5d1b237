"""Player-day panels drawn from the joint model, with the truth that they were drawn from.

The draws share no code with the package, so they also serve the tests as an outside check.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import expit

PARTS = ("active", "activity", "engaged", "engagement", "dropout")
_BATCH = 10_000  # players drawn at a time


@dataclass(frozen=True)
class Truth:
    players: int
    days: int
    predictors: list[str]
    composite: list[str]
    fixed: dict[str, dict[str, float]]
    random: list[str]  # "part:term"
    covariance: np.ndarray
    association: np.ndarray
    sigma: tuple[float, float]
    # Given a generator and the numbers of players and days, yields each day's predictors.
    covariates: Callable[[np.random.Generator, int, int], Iterator[np.ndarray]]
    last_active: bool = False  # players leave only after an active day, and say nothing of it

    @property
    def given(self) -> dict[str, dict[str, list[str]]]:
        """The arguments that make `cz.fit` fit exactly this model."""
        random: dict[str, list[str]] = {}
        for effect in self.random:
            random.setdefault(effect.split(":")[0], []).append(effect.split(":")[1])
        return {
            "fixed": {part: list(terms) for part, terms in self.fixed.items()},
            "random": random,
        }

    def wrong(self, summary: pd.DataFrame, effects: pd.Index) -> tuple[int, int]:
        """Count the fixed and the random effects that were missed or falsely selected."""
        true = {(part, term) for part, terms in self.fixed.items() for term in terms}
        chosen = set(zip(summary["part"], summary["term"], strict=True))
        return len(true ^ chosen), len(set(self.random) ^ set(effects))


def draw(truth: Truth, seed: int, players: int | None = None) -> pd.DataFrame:
    return pd.concat(batches(truth, seed, players), ignore_index=True)


def batches(truth: Truth, seed: int, players: int | None = None) -> Iterator[pd.DataFrame]:
    rng, players = np.random.default_rng([seed, 1]), players or truth.players
    for first in range(0, players, _BATCH):
        days = _live(truth, rng, np.arange(first, min(first + _BATCH, players)))
        yield pd.concat(days).sort_values(["player_id", "day"], ignore_index=True)


def _live(truth: Truth, rng: np.random.Generator, ids: np.ndarray) -> Iterator[pd.DataFrame]:
    n, terms = len(ids), ["intercept", *truth.predictors]
    effects = rng.standard_normal((n, len(truth.random))) @ np.linalg.cholesky(truth.covariance).T
    own = np.zeros((5, n, len(terms)))  # each player's coefficients
    for part, coefficients in truth.fixed.items():
        own[PARTS.index(part)] += [coefficients.get(term, 0.0) for term in terms]
    for effect, values in zip(truth.random, effects.T, strict=True):
        own[PARTS.index(effect.split(":")[0]), :, terms.index(effect.split(":")[1])] += values
    own[4, :, 0] += effects @ truth.association

    here, played = np.ones(n, bool), np.zeros(n, bool)
    for day, x in enumerate(truth.covariates(rng, n, truth.days), start=1):
        linear = own[:, :, 0] + np.einsum("snk,nk->sn", own[:, :, 1:], x)
        plays, _, engages, _, leaves = rng.random((5, n)) < expit(linear)
        amounts = np.exp(
            linear[[1, 3]] + np.array(truth.sigma)[:, None] * rng.standard_normal((2, n))
        )
        leaves &= "dropout" in truth.fixed
        if truth.last_active:
            here &= ~(leaves & played)
            plays = played = (plays & here) | (day == 1)
        rows = pd.DataFrame(x, columns=truth.predictors).assign(
            player_id=ids,
            day=day,
            activity=plays * amounts[0],
            engagement=(plays & engages) * amounts[1],
        )
        yield rows if truth.last_active else rows.assign(dropout=leaves.astype(int))[here]
        here &= truth.last_active | ~leaves


def _names(count: int) -> list[str]:
    return [f"x{k + 1}" for k in range(count)]


def setting_one(seed: int = 0) -> Truth:
    """The paper's simulation setting I: 500 players, one true predictor in each part."""

    def covariates(rng: np.random.Generator, n: int, days: int) -> Iterator[np.ndarray]:
        for rising in np.sort(rng.uniform(-1, 1, (days, n, 1)), axis=0):
            yield np.hstack([2 * rng.standard_normal((n, 4)), rising, rng.uniform(-1, 1, (n, 5))])

    values = zip(PARTS, (1, 3.5, 1, 3, -1), _names(5), (-1.5, -2, -1, -3, 2), strict=True)
    lower = np.zeros((4, 4))
    lower[np.tril_indices(4, -1)] = 0.2, 0.4, 0.9, 0.5, 0.7, 0.5
    return Truth(
        players=500,
        days=30,
        predictors=_names(10),
        composite=["x9", "x10"],
        fixed={part: {"intercept": level, term: slope} for part, level, term, slope in values},
        random=[f"{part}:intercept" for part in PARTS[:4]],
        covariance=lower + lower.T + np.diag([1, 3, 0.8, 4]),
        association=np.array([-0.1, 0.2, 0.1, -0.2]),
        sigma=(0.5, 0.5),
        covariates=covariates,
    )


def sparse(
    seed: int,
    players: int,
    days: int,
    offered: tuple[int, int],
    parts: dict[str, tuple[float, int, int]],
) -> Truth:
    """A random model. `offered` counts the predictors and the composite ones among them, and
    `parts` gives each part's intercept, its number of slopes, and how many of them are random."""
    rng, predictors = np.random.default_rng([seed, 0]), _names(offered[0])
    fixed, random = {}, []
    for part, (intercept, slopes, varying) in parts.items():
        composite = sorted(rng.permutation(offered[1])[:varying])
        plain = [k for k in rng.permutation(offered[0]) if k not in composite][: slopes - varying]
        sizes = rng.uniform(0.2, 0.5, slopes) * np.sign(rng.standard_normal(slopes))
        terms = [predictors[k] for k in (*composite, *plain)]
        fixed[part] = {"intercept": intercept, **dict(zip(terms, sizes.tolist(), strict=True))}
        if part != "dropout":
            random += [f"{part}:{term}" for term in ("intercept", *terms[:varying])]
    level = np.array([effect.endswith("intercept") for effect in random])
    factors = 0.3 * rng.standard_normal((len(random), 3))
    factors[:, 0] = np.where(level, 0.8, factors[:, 0])
    unscaled = factors @ factors.T + 0.6 * np.eye(len(random))
    spread = np.where(level, 1, rng.uniform(0.35, 0.55, len(random))) / np.sqrt(np.diag(unscaled))

    def covariates(rng: np.random.Generator, n: int, days: int) -> Iterator[np.ndarray]:
        habits = 0.33 * rng.standard_normal((n, offered[0]))
        for _ in range(days):
            yield (
                habits + 0.5 * rng.standard_normal((n, 1)) + 0.8 * rng.standard_normal(habits.shape)
            )

    covariance = spread[:, None] * unscaled * spread
    return Truth(
        players, days, predictors, predictors[: offered[1]], fixed, random,
        covariance, -0.15 * level, (0.6, 0.7), covariates,
    )  # fmt: skip


def composite(seed: int = 0) -> Truth:
    """6,000 players, with 65 fixed and 28 random candidates."""
    parts = (0.3, 5, 2), (1, 5, 2), (-1.2, 4, 1), (1, 3, 1), (-4, 3, 0)
    return sparse(seed, 6000, 40, (12, 6), dict(zip(PARTS, parts, strict=True)))


def paper_scale(seed: int = 0) -> Truth:
    """The size of the paper's study: 72 of 155 fixed and 47 of 100 random effects are real."""
    parts = (-1.8, 17, 13), (0.9, 16, 14), (-3.2, 21, 15), (1, 5, 1), (-4.8, 8, 0)
    return sparse(seed, 33_860, 60, (30, 24), dict(zip(PARTS, parts, strict=True)))


def silent_churn(seed: int = 0) -> Truth:
    """As logs show it: nobody reports leaving, and few engage."""
    parts = (-0.3, 2, 1), (2, 2, 0), (-4.5, 2, 0), (1, 1, 0), (-2.2, 2, 0)
    truth = sparse(seed, 3000, 45, (4, 2), dict(zip(PARTS, parts, strict=True)))
    return replace(truth, last_active=True, association=2 * truth.association)


SCENARIOS = {
    "setting-one": setting_one,
    "composite": composite,
    "paper-scale": paper_scale,
    "silent-churn": silent_churn,
}
