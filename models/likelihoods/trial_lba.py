"""An LBA whose drift rates follow the learner's predictors from trial to trial (our model).

    v_j = drift + Σ weight × (predictor of arm j - its mean over the arms)

A share of responses are contaminants (`stray` in results): a uniformly random arm, after an
exponential time. Only they can precede τ, so one very fast response cannot determine τ.
"""

from typing import Any

import numpy as np

from models.inference.hierarchical_model import (
    FIXED_SD,
    Cells,
    HierarchicalModel,
    Prior,
    build_within_coding,
)
from models.learning.predictors import DEFAULT_PREDICTOR_NAMES
from models.likelihoods.lba import compute_rate_probabilities, evaluate_accumulator
from models.numerics.blocking import BLOCK_SIZE, broadcast_to_trials, sum_into_cells
from models.numerics.kernels import inline_kernel, kernel
from models.numerics.vector_math import ONE, exp, log

# Times are in units of the median RT and predictors in SDs, so that these priors suit any task.
# Each pair is for the average over time conditions, and for a difference between two.
PRIORS = {
    **dict.fromkeys(DEFAULT_PREDICTOR_NAMES, (Prior(0, 2, 1), Prior(0, 1, 1))),
    "drift": (Prior(2, 2, 1), Prior(0, 1, 0.5)),
    "log_pace": (Prior(0, 1, 0.5), Prior(0, 1, 0.5)),
    "logit_start": (Prior(0, 1, 0), Prior(0, FIXED_SD, 0)),
    "logit_stray": (Prior(-4, 1.5, 1), Prior(0, 1, 0)),
    "logit_tau": (Prior(-1, 1, 0.5), Prior(0, 1, 0)),
}
TERMS = tuple(PRIORS)
TIMING_TERMS = ("log_pace", "logit_start", "logit_stray", "logit_tau")
RACE_TERMS = ("drift", *TIMING_TERMS)
TYPICAL_RATE = 3.0
CONTAMINANT_MEAN_RATIO = 0.5  # to the participant's median RT in that time condition
_PREDICTOR_COUNT = len(DEFAULT_PREDICTOR_NAMES)  # a constant, so that its loops are unrolled
_DRIFT, _LOG_PACE, _LOGIT_START, _LOGIT_CONTAMINANT, _LOGIT_TAU = map(TERMS.index, RACE_TERMS)
# The rows of a trial's inputs, and of its derivatives in them: the weights, _DRIFT, then these.
_A, _K, _TAU, _LOG_CONTAMINANT, _LOG_RACE, _ROW_COUNT = range(_DRIFT + 1, _DRIFT + 7)
# The derivatives in _LOG_CONTAMINANT and _LOG_RACE sum to 1, so the first needs no row of its own,
# and the log likelihood is accumulated there.
_VALUE = _LOG_CONTAMINANT
_MIN_TIME = np.float32(1e-9)


@inline_kernel
def compute_race_parameters(
    log_pace: Any, logit_start: Any, logit_stray: Any, logit_tau: Any
) -> tuple[Any, Any, Any, Any]:
    """Return A, k, the contaminant share and τ, from `TIMING_TERMS` (numbers or arrays).

    The pace is τ + threshold / 3, about a typical RT, and τ is a share of it. The data constrain
    the pace far better than either part, so this avoids a curved ridge in the posterior.
    """
    tau = np.exp(log_pace) / (1 + np.exp(-logit_tau))
    threshold = TYPICAL_RATE * np.exp(log_pace) / (1 + np.exp(logit_tau))
    A, k = threshold / (1 + np.exp(-logit_start)), threshold / (1 + np.exp(logit_start))
    return A, k, 1 / (1 + np.exp(-logit_stray)), tau


def compute_contaminant_means(rt: np.ndarray, cells: Cells) -> np.ndarray:
    """Compute the mean RT of a contaminant response in each cell."""
    order, starts = cells.group_trials()
    cell_rts = [x[np.isfinite(x)] for x in np.split(rt[order], starts[1:-1])]
    return CONTAMINANT_MEAN_RATIO * np.array([np.median(x) if len(x) else 1.0 for x in cell_rts])


def build_trial_lba_model(
    regressors: np.ndarray, arm: np.ndarray, rt: np.ndarray, cells: Cells
) -> HierarchicalModel:
    """Build the hierarchical trial LBA.

    Parameters
    ----------
    regressors
        The default predictors, centred over the arms and in SDs: shape (trials, arms, predictors).
    arm, rt
        The chosen arm's index on each trial, and the RT in units of the median RT.
    cells
        Each trial's participant and time condition.
    """
    (order, starts), arm_count = cells.group_trials(), regressors.shape[1]
    chosen_first = (arm[order, None] + np.arange(arm_count)) % arm_count
    regressors = np.ascontiguousarray(regressors[order[:, None], chosen_first].transpose(1, 2, 0))
    mean = compute_contaminant_means(rt, cells)[cells.index]
    log_contaminant = -rt / mean - np.log(mean * arm_count)
    averages, differences = zip(*PRIORS.values(), strict=True)
    return HierarchicalModel(
        compute_log_likelihood,
        (regressors, rt[order], log_contaminant[order], starts),
        TERMS,
        build_within_coding(cells.condition_count),
        averages + differences * (cells.condition_count - 1),
        cells.participant_count,
        half_cauchy=False,
        single_precision=True,
        is_skewed=True,  # the density of τ falls steeply near the minimum RT
    )


