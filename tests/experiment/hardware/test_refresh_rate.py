import random

import pytest

from experiment.hardware import refresh_rate
from experiment.hardware.refresh_rate import measure_refresh_rate
from experiment.hardware.system_check import diagnose_display


@pytest.fixture
def measure_display(monkeypatch):
    """Measures on a simulated clock. `get_duration_s` maps a flip's start to its duration."""
    time_s = 0.0

    def get_time():
        nonlocal time_s
        time_s += 1e-5
        return time_s

    def measure_display(get_duration_s):
        def flip():
            nonlocal time_s
            start_s = get_time()
            time_s = start_s + get_duration_s(start_s)
            return time_s

        return measure_refresh_rate(flip, 100)

    monkeypatch.setattr(refresh_rate, "perf_counter", get_time)
    return measure_display


@pytest.mark.parametrize("hz", [30, 59.94, 144, 360])
def test_measure_refresh_rate_recovers_rate(measure_display, hz):
    rate = measure_display(lambda t: -t % (1 / hz))
    assert 1 / rate.frame_s == pytest.approx(hz)
    assert diagnose_display(rate) == ""


@pytest.mark.parametrize("flip_s", [0.0007, 1 / 60])
def test_slow_renderer_is_not_mistaken_for_vsync(measure_display, flip_s):
    assert "no vsync" in diagnose_display(measure_display(lambda t: flip_s))


@pytest.mark.parametrize("share", [0.15, 0.55])
def test_dropped_frames_are_diagnosed_without_biasing_rate(measure_display, share):
    rng = random.Random(1)
    rate = measure_display(lambda t: -t % 0.01 + 0.01 * (rng.random() < share))
    assert rate.frame_s == pytest.approx(0.01)
    assert "unsteady" in diagnose_display(rate)
