"""`cz.ab_test` beside PyPI's `survival`, on a million sessions and three factors.

python -m benchmarks.abtest_speed [PLAYERS]      (needs the `bench` extra)

Each contender runs in a fresh process, after its imports. cezij's time is that of its first call,
from raw frames with text ids, and includes its checks. The start-stop rows that `survival` needs
are built before its clock starts. Memory is the rise of the resident set during the call.
"""

import multiprocessing
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.recurrent_events import draw_three_factors

FACTORS = ["variant", "platform", "country"]
Fit = Callable[[], np.ndarray]  # gives the log ratios and their robust errors


def prepare_cezij(events: pd.DataFrame, players: pd.DataFrame) -> Fit:
    from cezij_core import ab_test

    events = events.sample(frac=1, random_state=0)
    events, players = (
        f.assign(player_id="p" + f["player_id"].astype(str)) for f in (events, players)
    )

    def fit() -> np.ndarray:
        summary = ab_test(events, players, adjust=FACTORS[1:]).summary()
        return summary[["log_ratio", "std_error"]].to_numpy()

    return fit


def prepare_survival(events: pd.DataFrame, players: pd.DataFrame) -> Fit:
    from survival import r

    ends = players[["player_id", "followup"]].rename(columns={"followup": "time"})
    rows = pd.concat([events.assign(status=1), ends.assign(status=0)])
    rows = rows.sort_values(["player_id", "time"])
    rows["start"] = rows.groupby("player_id")["time"].shift(fill_value=0.0)
    rows = rows.merge(players, on="player_id")
    formula = f"Surv(start, time, status) ~ {' + '.join(FACTORS)} + cluster(player_id)"

    def fit() -> np.ndarray:
        model = r.coxph(formula, data=rows, ties="breslow", timefix=False)
        return np.column_stack([r.coef(model), np.sqrt(np.diag(r.vcov(model)))])

    return fit


def _megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def measure(prepare: Callable[[pd.DataFrame, pd.DataFrame], Fit], count: int) -> tuple:
    events, players = draw_three_factors(np.random.default_rng(0), count)
    fit = prepare(events, players)
    Path("/proc/self/clear_refs").write_text("5")  # restarts Linux's record of the peak
    memory, wall, cpu = _megabytes("VmRSS"), time.perf_counter(), time.process_time()
    values = fit()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = _megabytes("VmHWM")
    print(
        f"{prepare.__name__.removeprefix('prepare_'):9}{len(events):,} sessions: {wall:.3f} s, "
        f"{cpu:.3f} s of CPU, {peak - memory:,.0f} MB more, {peak:,.0f} MB in all"
    )
    return wall, cpu, values


def main(count: int = 100_000) -> None:
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        ours, theirs = (pool.apply(measure, (p, count)) for p in (prepare_cezij, prepare_survival))
    print(
        f"cezij is {theirs[0] / ours[0]:.0f} times as fast ({theirs[1] / ours[1]:.0f} by CPU time); "
        f"estimates and errors differ by at most {np.abs(ours[2] - theirs[2]).max():.1g}"
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
