"""Split and conquer, on packed groups wherever they live: select, vote, refit, and account."""

import math
import operator
from collections.abc import MutableMapping
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from cezij_core import progress
from cezij_core.errors import CezijError
from cezij_core.estimation.candidates import candidates, first_guess, given_structure
from cezij_core.estimation.constraints import Constraints
from cezij_core.estimation.groups import Groups
from cezij_core.estimation.inference import infer
from cezij_core.estimation.refit import refit
from cezij_core.estimation.selection import Ballot, select
from cezij_core.estimation.structure import Structure
from cezij_core.estimation.vote import pooled_start, tally
from cezij_core.frames.account import describe_fit, describe_vote
from cezij_core.frames.fitted import Account, Fitted
from cezij_core.frames.recipe import Recipe
from cezij_core.frames.splitting import Packing

Checkpoints = MutableMapping[str, Any]  # plain data by name, which may outlive the process
_MAJORITY = 0.6


def conquer(groups: Groups, packing: Packing, recipe: Recipe, checkpoints: Checkpoints) -> Fitted:
    terms, splits = packing.encoding.terms, range(packing.splits)
    constraints = Constraints.read(recipe.constraints, terms)
    profile = reduce(operator.add, groups.profiles)
    fixed, random = recipe.effects(packing.encoding)
    if recipe.fixed is None:
        offered, notes = candidates(profile, terms, fixed, random, constraints.named)
    else:
        offered, notes = given_structure(profile, terms, fixed, random), []
    offered = replace(offered, covaries="all" if recipe.joint else "part")
    _require_feasible(constraints, offered)

    account = Account(players=profile.players, player_days=profile.player_days, notes=notes)
    structure, start = offered, first_guess(profile, offered)
    if recipe.fixed is None:
        waiting = [split for split in splits if f"split-{split}" not in checkpoints]
        with progress.task("Selecting in each split", total=len(waiting)) as task:
            choose = partial(select, offered=offered, constraints=constraints)
            for split, ballot in groups.each(choose, waiting):
                checkpoints[f"split-{split}"] = ballot.to_plain()
                task.advance()
        ballots = [Ballot.from_plain(checkpoints[f"split-{split}"]) for split in splits]
        result = tally(
            ballots,
            offered,
            constraints,
            recipe.votes or math.ceil(_MAJORITY * len(ballots) - 1e-9),
        )
        structure, start = result.structure, pooled_start(ballots, result.structure)

    estimate = refit(
        groups.run_pass, structure, constraints, start, profile, prune=recipe.fixed is None
    )
    inference = infer(estimate, constraints)
    if recipe.fixed is None:
        account = describe_vote(account, terms, offered, ballots, result, estimate.structure)
    return Fitted(
        packing.encoding,
        inference.parameters,
        packing.churn,
        packing.skip_first_day,
        inference.fixed_covariance,
        np.exp(np.where(profile.rows > 0, profile.highest[:, -1], 0)),
        describe_fit(account, terms, estimate, inference),
    )


def _require_feasible(constraints: Constraints, offered: Structure) -> None:
    if not constraints.allow(offered):
        texts = [f"`{text}`" for text in constraints.conflict(offered)]
        named = " with ".join(texts + ["the constraint functions"] * bool(constraints.functions))
        raise CezijError(
            f"The constraints are infeasible: no coefficients satisfy {named}. "
            "A term that the model does not have counts as zero."
        )
