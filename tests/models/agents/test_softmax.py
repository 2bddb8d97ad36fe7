import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from models.agents.rewards import select_chosen
from models.agents.softmax import RT_SLOPES, simulate_choices, simulate_rts_ms
from models.bmt import Bmt
from models.learning.predictors import DEFAULT_PREDICTORS
from models.learning.regressors import compute_relative_values, compute_round_regressors


def test_second_choice_frequencies_match_the_closed_form_softmax():
    rewards = np.full((200_000, 2, 3), 55.0)
    weights = {"mean": 0.1, "uncertainty": 0.2, "repeat": 0.5, "trace": 0.3}
    arms = simulate_choices(rewards, weights, 0.2, Bmt(45, 55, 1), np.random.default_rng(0))
    chosen = 0.1 * (45 + 10 * 55 / 56) + 0.2 * np.sqrt(55 / 56) + 0.5 + 0.3
    unchosen = 0.1 * 45 + 0.2 * np.sqrt(55)
    expected = 0.8 * softmax([chosen, unchosen, unchosen])[0] + 0.2 / 3
    assert np.bincount(arms[:, 0]) / len(arms) == pytest.approx([1 / 3] * 3, abs=0.005)
    assert (arms[:, 0] == arms[:, 1]).mean() == pytest.approx(expected, abs=0.005)


@given(st.lists(st.floats(-1e4, 1e4), min_size=4, max_size=4), st.floats(0, 1), st.integers(2, 10))
def test_choices_are_valid_arm_indices_for_any_weights(values, lapse, arm_count):
    rng, weights = np.random.default_rng(0), dict(zip(DEFAULT_PREDICTORS, values, strict=True))
    arms = simulate_choices(rng.normal(45, 10, (3, 8, arm_count)), weights, lapse, Bmt(), rng)
    assert set(arms.ravel()) <= set(range(arm_count))


@pytest.mark.parametrize("weights", [{}, {"repeat": 1, "mean": 0.1}])
def test_omitted_weights_equal_zero(weights):
    rewards = np.random.default_rng(0).normal(45, 10, (50, 20, 4))
    padded = {predictor.name: 0 for predictor in DEFAULT_PREDICTORS} | weights
    actual, expected = (
        simulate_choices(rewards, x, 0, Bmt(), np.random.default_rng(1)) for x in (weights, padded)
    )
    np.testing.assert_array_equal(actual, expected)


def test_forced_arm_is_chosen_and_learned_from():
    rewards, forced_arms = np.full((30, 2, 3), 90.0), np.tile([2, -1], (30, 1))
    arms = simulate_choices(rewards, {"mean": 9}, 0, Bmt(), np.random.default_rng(0), forced_arms)
    assert np.all(arms == 2)


@pytest.mark.parametrize("forced_arms", [[[3, -1]], [[0]]])
def test_forced_arms_out_of_range_or_of_the_wrong_shape_are_rejected(forced_arms):
    with pytest.raises(ValueError, match=r"shape \(1, 2\) and values below 3"):
        simulate_choices(np.ones((1, 2, 3)), {}, 0, Bmt(), np.random.default_rng(0), forced_arms)


def test_regression_on_simulated_rts_recovers_slopes_and_residual_sd():
    rng = np.random.default_rng(0)
    rewards = rng.normal(45, 10, (5000, 20, 4))
    arms = simulate_choices(
        rewards, {"mean": 0.1, "uncertainty": 0.1, "repeat": 1}, 0.1, Bmt(), rng
    )
    rt_ms = simulate_rts_ms(rewards, arms, np.full(5000, 200), np.full(5000, 0.3), Bmt(), rng)
    regressors = compute_round_regressors(arms, select_chosen(rewards, arms), 4, Bmt(), RT_SLOPES)
    relative = compute_relative_values(regressors)[np.arange(arms.size), arms.ravel()]
    x = np.column_stack([np.ones(arms.size), relative])
    coefficients, squares = np.linalg.lstsq(x, np.log(rt_ms.ravel()))[:2]
    assert coefficients == pytest.approx([np.log(200), *RT_SLOPES.values()], rel=0.05, abs=0.003)
    assert np.sqrt(squares[0] / arms.size) == pytest.approx(0.3, rel=0.02)
