"""One player's Gaussian belief, and how a day's outcomes change it in place.

`mean` (5 + q,) and `cov` (5 + q, 5 + q) are joint over the day's five linear predictors and then
the random effects b. `column` (5 + q,) is scratch space.
"""

import math

from cezij_core.compiled import compiled
from cezij_core.model.parameters import Floats
from cezij_core.model.parts import ACTIVITY, DROPOUT, ENGAGED, ENGAGEMENT
from cezij_core.model.rows import Flags, Integers
from cezij_core.prediction.tilting import tilt_logistic, tilt_normal

LEAST_CHANCE = 1e-12  # what a log score charges for an outcome that the model rules out


@compiled
def project(
    mean: Floats, cov: Floats, linear: Floats, x: Floats, random: Integers, association: Floats
) -> None:
    """Fill the first five means, and rows of the covariance, for a new row x."""
    size = len(mean)
    for s in range(5):
        mean[s] = linear[s]
        for k in range(size):
            cov[s, k] = 0.0
    for j in range(size - 5):
        s, z, eta = random[j, 0], x[random[j, 1]], association[j]
        mean[s] += z * mean[5 + j]
        mean[DROPOUT] += eta * mean[5 + j]
        for k in range(5, size):
            cov[s, k] += z * cov[5 + j, k]
            cov[DROPOUT, k] += eta * cov[5 + j, k]
    for j in range(size - 5):
        s, z, eta = random[j, 0], x[random[j, 1]], association[j]
        for t in range(5):
            cov[t, s] += z * cov[t, 5 + j]
            cov[t, DROPOUT] += eta * cov[t, 5 + j]


@compiled
def see_play(
    mean: Floats,
    cov: Floats,
    column: Floats,
    parts: Flags,
    sigma: Floats,
    activity: float,
    engagement: float,
) -> float:
    """Learn from the outcomes of an active day, and return their log density."""
    score = 0.0
    for part, amount in ((ACTIVITY, activity), (ENGAGEMENT, engagement)):
        if parts[part] and amount > 0.0:
            density, gain, shrink = tilt_normal(
                mean[part], cov[part, part], math.log(amount), sigma[part]
            )
            _condition(mean, cov, column, part, gain, shrink)
            score += density
    if parts[ENGAGED] and not math.isnan(engagement):
        chance = see_event(mean, cov, column, ENGAGED, engagement > 0.0)
        score += math.log(max(chance, LEAST_CHANCE))
    return score


@compiled
def see_event(mean: Floats, cov: Floats, column: Floats, part: int, happened: bool) -> float:
    """Learn from a logistic part's outcome, and return the chance that it had."""
    chance, gain, shrink = tilt_logistic(mean[part], cov[part, part], happened)
    _condition(mean, cov, column, part, gain, shrink)
    return chance


@compiled
def _condition(
    mean: Floats, cov: Floats, column: Floats, part: int, gain: float, shrink: float
) -> None:
    """The rank-one update. Only the first five rows hold covariances with linear predictors."""
    size = len(mean)
    for k in range(size):
        column[k] = cov[part, k]
        mean[k] += gain * column[k]
    for j in range(size):
        factor = shrink * column[j]
        for k in range(size):
            cov[j, k] -= factor * column[k]
