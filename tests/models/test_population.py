import numpy as np
import pytest

from models.learning.predictors import DEFAULT_PREDICTOR_NAMES, Predictor
from models.population import KnownWeights, Population, Trait


def draw_traits(agents, count=5):
    return agents.draw_traits(count, {"b": None, "a": 400}, np.random.default_rng(0))


def test_trait_has_its_stated_means_sds_and_correlation():
    deadlines, rng = {"none": None, "published": 400, "between": 700}, np.random.default_rng(0)
    population = Population(log_mean_weight=Trait(1, 3, 2, 1, 0.6))
    values = population.draw_traits(100_000, deadlines, rng)["log_mean_weight"]
    assert values.mean(axis=0) == pytest.approx([1, 3, 1.985], abs=0.02)
    assert values.std(axis=0) == pytest.approx([2, 1, 1.508], abs=0.02)
    assert np.corrcoef(values.T)[0, 1] == pytest.approx(0.6, abs=0.01)


def test_known_weights_are_drawn_per_condition_with_omitted_weights_at_zero():
    traits = draw_traits(KnownWeights({"a": (0.1,), "b": (0.2, 0.3, 1)}, sds=(0.05,)), 5000)
    weights = np.dstack([traits[f"{name}_weight"] for name in DEFAULT_PREDICTOR_NAMES])
    expected = np.array([[0.2, 0.3, 1, 0], [0.1, 0, 0, 0]])
    assert weights.mean(axis=0) == pytest.approx(expected, abs=0.003)
    assert weights[:, 0].std(axis=0) == pytest.approx([0.05, 0, 0, 0], abs=0.003)


def test_named_weights_and_an_added_predictor_leave_the_other_traits_unchanged():
    added = Predictor("novelty", lambda arm, previous: arm.reward_count == 0)
    expected = draw_traits(KnownWeights({"a": (0.1,), "b": (0, 0, 1)}, (0.05,)))
    means = {"a": {added: 2, "mean": 0.1}, "b": {"repeat": 1}}
    actual = draw_traits(KnownWeights(means, {"mean": 0.05}))
    for name in expected.dtype.names:
        np.testing.assert_array_equal(actual[name], expected[name])
    np.testing.assert_array_equal(actual["novelty_weight"], [[0, 2]] * 5)


def test_known_weights_reject_a_sequence_longer_than_the_default_predictors():
    with pytest.raises(ValueError, match="Pass a mapping"):
        draw_traits(KnownWeights({"a": (0,) * 5, "b": ()}))
