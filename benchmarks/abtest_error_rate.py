"""How often a test with no true difference rejects, and how often a check warns.

python -m benchmarks.abtest_error_rate [RUNS]
"""

import sys
import warnings
from collections import Counter

import numpy as np
from scipy.special import ndtr

import cezij_core as cz
from benchmarks.recurrent_events import TAILS, draw_events, draw_players


def main(runs: int = 2000) -> None:
    warnings.simplefilter("ignore")
    print(f"{runs:,} runs of 600 players per arm")
    for seed, tail in enumerate(TAILS):
        rng = np.random.default_rng(seed)
        robust = naive = 0
        alarms = Counter[str]()
        for _ in range(runs):
            players = draw_players(rng, 1200)
            players["platform"] = rng.choice(["android", "ios"], 1200)
            ratio = np.where(players["platform"] == "ios", 0.7, 1)
            test = cz.ab_test(draw_events(rng, players, ratio, tail), players)
            row = test.summary().iloc[0]
            robust += row["p_value"] < 0.05
            naive += 2 * ndtr(-abs(row["log_ratio"]) / row["naive_std_error"]) < 0.05
            alarms.update(check.name for check in test.findings if check.status == "warning")
        print(
            f"{tail:10} rejects in {robust / runs:.2%} (with Poisson errors {naive / runs:.0%}); "
            f"warnings: {dict(alarms) or 'none'}"
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
