"""Hierarchical linear regression, for log RTs and for the LBA's drift rates."""

import numpy as np

from models.inference.hierarchical_model import Cells, HierarchicalModel, Prior, build_within_coding
from models.numerics.kernels import kernel

RT_CAP_MS = 5000.0


def cap_rt_ms(rt_ms: np.ndarray) -> np.ndarray:
    """Cap RTs at 5 s, and add 1 ms so that none is zero (Wu et al., 2019, footnote 3)."""
    return np.minimum(rt_ms, RT_CAP_MS) + 1.0


def build_linear_model(
    regressors: np.ndarray, outcome: np.ndarray, cells: Cells, terms: tuple[str, ...]
) -> HierarchicalModel:
    """Build the regression of `outcome` on `regressors`, of shape (trials, `terms`).

    The intercept and slopes vary by participant; the residual SD is one per time condition.
    """
    columns = np.column_stack([np.ones(len(outcome)), regressors, outcome]).T
    shape, index = (cells.condition_count, cells.participant_count), cells.index
    # Sums of products are sufficient statistics, so the kernel's cost is independent of the trials.
    products = [[np.bincount(index, a * b, np.prod(shape)) for a in columns] for b in columns]
    sums: np.ndarray = np.reshape(products, (len(columns), len(columns), *shape))
    priors = (Prior(),) * (1 + len(terms)) + (Prior(sd=2.0, sigma_scale=0.0),)
    return HierarchicalModel(
        compute_log_likelihood,
        (np.ascontiguousarray(sums.transpose(2, 0, 1, 3)),),
        ("intercept", *terms, "log_residual_sd"),
        build_within_coding(cells.condition_count),
        priors * cells.condition_count,
        cells.participant_count,
    )


@kernel
def compute_log_likelihood(weights: np.ndarray, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Compute the normal log likelihood and its gradient from each cell's [1, X, y]ᵀ[1, X, y]."""
    condition_count, term_count, participant_count = weights.shape
    y, gradient = term_count - 1, np.empty(weights.shape)
    values, squares = np.zeros(participant_count), np.empty(participant_count)
    for c in range(condition_count):
        log_sd = weights[c, y, 0]  # shared by all participants
        precision = np.exp(-2 * log_sd)
        for p in range(participant_count):
            squares[p] = sums[c, y, y, p]
        for i in range(y):
            for p in range(participant_count):
                gradient[c, i, p] = sums[c, i, y, p]
            for j in range(y):
                for p in range(participant_count):
                    gradient[c, i, p] -= sums[c, i, j, p] * weights[c, j, p]
            for p in range(participant_count):
                squares[p] -= weights[c, i, p] * (sums[c, i, y, p] + gradient[c, i, p])
                gradient[c, i, p] *= precision
        for p in range(participant_count):
            count = sums[c, 0, 0, p]
            values[p] -= count * (log_sd + 0.5 * np.log(2 * np.pi)) + squares[p] * precision / 2
            gradient[c, y, p] = squares[p] * precision - count
    return values, gradient
