"""Two-week forecasts of active days from many earlier dates, against what then happened.

    CEZIJ_DATA=... python -m benchmarks.forecast_backtest [--cuts 6]

The cuts lie two weeks apart, back from the last complete day, with four weeks of logs or more
before each. At each cut the model is selected and fitted afresh, with default settings, on the
days up to it. The last line of each table is the cut that `cezij evaluate` uses.
"""

import argparse
from collections.abc import Iterator

import pandas as pd

import cezij_core as cz
from benchmarks.real_logs import panels

TWO_WEEKS = pd.Timedelta(days=14)


def backtests(panel: pd.DataFrame, cuts: int) -> Iterator[dict]:
    date = pd.to_datetime(panel["date"])
    end = date[panel["complete"] == 1].max()
    for cut in pd.date_range(end=end - TWO_WEEKS, periods=cuts, freq=TWO_WEEKS):
        if cut < date.min() + 2 * TWO_WEEKS:
            continue
        before = panel[date <= cut]
        total = cz.fit(before).forecast(before, days=14).totals.iloc[0]
        known = panel["player_id"].isin(before["player_id"].unique())
        actual = panel.loc[known & (date > cut) & (date <= cut + TWO_WEEKS), "active"].sum()
        yield {"cut": cut.date(), **total[["expected", "low", "high"]], "actual": actual}


def report(name: str, panel: pd.DataFrame, cuts: int) -> None:
    table = pd.DataFrame(backtests(panel, cuts))
    error = table["expected"] / table["actual"] - 1
    table["error"] = error.map("{:+.1%}".format)
    print(f"\n{name}\n{table.to_string(index=False, float_format='{:.0f}'.format)}")
    print(
        f"mean error {error.mean():+.1%}, median absolute {error.abs().median():.1%}; of "
        f"{len(table)} cuts, {(error.abs() <= 0.1).sum()} within 10% and "
        f"{table.eval('low <= actual <= high').sum()} inside the 95% interval",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cuts", type=int, default=6)
    cuts = parser.parse_args().cuts
    for name, panel in panels():
        report(name, panel, cuts)
