"""`exp`, `log` and `log1p` for Numba loops that should vectorise.

A call to the C library stops LLVM from vectorising a loop. These are branch-free arithmetic in the
precision of their argument, with a relative error under 1e-15 for float64 and 3e-7 for float32.
They keep their own floating-point flags when inlined, so the calling kernel may use `fastmath`; it
needs `error_model="numpy"` if it divides. Store logs and sum them in a second loop: a loop that
accumulates them does not vectorise.
"""

import math
from typing import Any

import numba
import numpy as np
from numba import extending

from models.numerics.kernels import inline_scalar

intrinsic: Any = extending.intrinsic

# These never promote the other operand. A literal 1.0 would promote a float32 to float64.
ZERO, HALF, ONE, TWO, FOUR = np.array([0, 0.5, 1, 2, 4], np.float32)

# ln 2 in two parts; the first has so few bits that its product with an exponent is exact.
_LN2_HIGH = np.float32(0.693145751953125)
_LN2_LOW = 1.4286068203094173e-06
_EXP_64 = tuple(1 / math.factorial(power) for power in range(2, 14))
_ATANH_64 = tuple(2 / power for power in range(3, 23, 2))
_EXP_32, _ATANH_32 = _EXP_64[:6], _ATANH_64[:4]


@intrinsic
def _bitcast_value(_typing: Any, x: Any) -> Any:
    """Reinterpret a float as an integer of the same width, or an integer as a float."""
    cast = getattr(numba, f"{'int' if isinstance(x, numba.types.Float) else 'float'}{x.bitwidth}")

    def generate_code(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(cast))

    return cast(x), generate_code


@inline_scalar
def evaluate_polynomial(x: Any, coefficients: tuple[float, ...]) -> Any:
    """Evaluate c[0] + c[1] x + ... for an even number of `coefficients`.

    Even and odd powers are summed separately, so that the processor can pipeline them.
    """
    real = type(x)
    even, odd = real(coefficients[-2]), real(coefficients[-1])
    for power in range(len(coefficients) - 4, -1, -2):
        even = even * (x * x) + real(coefficients[power])
        odd = odd * (x * x) + real(coefficients[power + 1])
    return even + x * odd


@inline_scalar
def exp(x: Any) -> Any:
    """Compute e^x as 2^n e^r with |r| < 0.35. The result is 0 where 2^n would be subnormal."""
    real, integer, is_32 = type(x), type(_bitcast_value(x)), isinstance(x, np.float32)
    min_x, max_x, mantissa_bits, bias = (-86, 89, 23, 127) if is_32 else (-708, 710, 52, 1023)
    bounded = real(max_x) if x > real(max_x) else x
    n = np.rint(bounded * real(1 / math.log(2)))
    r = (bounded - n * _LN2_HIGH) - n * real(_LN2_LOW)
    tail = evaluate_polynomial(r, _EXP_32) if is_32 else evaluate_polynomial(r, _EXP_64)
    series = ONE + (r + r * r * tail)
    # Adding 2^mantissa_bits leaves an integer in the low bits. 2^(n-1) is finite where 2^n is not.
    exponent = _bitcast_value(n + real((1 << mantissa_bits) + bias - 1))
    half_scale = _bitcast_value(integer(exponent << mantissa_bits))
    return ZERO if x < real(min_x) else (TWO * series) * half_scale


@inline_scalar
def log(x: Any) -> Any:
    """Compute ln x as n ln 2 + ln m with m near 1. The result is -inf at 0 and NaN below 0."""
    real, integer, is_32 = type(x), type(_bitcast_value(x)), isinstance(x, np.float32)
    mantissa_bits, is_subnormal = 23 if is_32 else 52, x < real(2.0**-126 if is_32 else 2.0**-1022)
    bits = _bitcast_value(x * real(2.0**54) if is_subnormal else x)
    exponent = integer(bits - _bitcast_value(real(math.sqrt(0.5)))) >> mantissa_bits
    m = _bitcast_value(integer(bits - (exponent << mantissa_bits)))
    n = real(np.int32(exponent)) - (real(54) if is_subnormal else ZERO)
    f = (m - ONE) / (m + ONE)  # ln m = 2 atanh f
    tail = evaluate_polynomial(f * f, _ATANH_32) if is_32 else evaluate_polynomial(f * f, _ATANH_64)
    value = n * _LN2_HIGH + (TWO * f + (f * (f * f) * tail + n * real(_LN2_LOW)))
    value = value if x < real(np.inf) else x
    value = real(-np.inf) if x == ZERO else value
    return real(np.nan) if x < ZERO else value


@inline_scalar
def log1p(x: float) -> float:
    """Compute ln(1 + x), accurately for x near 0."""
    rounded = 1.0 + x
    correction = (x - (rounded - 1.0)) / rounded
    return log(rounded) + (correction if abs(x) < 1.0 else 0.0)
