import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtr

from models.lateness import (
    RtQuantiles,
    compute_log_quantiles,
    get_midpoint_levels,
    predict_log_quantiles,
    sample_late_rates,
)
from models.pressure import PressureCurve

LEVELS = get_midpoint_levels(1000)


def test_large_pilot_recovers_the_mean_and_90th_percentile_late_rates():
    rng = np.random.default_rng(0)
    late_counts = rng.binomial(100, ndtr(rng.normal(-1.5, 0.6, 1000)))
    rates = sample_late_rates(late_counts / 100, np.full(1000, 100), LEVELS)
    actual = np.median([rates.compute_mean_rate(), rates.compute_quantile(0.9)], axis=1)
    assert actual == pytest.approx(ndtr([-1.5 / np.hypot(1, 0.6), -1.5 + 1.2816 * 0.6]), rel=0.1)


def test_large_pilot_gives_the_observed_rate_for_a_bimodal_population():
    rates = sample_late_rates(np.repeat([0.0, 0.6], [180, 20]), np.full(200, 100), LEVELS)
    low, median, high = np.quantile(rates.compute_mean_rate(), [0.025, 0.5, 0.975])
    assert low < 0.055 and high > 0.065 and median == pytest.approx(0.06, abs=0.002)


def test_pilot_with_no_late_trial_has_a_positive_upper_bound():
    rates = sample_late_rates(np.zeros(5), np.full(5, 40), LEVELS).compute_mean_rate()
    assert np.median(rates) < 0.005 < 3 / 200 < np.quantile(rates, 0.975)  # the rule of three


@given(
    st.floats(20, 60_000),
    st.builds(PressureCurve, st.floats(50, 3000), st.floats(1, 4), st.floats(0, 1)),
)
def test_predicted_rts_do_not_decrease_with_the_deadline(deadline_ms, curve):
    rt_ms = [[150], [250]] * np.exp(np.random.default_rng(0).normal(0, 0.4, (2, 2, 200)))
    observed = RtQuantiles(np.array([300, 600]), compute_log_quantiles(rt_ms), np.full((2, 2), 200))
    shorter, longer = (
        predict_log_quantiles(observed, ms, curve).mean() for ms in (deadline_ms, 1.2 * deadline_ms)
    )
    assert longer - shorter >= -1e-9
    assert predict_log_quantiles(observed, 300, curve) == pytest.approx(observed.log_rt[:, 0])
