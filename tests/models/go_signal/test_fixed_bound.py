import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import cumulative_trapezoid

from models.go_signal import fixed_bound
from models.go_signal.update import Delays

snrs = st.floats(0.01, 30)
delays = st.builds(Delays, st.floats(0.1, 0.5), st.floats(0.3, 8), st.floats(0.3, 8))


@pytest.mark.parametrize(
    ("snr", "error_rate", "time_s"),
    [(0.01, 0.4877, 0.0609), (0.1, 0.3911, 0.4824), (1, 0.1018, 0.8670), (10, 0.0103, 0.2238)],
)
def test_optimal_bound_matches_reference(snr, error_rate, time_s):
    threshold = fixed_bound.compute_optimal_threshold(snr, Delays())
    assert fixed_bound.compute_error_rate(threshold) == pytest.approx(error_rate, abs=5.1e-5)
    assert fixed_bound.compute_mean_time_s(threshold, snr) == pytest.approx(time_s, abs=5.1e-5)


def test_thresholds_match_reference():
    assert fixed_bound.compute_optimal_threshold(1, Delays()) == pytest.approx(2.17732510, abs=1e-8)
    assert fixed_bound.compute_penalty_threshold(1, Delays()) == pytest.approx(2.715307, abs=1e-6)


@given(snrs, delays, st.floats(0, 0.9))
def test_each_threshold_maximises_its_reward_rate(snr, delays, cost):
    grid = np.linspace(0, 12, 24_001)
    error_rate, time_s = 1 / (1 + np.exp(grid)), grid * np.tanh(grid / 2) / (2 * snr)
    delay_s = delays.t0_s + (1 - error_rate) * delays.rsi_s + error_rate * delays.error_rsi_s
    for threshold, rate in [
        (fixed_bound.compute_optimal_threshold(snr, delays), (1 - error_rate) / (time_s + delay_s)),
        (
            fixed_bound.compute_penalty_threshold(snr, delays, cost),
            (1 - error_rate - cost * error_rate) / (time_s + delay_s),
        ),
        (
            fixed_bound.compute_uncertainty_threshold(snr, delays, cost),
            (1 - error_rate) / (time_s + (1 + cost) * delay_s),
        ),
    ]:
        assert threshold == pytest.approx(grid[rate.argmax()], abs=6e-4)


@given(snrs, delays, st.floats(0, 5))
def test_implied_uncertainty_inverts_uncertainty_threshold(snr, delays, a):
    threshold = fixed_bound.compute_uncertainty_threshold(snr, delays, a)
    assert fixed_bound.compute_implied_uncertainty(threshold, snr, delays) == pytest.approx(
        a, abs=1e-8
    )


@given(snrs, delays)
def test_optimal_bound_lies_on_optimal_curve(snr, delays):
    threshold = fixed_bound.compute_optimal_threshold(snr, delays)
    expected = fixed_bound.compute_mean_time_s(threshold, snr) / delays.after_error_s
    assert fixed_bound.compute_optimal_curve(
        fixed_bound.compute_error_rate(threshold)
    ) == pytest.approx(expected)


@given(st.floats(0.01, 30), snrs)
def test_density_integrates_to_one_with_closed_form_mean(threshold, snr):
    mean_s = fixed_bound.compute_mean_time_s(threshold, snr)
    time_s = mean_s * np.geomspace(1e-3, 50, 2000)
    mass = fixed_bound.compute_density(time_s, threshold, snr) * time_s
    assert np.trapezoid(mass, np.log(time_s)) == pytest.approx(1, rel=1e-7)
    assert np.trapezoid(mass * time_s, np.log(time_s)) == pytest.approx(mean_s, rel=1e-7)


@pytest.mark.parametrize(("threshold", "snr"), [(0.05, 0.01), (2, 1), (8, 30)])
def test_simulated_decisions_match_density(threshold, snr):
    time_s, correct = fixed_bound.simulate_decisions(
        np.full(20_000, threshold), snr, np.random.default_rng(0)
    )
    grid = np.linspace(0, time_s.max(), 20_000)
    cdf = cumulative_trapezoid(fixed_bound.compute_density(grid, threshold, snr), grid, initial=0)
    assert scipy.stats.ks_1samp(time_s, lambda t: np.interp(t, grid, cdf)).statistic < 0.012
    assert correct.mean() == pytest.approx(1 / (1 + np.exp(-threshold)), abs=0.01)
