import numpy as np
import pytest
from scipy.special import ndtr

from analysis.pilot.timing import MeasuredTiming
from models.lateness import RtQuantiles, compute_log_quantiles
from tests.support.pilot_studies import measure_coverage


def simulate_pilot(deadlines_ms, medians_ms, n=10):
    noise = np.random.default_rng(0).normal(0, 0.4, (n, len(medians_ms), 200))
    log_rt = compute_log_quantiles(np.array(medians_ms)[:, None] * np.exp(noise))
    return RtQuantiles(np.array(deadlines_ms), log_rt, np.full(log_rt.shape[:2], 200))


def test_late_rate_models_adaptation_instead_of_truncating_unlimited_rts():
    timing = MeasuredTiming(simulate_pilot([300, 600, np.inf], [170, 340, 600]), 0)
    # Medians at 57% of the deadline make 7.8% late; truncating unlimited RTs at 420 ms gives 81%.
    low, high = np.quantile(timing.draw_late_rates(420).overall, [0.025, 0.975])
    assert low < ndtr(np.log(170 / 300) / 0.4) < high < 0.35


def test_smaller_pilot_gives_wider_intervals():
    small, large = (
        MeasuredTiming(simulate_pilot([400, np.inf], [250, 400], n), 0) for n in (2, 40)
    )
    assert small.draw_late_rates(400).overall.std() > 3 * large.draw_late_rates(400).overall.std()
    assert small.draw_rts_ms(400)[2].std() > 3 * large.draw_rts_ms(400)[2].std()


@pytest.mark.parametrize("generator", ["bundled", "diffusion"])
def test_intervals_cover_true_rate_at_held_out_deadlines(generator):
    rows = measure_coverage(generator, 25, truth_size=2000)
    assert np.mean([row["coverage"] for row in rows]) >= 0.85
    assert all(row["high"] < 5 * row["truth"] for row in rows)


def test_slowest_rate_includes_participants_who_ignore_deadline():
    rts = simulate_pilot([400, np.inf], [150, 300])
    rts.log_rt[:2] += 3  # two of the ten are always late
    assert np.quantile(MeasuredTiming(rts, 0).draw_late_rates(400).slowest, 0.975) == 1
