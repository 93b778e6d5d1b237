"""Dynamic prediction: carry each player's random effects forward one day at a time.

This is assumed-density filtering. The belief about b is a Gaussian *given that the player is still
there*; every outcome and every survived hazard changes it by rank one (see `belief`). The chance
of still being there is kept beside it, and falls by Bayes' rule through a silence.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cezij_core.compiled import compiled
from cezij_core.model.parameters import Floats, Parameters
from cezij_core.model.parts import ACTIVE, ACTIVITY, DROPOUT, ENGAGED, ENGAGEMENT, Churn
from cezij_core.model.rows import Flags, Integers, Rows
from cezij_core.prediction.belief import LEAST_CHANCE, project, see_event, see_play
from cezij_core.prediction.tilting import tilt_logistic

_LAST_ACTIVE, _CONFIRMATION, _GIVEN = range(3)
_RULES = {"last_active": _LAST_ACTIVE, "confirmation": _CONFIRMATION, "given": _GIVEN}
_P_LEFT, _HAZARD, _P_ACTIVE, _P_ENGAGED, _LOG_SCORE = range(5)  # columns of the kernel's output
_ACTIVITY_LAW, _ENGAGEMENT_LAW, _WIDTH = 5, 7, 9


@dataclass(frozen=True)
class RowPredictions:
    """Each row from the player's earlier rows alone. NaN where the model lacks the part."""

    p_left: Floats  # has left for good before the day's play
    hazard: Floats  # leaves on this row, if still there before it
    p_active: Floats  # allows for having left; 1 on a first row that the model conditions on
    p_engaged_if_active: Floats
    log_activity: Floats  # (rows, 2) mean and standard deviation, if active
    log_engagement: Floats  # (rows, 2) the same, if engaged
    log_score: Floats  # log density of the row's indicators and log amounts; 0 if incomplete


@dataclass(frozen=True)
class PlayerStates:
    """What is known of each player after their last row."""

    mean: Floats  # (players, q) of b, given that the player is still there
    covariance: Floats  # (players, q, q)
    p_alive: Floats  # (players,) before any hazard of the next row
    at_risk: Flags  # (players,) whether the hazard applies on the next row
    silence: Integers  # (players,) complete rows since the last sign of life


def predict_rows(
    rows: Rows, parameters: Parameters, churn: Churn, conditions_on_first_day: bool
) -> RowPredictions:
    """Predict every row from the rows before it."""
    out = np.full((len(rows.active), _WIDTH), np.nan)
    _run(rows, parameters, churn, conditions_on_first_day, out, _blank_states(0, parameters))
    return RowPredictions(
        p_left=out[:, _P_LEFT],
        hazard=out[:, _HAZARD],
        p_active=out[:, _P_ACTIVE],
        p_engaged_if_active=out[:, _P_ENGAGED],
        log_activity=out[:, _ACTIVITY_LAW : _ACTIVITY_LAW + 2],
        log_engagement=out[:, _ENGAGEMENT_LAW : _ENGAGEMENT_LAW + 2],
        log_score=out[:, _LOG_SCORE],
    )


def final_states(
    rows: Rows, parameters: Parameters, churn: Churn, conditions_on_first_day: bool
) -> PlayerStates:
    """Filter to the end of each player's rows. This keeps q * q numbers a player."""
    states = _blank_states(len(rows.starts) - 1, parameters)
    _run(rows, parameters, churn, conditions_on_first_day, np.empty((0, _WIDTH)), states)
    return states


def _blank_states(players: int, parameters: Parameters) -> PlayerStates:
    q = len(parameters.random)
    return PlayerStates(
        np.empty((players, q)),
        np.empty((players, q, q)),
        np.empty(players),
        np.empty(players, np.bool_),
        np.empty(players, np.int64),
    )


def _run(
    rows: Rows,
    parameters: Parameters,
    churn: Churn,
    conditions_on_first_day: bool,
    out: Floats,
    states: PlayerStates,
) -> None:
    def as_one_type(values: NDArray, dtype: type) -> NDArray:  # so the kernel compiles once
        return np.require(values, dtype, ["C", "W"])

    _filter(
        as_one_type(rows.starts, np.int64),
        as_one_type(rows.design, np.float64),
        as_one_type(rows.design @ parameters.fixed.T, np.float64),
        as_one_type(rows.active, np.bool_),
        as_one_type(rows.activity, np.float64),
        as_one_type(rows.engagement, np.float64),
        as_one_type(rows.complete, np.bool_),
        as_one_type(rows.dropout, np.bool_),
        as_one_type(parameters.parts, np.bool_),
        as_one_type(parameters.random, np.int64).reshape(-1, 2),
        as_one_type(parameters.covariance, np.float64),
        as_one_type(parameters.association, np.float64),
        as_one_type(parameters.sigma, np.float64),
        _RULES[churn.dated],
        int(churn.silent_days),
        bool(conditions_on_first_day),
        out,
        states.mean,
        states.covariance,
        states.p_alive,
        states.at_risk,
        states.silence,
    )


