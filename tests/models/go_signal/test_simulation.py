import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from models.go_signal import fixed_bound
from models.go_signal.learning import LearningRule, simulate_learning
from models.go_signal.simulation import Agent, simulate, trace
from models.go_signal.update import Delays, Filter

# Confidence, bits, rate, go signal and velocity, checked in 50-digit arithmetic.
WORKED_EXAMPLE = [
    [0.8, 0.10679709, 0.02094061, 0.01113596, 0.02177627],
    [0.4, 0.02684906, 0.02570118, 0.03944923, 0.03554529],
    [1.4, 0.13674113, 0.05101647, 0.08306610, 0.05330868],
    [3.0, 0.13842466, 0.07570591, 0.13866043, 0.06106256],
    [4.4, 0.02799544, 0.07941952, 0.19272811, 0.05280096],
    [5.4, 0.00461648, 0.07882569, 0.23055706, 0.03052753],
    [4.8, 0.00174261, 0.07774850, 0.24082410, -0.00174938],
]
# SNR, λ, error rate and its SE, mean decision time and its SE, from a separate implementation.
REFERENCE = [
    (0.01, 0, 0.3456, 0.0024, 14.412, 0.018),
    (0.01, 0.1, 0.4469, 0.0025, 1.131, 0.004),
    (0.01, 1, 0.4738, 0.0016, 0.3013, 0.0007),
    (0.01, 100, 0.4775, 0.0016, 0.2197, 0.0005),
    (0.1, 0, 0.1410, 0.0017, 7.132, 0.017),
    (0.1, 0.1, 0.2507, 0.0022, 2.883, 0.008),
    (0.1, 1, 0.3359, 0.0015, 1.159, 0.003),
    (0.1, 100, 0.3591, 0.0015, 0.8319, 0.0021),
    (1, 0, 0.0260, 0.0005, 1.837, 0.003),
    (1, 0.1, 0.0342, 0.0006, 1.621, 0.003),
    (1, 1, 0.0530, 0.0007, 1.303, 0.003),
    (1, 100, 0.0686, 0.0008, 1.138, 0.003),
    (10, 0, 0.0011, 0.0001, 0.4279, 0.0005),
    (10, 0.1, 0.0010, 0.0001, 0.4096, 0.0005),
    (10, 1, 0.0014, 0.0001, 0.3663, 0.0005),
    (10, 100, 0.0022, 0.0001, 0.3224, 0.0005),
]
STANDARD_ERRORS = 3.7  # a correct model fails one of the 48 comparisons once in a hundred


def create_rng(seed=0):
    return np.random.default_rng(seed)


def test_trace_matches_worked_example():
    increments = np.array([0.4, -0.6, 0.9, 0.8, 0.7, 0.5, -0.3, 0.6, 0.4, 0.2, 0.3, 0.1])
    path = trace(Agent(1, 1, gains=Filter(step_s=0.1)), (increments - 0.1) / np.sqrt(0.1))
    bits = np.diff(path.total_bits, prepend=0)
    actual = np.transpose([path.confidence, bits, path.rate, path.signal, path.velocity])
    np.testing.assert_allclose(actual[:7], WORKED_EXAMPLE, rtol=0, atol=5.1e-9)
    assert path.stop == 6


@pytest.mark.parametrize(("priority", "steps"), [(0, 1723), (1, 1132)])
def test_trace_stops_at_reference_step_without_noise(priority, steps):
    assert trace(Agent(1, priority), np.zeros(2000)).stop + 1 == steps


@pytest.mark.parametrize(
    ("snr", "priority", "error_rate", "reference_se", "mean_s", "se_s"), REFERENCE
)
def test_simulate_matches_reference_table(snr, priority, error_rate, reference_se, mean_s, se_s):
    trial_count = min(round(30_000 / mean_s), 50_000)
    trials = simulate(Agent(snr, priority), trial_count, create_rng())
    error_se = np.hypot(reference_se, np.sqrt(error_rate * (1 - error_rate) / trial_count))
    assert abs(1 - trials.correct.mean() - error_rate) < STANDARD_ERRORS * error_se
    assert abs(trials.time_s.mean() - mean_s) < STANDARD_ERRORS * np.hypot(
        se_s, trials.time_s.std() / trial_count**0.5
    )
    assert abs(expit(-trials.confidence).mean() - error_rate) < STANDARD_ERRORS * error_se
    assert not trials.capped.any()


