import numpy as np
import pytest

from analysis.go_signal.paper_simulations import PaperConfig, fit_decision_times
from models.go_signal.simulation import Agent, simulate


def test_inverse_gaussian_fit_matches_closed_form():
    config = PaperConfig(priorities=(0.1,))
    time_s = simulate(Agent(1, 0.1), config.trial_count, config.create_rng(1.0, 0.1)).time_s
    fit = fit_decision_times(config)[0].set_index("trials").loc["all"]
    shape_s = 1 / (np.mean(1 / time_s) - 1 / time_s.mean())
    assert [fit["mean_s"], fit["shape_s"]] == pytest.approx([time_s.mean(), shape_s])
    assert fit["ks"] < 0.03


def test_inverse_gaussian_is_not_fitted_to_one_trial():
    fits, histograms = fit_decision_times(PaperConfig(priorities=(1,), trial_count=1))
    assert fits["ks"].isna().all()
    assert histograms.empty
