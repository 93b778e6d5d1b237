"""Given models against lme4 and GLMMadaptive."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit, logsumexp

import cezij_core as cz

FOLDER = Path(__file__).with_name("reference")
EXPECTED = json.loads((FOLDER / "expected.json").read_text())["fits"]
MODELS = {
    "lognormal_slope": {"activity": ["intercept", "x1"]},
    "logistic_intercept": {"active": ["intercept"]},
    "logistic_slope": {"active": ["intercept", "x1"]},
    "two_part": {"active": ["intercept"], "activity": ["intercept"]},
}


@pytest.fixture(scope="module")
def panel():
    return pd.read_csv(FOLDER / "panel.csv.gz").rename(columns={"time_played": "activity"})


@pytest.mark.parametrize("seed", [0, 1, 2])
@pytest.mark.parametrize("name", MODELS)
def test_matches_r(panel, name, seed):
    fixed = {part: ["x1", "x2", "x3"] for part in MODELS[name]}
    model, r = cz.fit(panel, fixed=fixed, random=MODELS[name], seed=seed), EXPECTED[name]
    coefficients = r.get("coef") or r["coef_active"] + r["coef_time"]
    errors = np.array(r.get("se") or r["se_active"] + r["se_time"])
    summary = model.summary()
    assert model.converged
    assert np.abs((summary["estimate"] - coefficients) / errors).max() < 0.03
    np.testing.assert_allclose(summary["std_error"], errors, rtol=0.015)
    np.testing.assert_allclose(model.covariance, r["cov"], rtol=0.015)
    assert model.log_likelihood == pytest.approx(
        r.get("loglik_with_jacobian", r["loglik"]), abs=0.3
    )
    assert model.sigma.get("activity", 1) == pytest.approx(r.get("sigma", 1), rel=1e-3)


def test_a_slope_without_an_intercept_is_not_given_one(panel):
    """Against the closed form of the Gaussian likelihood, with x1 moved far from zero."""
    panel = panel.assign(x1=panel["x1"] + 3)
    model = cz.fit(panel, fixed={"activity": ["x1"]}, random={"activity": ["x1"]})
    level, slope = model.summary()["estimate"]
    total = 0.0
    for _, rows in panel[panel["active"] == 1].groupby("player_id"):
        x, y = rows["x1"].to_numpy(), np.log(rows["activity"].to_numpy())
        spread = model.covariance.iloc[0, 0] * np.outer(x, x) + model.sigma[
            "activity"
        ] ** 2 * np.eye(len(x))
        error = y - level - slope * x
        total -= (
            np.linalg.slogdet(2 * np.pi * spread)[1] + error @ np.linalg.solve(spread, error)
        ) / 2 + y.sum()
    assert list(model.covariance.index) == ["activity:x1"]
    assert model.log_likelihood == pytest.approx(total, abs=0.01)


def test_rare_events_against_quadrature():
    """Most players have no event, so their posteriors are skewed and a Gaussian alone is biased."""
    rng, players, days = np.random.default_rng(0), 4000, 10
    events = rng.random((players, days)) < expit(rng.normal(-5, 2, (players, 1)))
    counts, times = np.unique(events.sum(axis=1), return_counts=True)
    z = np.linspace(-9, 9, 601)

    def loss(point):
        t = point[0] + point[1] * z
        terms = counts[:, None] * t - days * np.logaddexp(0, t) - z**2 / 2
        return -times @ (logsumexp(terms, axis=1) - logsumexp(-(z**2) / 2))

    best = minimize(loss, [-5, 2], method="Nelder-Mead")
    player, day = np.indices(events.shape).reshape(2, -1)
    panel = pd.DataFrame({"player_id": player, "day": day, "activity": 1.0 * events.ravel()})
    model = cz.fit(panel, fixed={"active": []}, random={"active": ["intercept"]})
    assert model.summary()["estimate"].item() == pytest.approx(best.x[0], abs=0.01)
    assert model.covariance.iloc[0, 0] == pytest.approx(best.x[1] ** 2, rel=0.01)
    assert model.log_likelihood == pytest.approx(-best.fun, abs=0.4)
