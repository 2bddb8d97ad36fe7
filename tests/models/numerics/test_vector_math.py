import numba
import numpy as np
import pytest

from models.numerics import vector_math

RNG = np.random.default_rng(0)
POSITIVE = np.concatenate([10 ** RNG.uniform(-323, 308, 50_000), RNG.uniform(0, 3, 50_000)])


def compile_loop(function):
    @numba.njit(fastmath={"contract", "reassoc", "arcp", "nsz"}, error_model="numpy")
    def apply_function(x):
        out = np.empty_like(x)
        for i in range(len(x)):
            out[i] = function(x[i])
        return out

    return apply_function


@pytest.mark.parametrize(
    ("name", "x"),
    [
        ("exp", np.concatenate([RNG.uniform(-708, 709.78, 50_000), RNG.normal(size=50_000)])),
        ("log", POSITIVE),
        ("log1p", np.concatenate([POSITIVE, -POSITIVE[POSITIVE < 1]])),
    ],
)
def test_float64_matches_numpy_inside_a_fastmath_kernel(name, x):
    x = np.concatenate([[0.0, -1.0, -2.0, 1.0, 710.0, -1e300, np.inf, -np.inf, np.nan], x])
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(x)
    np.testing.assert_allclose(compile_loop(getattr(vector_math, name))(x), expected, rtol=1e-15)


@pytest.mark.parametrize(
    ("name", "x"),
    [("exp", RNG.uniform(-86, 88.7, 50_000)), ("log", 10 ** RNG.uniform(-45, 38, 50_000))],
)
def test_float32_matches_numpy_to_single_precision(name, x):
    x = np.concatenate([[0.0, -1.0, 1.0, 1.4, 89.0, -1e30, np.inf, -np.inf, np.nan], x], dtype="f4")
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(x.astype(float)).astype("f4")
    np.testing.assert_allclose(compile_loop(getattr(vector_math, name))(x), expected, rtol=3e-7)
