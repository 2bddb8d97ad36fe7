import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from models.inference.skew_transform import apply_transform, fit_coefficients
from tests.support.cells import SEEDS


def test_transform_maps_normal_draws_to_a_skewed_curved_distribution():
    rng = np.random.default_rng(0)
    last = -rng.gamma(3, 0.6, (4000, 1))
    z = np.stack([np.exp(last) * 5 + rng.normal(size=last.shape), last], axis=1)
    coefficients = fit_coefficients(z)
    actual = np.array([apply_transform(coefficients, u) for u in rng.normal(size=(20_000, 2, 1))])[
        ..., 0
    ]
    levels = [0.01, 0.1, 0.5, 0.9]
    expected = -stats.gamma.isf(levels, 3, scale=0.6)
    np.testing.assert_allclose(np.quantile(actual[:, 1], levels), expected, rtol=0.1)
    assert np.std(actual[:, 0] - 5 * np.exp(actual[:, 1])) == pytest.approx(1, abs=0.05)


@given(SEEDS, st.sampled_from([0, 1e-3, 1, 1e4]))
def test_transform_is_monotonic_for_degenerate_draws(seed, size):
    rng = np.random.default_rng(seed)
    coefficients = fit_coefficients(size * rng.standard_cauchy((12, 1, 5)).round())
    steps = np.linspace(-30, 30, 241)
    assert (
        np.diff([apply_transform(coefficients, np.full((1, 5), u)) for u in steps], axis=0).min()
        > 0.07
    )
