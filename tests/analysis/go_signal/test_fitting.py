from functools import partial

import numpy as np
import pandas as pd
import pytest

from analysis.go_signal import fitting
from analysis.go_signal.report.fits import describe_best_model
from analysis.output import Output
from analysis.parallel import workers
from models.go_signal import fixed_bound, likelihood
from models.go_signal.decision_models import UNBOUNDED_WINDOW, RtWindow
from models.go_signal.simulation import Agent, simulate
from tests.support.go_signal import fit_trials, get_table, recover_parameters


@pytest.fixture(scope="module")
def full_table():
    """The table that `go-signal fit` uses; a smaller one adds error to λ."""
    return get_table(4.8, 4.8, fitting.PATH_COUNT)


def create_rng():
    return np.random.default_rng(0)


def fit_cell(rt_s, correct, window=UNBOUNDED_WINDOW):
    fits = fit_trials(get_table(), {"rt_s": rt_s, "correct": correct}, window)
    return fits.set_index("model", drop=False)


def test_known_parameters_are_recovered_with_contaminants(full_table):
    with workers(1):
        fits = recover_parameters(
            full_table, (0.05, 1), (0.01, 1), contaminant_rate=0.02, participant_count=20
        )
    assert (fits["snr"] / fits["true_snr"] - 1).abs().median() < 0.15
    assert (fits["lambda"] / fits["true_lambda"] - 1).abs().median() < 0.25
    assert np.corrcoef(np.log(fits[["lambda", "true_lambda"]].T))[0, 1] > 0.8
    assert fits["true_lambda"].between(fits["lambda_low"], fits["lambda_high"]).mean() >= 0.8
    assert fits["true_snr"].between(fits["snr_low"], fits["snr_high"]).mean() >= 0.8
    assert fits["best"].mean() >= 0.8


def test_contaminants_do_not_absorb_leading_edge(full_table):
    with workers(1):
        fits = recover_parameters(
            full_table, (0.001, 0.01), (0.01, 0.02), contaminant_rate=0, participant_count=4
        )
    assert fits["stray_rate"].max() < 0.005
    assert fits["true_t0_s"].between(fits["t0_s_low"], fits["t0_s_high"]).sum() >= 3


def test_free_bound_recovers_error_penalty_and_wins():
    threshold = fixed_bound.compute_penalty_threshold(1.0, get_table().grid.get_delays(0.3), q=0.8)
    time_s, correct = fixed_bound.simulate_decisions(np.full(3000, threshold), 1.0, create_rng())
    fits = fit_cell(time_s + 0.3, correct)
    free = fits.loc["free_bound"]
    assert free["snr_low"] < 1 < free["snr_high"]
    assert free["t0_s"] == pytest.approx(0.3, abs=0.015)
    assert free["implied_q"] == pytest.approx(0.8, abs=0.1)
    assert free["log_likelihood"] > free["held_out_log_likelihood"]
    assert describe_best_model(fits).startswith("the free bound predicts best")


def test_truncation_removes_bias_of_trimming():
    time_s, correct = fixed_bound.simulate_decisions(np.full(4000, 1.5), 0.5, create_rng())
    free = fit_cell(time_s + 0.3, correct, RtWindow(0.5, 1.8)).loc["free_bound"]
    assert free["bound"] == pytest.approx(1.5 / (2 * np.sqrt(0.5)), rel=0.06)


@pytest.mark.parametrize(("snr", "priority"), [(2, 1e6), (2, 0), (0.0002, 0.01)])
def test_lambda_is_unidentified_when_saturated_or_at_chance(snr, priority):
    trials = simulate(Agent(snr, priority, get_table().grid.get_delays(0.3)), 300, create_rng())
    assert not fit_cell(trials.time_s + 0.3, trials.correct).loc["go_signal", "lambda_identified"]


def test_estimate_on_bound_is_reported():
    time_s, _ = fixed_bound.simulate_decisions(np.full(200, 0.1), 0.003, create_rng())
    free = fit_cell(time_s + 0.3, np.arange(200) % 20 < 9).loc["free_bound"]
    assert "snr" in free["on_bound"]
    assert np.isnan(free["implied_a"])


