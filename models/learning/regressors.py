"""The predictors' values on each trial of an observed sequence of choices and rewards."""

from collections.abc import Iterable, Mapping

import numpy as np

from models.learning.learner import Learner
from models.learning.predictors import DEFAULT_PREDICTORS, Predictor, resolve_predictors
from models.learning.state import (
    PREDICTOR_COUNT,
    create_state,
    reset_state,
    specialise_kernel,
    update_state,
)


def compute_regressors(
    arm: np.ndarray,
    reward: np.ndarray,
    round_starts: np.ndarray,
    arm_count: int,
    learner: Learner,
    predictors: Iterable[Predictor | str] = DEFAULT_PREDICTORS,
    parameters: Mapping[str, np.ndarray] | None = None,
) -> np.ndarray:
    """Compute every arm's predictors on each trial, before that trial's reward.

    Parameters
    ----------
    arm, reward, round_starts
        Per trial: the chosen arm's index, its reward (NaN if missing), and whether a round starts.
    arm_count
        The number of arms.
    learner
        The learning rule.
    predictors
        `Predictor` objects, or the names of built-in ones.
    parameters
        Per-trial values that replace the learner's, by parameter name.

    Returns
    -------
    An array of shape (trials, arms, predictors).
    """
    resolved = resolve_predictors(predictors)
    return specialise_kernel(_fill_regressors, learner, resolved)(
        np.array(arm, np.int64),
        np.array(reward, float),
        np.array(round_starts, bool),
        learner.stack_parameters(len(arm), parameters),
        np.empty((len(arm), arm_count, len(resolved))),
    )


def _fill_regressors(
    arm: np.ndarray, reward: np.ndarray, starts: np.ndarray, parameters: np.ndarray, out: np.ndarray
) -> np.ndarray:
    state = create_state(out.shape[1])
    for trial in range(len(arm)):
        if trial == 0 or starts[trial]:
            reset_state(state, parameters[trial])
        for row in range(out.shape[1]):
            for column in range(PREDICTOR_COUNT):
                out[trial, row, column] = state[row, column]
        update_state(state, arm[trial], reward[trial], parameters[trial])
    return out


def compute_round_regressors(
    arms: np.ndarray,
    reward: np.ndarray,
    arm_count: int,
    learner: Learner,
    predictors: Iterable[Predictor | str] = DEFAULT_PREDICTORS,
) -> np.ndarray:
    """Apply `compute_regressors` to arrays of shape (rounds, trials), concatenating the rounds."""
    starts = np.arange(arms.size) % arms.shape[1] == 0
    return compute_regressors(arms.ravel(), reward.ravel(), starts, arm_count, learner, predictors)


def compute_relative_values(values: np.ndarray) -> np.ndarray:
    """Subtract the mean of the other arms' values from each arm's. Arms are axis 1."""
    arm_count = values.shape[1]
    return (values - values.mean(axis=1, keepdims=True)) * arm_count / (arm_count - 1)
