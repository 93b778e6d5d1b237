"""Split and conquer, on packed groups wherever they live: select, vote, refit, and account."""

import math
import operator
from dataclasses import replace
from fractions import Fraction
from functools import partial, reduce
from typing import Any, Protocol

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
from cezij_core.frames.fit.account import describe_data, describe_fit, describe_vote
from cezij_core.frames.fit.recipe import Recipe
from cezij_core.frames.fit.splitting import Packing
from cezij_core.frames.fitted import Fitted

_MAJORITY = Fraction(3, 5)


class Checkpoints(Protocol):
    """Named dictionaries that outlive the process."""

    def save(self, name: str, content: dict[str, Any]) -> None: ...

    def load(self, name: str) -> dict[str, Any] | None: ...


def conquer(
    groups: Groups, packing: Packing, recipe: Recipe, checkpoints: Checkpoints | None
) -> Fitted:
    terms = packing.encoding.terms
    constraints = Constraints.read(recipe.constraints, terms)
    profile = reduce(operator.add, groups.profiles)
    fixed, random = recipe.effects(packing.encoding)
    if recipe.fixed is None:
        offered, notes = candidates(profile, terms, fixed, random, constraints.named)
    else:
        offered, notes = given_structure(profile, terms, fixed, random), []
    offered = replace(offered, covaries="all" if recipe.joint else "part")
    _require_feasible(constraints, offered)

    if recipe.selects:
        ballots = _collect_ballots(groups, offered, constraints, checkpoints)
        result = tally(
            ballots, offered, constraints, recipe.votes or math.ceil(_MAJORITY * len(ballots))
        )
        structure, start = result.structure, pooled_start(ballots, result.structure)
    elif recipe.like is not None:
        structure, start = offered, offered.scaling.standardise(recipe.like.parameters)
    else:
        structure, start = offered, first_guess(profile, offered)
    final = refit(groups.run_pass, structure, constraints, start, profile, prune=recipe.selects)
    inference = infer(final.result, constraints)

    account = describe_data(terms, profile, final.result.structure, notes)
    if recipe.selects:
        account = describe_vote(account, terms, offered, ballots, result, final.result.structure)
    return Fitted(
        packing.encoding,
        inference.parameters,
        packing.churn,
        packing.skip_first_day,
        inference.fixed_covariance,
        np.exp(np.where(profile.rows > 0, profile.highest[:, -1], 0)),
        describe_fit(account, terms, final, inference),
    )


def _collect_ballots(
    groups: Groups, offered: Structure, constraints: Constraints, checkpoints: Checkpoints | None
) -> list[Ballot]:
    splits, ballots = range(len(groups.profiles)), {}
    for split in splits:
        if checkpoints and (saved := checkpoints.load(f"split-{split}")):
            ballots[split] = Ballot(**saved)
    waiting = [split for split in splits if split not in ballots]
    if ballots:
        progress.say(f"  {len(ballots)} of {len(splits)} splits are done already.")
    with progress.task("Selecting in each split", total=len(waiting)) as task:
        choose = partial(select, offered=offered, constraints=constraints)
        for split, ballot in groups.each(choose, waiting):
            ballots[split] = ballot
            if checkpoints:
                checkpoints.save(f"split-{split}", vars(ballot))
            task.advance()
    return [ballots[split] for split in splits]


def _require_feasible(constraints: Constraints, offered: Structure) -> None:
    if not constraints.allow(offered):
        texts = [f"`{text}`" for text in constraints.conflict(offered)]
        named = " with ".join(texts + ["the constraint functions"] * bool(constraints.functions))
        raise CezijError(
            f"The constraints are infeasible: no coefficients satisfy {named}. "
            "A term that the model does not have counts as zero."
        )
