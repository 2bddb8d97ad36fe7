import numpy as np
import pytest
from arviz_stats.base import array_stats

from models.inference.diagnostics import Diagnostics, compute_diagnostics, compute_r_hat_and_ess
from models.inference.retry_policy import HIERARCHICAL_POLICY, ROUND_LBA_POLICY

CRITERIA = HIERARCHICAL_POLICY.criteria


def check_draws(draws):
    return CRITERIA.check(compute_diagnostics([draws], np.zeros(draws.shape[:2])))


@pytest.mark.parametrize(
    ("values", "failed_checks", "passes_per_round"),
    [
        ((1.01, 400, 0), (), True),
        ((1.011, 400, 0), ("r_hat",), True),
        ((1.0, 399, 0), ("ess",), True),
        ((1.0, 400, 0.0003), ("divergent_share",), True),
        ((1.051, 400, 0), ("r_hat",), False),
        ((1.0, 99, 0), ("ess",), False),
        ((1.0, 400, 0.01), ("divergent_share",), False),
        ((np.nan, np.nan, 0), ("r_hat", "ess"), False),
    ],
)
def test_criteria_report_the_failed_checks(values, failed_checks, passes_per_round):
    convergence = CRITERIA.check(Diagnostics(*values))
    assert convergence.failed_checks == failed_checks and convergence.passed == (not failed_checks)
    assert ROUND_LBA_POLICY.criteria.check(Diagnostics(*values)).passed == passes_per_round


def test_format_failures_names_each_value_and_limit():
    assert CRITERIA.check(Diagnostics(1, 400, 0)).format_failures() == ""
    assert CRITERIA.check(Diagnostics(1.2, 35, 0.015)).format_failures() == (
        "R-hat 1.200 is above 1.01; ESS 35 is below 400; 1.5% of draws diverged"
    )


@pytest.mark.parametrize("shape", [(2, 451), (4, 100, 70), (4, 100, 2, 3)])
def test_blocked_diagnostics_equal_arviz_defaults_with_ties(shape):
    rng = np.random.default_rng(0)
    draws = rng.standard_t(3, shape).cumsum(axis=1).round() + rng.normal(0, 20, shape).round()
    axes = {"chain_axis": 0, "draw_axis": 1}
    expected = array_stats.rhat(draws, **axes), array_stats.ess(draws, **axes)
    np.testing.assert_allclose(compute_r_hat_and_ess(draws), expected, rtol=1e-12)


@pytest.mark.parametrize("value", [0.0, np.nan])
def test_constant_or_nan_parameter_fails_r_hat(value):
    draws = np.random.default_rng(0).normal(size=(4, 1000, 3))
    draws[..., 1] = value
    assert "r_hat" in check_draws(draws).failed_checks


def test_one_offset_chain_in_one_parameter_fails_r_hat():
    draws = np.random.default_rng(0).normal(size=(4, 1000, 30))
    assert check_draws(draws).passed
    draws[2, :, 17] += 0.6
    assert "r_hat" in check_draws(draws).failed_checks
