"""Coordinates in which the posterior has no funnel, whether or not participants differ.

A participant's parameters are θ = μ + δ, with δ ~ N(0, σ²). If their log likelihood were the
quadratic b·θ - θ·Hθ/2, then δ given μ and σ would be normal with precision P = H + 1/σ² = LLᵀ and
mean P⁻¹(b - Hμ). So we sample z, and set δ = P⁻¹(b - Hμ) + L⁻ᵀz. This is centred where the data are
strong and non-centred where they are weak. The true likelihood and the Jacobian are both used, so
the posterior is exact; a poor H and b only slow sampling.

Participants are the last axis throughout, so that the innermost loops vectorise. `varying` has the
indices of the parameters that vary by participant; the others equal μ. `d_x` is a gradient in x.
"""

from collections.abc import Callable

import numpy as np

from models.numerics.kernels import inline_kernel, kernel
from models.numerics.vector_math import log

_LOG_SQRT_2PI = 0.5 * np.log(2 * np.pi)


@inline_kernel
def _invert_cholesky(hessian: np.ndarray, varying: np.ndarray, sigma: np.ndarray) -> np.ndarray:
    """Return L⁻¹ for every participant."""
    size, participant_count = len(varying), hessian.shape[2]
    shape = (size, size, participant_count)
    factor, inverse = np.empty(shape), np.zeros(shape)
    for i in range(size):
        for j in range(i + 1):
            row, column, prior_precision = varying[i], varying[j], (i == j) / sigma[i] ** 2
            for p in range(participant_count):
                factor[i, j, p] = hessian[row, column, p] + prior_precision
            for k in range(j):
                for p in range(participant_count):
                    factor[i, j, p] -= factor[i, k, p] * factor[j, k, p]
            if j < i:
                for p in range(participant_count):
                    factor[i, j, p] *= inverse[j, j, p]
        for p in range(participant_count):
            inverse[i, i, p] = 1 / np.sqrt(factor[i, i, p])
        for j in range(i):
            for k in range(j, i):
                for p in range(participant_count):
                    inverse[i, j, p] -= inverse[i, i, p] * factor[i, k, p] * inverse[k, j, p]
    return inverse


@inline_kernel
def _apply_triangular(lower: np.ndarray, x: np.ndarray, transpose: bool) -> np.ndarray:
    out = np.zeros(x.shape)
    for i in range(len(x)):
        for j in range(i + 1):
            target, source = (j, i) if transpose else (i, j)
            for p in range(x.shape[1]):
                out[target, p] += lower[i, j, p] * x[source, p]
    return out


