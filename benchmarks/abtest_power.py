"""Plan tests from simulated past logs, then run each plan many times and count its successes.

python -m benchmarks.abtest_power [RUNS]
"""

import sys
import warnings

import numpy as np

import cezij_core as cz
from benchmarks.recurrent_events import draw_events, draw_players

# tail, events relative to the usual rate, lift, power, days or else installs per day
CASES = [
    ("gamma", 1.0, 0.2, 0.8, 14, None),
    ("lognormal", 1.0, 0.3, 0.8, 28, None),
    ("gamma", 1.0, -0.15, 0.5, 7, None),
    ("gamma", 0.01, 0.5, 0.8, 28, None),
    ("gamma", 1.0, 0.2, 0.8, None, 100),
]


def main(runs: int = 1000) -> None:
    warnings.simplefilter("ignore")
    for seed, (tail, rate, lift, power, days, installs) in enumerate(CASES):
        rng = np.random.default_rng(seed)
        past = draw_players(rng, 50_000, days=(1, 90))
        events = draw_events(rng, past, rate, tail)
        plan = cz.plan_test(events, past, lift, power=power, days=days, installs_per_day=installs)
        if installs:
            count, followups = installs * plan.days_needed, (0, plan.days_needed)
            planned = plan.power(count / 2, plan.days_needed, arriving=True)
        else:
            count, followups = int(plan.summary()["players"].iloc[0]), (days, days)
            planned = plan.power(count / 2, days)
        found = 0
        for _ in range(runs):
            players = draw_players(rng, count, days=followups)
            ratio = rate * np.where(players["variant"] == "B", 1 + lift, 1)
            row = cz.ab_test(draw_events(rng, players, ratio, tail), players).summary().iloc[0]
            found += row["p_value"] < 0.05 and row["log_ratio"] * lift > 0
        print(
            f"{tail:10} rate x{rate:<5g} lift {lift:+.0%}, {count:6,} players followed for "
            f"{followups[0]} to {followups[1]} days: "
            f"planned {planned:.1%}, simulated {found / runs:.1%}"
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
