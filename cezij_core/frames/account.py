"""Turns what happened in a fit into plain records and notes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cezij_core.estimation.em import Estimate
from cezij_core.estimation.inference import Inference
from cezij_core.estimation.refit import MOST_PASSES
from cezij_core.estimation.selection import Ballot
from cezij_core.estimation.structure import Structure
from cezij_core.estimation.vote import Tally
from cezij_core.frames.fitted import Account, Record
from cezij_core.model.parts import AMOUNTS, PARTS
from cezij_core.model.rows import Flags

_FEW_EFFECTIVE = 0.4  # share of the draws


def describe_vote(
    account: Account,
    terms: Sequence[str],
    offered: Structure,
    ballots: Sequence[Ballot],
    tally: Tally,
    final: Structure,
) -> Account:
    kinds = (("fixed", offered.fixed, final.fixed), ("random", offered.random, final.random))
    votes = [
        {
            "part": PARTS[part],
            "term": terms[column],
            "effect": kind,
            "votes": int(tally.votes[axis, part, column]),
            "voters": int(tally.voters[axis, part]),
            "selected": bool(kept[part, column]),
        }
        for axis, (kind, candidate, kept) in enumerate(kinds)
        for part, column in np.argwhere(candidate)
        if column
    ]
    paths = [{"split": k, **record} for k, ballot in enumerate(ballots) for record in ballot.path]
    notes, splits = list(account.notes), len(ballots)
    for part in np.flatnonzero(offered.fixed[:, 1:].any(axis=1) & (tally.voters[0] < splits)):
        notes.append(
            f"{splits - tally.voters[0, part]} of {splits} splits had too few events to vote on the "
            f"'{PARTS[part]}' part." + " Fewer splits would give each more." * (splits > 1)
        )
    if unsettled := sum(not ballot.converged for ballot in ballots):
        notes.append(f"{unsettled} of {splits} splits voted before their pilot fit had converged.")
    return replace(account, notes=notes, votes=votes, paths=paths)


def describe_fit(
    account: Account, terms: Sequence[str], estimate: Estimate, inference: Inference
) -> Account:
    def names(flags: Flags) -> list[str]:
        return [f"{PARTS[part]}:{terms[column]}" for part, column in np.argwhere(flags)]

    notes, last = list(account.notes), estimate.trace[-1]
    reason = f"converged in {len(estimate.trace)} passes"
    if not estimate.converged:
        reason = f"stopped at the limit of {MOST_PASSES} passes, with {last.gain:.2g} still to gain"
        notes.append(f"The fit did not converge: it {reason}. Try fewer composite predictors.")
    if separated := names(inference.separated):
        notes.append(
            f"The data do not pin down {', '.join(separated)} (separation, or a near copy of "
            "another term). A weak prior keeps these finite; do not read their sizes."
        )
    if last.effective_draws < _FEW_EFFECTIVE * last.draws:
        notes.append(
            f"Only {last.effective_draws:.0f} of each player's {last.draws} draws count, so "
            "Monte Carlo error may show in the estimates. Compare a fit with another seed."
        )
    return replace(
        account,
        log_likelihood=float(estimate.sums.log_likelihood),
        converged=bool(estimate.converged),
        stop_reason=reason,
        draws=last.draws,
        effective_draws=float(last.effective_draws),
        at_bound=names(inference.at_bound),
        notes=notes,
        trace=[
            {
                "pass": k + 1,
                "log_likelihood": float(step.log_likelihood),
                "gain_to_go": float(step.gain),
                "effective_draws": float(step.effective_draws),
            }
            for k, step in enumerate(estimate.trace)
        ],
        variances=_variance_records(
            names(estimate.structure.random), inference, estimate.structure.tied
        ),
    )


def _variance_records(effects: list[str], inference: Inference, tied: Flags) -> list[Record]:
    parameters = inference.parameters
    variances = np.diag(parameters.covariance)
    rows = [
        ("variance", effects[j], variances[j], inference.variance_errors[j])
        for j in range(len(effects))
    ]
    rows += [
        ("association", effects[j], parameters.association[j], inference.association_errors[j])
        for j in np.flatnonzero(tied)
    ]
    rows += [
        ("sigma", PARTS[part], parameters.sigma[part], inference.sigma_errors[part])
        for part in AMOUNTS
        if parameters.parts[part]
    ]
    return [
        {"kind": kind, "effect": effect, "estimate": float(estimate), "std_error": float(error)}
        for kind, effect, estimate, error in rows
    ]
