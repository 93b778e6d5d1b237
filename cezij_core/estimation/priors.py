"""Weak priors that keep every estimate finite and every covariance invertible.

Without them the maximum may not exist: under separation, or where a variance is zero and the
association is not. Each is worth a small fraction of one player.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from cezij_core.estimation.structure import Structure
from cezij_core.model.parameters import Floats

SLOPE_SPREAD, _INTERCEPT_SPREAD = 5.0, 30.0  # normal priors, on the standardised terms
_ASSOCIATION_SPREAD = 2.0
_WISHART_WEIGHT, _WISHART_MODE = 0.1, 4.0
_NOISE_FLOOR = 0.01  # added to a lognormal part's sum of squares


@dataclass(frozen=True)
class Tether:
    """Damps a step by `weight` times the divergence of the variances from where it began.

    EM's own M-step has a weight of half the number of players, which is why it crawls.
    """

    weight: float
    noise: Floats
    precision: Floats


@dataclass(frozen=True)
class Spot:
    """A vector whose variances are valid, with its last entry made to follow from the others."""

    vector: Floats
    covariance: Floats
    precision: Floats
    association: Floats
    log_determinant: float


def settle(structure: Structure, vector: Floats) -> Spot | None:
    """Return None where a variance is not positive."""
    d, q, matrix = len(structure.terms), len(structure.effects), structure.matrix(vector)
    if not np.isfinite(vector).all() or (vector[d : d + 2] <= 0).any():
        return None
    try:
        factor = cho_factor(matrix[:q, :q], check_finite=False)
    except np.linalg.LinAlgError:
        return None
    precision, association = cho_solve(factor, np.eye(q), check_finite=False), np.zeros(q)
    if len(matrix) > q:
        association = precision @ matrix[q, :q]
        vector = np.r_[vector[:-1], association @ matrix[q, :q]]
    log_determinant = 2 * np.log(np.diag(factor[0])).sum()
    return Spot(vector, matrix[:q, :q], precision, association, log_determinant)


def fixed_precision(structure: Structure) -> Floats:
    return np.where(structure.terms[:, 1] == 0, _INTERCEPT_SPREAD, SLOPE_SPREAD) ** -2.0


def log_prior(structure: Structure, spot: Spot, tether: Tether | None = None) -> float:
    d = len(structure.terms)
    fixed, noise = spot.vector[:d], spot.vector[d : d + 2]
    weight, noise_pull, pull = _wishart(spot, tether)
    value = weight * (spot.log_determinant + np.log(noise).sum())
    value -= (pull * spot.covariance).sum() + noise_pull @ noise + (_NOISE_FLOOR / 2 / noise).sum()
    value -= fixed_precision(structure) @ fixed**2 / 2
    return value - spot.association @ spot.association / (2 * _ASSOCIATION_SPREAD**2)


def _wishart(spot: Spot, tether: Tether | None) -> tuple[float, Floats, Floats]:
    """Both terms have the form weight * log det S - tr(pull S)."""
    rate = _WISHART_WEIGHT / _WISHART_MODE
    noise_pull, pull = np.full(2, rate), rate * np.eye(len(spot.covariance))
    if tether is None:
        return _WISHART_WEIGHT, noise_pull, pull
    weight = tether.weight
    return (
        _WISHART_WEIGHT + weight,
        noise_pull + weight / tether.noise,
        pull + weight * tether.precision,
    )


def with_priors(
    structure: Structure,
    spot: Spot,
    score: Floats,
    information: Floats,
    tether: Tether | None = None,
) -> tuple[Floats, Floats]:
    """Turn the likelihood's gradient and curvature into the posterior's, in the free entries."""
    d, q, free = len(structure.terms), len(structure.effects), structure.free
    gradient, curvature = score[:free].copy(), information[:free, :free].copy()
    weight, noise_pull, pull = _wishart(spot, tether)
    fixed, noise, diagonal = spot.vector[:d], spot.vector[d : d + 2], np.arange(d + 2)
    gradient[:d] -= fixed_precision(structure) * fixed
    gradient[d : d + 2] += weight / noise - noise_pull + _NOISE_FLOOR / 2 / noise**2
    curvature[diagonal, diagonal] += np.r_[fixed_precision(structure), weight / noise**2]

    entries = structure.layout.entries[: free - d - 2]
    j, k = entries[entries[:, 0] < q].T
    own, twice, precision = slice(d + 2, d + 2 + len(j)), 2.0 - (j == k), spot.precision
    gradient[own] += twice * (weight * precision - pull)[j, k]
    rows_j, rows_k = precision[j] * (weight * twice / 2)[:, None], precision[k]
    pairs = rows_j[:, j] * rows_k[:, k]
    pairs += rows_j[:, k] * rows_k[:, j]
    curvature[own, own] += pairs * twice
    if free == len(score):
        return gradient, curvature

    eta, moved = spot.association, association_shifts(structure, spot)
    turned, follows = precision @ moved, eta @ moved  # the change in eta, and in Var(eta'b)
    follows[own.stop :] *= 2
    gradient += score[-1] * follows - eta @ turned / _ASSOCIATION_SPREAD**2
    link = information[-1, :free] + information[-1, -1] / 2 * follows
    bend = turned / _ASSOCIATION_SPREAD**2 + 2 * max(-score[-1], 0.0) * moved
    curvature += np.vstack([turned, link, follows]).T @ np.vstack([bend, follows, link])
    return gradient, curvature


def association_shifts(structure: Structure, spot: Spot) -> Floats:
    """(q, free): Sigma times the change in eta, for a change in each free entry."""
    first, q = len(structure.terms) + 2, len(structure.effects)
    j, k = structure.layout.entries[: structure.free - first].T
    loading, places = np.r_[-spot.association, 1.0], np.arange(first, structure.free)
    moved = np.zeros((q + 1, structure.free))
    moved[j, places] = loading[k]
    moved[k, places] = loading[j]
    return moved[:q]
