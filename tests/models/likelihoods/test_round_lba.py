import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate

from models.agents.lba import simulate_race
from models.likelihoods.round_lba import compute_log_likelihood
from tests.support import reference_models
from tests.support.cells import SEEDS


def compute_density(t, arm, drifts, A=0.5, k=0.5):
    parameters = np.array([*drifts, A, k, 0.0])
    return np.exp(compute_log_likelihood(parameters, np.array([t]), np.array([arm * 1.0]))[0])


@pytest.mark.parametrize(
    ("t", "drifts", "expected"),
    [
        (0.3, (2.5, 1.5, 1, 0.5), (2.13267241, 0.80837982, 0.42131054, 0.18905474)),
        (0.5, (1, 0.5, 0.2, -0.3), (0.71905471, 0.40784846, 0.27163409, 0.12081488)),
    ],
)
def test_density_matches_the_closed_form(t, drifts, expected):
    np.testing.assert_allclose(
        [compute_density(t, j, drifts) for j in range(4)], expected, atol=1e-8
    )


@pytest.mark.parametrize("drifts", [(2.5, 1.5, 1, 0.5), (-1.0, -0.5), (0.2, 0.1, -2.0)])
def test_density_integrates_to_one_and_matches_simulated_races(drifts):
    def integrate_density(j, max_time):
        return integrate.quad(compute_density, 0, max_time, (j, drifts))[0]

    arms, rng = range(len(drifts)), np.random.default_rng(0)
    assert sum(integrate_density(j, np.inf) for j in arms) == pytest.approx(1, abs=1e-6)
    winner, time = np.transpose(
        [simulate_race(np.array(drifts), 0.5, 0.5, rng) for _ in range(20_000)]
    )
    for j in arms:
        for max_time in (0.4, 1.5):
            assert np.mean((winner == j) & (time < max_time)) == pytest.approx(
                integrate_density(j, max_time), abs=0.012
            )


def compute_exact_log_density(rt, arm, v1, v2, v3, A, k, tau):
    t, value = rt - tau, 1
    for j, v in enumerate((v1, v2, v3)):
        z1, z2 = k / t - v, (A + k) / t - v
        pdf1, pdf2, cdf = mpmath.npdf(z1), mpmath.npdf(z2), mpmath.ncdf
        mass = cdf(-z1) - cdf(-z2) if z1 > 0 else cdf(z2) - cdf(z1)
        density, survival = v * mass + pdf1 - pdf2, t * (z2 * cdf(z2) - z1 * cdf(z1) + pdf2 - pdf1)
        value *= (density if j == arm else survival) / A
    return mpmath.log(value / (1 - cdf(-v1) * cdf(-v2) * cdf(-v3)))


@given(SEEDS, st.sampled_from([1e-5, 1e-3, 0.05, 0.3, 5]), st.sampled_from([1, 4, 25]))
def test_likelihood_matches_60_digit_arithmetic_where_float64_would_underflow(seed, t, scale):
    rng = np.random.default_rng(seed)
    parameters = np.array([*np.abs(rng.normal(0, scale, 3)) - 1, *rng.lognormal(-1, 1, 2), 0.1])
    value, gradient = compute_log_likelihood(parameters, np.array([0.1 + t]), np.array([1.0]))
    with mpmath.workdps(60):
        point = [mpmath.mpf(x) for x in parameters]

        def evaluate_exact(*point):
            return compute_exact_log_density(mpmath.mpf(0.1 + t), 1, *point)

        derivatives = [
            float(mpmath.diff(evaluate_exact, point, order))
            for order in np.eye(6, dtype=int).tolist()
        ]
        assert value == pytest.approx(float(evaluate_exact(*point)), rel=1e-9)
    np.testing.assert_allclose(gradient, derivatives, rtol=1e-5, atol=1e-6)


def test_round_likelihood_is_the_sum_over_trials():
    rng = np.random.default_rng(1)
    parameters, rt_s = np.array([2, 1, 0.5, 0.4, 0.3, 0.05]), rng.uniform(0.1, 1, 21)
    arm = rng.integers(3, size=21) * 1.0
    trial_results = [compute_log_likelihood(parameters, rt_s[[i]], arm[[i]]) for i in range(21)]
    for total, terms in zip(
        compute_log_likelihood(parameters, rt_s, arm), zip(*trial_results, strict=True), strict=True
    ):
        np.testing.assert_allclose(total, np.sum(terms, axis=0))


def test_round_lba_matches_the_pymc_reference_model():
    rng = np.random.default_rng(0)
    rt_s, arm, log_drifts = rng.uniform(0.3, 1, 30), rng.integers(4, size=30), rng.random(4)
    point = {f"{name}_interval__": 0.0 for name in ("A", "k", "tau")} | {"v_interval__": log_drifts}
    reference = reference_models.build_round_lba(rt_s, arm, 4)
    expected = reference_models.evaluate_log_likelihood(reference, **point)
    parameters = np.array([*np.exp(log_drifts), 1, 1, rt_s.min() / 2])
    assert compute_log_likelihood(parameters, rt_s, arm * 1.0)[0] == pytest.approx(expected)