@pytest.mark.parametrize("name", fitting.MODEL_NAMES)
def test_censoring_recovers_parameters_of_each_model(name):
    delays = get_table().grid.get_delays(0.3)
    if name == "go_signal":
        time_s, correct, *_ = simulate(Agent(1, 1, delays), 4000, create_rng())
    else:
        threshold = (
            2.2 if name == "free_bound" else fixed_bound.compute_optimal_threshold(1, delays)
        )
        time_s, correct = fixed_bound.simulate_decisions(np.full(4000, threshold), 1, create_rng())
    window = RtWindow(0, np.quantile(time_s + 0.3, 0.8), is_censored=True)
    fit = fit_trials(get_table(), {"rt_s": time_s + 0.3, "correct": correct}, window, [name]).iloc[
        0
    ]
    assert fit["n_timeouts"] == (time_s + 0.3 >= window.max_s).sum()
    assert fit["snr"] == pytest.approx(1, rel=0.15)
    assert fit["t0_s"] == pytest.approx(0.3, abs=0.05)


def test_lapses_that_time_out_do_not_bias_snr():
    time_s, correct = fixed_bound.simulate_decisions(np.full(2000, 2.0), 8, create_rng())
    time_s[:20] = np.inf
    fit = fit_cell(time_s + 0.3, correct, RtWindow(0, 5, is_censored=True)).loc["free_bound"]
    assert fit["snr"] == pytest.approx(8, rel=0.15)


def test_performance_includes_time_beyond_deadline():
    time_s, correct = fixed_bound.simulate_decisions(np.full(3000, 2.0), 1, create_rng())
    rt_s, window = (time_s + 0.3).clip(max=1.3), RtWindow(0, 1.3, is_censored=True)
    trials = pd.DataFrame({"rt_s": rt_s, "correct": correct, "is_timeout": rt_s == 1.3})
    cells, _ = fitting.split_cells(
        trials.assign(participant="a", condition="b", max_rt_s=1.3), window
    )
    cells = fitting.fit_cells(cells, get_table(), names=["free_bound"])
    point = fitting.tabulate_performance(cells, get_table()).iloc[0]
    assert point["time_over_delay"] == pytest.approx(np.tanh(1) / 2.3, rel=0.07)


def test_go_signal_intervals_are_withheld_at_low_snr_and_high_lambda():
    trials = simulate(Agent(0.01, 20, get_table().grid.get_delays(0.3)), 1000, create_rng())
    fits = fit_cell(trials.time_s + 0.3, trials.correct)
    assert fits.loc["go_signal", ["snr_low", "lambda_high", "t0_s_low"]].isna().all()
    assert not fits.loc["go_signal", "lambda_identified"]


def test_snr_and_lambda_intervals_are_withheld_near_chance(full_table):
    fits = recover_parameters(full_table, (0.002, 0.004), (0.02, 0.03), 0, 1, names=["go_signal"])
    assert fits[["snr_low", "lambda_low"]].isna().all(axis=None)
    assert fits["t0_s_low"].notna().all()


def test_table_is_cached_verified_and_replaced(tmp_path, monkeypatch):
    monkeypatch.setattr(fitting, "PATHS_PER_TASK", 10)
    get = partial(fitting.get_likelihood_table, likelihood.Grid(0.0, 0.0), path_count=20)
    with workers(2):
        expected = get(1).summary
    with workers(1):
        assert not np.array_equal(get(2, Output(tmp_path)).summary, expected)
        np.testing.assert_array_equal(get(1, Output(tmp_path)).summary, expected)
        (path,) = (tmp_path / "fits").iterdir()
        content = bytearray(path.read_bytes())
        content[len(content) // 2] ^= 0xFF
        path.write_bytes(content)
        np.testing.assert_array_equal(get(1, Output(tmp_path)).summary, expected)
        monkeypatch.delattr(likelihood, "simulate_counts")
        np.testing.assert_array_equal(get(1, Output(tmp_path)).summary, expected)
