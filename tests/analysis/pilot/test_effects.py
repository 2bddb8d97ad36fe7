import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.pilot.effects import compute_power, estimate_effects, find_sample_size
from analysis.pilot.pilot_data import extract_pilot_data
from analysis.pilot.prediction import predict_behaviour
from analysis.simulation import BUNDLED, simulate_trials
from analysis.stats import measures
from models.population import KnownWeights
from stimuli.design import Design
from tests.support.pilot_studies import NO_EFFECT, compare_uncertainty_fits, measure_detection_rates

SMALL = Design(repetitions=1)


def test_find_sample_size_matches_textbook_paired_t_test():
    assert [find_sample_size(d) for d in (0.2, 0.5, -0.8)] == [199, 34, 15]
    assert np.isnan(find_sample_size(0))


@given(st.floats(0, 1e6), st.integers(2, 5000))
def test_compute_power_starts_at_alpha_and_increases(d, n):
    assert compute_power(0, n) == pytest.approx(0.05)
    assert 0.05 - 1e-9 <= compute_power(d, n) <= compute_power(d, n + 10) + 1e-9 <= 1 + 1e-9


def test_null_studies_detect_effect_at_false_positive_rate():
    rates = measure_detection_rates(SMALL, NO_EFFECT, 20, 300)
    assert rates[:2] == pytest.approx([0.05, 0.05], abs=0.035)
    assert rates[2] < 0.085


def test_forecast_power_matches_simulated_detection_rate():
    strong = BUNDLED._replace(uncertainty_weight=BUNDLED.uncertainty_weight._replace(limited=-0.1))
    predicted = predict_behaviour(SMALL, np.array([400, np.inf]), strong, seed=0)
    expected = compute_power(predicted.effects[0] / predicted.effect_sds[0], 20)
    assert measure_detection_rates(SMALL, strong, 20, 150) == pytest.approx(expected, abs=0.15)


def test_estimate_effects_matches_behavioural_measures():
    trials = simulate_trials(SMALL, 8)
    rounds = measures.compute_round_entropy(trials)
    tables = [
        measures.compute_participant_means(
            trials, measures.compute_unshifted_reward(trials), "time_condition"
        ),
        measures.compute_participant_means(rounds, rounds["entropy"], "time_condition"),
    ]
    differences = [table["unlimited"] - table["limited"] for table in tables]
    estimates, sds = estimate_effects(*extract_pilot_data(trials, SMALL).played)
    assert estimates[:2] == pytest.approx([values.mean() for values in differences])
    assert sds[:2] == pytest.approx([values.std() for values in differences])


@pytest.mark.parametrize("true_effect", [0, 0.15])
def test_estimate_effects_separates_habit_from_uncertainty(true_effect):
    weights = {
        "limited": {"mean": 0.15, "uncertainty": 0.1, "repeat": 1, "trace": 0.5},
        "unlimited": {"mean": 0.15, "uncertainty": 0.1 + true_effect},
    }
    weight_sds = {"mean": 0.03, "uncertainty": 0.05, "repeat": 0.2, "trace": 0.1}
    trials = simulate_trials(Design(), 60, 0, KnownWeights(weights, weight_sds))
    estimates, sds = estimate_effects(*extract_pilot_data(trials, Design()).played)
    assert abs(estimates[2] - true_effect) < 3 * sds[2] / np.sqrt(60) < 0.05


def test_approximate_uncertainty_effect_matches_sampled_fit():
    approximate, sampled = compare_uncertainty_fits(BUNDLED, 20, seed=0)
    assert approximate == pytest.approx(sampled, abs=0.15 * (sampled[2] - sampled[1]))


def test_null_population_power_stays_at_alpha():
    predicted = predict_behaviour(SMALL, np.array([400, np.inf]), NO_EFFECT, seed=0)
    assert compute_power(predicted.effects[0] / predicted.effect_sds[0], 500) == pytest.approx(0.05)
