"""The paper's stratification example, and how often the checks warn, rightly and wrongly.

python -m benchmarks.abtest_checks [RUNS]
"""

import sys
import warnings

import numpy as np
import pandas as pd

import cezij_core as cz
from benchmarks.recurrent_events import draw_events, draw_players, draw_upgrade


def warned(events: pd.DataFrame, players: pd.DataFrame, name: str) -> bool:
    findings = cz.ab_test(events, players).findings
    return any(check.name == name and check.status == "warning" for check in findings)


def main(runs: int = 500) -> None:
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(0)
    models = pd.concat(cz.ab_test(*draw_upgrade(rng)).comparison() for _ in range(runs))
    print("The version has no effect, and iOS players play 0.41 times as much:")
    for name, rows in models.groupby("model", sort=False):
        covered = ((rows["ci_low"] < 1) & (rows["ci_high"] > 1)).mean()
        ratio = np.exp(rows["log_ratio"].mean())
        print(f"  {name:11}ratio {ratio:.2f}; intervals that hold 1: {covered:.1%}")

    def two_arms(ratio: float, fade: float) -> tuple[pd.DataFrame, pd.DataFrame]:
        players = draw_players(rng, 4000)
        treated = players["variant"] == "B"
        events = draw_events(
            rng, players, np.where(treated, ratio, 1), fade=np.where(treated, fade, 2)
        )
        return events, players

    cases = [
        ("confounding", "the example above", lambda: draw_upgrade(rng)),
        ("confounding", "the same mix, where iOS has no effect", lambda: draw_upgrade(rng, ios=1)),
        ("crossing rates", "B starts at half of A and ends at 1.6 times", lambda: two_arms(2, 8)),
        ("crossing rates", "B starts at half of A and catches up", lambda: two_arms(1, 4)),
        ("crossing rates", "B is 1.3 times A throughout", lambda: two_arms(1.3, 2)),
    ]
    for name, case, draw in cases:
        share = np.mean([warned(*draw(), name) for _ in range(runs)])
        print(f"Warns of {name} in {share:6.1%}: {case}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
