"""`cz.fit` beside GPBoost: one outcome, 1,693 players, 45 days and 10 fixed effects.

python -m benchmarks.fit_peers [CORES]      (needs the `bench` extra)

cezij fits correlated effects and gives standard errors. GPBoost's effects are independent, and it
is asked for estimates alone. Each runs in a fresh process on the same cores, after a small fit to
warm up. Error is the root mean square over the fixed effects and over the variances.
"""

import multiprocessing
import os
import resource
import sys
import time

import numpy as np
import pandas as pd
from scipy.special import expit

PLAYERS, DAYS, COLUMNS = 1693, 45, 14
FIXED = np.r_[0.2, np.linspace(-0.5, 0.5, 9)]


def variances(effects: int) -> np.ndarray:
    return np.r_[1.0, np.full(effects - 1, 0.2)]


def draw(logistic: bool, effects: int, players: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rng, player = np.random.default_rng(effects), np.repeat(np.arange(players), DAYS)
    x = np.column_stack([np.ones(len(player)), rng.standard_normal((len(player), COLUMNS - 1))])
    own = rng.standard_normal((players, effects)) * np.sqrt(variances(effects))
    linear = x[:, : len(FIXED)] @ FIXED + np.sum(x[:, :effects] * own[player], axis=1)
    noisy = rng.random(len(x)) < expit(linear) if logistic else rng.normal(linear, 0.7)
    return player, x[:, : max(effects, len(FIXED))], noisy.astype(float)


def fit_cezij(
    logistic: bool, effects: int, player: np.ndarray, x: np.ndarray, y: np.ndarray
) -> np.ndarray:
    """A random slope needs its fixed effect here, so at 14 effects it fits 14 fixed ones."""
    import cezij_core as cz

    terms, part = (
        ["intercept", *(f"x{k}" for k in range(1, x.shape[1]))],
        "active" if logistic else "activity",
    )
    panel = pd.DataFrame(x[:, 1:], columns=terms[1:]).assign(
        player_id=player, day=np.arange(len(y)) % DAYS + 1, activity=y if logistic else np.exp(y)
    )
    model = cz.fit(panel, fixed={part: terms}, random={part: terms[:effects]})
    assert model.converged
    return np.r_[model.summary()["estimate"][: len(FIXED)], np.diag(model.covariance)]


def fit_gpboost(
    logistic: bool, effects: int, player: np.ndarray, x: np.ndarray, y: np.ndarray
) -> np.ndarray:
    import gpboost

    slopes = {
        "group_rand_coef_data": x[:, 1:effects],
        "ind_effect_group_rand_coef": [1] * (effects - 1),
    }
    model = gpboost.GPModel(
        group_data=player,
        likelihood="bernoulli_logit" if logistic else "gaussian",
        num_parallel_threads=len(os.sched_getaffinity(0)),
        **(slopes if effects > 1 else {}),
    )
    model.fit(y=y, X=x[:, : len(FIXED)])
    return np.r_[
        np.ravel(model.get_coef())[: len(FIXED)], np.ravel(model.get_cov_pars())[-effects:]
    ]


def measure(name: str, logistic: bool, effects: int) -> tuple[float, str]:
    fit = {"cezij": fit_cezij, "GPBoost": fit_gpboost}[name]
    fit(logistic, effects, *draw(logistic, effects, 100))
    data, times = draw(logistic, effects, PLAYERS), []
    while len(times) < 5 and sum(times) < 2:
        began = time.perf_counter()
        found = fit(logistic, effects, *data)
        times.append(time.perf_counter() - began)
    errors = np.split(found - np.r_[FIXED, variances(effects)], [len(FIXED)])
    peak, seconds = (
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        float(np.median(times)),
    )
    fixed, random = (np.sqrt(np.mean(error**2)) for error in errors)
    return seconds, f"{name} {seconds:6.2f} s, {peak:4.0f} MB, error {fixed:.3f} and {random:.3f}"


def main(cores: int = 1) -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for logistic in (False, True):
            for effects in (1, 6, 14):
                ours, theirs = (
                    pool.apply(measure, (name, logistic, effects)) for name in ("cezij", "GPBoost")
                )
                title = f"{'logistic' if logistic else 'Gaussian'}, {effects:2} effects"
                print(
                    f"{title}: {ours[1]}; {theirs[1]}; ratio {theirs[0] / ours[0]:.1f}", flush=True
                )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
