import numpy as np
import pytest

from models.agents.softmax import simulate_choices
from models.bmt import Bmt
from models.learning.regressors import compute_regressors, compute_relative_values
from models.learning.rules import build_learner


def update_with_forgetting(arm, learning_rate, forgetting, prior_mean):
    if arm.is_chosen:
        return arm.mean + learning_rate * (arm.reward - arm.mean), arm.sd
    return arm.mean + forgetting * (prior_mean - arm.mean), arm.sd


def test_repeat_and_trace_follow_choices_and_reset_with_the_round():
    regressors = compute_regressors([0, 0, 1, 0, 1], [50.0] * 5, [1, 0, 0, 0, 1], 2, Bmt())
    _, _, repeat, trace = np.moveaxis(regressors, -1, 0)
    np.testing.assert_array_equal(repeat, [[0, 0], [1, 0], [1, 0], [0, 1], [0, 0]])
    np.testing.assert_allclose(trace, [[0, 0], [1, 0], [1.6, 0], [0.96, 1], [0, 0]])
    np.testing.assert_array_equal(regressors[4], regressors[0])


def test_missing_reward_updates_habits_but_not_the_learner():
    regressors = compute_regressors([1, 0], [np.nan, 50], [1, 0], 2, Bmt())
    np.testing.assert_allclose(regressors[1, 1], [45, np.sqrt(55), 1, 1])


def test_parameters_override_the_learner_per_trial():
    data = [0, 1, 0], [100.0] * 3, [1, 0, 0], 2, Bmt(), ["mean"]
    means = compute_regressors(*data, {"error_variance": np.array([55.0, 165, 1])})
    np.testing.assert_allclose(means[2, :, 0], [72.5, 58.75])
    with pytest.raises(ValueError, match="bmt has no parameter learning_rate"):
        compute_regressors(*data, {"learning_rate": np.ones(3)})


def test_subset_of_predictors_is_returned_in_the_requested_order():
    data = [0, 0, 1, 0], [50.0, 40, 30, 60], [1, 0, 0, 0], 2, Bmt()
    subset = compute_regressors(*data, ["trace", "mean"])
    np.testing.assert_array_equal(subset, compute_regressors(*data)[..., [3, 0]])


def test_custom_learner_drives_regressors_and_simulation():
    learner = build_learner(update_with_forgetting, Bmt(prior_mean=10))
    values = {"forgetting": 0.25, "learning_rate": 0.5}
    means = compute_regressors([0, 1, 0], [26.0, 2, 0], [1, 0, 0], 2, learner, ["mean"], values)
    np.testing.assert_allclose(means[..., 0], [[10, 10], [18, 10], [16, 6]])

    # Rewards above the prior mean make a greedy agent stay, unless its learning rate is negative.
    rewards, rng = np.full((50, 2, 2), 60.0), np.random.default_rng(0)
    for rate in (0.5, -0.5):
        values = {"forgetting": 0.0, "learning_rate": rate}
        arms = simulate_choices(rewards, {"mean": 100}, 0, learner, rng, parameters=values)
        assert np.all((arms[:, 0] == arms[:, 1]) == (rate > 0))


def test_relative_values_subtract_the_mean_of_the_other_arms():
    actual = compute_relative_values(np.array([[9.0, 3, 6, 0]]))
    np.testing.assert_allclose(actual, [[6, -2, 2, -6]])
