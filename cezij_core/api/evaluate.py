"""A model against the paper's benchmarks on held-out players, from pandas or Spark panels."""

import operator
from collections.abc import Sequence
from functools import reduce
from typing import Any

import pandas as pd
from joblib import Parallel, cpu_count, delayed

from cezij_core import progress
from cezij_core.estimation.constraints import Constraint
from cezij_core.frames.batches import player_batches
from cezij_core.frames.evaluation import JOINT, Contest, Evaluation
from cezij_core.frames.fit.recipe import Recipe
from cezij_core.frames.fitted import Fitted
from cezij_core.frames.keys import player_keys
from cezij_core.frames.rivals import Rivals
from cezij_core.frames.rows import player_codes, require_columns


def evaluate(
    fitted: Fitted,
    held_out: Any,
    training: Any = None,
    predictors: Sequence[str] | None = None,
    composite: Sequence[str] | None = None,
    constraints: Sequence[Constraint] = (),
    seed: int = 0,
) -> Evaluation:
    """Score the model on days 2 to 60 of players that it was not fitted on.

    Given the `training` panel, Benchmarks I to IV and a naive baseline are fitted on it and scored
    too. Pass the same `predictors`, `composite` and `constraints` as to the fit.
    """
    recipe = Recipe(predictors, composite, constraints, seed=seed, churn=fitted.churn)
    return evaluate_recipe(fitted, held_out, training, recipe)


def evaluate_recipe(fitted: Fitted, held_out: Any, training: Any, recipe: Recipe) -> Evaluation:
    require_columns(held_out.columns)
    contest = Contest({JOINT: fitted}) if training is None else _contest(fitted, training, recipe)
    if not isinstance(held_out, pd.DataFrame):
        from cezij_core.spark.players import only, sum_players

        return contest.judge(sum_players(only(held_out, contest.columns), contest))
    if held_out.empty:
        return contest.judge(None)
    sums = Parallel(n_jobs=-1, prefer="threads", return_as="generator")(
        map(delayed(contest), player_batches(held_out))
    )
    return contest.judge(reduce(operator.add, sums))


def _contest(fitted: Fitted, training: Any, recipe: Recipe) -> Contest:
    require_columns(training.columns)
    if not isinstance(training, pd.DataFrame):
        from cezij_core.spark.rivals import fit_rivals

        rivals = Rivals.of(fitted, recipe, training.count())
        with progress.task("Fitting the benchmarks"):
            return rivals.contest(fit_rivals(training, rivals))
    rivals = Rivals.of(fitted, recipe, len(training))
    player, ids = player_codes(training)
    sample = training[(player_keys(ids, rivals.key_seed) < rivals.key_limit)[player]]
    outcomes = {}
    with progress.task("Fitting the benchmarks", total=len(rivals.names)) as task:
        for name in rivals.names:
            outcomes[name] = rivals.fit(name, sample, cpu_count())
            task.advance(1, name)
    return rivals.contest(outcomes)
