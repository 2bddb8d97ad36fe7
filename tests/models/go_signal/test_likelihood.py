import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import cumulative_trapezoid

from models.go_signal.decision_models import DecisionModel, Observations, RtWindow, build_likelihood
from models.go_signal.simulation import Agent, simulate
from tests.support.go_signal import get_table

TIMES_S = np.geomspace(1e-5, 200, 20_000)


@pytest.mark.parametrize(
    ("snr", "priority", "t0_s"),
    [(0.07, 0.02, 0.2), (0.7, 0.7, 0.45), (14, 30, 0.3), (3, 1e-4, 1.5), (0.0015, 0.2, 0.1)],
)
def test_table_matches_direct_simulation_between_nodes(snr, priority, t0_s):
    trials = simulate(
        Agent(snr, priority, get_table().grid.get_delays(t0_s)), 10_000, np.random.default_rng(0)
    )
    errors, correct = cumulative_trapezoid(
        get_table().compute_densities(TIMES_S, snr, priority, t0_s), TIMES_S, initial=0
    )
    time_s = trials.time_s + np.random.default_rng(0).uniform(-0.0005, 0.0005, 10_000)
    distance = scipy.stats.ks_1samp(time_s, lambda t: np.interp(t, TIMES_S, errors + correct))
    assert distance.statistic < 0.035
    assert errors[-1] == pytest.approx(1 - trials.correct.mean(), abs=0.015)


@given(st.floats(-4, 2), st.floats(-4, 3), st.floats(0.01, 2))
def test_table_density_integrates_to_one(log_snr, log_priority, t0_s):
    densities = get_table().compute_densities(TIMES_S, 10**log_snr, 10**log_priority, t0_s)
    assert densities.min() >= 0
    assert np.trapezoid(densities.sum(axis=0), TIMES_S) == pytest.approx(1, abs=0.002)


@pytest.mark.parametrize("name", ["go_signal", "optimal_bound", "free_bound"])
@pytest.mark.parametrize(
    "window", [RtWindow(0, 1.2, True), RtWindow(0.6, 1.2, True), RtWindow(0.6, 1.2)]
)
def test_responses_and_timeouts_have_total_probability_one(name, window):
    model = DecisionModel(name, get_table())
    grid_s = np.linspace(max(window.min_s, 0.01), window.max_s, 4000)
    rt_s = np.r_[grid_s, grid_s, [window.max_s] * window.is_censored]
    index = np.arange(len(rt_s))
    likelihood = build_likelihood(model, Observations(rt_s, index < 4000, index == 8000, window))
    theta = np.log([0.04, 0.3, 1.0, 0.9])[: len(model.parameter_names)]
    density = np.exp(likelihood.compute_pointwise(theta))
    total = np.trapezoid(density[:4000] + density[4000:8000], grid_s) + density[8000:].sum()
    assert total == pytest.approx(1, abs=0.002)
