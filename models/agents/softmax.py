"""The choices and RTs of an agent that learns with a `Learner` and chooses by a softmax."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from models.agents.rewards import select_chosen, validate_forced_arms
from models.learning.learner import Learner
from models.learning.predictors import MEAN, REPEAT, TRACE, UNCERTAINTY, resolve_predictors
from models.learning.regressors import compute_relative_values, compute_round_regressors
from models.learning.state import (
    PREDICTOR_COUNT,
    create_state,
    reset_state,
    specialise_kernel,
    update_state,
)
from models.numerics.kernels import stack_columns

# Log RT per unit of the chosen arm's relative value. The slopes on MEAN and UNCERTAINTY lie between
# the two time conditions' in Wu et al. (2019); the slope on REPEAT is our assumption.
RT_SLOPES = {MEAN: -0.007, UNCERTAINTY: 0.025, REPEAT: -0.15, TRACE: 0.0}
TAIL_VARIANCE_SHARE = 0.4  # the exponential component's share of the variance of log RT (assumed)


def simulate_choices(
    rewards: np.ndarray,
    weights: Mapping[Any, np.ndarray | float],
    lapse: np.ndarray | float,
    learner: Learner,
    rng: np.random.Generator,
    forced_arms: np.ndarray | None = None,
    parameters: Mapping[str, np.ndarray | float] | None = None,
) -> np.ndarray:
    """Simulate choices with P(j) ∝ exp(Σ weight × predictor of arm j).

    Parameters
    ----------
    rewards
        Every arm's reward on every trial, of shape (rounds, trials, arms).
    weights
        A number, or one per round, for each `Predictor` or predictor name. The others are 0.
    lapse
        The probability of a uniformly random choice: a number, or one per round.
    learner
        The learning rule.
    rng
        The random generator.
    forced_arms
        The imposed arm's index on each trial, or -1 for a free choice: shape (rounds, trials).
    parameters
        A number, or one per round, for each of the learner's fitted parameters.

    Returns
    -------
    The chosen arms' indices, of shape (rounds, trials).
    """
    return specialise_kernel(_simulate_choices, learner, resolve_predictors(weights))(
        np.ascontiguousarray(rewards, float),
        stack_columns(list(weights.values()), len(rewards)),
        np.full(len(rewards), lapse, float),
        rng.random(rewards.shape[:2]),
        learner.stack_parameters(len(rewards), parameters),
        validate_forced_arms(forced_arms, rewards),
    )


def _simulate_choices(
    rewards: np.ndarray,
    weights: np.ndarray,
    lapse: np.ndarray,
    uniform: np.ndarray,
    learner_parameters: np.ndarray,
    forced_arms: np.ndarray | None,
) -> np.ndarray:
    round_count, trial_count, arm_count = rewards.shape
    arms = np.empty((round_count, trial_count), np.int64)
    state, odds = create_state(arm_count), np.empty(arm_count)
    for row, parameters in enumerate(learner_parameters):
        reset_state(state, parameters)
        for trial in range(trial_count):
            maximum, total = -np.inf, 0.0
            for arm in range(arm_count):
                odds[arm] = 0.0
                for column in range(PREDICTOR_COUNT):
                    odds[arm] += weights[row, column] * state[arm, column]
                maximum = max(maximum, odds[arm])
            for arm in range(arm_count):
                odds[arm] = np.exp(odds[arm] - maximum)
                total += odds[arm]
            remainder = uniform[row, trial]
            for arm in range(arm_count):
                remainder -= (1 - lapse[row]) * odds[arm] / total + lapse[row] / arm_count
                if remainder < 0:
                    break
            if forced_arms is not None and forced_arms[row, trial] >= 0:
                arm = forced_arms[row, trial]
            arms[row, trial] = arm
            update_state(state, arm, rewards[row, trial, arm], parameters)
    return arms


def simulate_rts_ms(
    rewards: np.ndarray,
    arms: np.ndarray,
    base_ms: np.ndarray,
    log_sd: np.ndarray,
    learner: Learner,
    rng: np.random.Generator,
) -> np.ndarray:
    """Simulate the RTs of the choices `arms`, of shape (rounds, trials).

    Log RT is the round's log `base_ms`, plus `RT_SLOPES` times the chosen arm's relative
    predictors, plus ex-Gaussian noise with the round's `log_sd`.
    """
    reward = select_chosen(rewards, arms)
    regressors = compute_round_regressors(arms, reward, rewards.shape[2], learner, RT_SLOPES)
    effects = compute_relative_values(regressors @ list(RT_SLOPES.values()))
    log_shift = select_chosen(effects, arms.ravel()).reshape(arms.shape)
    noise = np.sqrt(1 - TAIL_VARIANCE_SHARE) * rng.standard_normal(arms.shape)
    noise += np.sqrt(TAIL_VARIANCE_SHARE) * (rng.standard_exponential(arms.shape) - 1)
    return base_ms[:, None] * np.exp(log_shift + log_sd[:, None] * noise)