@kernel
def compute_log_likelihood(
    weights: np.ndarray,
    regressors: np.ndarray,
    rt: np.ndarray,
    log_contaminant: np.ndarray,
    starts: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return values and gradient. `regressors` is (arms, predictors, trials), chosen arm first."""
    condition_count, _, participant_count = weights.shape
    cells = np.empty((condition_count * participant_count, _ROW_COUNT), rt.dtype)
    for cell in range(len(cells)):
        w = weights[cell // participant_count, :, cell % participant_count]
        A, k, share, tau = compute_race_parameters(
            w[_LOG_PACE], w[_LOGIT_START], w[_LOGIT_CONTAMINANT], w[_LOGIT_TAU]
        )
        for row, x in enumerate((A, k, tau, np.log(share), np.log1p(-share)), _A):
            cells[cell, row] = x
        for row in range(_A):
            cells[cell, row] = w[row]

    cell_sums = _sum_over_trials(cells, regressors, rt, log_contaminant, starts)
    values, gradient = np.zeros(participant_count), np.empty(weights.shape)
    for cell, sums in enumerate(cell_sums):
        c, p = divmod(cell, participant_count)
        A, k, tau = cells[cell, _A], cells[cell, _K], cells[cell, _TAU]
        d_log_threshold, d_log_tau = sums[_A] * A + sums[_K] * k, sums[_TAU] * tau
        tau_share = 1 / (1 + np.exp(-weights[c, _LOGIT_TAU, p]))
        values[p] += sums[_VALUE]
        for row in range(_A):
            gradient[c, row, p] = sums[row]
        gradient[c, _LOG_PACE, p] = d_log_threshold + d_log_tau
        gradient[c, _LOGIT_START, p] = (sums[_A] - sums[_K]) * A * k / (A + k)
        trial_count = starts[cell + 1] - starts[cell]
        expected_race_count = trial_count / (1 + np.exp(weights[c, _LOGIT_CONTAMINANT, p]))
        gradient[c, _LOGIT_CONTAMINANT, p] = expected_race_count - sums[_LOG_RACE]
        gradient[c, _LOGIT_TAU, p] = d_log_tau * (1 - tau_share) - d_log_threshold * tau_share
    return values, gradient


@inline_kernel
def _sum_over_trials(
    cells: np.ndarray,
    regressors: np.ndarray,
    rt: np.ndarray,
    log_contaminant: np.ndarray,
    starts: np.ndarray,
) -> np.ndarray:
    """Return each cell's log likelihood, and its derivative in each column of `cells`."""
    arm_count, sums = len(regressors), np.zeros(cells.shape)
    row_shape, arm_shape = (_ROW_COUNT, BLOCK_SIZE), (arm_count, BLOCK_SIZE)
    inputs, outputs = np.empty(row_shape, rt.dtype), np.empty(row_shape, rt.dtype)
    rates, hazards = np.empty(arm_shape, rt.dtype), np.empty(arm_shape, rt.dtype)
    work = np.empty((3, BLOCK_SIZE), rt.dtype)
    t, p_any, p_none = work[0], work[1], work[2]  # P(any rate is positive), and P(none is)
    for first in range(0, len(rt), BLOCK_SIZE):
        n, rts, log_density = min(BLOCK_SIZE, len(rt) - first), rt[first:], log_contaminant[first:]
        broadcast_to_trials(cells, starts, first, n, inputs)
        outputs.fill(0)
        for i in range(n):
            p_any[i], p_none[i] = 0, 1
            # Before τ, this floor gives the race a density of exactly 0.
            t[i] = rts[i] - inputs[_TAU, i] if rts[i] - inputs[_TAU, i] > _MIN_TIME else _MIN_TIME
        for j in range(arm_count):
            v, hazard = rates[j], hazards[j]
            for i in range(n):
                drift = inputs[_DRIFT, i]
                for term in range(_PREDICTOR_COUNT):
                    drift += inputs[term, i] * regressors[j, term, np.uint64(first + i)]
                v[i] = drift
            for i in range(n):
                positive, negative, hazard[i] = compute_rate_probabilities(v[i])
                p_any[i] += p_none[i] * positive
                p_none[i] *= negative
            _add_accumulator(t[:n], v, inputs, outputs, j == 0)

        p_race = outputs[_LOG_RACE]  # the posterior probability that a response is no contaminant
        for i in range(n):
            race = outputs[_VALUE, i] - log(p_any[i]) + inputs[_LOG_RACE, i]
            contaminant = log_density[i] + inputs[_LOG_CONTAMINANT, i]
            odds = exp(-abs(race - contaminant))
            outputs[_VALUE, i] = (race if race > contaminant else contaminant) + log(ONE + odds)
            p_race[i] = (ONE if race > contaminant else odds) / (ONE + odds)
            p_none[i] /= p_any[i]
        for j in range(arm_count):
            d_v, hazard = rates[j], hazards[j]
            for i in range(n):
                d_drift = p_race[i] * (d_v[i] - hazard[i] * p_none[i])
                outputs[_DRIFT, i] += d_drift
                for term in range(_PREDICTOR_COUNT):
                    outputs[term, i] += d_drift * regressors[j, term, np.uint64(first + i)]
        for row in (_A, _K, _TAU):
            for i in range(n):
                outputs[row, i] *= p_race[i]
        sum_into_cells(outputs, starts, first, n, sums)
    return sums


@inline_kernel
def _add_accumulator(
    t: np.ndarray, v: np.ndarray, inputs: np.ndarray, outputs: np.ndarray, is_winner: bool
) -> None:
    """Add one accumulator's terms to `outputs`, and overwrite `v` with the derivative in v."""
    for i in range(len(t)):
        A, k = inputs[_A, i], inputs[_K, i]
        value, d_t, v[i], d_A, d_k = evaluate_accumulator(t[i], v[i], A, k, is_winner)
        outputs[_VALUE, i] += value
        outputs[_TAU, i] -= d_t
        outputs[_A, i] += d_A
        outputs[_K, i] += d_k
