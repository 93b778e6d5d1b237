"""What `ab_test`, `mean_function` and `plan_test` return."""

import textwrap
from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from html import escape
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cezij_core.abtest.inference import wald
from cezij_core.abtest.planning import Spread
from cezij_core.errors import CezijError
from cezij_core.frames import abtest_checks as checks
from cezij_core.frames import abtest_confounding as confounding
from cezij_core.frames import abtest_plan as planning
from cezij_core.frames.abtest_checks import Check
from cezij_core.frames.abtest_curves import Groups, compare_means
from cezij_core.frames.abtest_events import USED, Sample
from cezij_core.frames.abtest_features import Features
from cezij_core.frames.abtest_model import RateModel
from cezij_core.frames.abtest_players import label
from cezij_core.frames.abtest_verdict import POWER, arm_table, smallest_lifts, verdict

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _figures() -> Any:
    """matplotlib takes longer to import than a test takes to run."""
    return import_module("cezij_core.report.abtest_figures")


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


class _Printable:
    """Shows the same paragraphs and tables in a terminal and in a notebook."""

    def _parts(self) -> list[str | pd.DataFrame]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n\n".join(
            "\n".join(textwrap.fill(line, 100, subsequent_indent="  ") for line in part.split("\n"))
            if isinstance(part, str)
            else part.to_string(index=False, na_rep="", float_format=_number)
            for part in self._parts()
        )

    def _repr_html_(self) -> str:
        return "".join(
            "<p>" + escape(part).replace("\n", "<br>") + "</p>"
            if isinstance(part, str)
            else part.to_html(index=False, na_rep="", float_format=_number, border=0)
            for part in self._parts()
        )


def _remarks(findings: Sequence[Check]) -> list[str]:
    lines = [
        f"{status.capitalize()}: {check.message}"
        for status in ("warning", "note")
        for check in findings
        if check.status == status
    ]
    return ["\n".join(lines)] if lines else []


