"""Normalise a skewed, curved posterior by a transform along `reparameterisation`'s last coordinate.

In the trial LBA that coordinate is τ's. Its density falls steeply near the minimum RT and has a
long tail towards zero, and the other parameters depend on it only near that minimum. So each
participant's z is u + f(u's last element), where the smoothed piecewise-linear f makes u nearly
standard normal. The Jacobian is included, so the posterior is exact; a poor f only slows sampling.

The coefficients of f have shape (coordinates, basis functions, participants).
"""

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from models.numerics.kernels import inline_kernel, kernel

_KNOTS, _SMOOTHING = (-1.2, 0.4), 0.7
_RIDGE = 2.0  # shrinks f towards a straight line where few draws show curvature
_MIN_SLOPE = 0.3  # of z in u: positive, so that the transform is invertible
# The basis's slopes before, between and after unsmoothed knots. Smoothing gives mixtures of these.
_SEGMENT_SLOPES = np.array([[0, 1, -1, -1], [0, 1, 1, -1], [0, 1, 1, 1]])


@inline_kernel
def _evaluate_basis(last: np.ndarray) -> np.ndarray:
    """Return 1, u and a smoothed |u - knot| per knot; then their first and second derivatives."""
    out = np.zeros((3, 2 + len(_KNOTS), len(last)))
    for p, u in enumerate(last):
        out[0, 0, p], out[0, 1, p], out[1, 1, p] = 1, u, 1
        for k, knot in enumerate(_KNOTS, 2):
            distance = np.sqrt((u - knot) ** 2 + _SMOOTHING**2)
            out[0, k, p], out[1, k, p] = distance, (u - knot) / distance
            out[2, k, p] = _SMOOTHING**2 / distance**3
    return out


@kernel
def apply_transform(coefficients: np.ndarray, u: np.ndarray) -> np.ndarray:
    """Compute z from u."""
    basis, z = _evaluate_basis(u[-1]), u.copy()
    for i, k in np.ndindex(coefficients.shape[:2]):
        for p in range(u.shape[1]):
            z[i, p] += coefficients[i, k, p] * basis[0, k, p]
    return z


@kernel
def backpropagate_gradient(
    coefficients: np.ndarray, u: np.ndarray, z_gradient: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return the log Jacobian, and the gradient in u of its sum with a log density of z."""
    basis, u_gradient, log_jacobian = _evaluate_basis(u[-1]), z_gradient.copy(), 0.0
    for i, k in np.ndindex(coefficients.shape[:2]):
        for p in range(u.shape[1]):
            u_gradient[-1, p] += z_gradient[i, p] * coefficients[i, k, p] * basis[1, k, p]
    for p in range(u.shape[1]):
        slope, curvature = 1.0, 0.0
        for k in range(coefficients.shape[1]):
            slope += coefficients[-1, k, p] * basis[1, k, p]
            curvature += coefficients[-1, k, p] * basis[2, k, p]
        log_jacobian += np.log(slope)
        u_gradient[-1, p] += curvature / slope
    return log_jacobian, u_gradient


def fit_coefficients(z: np.ndarray) -> np.ndarray:
    """Fit f so that the draws `z`, along axis 0, correspond to the most nearly normal u."""
    penalty, coefficients = np.diag([1e-6, 1e-6] + [_RIDGE] * len(_KNOTS)), []
    for draws in z.transpose(2, 0, 1):
        last = ndtri((rankdata(draws[:, -1]) - 0.5) / len(draws))
        basis = _evaluate_basis(last)[0]
        shift = np.column_stack([draws[:, :-1], draws[:, -1] - last])
        fit = np.linalg.solve(basis @ basis.T + penalty, basis @ shift).T
        coefficients.append(fit / max(1, -(_SEGMENT_SLOPES @ fit[-1]).min() / (1 - _MIN_SLOPE)))
    return np.stack(coefficients, axis=-1)