@inline_kernel
def _apply_coding(coding: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """Multiply `blocks` by `coding` along the first of its three axes."""
    out = np.zeros((len(coding), blocks.shape[1], blocks.shape[2]))
    for c in range(len(coding)):
        for j in range(len(blocks)):
            for t in range(blocks.shape[1]):
                for p in range(blocks.shape[2]):
                    out[c, t, p] += coding[c, j] * blocks[j, t, p]
    return out


@kernel
def transform_to_parameters(
    mu: np.ndarray,
    sigma: np.ndarray,
    z: np.ndarray,
    hessian: np.ndarray,
    linear_coefficient: np.ndarray,
    varying: np.ndarray,
    coding: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """Return θ, the weights, δ's mean, L⁻ᵀz and L⁻¹. H is `hessian` and b `linear_coefficient`."""
    participant_count = hessian.shape[2]
    inverse = _invert_cholesky(hessian, varying, sigma)
    residual, theta = np.empty(z.shape), np.empty(linear_coefficient.shape)
    for i, row in enumerate(varying):
        for p in range(participant_count):
            residual[i, p] = linear_coefficient[row, p]
        for k in range(len(mu)):
            for p in range(participant_count):
                residual[i, p] -= hessian[row, k, p] * mu[k]
    centre = _apply_triangular(inverse, _apply_triangular(inverse, residual, False), True)
    offset = _apply_triangular(inverse, z, True)
    for k in range(len(mu)):
        for p in range(participant_count):
            theta[k, p] = mu[k]
    for i, row in enumerate(varying):
        for p in range(participant_count):
            theta[row, p] += centre[i, p] + offset[i, p]
    weights = _apply_coding(coding, theta.reshape(coding.shape[1], -1, participant_count))
    return theta, weights, centre, offset, inverse


def transform_to_coordinates(
    mu: np.ndarray, sigma: np.ndarray, theta: np.ndarray, *constants: np.ndarray
) -> np.ndarray:
    """Return z: the inverse of `transform_to_parameters`, whose last arguments are `constants`."""
    _, _, varying, _ = constants
    origin = np.zeros(theta[varying].shape)
    mean, *_, inverse = transform_to_parameters(mu, sigma, origin, *constants)
    return np.linalg.solve(inverse.T, (theta - mean)[varying].T[..., None])[..., 0].T


@kernel
def _add_population_density(
    values: np.ndarray,
    d_weights: np.ndarray,
    coding: np.ndarray,
    sigma: np.ndarray,
    z: np.ndarray,
    hessian: np.ndarray,
    varying: np.ndarray,
    centre: np.ndarray,
    offset: np.ndarray,
    inverse: np.ndarray,
) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
    """Return Σ `values` + log N(δ | 0, σ²) + log |L⁻¹|, and its gradient in μ, σ and z."""
    size, participant_count = z.shape
    d_theta = _apply_coding(coding.T, d_weights).reshape(-1, participant_count)
    value, d_delta, d_sigma = values.sum(), np.empty(z.shape), np.empty(size)
    logs = np.empty(participant_count)
    for i, row in enumerate(varying):
        squares, precision = 0.0, 1 / sigma[i] ** 2
        for p in range(participant_count):
            squares += (centre[i, p] + offset[i, p]) ** 2 * precision
        for p in range(participant_count):
            d_delta[i, p] = d_theta[row, p] - (centre[i, p] + offset[i, p]) * precision
            logs[p] = log(inverse[i, i, p])
        value += logs.sum() - squares / 2 - participant_count * (np.log(sigma[i]) + _LOG_SQRT_2PI)
        d_sigma[i] = (squares - participant_count) / sigma[i]
    d_z = _apply_triangular(inverse, d_delta, False)
    d_residual = _apply_triangular(inverse, d_z, True)

    d_mu = np.empty(len(d_theta))
    for k in range(len(d_mu)):
        total = 0.0
        for p in range(participant_count):
            total += d_theta[k, p]
        for i, row in enumerate(varying):
            for p in range(participant_count):
                total -= hessian[row, k, p] * d_residual[i, p]
        d_mu[k] = total

    # 1/σ² also enters δ's mean, L⁻ᵀz (the derivative of a Cholesky factor) and the Jacobian.
    partial_sums, totals = np.empty(participant_count), np.empty(participant_count)
    for k in range(size):
        for p in range(participant_count):
            partial_sums[p], totals[p] = 0.0, d_residual[k, p] * centre[k, p]
        for i in range(k, size):
            for p in range(participant_count):
                a = inverse[i, k, p]
                totals[p] += a * (z[i, p] * (partial_sums[p] + a * d_z[i, p] / 2) + a / 2)
                partial_sums[p] += a * d_z[i, p]
        d_sigma[k] += 2 * totals.sum() / sigma[k] ** 3
    return value, d_mu, d_sigma, d_z


def compute_log_density(
    likelihood: Callable,
    data: tuple,
    mu: np.ndarray,
    sigma: np.ndarray,
    z: np.ndarray,
    *constants: np.ndarray,
) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
    """Return the log density of the data and z given μ and σ, and its gradient in μ, σ and z.

    `constants` are the last four arguments of `transform_to_parameters`.
    """
    hessian, _, varying, coding = constants
    _, weights, *parts = transform_to_parameters(mu, sigma, z, *constants)
    values, d_weights = likelihood(weights, *data)
    return _add_population_density(values, d_weights, coding, sigma, z, hessian, varying, *parts)
