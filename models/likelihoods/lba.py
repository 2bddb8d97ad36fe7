"""The linear ballistic accumulator (Brown & Heathcote, 2008), as in Wu et al. (2019).

Each arm's evidence starts in U(0, A) and rises at a rate N(v, 1) towards the threshold A + k. The
first to reach it is chosen, τ later. Rates are not truncated, so the density is divided by the
probability that any is positive (Annis, Miller & Palmeri, 2017). Times are in seconds.
"""

from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import erfcx

from models.numerics.kernels import inline_scalar
from models.numerics.vector_math import FOUR, HALF, ONE, ZERO, evaluate_polynomial, exp, log

_PDF_AT_ZERO = (2 * np.pi) ** -0.5


def _fit_mills_polynomial(degree: int) -> tuple[float, ...]:
    def compute_target(u: np.ndarray) -> np.ndarray:
        x = 4 * (1 + u) / (1 - u)
        return (x + 4) * np.sqrt(np.pi / 2) * erfcx(x / np.sqrt(2))

    series = Chebyshev.interpolate(compute_target, degree)
    return tuple(series.convert(kind=Polynomial).coef.tolist())


_MILLS_64, _MILLS_32 = _fit_mills_polynomial(21), _fit_mills_polynomial(9)


@inline_scalar
def compute_mills_ratio(x: Any) -> Any:
    """Compute Φ(-x) / φ(x) for x ≥ 0, as a polynomial in (x - 4) / (x + 4), which vectorises."""
    scale, is_32 = ONE / (x + FOUR), isinstance(x, np.float32)
    u = (x - FOUR) * scale
    series = evaluate_polynomial(u, _MILLS_32) if is_32 else evaluate_polynomial(u, _MILLS_64)
    return series * scale


@inline_scalar
def _compute_pdf(z: Any, shift: Any) -> Any:
    """Compute φ(z) times exp(`shift`)."""
    return type(z)(_PDF_AT_ZERO) * exp(shift - z * z * HALF)


@inline_scalar
def evaluate_accumulator(t: Any, v: Any, A: Any, k: Any, is_winner: bool) -> tuple:
    """Return one accumulator's log likelihood at time t, and its derivatives in t, v, A and k.

    It is the log first-passage density if `is_winner`, and otherwise the log survival function.
    """
    inverse_t, inverse_A = ONE / t, ONE / A
    low, high = k * inverse_t, (A + k) * inverse_t  # the rates that finish at t from A and from 0
    z1, z2 = low - v, high - v
    positive1, positive2 = z1 > ZERO, z2 > ZERO
    # In a tail, every term is divided by exp(-shift), so that none underflows.
    shift = ZERO if positive2 else z2 * z2 * HALF
    shift = z1 * z1 * HALF if is_winner & positive1 else shift
    pdf1, pdf2 = _compute_pdf(z1, shift), _compute_pdf(z2, shift)
    tail1, tail2 = pdf1 * compute_mills_ratio(abs(z1)), pdf2 * compute_mills_ratio(abs(z2))
    # Φ(z) is a step at 0 plus a signed tail; separating them avoids cancellation in differences.
    signed1, signed2 = -tail1 if positive1 else tail1, -tail2 if positive2 else tail2
    mass = (ONE if positive1 != positive2 else ZERO) + (signed2 - signed1)  # Φ(z2) - Φ(z1)
    ramp = A * inverse_t if positive1 else (z2 if positive2 else ZERO)
    density = v * mass + (pdf1 - pdf2)
    survival = t * (ramp + (pdf2 + z2 * signed2) - (pdf1 + z1 * signed1))

    value = density if is_winner else survival  # times A
    d_t = (low * low * pdf1 - high * high * pdf2) * inverse_t if is_winner else -density
    d_v = mass + low * pdf1 - high * pdf2 if is_winner else -t * mass
    d_A = high * pdf2 * inverse_t if is_winner else (ONE if positive2 else ZERO) + signed2
    d_k = (high * pdf2 - low * pdf1) * inverse_t if is_winner else mass
    inverse = ONE / value
    log_value = log(value * inverse_A) - shift
    return log_value, d_t * inverse, d_v * inverse, d_A * inverse - inverse_A, d_k * inverse


@inline_scalar
def compute_rate_probabilities(v: Any) -> tuple[Any, Any, Any]:
    """Return Φ(v), the probability of a positive rate; Φ(-v); and the hazard φ(v) / Φ(-v)."""
    pdf, ratio = _compute_pdf(v, ZERO), compute_mills_ratio(abs(v))
    tail, is_positive = pdf * ratio, v > ZERO
    positive, negative = (ONE - tail, tail) if is_positive else (tail, ONE - tail)
    return positive, negative, (ONE if is_positive else pdf) / (ratio if is_positive else negative)
