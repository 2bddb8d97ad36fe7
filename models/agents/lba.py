"""The choices and RTs of an agent that follows the trial-by-trial LBA."""

from collections.abc import Mapping
from typing import Any

import numba
import numpy as np

from models.agents.rewards import validate_forced_arms
from models.learning.learner import Learner
from models.learning.predictors import resolve_predictors
from models.learning.state import (
    PREDICTOR_COUNT,
    create_state,
    reset_state,
    specialise_kernel,
    update_state,
)
from models.likelihoods.trial_lba import RACE_TERMS, compute_race_parameters
from models.numerics.kernels import stack_columns


def simulate_responses(
    rewards: np.ndarray,
    weights: Mapping[Any, np.ndarray | float],
    contaminant_mean: np.ndarray,
    learner: Learner,
    rng: np.random.Generator,
    forced_arms: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Simulate choices and RTs by the model in `models.likelihoods.trial_lba`.

    Parameters
    ----------
    rewards
        Every arm's reward on every trial, of shape (rounds, trials, arms).
    weights
        A number, or one per round, for each of `RACE_TERMS` and for any predictors.
    contaminant_mean
        The mean RT of a contaminant response in each round.
    learner
        The learning rule.
    rng
        The random generator.
    forced_arms
        The imposed arm's index on each trial, or -1 for a free choice: shape (rounds, trials).
        A forced trial's RT is NaN.

    Returns
    -------
    The chosen arms' indices and the RTs, each of shape (rounds, trials).
    """
    predictors = [term for term in weights if term not in RACE_TERMS]
    return specialise_kernel(_simulate_responses, learner, resolve_predictors(predictors))(
        np.ascontiguousarray(rewards, float),
        stack_columns([weights[term] for term in predictors], len(rewards)),
        stack_columns([*(weights[term] for term in RACE_TERMS), contaminant_mean], len(rewards)),
        learner.stack_parameters(len(rewards)),
        validate_forced_arms(forced_arms, rewards),
        rng,
    )


@numba.njit(cache=True, forceinline=True)
def simulate_race(
    drift: np.ndarray, A: float, k: float, rng: np.random.Generator
) -> tuple[int, float]:
    """Return the winning accumulator and its time. A race with no positive rate is redrawn."""
    winner, max_speed = int(drift.argmax()), 0.0
    for _ in range(10_000):
        for arm in range(len(drift)):
            speed = rng.normal(drift[arm], 1.0) / (k + A * rng.random())
            if speed > max_speed:
                winner, max_speed = arm, speed
        if max_speed > 0:
            return winner, 1 / max_speed
    return winner, np.inf


def _simulate_responses(
    rewards: np.ndarray,
    weights: np.ndarray,
    race_terms: np.ndarray,
    learner_parameters: np.ndarray,
    forced_arms: np.ndarray | None,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    arms, rt = np.empty(rewards.shape[:2], np.int64), np.empty(rewards.shape[:2])
    _, trial_count, arm_count = rewards.shape
    state, drift = create_state(arm_count), np.empty(arm_count)
    for row, parameters in enumerate(learner_parameters):
        mean_drift, log_pace, logit_start, logit_stray, logit_tau, mean_rt = race_terms[row]
        A, k, share, tau = compute_race_parameters(log_pace, logit_start, logit_stray, logit_tau)
        reset_state(state, parameters)
        for trial in range(trial_count):
            if forced_arms is not None and forced_arms[row, trial] >= 0:
                arm, rt[row, trial] = forced_arms[row, trial], np.nan
            elif rng.random() < share:  # a contaminant response
                arm, rt[row, trial] = int(rng.random() * arm_count), rng.exponential(mean_rt)
            else:
                total = 0.0
                for j in range(arm_count):
                    value = 0.0
                    for column in range(PREDICTOR_COUNT):
                        value += weights[row, column] * state[j, column]
                    drift[j], total = value, total + value
                for j in range(arm_count):
                    drift[j] += mean_drift - total / arm_count
                arm, decision_time = simulate_race(drift, A, k, rng)
                rt[row, trial] = tau + decision_time
            arms[row, trial] = arm
            update_state(state, arm, rewards[row, trial, arm], parameters)
    return arms, rt
