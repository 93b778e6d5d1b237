"""`cz.ab_test` beside PyPI's `survival`, on a million sessions and three factors.

python -m benchmarks.abtest_speed [PLAYERS]      (needs the `bench` extra)

Each contender runs in a fresh process, after its imports. cezij's time is that of its first call,
from the raw frames, and includes its checks. The start-stop rows that `survival` needs
are built before its clock starts. Memory is the rise of the resident set during the call.
"""

import multiprocessing
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.processes import megabytes
from benchmarks.recurrent_events import draw_three_factors

FACTORS = ["variant", "platform", "country"]
Fit = Callable[[], np.ndarray]  # gives the log ratios and their robust errors


def prepare_cezij(events: pd.DataFrame, players: pd.DataFrame) -> Fit:
    from cezij_core import ab_test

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


def prepare_cezij_on_text(events: pd.DataFrame, players: pd.DataFrame) -> Fit:
    """The slowest input: ids that are Python strings, and events in no order."""
    frames = (events.sample(frac=1, random_state=0), players)
    return prepare_cezij(*(f.assign(player_id="p" + f["player_id"].astype(str)) for f in frames))


def measure(name: str, count: int) -> tuple[float, float, np.ndarray]:
    events, players = draw_three_factors(np.random.default_rng(0), count)
    fit = CONTENDERS[name](events, players)
    Path("/proc/self/clear_refs").write_text("5")  # restarts Linux's record of the peak
    memory, wall, cpu = megabytes("VmRSS"), time.perf_counter(), time.process_time()
    values = fit()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = megabytes("VmHWM")
    print(
        f"{name:16}{len(events):,} sessions: {wall:.3f} s, {cpu:.3f} s of CPU, "
        f"{peak - memory:,.0f} MB more, {peak:,.0f} MB in all",
        flush=True,
    )
    return wall, cpu, values


CONTENDERS = {
    "cezij": prepare_cezij,
    "cezij, text ids": prepare_cezij_on_text,
    "survival": prepare_survival,
}


def main(count: int = 100_000) -> None:
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        results = {name: pool.apply(measure, (name, count)) for name in CONTENDERS}
    their_wall, their_cpu, their_values = results.pop("survival")
    for name, (wall, cpu, values) in results.items():
        print(
            f"{name}: {their_wall / wall:.0f} times as fast ({their_cpu / cpu:.0f} by CPU time); "
            f"estimates and errors differ by at most {np.abs(values - their_values).max():.1g}"
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
