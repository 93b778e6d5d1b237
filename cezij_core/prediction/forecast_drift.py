"""An intercept correction: games drift, and a forecast should start from how things stand now.

The model's next-day predictions over the last few weeks are set against what happened, by length
of silence. An error that chance cannot explain is added to the log odds of being active.
"""

import numpy as np

from cezij_core.model.parameters import Floats
from cezij_core.model.rows import Flags, Integers

_HALF_LIFE = 14.0  # days
_BAND = np.array([0, 1, 1, 1, 2])  # of each silence: none, one to three days, or longer
_PRIOR_DAYS = 10.0  # active and silent alike, that agree with the model


def tally_errors(active: Flags, p_active: Floats, silence: Integers, age: Integers) -> Floats:
    """Return (4, bands): the weighted days, active days, predicted ones, and their variance."""
    weight = 0.5 ** (age / _HALF_LIFE)
    band = _BAND[np.minimum(silence, len(_BAND) - 1)]
    terms = (1.0, active, p_active, weight * p_active * (1 - p_active))
    return np.array([np.bincount(band, weight * term, _BAND[-1] + 1) for term in terms])


def draw_drift(errors: Floats, noise: Floats) -> tuple[Floats, Floats]:
    """Return the correction for each silence, and a version for each standard normal draw.

    It is shrunk as by empirical Bayes, to nothing where it is within one standard error of that.
    """
    days, seen, predicted, variance = errors

    def log_odds(active: Floats) -> Floats:
        return np.log((active + _PRIOR_DAYS) / (days - active + _PRIOR_DAYS))

    error = log_odds(seen) - log_odds(predicted)
    slope = 1 / (predicted + _PRIOR_DAYS) + 1 / (days - predicted + _PRIOR_DAYS)
    squared_noise = (variance + _PRIOR_DAYS) * slope**2
    kept = 1 - squared_noise / np.maximum(error**2, squared_noise)
    drift, spread = (kept * error)[_BAND], np.sqrt(kept * squared_noise)[_BAND]
    return drift, drift + np.outer(noise, spread)