@given(st.floats(1e-4, 30), st.integers(0, 1000))
def test_information_equals_kl_divergence_of_successive_beliefs(snr, seed):
    path = trace(Agent(snr, 0), create_rng(seed).standard_normal(50))
    confidence = np.append(0, path.confidence)
    beliefs = expit([confidence, -confidence])
    expected = scipy.stats.entropy(beliefs[:, 1:], beliefs[:, :-1], base=2)
    np.testing.assert_allclose(path.total_bits, expected.cumsum(), rtol=1e-7, atol=1e-13)


def test_information_is_finite_at_high_confidence():
    path = trace(Agent(1000, 1), create_rng().standard_normal(2000))
    assert path.confidence[-1] > 1000
    assert np.isfinite(path.velocity).all()


def test_simulate_is_independent_of_thread_count():
    one, three = (simulate(Agent(1, 1), 1500, create_rng(), threads) for threads in (1, 3))
    np.testing.assert_array_equal(one, three)


def test_simulate_accepts_one_snr_per_trial():
    time_s = simulate(Agent(np.tile([0.1, 10], 1000), 0), 2000, create_rng()).time_s
    assert [time_s[::2].mean(), time_s[1::2].mean()] == pytest.approx([7.132, 0.4279], rel=0.06)


def test_simulate_flags_trials_at_cap():
    trials = simulate(Agent(1, 0, gains=Filter(cap_s=1.5)), 500, create_rng())
    assert 0.3 < trials.capped.mean() < 0.8
    assert trials.time_s.max() == pytest.approx(1.5) == trials.time_s[trials.capped].min()


def test_information_rate_uses_mean_delay():
    delays = Delays(0.2, 1.0, 9.0)
    error_rate = expit(-simulate(Agent(0.1, 0, delays), 5000, create_rng()).confidence).mean()
    path = trace(Agent(0.1, 0, delays), np.ones(1))
    assert path.total_bits[0] / path.rate[0] == pytest.approx(1.2 + 8 * error_rate, rel=0.05)


@pytest.mark.parametrize(("snr", "priority"), [(0, 1), (-1, 1), (np.nan, 1), (1, -1), (1, np.inf)])
def test_agent_rejects_invalid_parameters(snr, priority):
    with pytest.raises(ValueError, match="must be"):
        Agent(snr, priority)


def test_go_signal_learning_matches_reference():
    runs = simulate_learning(0.1, LearningRule(), Delays(), 1000, 50, create_rng())
    assert (runs.snr < 1).sum(axis=0).mean() == pytest.approx(96, rel=0.06)
    assert runs.interpolate_reward([5000]).mean() == pytest.approx(799.0, abs=3)


def test_optimal_learning_matches_mean_trajectory():
    snr = 0.01
    for _ in range(399):
        time_s = fixed_bound.compute_mean_time_s(
            fixed_bound.compute_optimal_threshold(snr, Delays()), snr
        )
        snr = 10 - (10 - snr) * np.exp(-time_s / 2000)
    runs = simulate_learning(
        fixed_bound.compute_optimal_threshold, LearningRule(), Delays(), 400, 100, create_rng()
    )
    assert runs.snr[-1].mean() == pytest.approx(snr, rel=0.03)


def test_trace_does_not_stop_on_negligible_first_step():
    agent, noise = Agent(0.1, 0.0), np.ones(100)
    for evidence in np.geomspace(1e-12, 1e-5, 30):
        noise[0] = evidence - np.sqrt(agent.snr * agent.gains.step_s)
        assert trace(agent, noise).stop is None
