"""Wrong selections per data set, missed plus false, on panels whose truth is known.

python -m benchmarks.selection [SCENARIO] [DATA_SETS] [SPLITS]
"""

import sys

import numpy as np

import cezij_core as cz
from benchmarks.panels import SCENARIOS, draw

if __name__ == "__main__":
    name, count, splits = [*sys.argv[1:], *("setting-one", "25", "5")[len(sys.argv) - 1 :]]
    wrong = []
    for seed in range(int(count)):
        truth = SCENARIOS[name](seed)
        model = cz.fit(
            draw(truth, seed),
            predictors=truth.predictors,
            composite=truth.composite,
            splits=int(splits),
            seed=seed,
        )
        wrong.append((*truth.wrong(model.summary(), model.covariance.index), not model.converged))
    fixed, random, failed = np.mean(wrong, axis=0)
    print(f"{name}: {fixed:.2f} fixed and {random:.2f} random wrong; {failed:.0%} did not converge")
