"""Standard normal draws that depend on the player and the effect, and on nothing else."""

from functools import cache

import numpy as np
from scipy.special import ndtri

from cezij_core.model.parameters import Floats

POOL_SIZE = 4096


@cache
def draw_pool(draws: int) -> Floats:
    """Return (POOL_SIZE, draws): stratified samples, each followed by its mirror image.

    A player takes a different sample for each effect, by their key, which gives an antithetic
    Latin hypercube. The pool as a whole is stratified too, so its own error is negligible.
    """
    rng, pairs = np.random.default_rng(0), draws // 2
    within = rng.permuted(np.tile(np.arange(POOL_SIZE)[:, None], pairs), axis=0)
    quantiles = (np.arange(pairs) + (within + 0.5) / POOL_SIZE) / pairs
    sizes = rng.permuted(ndtri(0.5 + quantiles / 2), axis=1)
    half = sizes * rng.choice([-1.0, 1.0], sizes.shape)
    return np.hstack([half, -half])
