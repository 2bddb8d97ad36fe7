"""The softmax choice rule (Wu et al., 2019, Eqs. 5-6): P(j) ∝ exp(Σ weight × predictor of j)."""

from collections.abc import Iterable

import numpy as np

from models.inference.hierarchical_model import Cells, HierarchicalModel, Prior, build_within_coding
from models.learning.predictors import Predictor
from models.numerics.kernels import inline_kernel, kernel
from models.numerics.vector_math import ONE, ZERO, exp, log

_MAX_SAFE_EXPONENT = np.float32(60)


def build_softmax_model(
    regressors: np.ndarray, arm: np.ndarray, cells: Cells, predictors: Iterable[Predictor | str]
) -> HierarchicalModel:
    """Build the hierarchical softmax regression.

    Parameters
    ----------
    regressors
        The predictors' values, of shape (trials, arms, predictors).
    arm
        The chosen arm's index on each trial.
    cells
        Each trial's participant and time condition.
    predictors
        The predictors on the last axis of `regressors`, or their names.
    """
    terms = tuple(x.name if isinstance(x, Predictor) else x for x in predictors)
    (order, starts), arm_count = cells.group_trials(), regressors.shape[1]
    unchosen = (arm[order, None] + np.arange(1, arm_count)) % arm_count
    # Relative to the chosen arm, whose value is then 0; trials last, so that the loops vectorise.
    differences = regressors[order[:, None], unchosen] - regressors[order, arm[order]][:, None]
    return HierarchicalModel(
        compute_log_likelihood,
        (np.ascontiguousarray(differences.transpose(1, 2, 0)), starts),
        terms,
        build_within_coding(cells.condition_count),
        (Prior(),) * len(terms) * cells.condition_count,
        cells.participant_count,
        single_precision=True,
    )


@kernel
def compute_log_likelihood(
    weights: np.ndarray, differences: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Sum -log(1 + Σ exp(Q_unchosen - Q_chosen)) over each participant's trials, with gradient."""
    condition_count, term_count, participant_count = weights.shape
    unchosen_count, max_size, dtype = len(differences), np.diff(starts).max(), differences.dtype
    values, gradient = np.zeros(participant_count), np.zeros(weights.shape)
    odds, total = np.empty((unchosen_count, max_size), dtype), np.empty(max_size, dtype)
    weights, work = weights.astype(dtype), np.empty(max_size)
    for cell in range(condition_count * participant_count):
        c, p = divmod(cell, participant_count)
        first, n = starts[cell], starts[cell + 1] - starts[cell]
        value, overflow_count = 0.0, 0
        for arm in range(unchosen_count):
            x, weight = differences[arm, 0, first:], weights[c, 0, p]
            for i in range(n):
                odds[arm, i] = weight * x[i]
            for term in range(1, term_count):
                x, weight = differences[arm, term, first:], weights[c, term, p]
                for i in range(n):
                    odds[arm, i] += weight * x[i]
            for i in range(n):
                overflow_count += odds[arm, i] > _MAX_SAFE_EXPONENT
        for i in range(n):
            total[i] = 1.0
        if overflow_count:  # subtract each trial's maximum; clipping would corrupt the gradient
            for i in range(n):
                maximum = max(0.0, odds[:, i].max())
                odds[:, i] -= maximum
                total[i], value = np.exp(-maximum), value - maximum
        for arm in range(unchosen_count):
            for i in range(n):
                odds[arm, i] = exp(odds[arm, i])
                total[i] += odds[arm, i]
        values[p] += value - _sum_logs(total[:n], work)
        for i in range(n):
            total[i] = ONE / total[i]
        for arm in range(unchosen_count):
            for term in range(term_count):
                x, derivative = differences[arm, term, first:], ZERO
                for i in range(n):
                    derivative -= odds[arm, i] * total[i] * x[i]
                gradient[c, term, p] += derivative
    return values, gradient


@inline_kernel
def _sum_logs(x: np.ndarray, work: np.ndarray) -> float:
    """Take one log per four values, whose product cannot overflow a float64."""
    n, total = len(x) // 4, 0.0
    a, b, c, d = x[:n], x[n:], x[2 * n :], x[3 * n :]
    for i in range(n):
        work[i] = log(np.float64(a[i]) * b[i] * c[i] * d[i])
    for i in range(n):
        total += work[i]
    for value in x[4 * n :]:
        total += np.log(value)
    return total