@compiled
def _filter(
    starts: Integers,
    design: Floats,
    linear: Floats,
    active: Flags,
    activity: Floats,
    engagement: Floats,
    complete: Flags,
    dropout: Flags,
    parts: Flags,
    random: Integers,
    prior: Floats,
    association: Floats,
    sigma: Floats,
    rule: int,
    silent_days: int,
    conditions_on_first_day: bool,
    out: Floats,
    means: Floats,
    covariances: Floats,
    alive: Floats,
    risks: Flags,
    silences: Integers,
) -> None:
    """The belief (mean, cov) is joint over the row's five linear predictors and then b."""
    q = len(random)
    mean, cov, column = np.zeros(5 + q), np.zeros((5 + q, 5 + q)), np.empty(5 + q)
    day_mean, day_cov = np.empty(5), np.empty((5, 5))
    for player in range(len(starts) - 1):
        for j in range(q):
            mean[5 + j] = 0.0
            for k in range(q):
                cov[5 + j, 5 + k] = prior[j, k]
        p_alive, silence, at_risk = 1.0, 0, rule != _LAST_ACTIVE
        for row in range(starts[player], starts[player + 1]):
            first = row == starts[player]
            taken_as_given = first and conditions_on_first_day
            project(mean, cov, linear[row], design[row], random, association)

            hazard = 0.0
            if parts[DROPOUT] and at_risk and rule == _LAST_ACTIVE:
                stays = see_event(mean, cov, column, DROPOUT, False)
                hazard, p_alive = 1.0 - stays, p_alive * stays
            elif parts[DROPOUT] and at_risk:
                hazard = tilt_logistic(mean[DROPOUT], cov[DROPOUT, DROPOUT], True)[0]
            p_there = 1.0 if rule == _CONFIRMATION else p_alive  # confirmed players do return
            if len(out):
                for s in range(5):
                    day_mean[s] = mean[s]
                    for t in range(5):
                        day_cov[s, t] = cov[s, t]
                _predict(out[row], day_mean, day_cov, column, parts, sigma, taken_as_given, p_there)
                out[row, _P_LEFT], out[row, _HAZARD] = 1.0 - p_alive, hazard

            score = 0.0
            if complete[row] and parts[ACTIVE] and not taken_as_given:
                if_there = see_event(mean, cov, column, ACTIVE, active[row])
                chance = p_there * if_there + (0.0 if active[row] else 1.0 - p_there)
                score = math.log(max(chance, LEAST_CHANCE))
                if rule == _LAST_ACTIVE:
                    p_alive *= if_there / chance if chance > 0.0 else 0.0
            if complete[row] and active[row]:
                score += see_play(mean, cov, column, parts, sigma, activity[row], engagement[row])
            if len(out):
                out[row, _LOG_SCORE] = score

            sign_of_life = active[row] or first
            silence = 0 if sign_of_life else silence + complete[row]
            if rule == _LAST_ACTIVE:
                at_risk = sign_of_life
                p_alive = 1.0 if at_risk else min(p_alive, 1.0)
            else:
                leaves = dropout[row] or not at_risk if rule == _GIVEN else silence >= silent_days
                if parts[DROPOUT] and at_risk:
                    see_event(mean, cov, column, DROPOUT, leaves)
                at_risk = not leaves
                p_alive = 0.0 if leaves else 1.0
        if len(alive):
            alive[player], risks[player], silences[player] = p_alive, at_risk, silence
            for j in range(q):
                means[player, j] = mean[5 + j]
                for k in range(q):
                    covariances[player, j, k] = cov[5 + j, 5 + k]


@compiled
def _predict(
    out: Floats,
    mean: Floats,
    cov: Floats,
    column: Floats,
    parts: Flags,
    sigma: Floats,
    taken_as_given: bool,
    p_there: float,
) -> None:
    """Suppose that the player is active, and then engaged: each says something of the rest."""
    if taken_as_given:
        out[_P_ACTIVE] = 1.0
    elif parts[ACTIVE]:
        out[_P_ACTIVE] = p_there * see_event(mean, cov, column, ACTIVE, True)
    if parts[ACTIVITY]:
        out[_ACTIVITY_LAW] = mean[ACTIVITY]
        out[_ACTIVITY_LAW + 1] = math.sqrt(max(cov[ACTIVITY, ACTIVITY], 0) + sigma[ACTIVITY] ** 2)
    if parts[ENGAGED]:
        out[_P_ENGAGED] = see_event(mean, cov, column, ENGAGED, True)
    if parts[ENGAGEMENT]:
        variance = max(cov[ENGAGEMENT, ENGAGEMENT], 0) + sigma[ENGAGEMENT] ** 2
        out[_ENGAGEMENT_LAW], out[_ENGAGEMENT_LAW + 1] = mean[ENGAGEMENT], math.sqrt(variance)
