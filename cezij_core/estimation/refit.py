"""The unpenalised fit of one model to all the players."""

from dataclasses import replace

import numpy as np

from cezij_core import progress
from cezij_core.estimation.constraints import Constraints
from cezij_core.estimation.em import Effort, Estimate, RunPass, Step, run_em, with_fresh_curvature
from cezij_core.estimation.inference import ON_BOUND, parameter_covariance
from cezij_core.estimation.profile import Profile
from cezij_core.estimation.structure import Structure
from cezij_core.model.parameters import Parameters
from cezij_core.model.parts import ENGAGEMENT

MOST_PASSES = 150
_DRAWS = 64
_LAST_PASS_DRAWS = (512, 256, 128, 64)  # as many as the budget allows, for the log-likelihood
_LAST_PASS_BUDGET = 2e7  # player-days times draws
_REAL_VARIANCE = 1.645  # z of a one-sided test at 5%


def refit(
    run_pass: RunPass,
    structure: Structure,
    constraints: Constraints,
    start: Parameters,
    profile: Profile,
    prune: bool,
) -> Estimate:
    """With `prune`, drop what all the players together show to be zero, and go on."""
    engagers = int(profile.players_with_events[ENGAGEMENT])
    players, trace = (profile.players - engagers, engagers), []
    with progress.task("Fitting all players") as task:

        def report(step: Step) -> None:
            trace.append(step)
            task.advance(1, f"log-likelihood {step.log_likelihood:,.1f}, {step.gain:.2g} to go")

        while True:
            # What remains is then about a hundredth of a standard error for each parameter.
            tolerance = 1e-3 + 5e-5 * structure.size
            effort = Effort(_DRAWS, tolerance, MOST_PASSES, players, frugal=True)
            estimate = run_em(run_pass, structure, constraints, start, effort, report)
            smaller = _pruned(estimate, constraints) if prune else structure
            if smaller.size == structure.size:
                break
            structure, start = smaller, estimate.parameters
        affordable = (
            draws for draws in _LAST_PASS_DRAWS if draws * profile.player_days <= _LAST_PASS_BUDGET
        )
        estimate = with_fresh_curvature(
            run_pass, estimate, replace(effort, draws=next(affordable, _DRAWS))
        )
    return replace(estimate, trace=trace)


def _pruned(estimate: Estimate, constraints: Constraints) -> Structure:
    """Random intercepts are not voted on: one split seldom has the players to judge them."""
    structure, vector = estimate.structure, estimate.onward.spot.vector
    fixed, random, d = structure.fixed.copy(), structure.random.copy(), len(structure.terms)
    held_at_zero = (np.abs(vector[:d]) < ON_BOUND) & (structure.terms[:, 1] > 0)
    fixed[tuple(structure.terms[held_at_zero].T)] = False
    fixed |= structure.fixed & ~constraints.named
    if not constraints.allow(structure.with_terms(fixed, random)):
        fixed = structure.fixed
    places = structure.variance_places
    errors = np.sqrt(np.diag(parameter_covariance(estimate, constraints))[places])
    for (part, column), variance, error in zip(
        structure.effects, vector[places], errors, strict=True
    ):
        if column == 0 and (random & fixed)[part].sum() == 1 and variance < _REAL_VARIANCE * error:
            random[part, 0] = False
    return structure.with_terms(fixed, random)