class AbTest(_Printable):
    """A fitted test. Print it for the verdict and the checks."""

    def __init__(
        self,
        sample: Sample,
        features: Features,
        planned: np.ndarray | None,
        ties: str,
        alpha: float,
    ) -> None:
        self._sample, self._arm, self.ties, self.alpha = sample, features.arm, ties, alpha
        self._model = model = RateModel(
            sample, [features.arm, *features.adjust], features.strata, ties
        )
        self._ratios = model.ratios(alpha)
        self._imbalances = confounding.find_imbalances(sample.cohort.table, self._arm, model)
        self.baseline = self._arm.levels[model.baselines[self._arm.name]]
        self.log_likelihood = model.fit.log_likelihood
        self.findings = [
            *checks.check_rows(sample),
            checks.check_several_arms(sample),
            checks.check_sizes(self._arm, planned),
            *checks.check_evidence(model),
            *checks.check_crossing(model, self._arm, sample.cohort.roster.followup),
            *confounding.check_confounding(sample, model, self._imbalances, self._ratios, ties),
            *(
                Check(
                    "features", "note", f"{name} is the same for every player, so it is left out."
                )
                for name in features.constant
            ),
        ]

    def summary(self) -> pd.DataFrame:
        """The rate ratio of each level to its baseline, and per unit of each number."""
        return self._ratios.copy()

    def joint_tests(self) -> pd.DataFrame:
        """For each feature, the robust test that all its levels have one rate."""
        return self._model.joint_tests(self._ratios)

    def overall_test(self) -> pd.Series:
        """The robust Wald test that every finite ratio of the model is 1."""
        values = wald(self._model.fit.coefficients, self._model.fit.covariance)
        return pd.Series(values, ["statistic", "df", "p_value"])

    @property
    def covariance(self) -> pd.DataFrame:
        """The robust covariance of the finite log ratios."""
        return self._model.covariance()

    def arms(self) -> pd.DataFrame:
        """Each arm's size and ratio, with p-values corrected by Holm's method."""
        followup = self._sample.cohort.roster.followup
        return arm_table(self._model, self._arm, followup, self._ratios, self.alpha)

    def verdict(self) -> list[str]:
        return verdict(self.arms(), self.alpha)

    def checks(self) -> pd.DataFrame:
        """Every check, with its status: ok, note or warning."""
        return pd.DataFrame(map(asdict, self.findings))

    def smallest_lift(self, power: float = POWER) -> pd.Series:
        """By arm, the smallest lift that this test had the given chance of finding."""
        if not self.alpha < power < 1:
            raise CezijError(f"power is a share between alpha and 1, such as 0.8, not {power}.")
        own = self._ratios[self._ratios["term"] == self._arm.name]
        return pd.Series(smallest_lifts(own, self.alpha, power), own["level"], name="smallest_lift")

    def plan(self, lift: float = 0.1, installs_per_day: float | None = None) -> "Plan":
        """What another test with as many arms would need, if its players are like the baseline's."""
        goal = planning.Goal(lift, POWER, self.alpha, len(self._arm.levels))
        chosen = self._arm.codes == self._arm.levels.index(self.baseline)
        return Plan(planning.measure_spread(self._sample, chosen), goal, [], installs_per_day, [])

    def comparison(self) -> pd.DataFrame:
        """The arms' ratios from the direct, the stratified and the adjusted model."""
        return confounding.compare_models(
            self._sample, self._model, self._imbalances, self.ties, self.alpha
        )

    def curves(self) -> pd.DataFrame:
        """Each arm's mean function and rate, of the events and of their amounts."""
        return self._curves.copy()

    def totals(self) -> pd.DataFrame:
        """Events and amount per player, by the last day that half of every arm has reached."""
        typical = pd.Series(self._groups.followup).groupby(self._arm.codes).median().min()
        shared = self._curves.groupby("time")["group"].nunique() == len(self._arm.levels)
        days = shared.index[shared & (shared.index <= typical)]
        return compare_means(self._curves, self.baseline, days.max(), self.alpha)

    def timelines(self) -> pd.DataFrame:
        """The events of up to 25 players per arm, without their ids."""
        return self._named(self._groups.timelines())

    def installs(self) -> pd.DataFrame:
        return self._named(self._groups.installs())

    def plot(self, kind: str = "overview") -> "Figure":
        """Draw the overview, or one of forest, means, rates, timelines, installs and comparison."""
        tables = {
            "overview": (self.summary, self.curves),
            "forest": (self.summary,),
            "means": (self.curves,),
            "rates": (self.curves,),
            "timelines": (self.timelines,),
            "installs": (self.installs,),
            "comparison": (self.comparison,),
        }
        if kind not in tables:
            raise CezijError(f"kind is one of {', '.join(tables)}, not {kind!r}.")
        return getattr(_figures(), kind)(*(table() for table in tables[kind]))

    @cached_property
    def _groups(self) -> Groups:
        return Groups(self._sample, {"group": (self._arm.codes, self._arm.levels)})

    @cached_property
    def _curves(self) -> pd.DataFrame:
        groups, amount = self._groups, self._sample.amount
        measures = {"events": False} | ({amount: True} if amount else {})
        grid = groups.grid(groups.every(groups.round_step()))
        tables = groups.curves(grid, list(measures.values()), self.alpha)
        table = pd.concat(tables, keys=list(measures), names=["measure", None])
        return table.reset_index("measure").reset_index(drop=True)

    def _named(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(group=np.array(self._arm.levels)[table["group"]])

    def description(self) -> str:
        model = self._model
        text = (
            f"A/B test of {self._arm.name}: {len(self._arm.codes):,} players and "
            f"{self._sample.account[USED]:,} events"
        )
        for words, features in (
            ("adjusted for", model.features[1:]),
            ("stratified by", model.strata),
        ):
            text += f"; {words} {', '.join(f.name for f in features)}" if features else ""
        return f"{text}. {self.ties.capitalize()} ties, and intervals that are robust by player."

    def _parts(self) -> list[str | pd.DataFrame]:
        passed = [check.name for check in self.findings if check.status == "ok"]
        shown = ["term", "level", "baseline", "players", "events", "rate_ratio", "ci_low", "ci_high", "p_value"]
        several = len(self._ratios) > self._ratios["term"].nunique()
        return [
            self.description(),
            "\n".join(self.verdict()),
            self._ratios[shown],
            *(["Does each feature matter at all?", self.joint_tests()] if several else []),
            *_remarks(self.findings),
            f"Checks passed: {', '.join(passed) or 'none'}.",
        ]


class MeanFunction(pd.DataFrame):
    """A frame whose bare `plot()` draws the curves with their bands.

    `attrs["checks"]` accounts for the rows that were left out.
    """

    @classmethod
    def of(
        cls, table: pd.DataFrame, by: list[str], measure: str, findings: Sequence[Check]
    ) -> "MeanFunction":
        frame = cls(table)
        frame.attrs = {"by": by, "measure": measure, "checks": [asdict(c) for c in findings]}
        return frame

    def plot(self, *args: Any, **options: Any) -> Any:
        if args or options:
            return pd.DataFrame(self).plot(*args, **options)
        keys = self[self.attrs["by"]].astype(object).map(label)
        group = keys.agg(", ".join, axis=1) if self.attrs["by"] else "all players"
        curves = self.assign(group=group, measure=self.attrs["measure"])
        return _figures().means_and_rates(curves) if "rate" in self else _figures().means(curves)


class Plan(_Printable):
    """The players and days that a test needs.

    `days_needed` is the length of a test that takes all of `installs_per_day`. It is None if they
    were not given, or if ten years would not do.
    """

    def __init__(
        self,
        spread: Spread,
        goal: planning.Goal,
        days: Sequence[float],
        installs_per_day: float | None,
        findings: Sequence[Check],
    ) -> None:
        self._spread, self._goal, self.findings = spread, goal, findings
        self._table = planning.plan_table(spread, goal, days)
        self.installs_per_day, self.days_needed = installs_per_day, None
        if installs_per_day is not None:
            self.days_needed = planning.days_needed(spread, goal, installs_per_day)

    def summary(self) -> pd.DataFrame:
        """By length: the players needed if each is followed that long, or else the daily installs."""
        return self._table.copy()

    def power(self, players_per_arm: float, days: float, arriving: bool = False) -> float:
        """The power with players each followed for `days`, or `arriving` evenly over them."""
        if not (players_per_arm > 0 and days > 0):
            raise CezijError("players_per_arm and days must be above 0.")
        if arriving:
            return self._goal.power_with(self._spread.enrolled_over(days), players_per_arm)
        planning.require_known([days], self._spread.time[-1])
        return self._goal.power_with(self._spread.followed_for(days), players_per_arm)

    def verdict(self) -> list[str]:
        goal, row = self._goal, self._table.iloc[-1]
        aim = f"To find a {goal.lift * 100:+g}% change with {goal.power:.0%} power"
        if np.isinf(row["players"]):
            return [
                f"No past player had an event in {row['days']:g} days, so nothing can be planned."
            ]
        lines = [
            f"{aim}, follow {row['players_per_arm']:,.0f} players in each of {goal.arms} arms for "
            f"{row['days']:g} days."
        ]
        if self.installs_per_day is not None:
            length = f"{self.days_needed:,} days" if self.days_needed else "over ten years"
            lines.append(
                f"At {_number(self.installs_per_day)} installs a day, the test takes {length}."
            )
        return lines

    def plot(self) -> "Figure":
        return _figures().plan(self._table)

    def _parts(self) -> list[str | pd.DataFrame]:
        return ["\n".join(self.verdict()), self._table, *_remarks(self.findings)]
