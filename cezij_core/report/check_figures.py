"""How well the model predicts, and how its fit went."""

import pandas as pd
from matplotlib.figure import Figure

from cezij_core.errors import CezijError
from cezij_core.frames.evaluation import JOINT
from cezij_core.report.calendar_axis import time_axis
from cezij_core.report.style import COLOURS, MUTED, as_percent, new_chart, styled

_EVENTS = {"active": "playing", "engaged": "engaging"}


def calibrated_outcomes(groups: pd.DataFrame) -> list[str]:
    return list(groups.loc[groups["model"] == JOINT, "outcome"].unique()) if len(groups) else []


@styled
def calibration(groups: pd.DataFrame, outcome: str = "active") -> Figure:
    """Held-out days, grouped by their predicted chance, against what happened."""
    if outcome not in calibrated_outcomes(groups):
        known = ", ".join(calibrated_outcomes(groups)) or "none"
        raise CezijError(f"This evaluation has no calibration of {outcome!r}. It has: {known}.")
    rows = groups[(groups["model"] == JOINT) & (groups["outcome"] == outcome)]
    figure, axes = new_chart(f"Calibration: chance of {_EVENTS[outcome]}", "Predicted", 3.2)
    top = min(1.0, 1.1 * rows[["predicted", "observed"]].max(axis=None)) or 1.0
    axes.plot([0, top], [0, top], "--", color=MUTED, linewidth=1, label="perfect")
    axes.plot(
        rows["predicted"],
        rows["observed"],
        "o-",
        color=COLOURS[0],
        markersize=4,
        clip_on=False,
        label="held-out days, in groups",
    )
    axes.set(xlim=(0, top), ylim=(0, top), ylabel="Observed")
    axes.locator_params(nbins=5)
    axes.xaxis.set_major_formatter(as_percent)
    axes.yaxis.set_major_formatter(as_percent)
    figure.legend(loc="outside lower center", ncols=2)
    return figure


@styled
def convergence(trace: pd.DataFrame) -> Figure:
    """What one more step promised after each pass of the final fit."""
    figure, axes = new_chart("Log-likelihood still to gain", "Pass over the players")
    axes.plot(trace["pass"], trace["gain_to_go"].clip(lower=1e-6), "o-", markersize=3)
    axes.set_yscale("log")
    axes.set_ylim(axes.get_ylim()[0] / 4, axes.get_ylim()[1] * 4)  # so that a decade is in view
    axes.yaxis.set_major_formatter(lambda value, _: f"{value:,.10g}")
    axes.minorticks_off()
    time_axis(axes, trace["pass"])
    return figure


@styled
def selection_paths(paths: pd.DataFrame) -> Figure:
    """Each split's BIC along its path of penalties, above the BIC of the model that it chose."""
    figure, axes = new_chart("BIC above each split's choice", "Fixed and random effects")
    size = paths["fixed"] + paths["random"]
    above = paths["bic"] - paths.groupby("split")["bic"].transform("min")
    for _, path in paths.groupby("split"):
        axes.plot(size[path.index], above[path.index], color=COLOURS[0], lw=1, alpha=0.55)
    chosen = paths["chosen"]
    axes.plot(size[chosen], above[chosen], "o", color=COLOURS[1], ms=4, clip_on=False)
    axes.set_yscale("symlog", linthresh=10)
    axes.set_ylim(0, max(10, 1.5 * above.max()))
    axes.yaxis.set_major_formatter(lambda value, _: f"{value:,.10g}")
    axes.minorticks_off()
    time_axis(axes, size)
    return figure
