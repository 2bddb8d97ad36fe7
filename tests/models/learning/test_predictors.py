import numpy as np
import pytest

from models.agents.rewards import select_chosen
from models.bmt import Bmt
from models.inference.hierarchical_model import Cells
from models.inference.laplace import approximate_posterior
from models.learning import predictors
from models.learning.predictors import MEAN, Predictor, resolve_predictors
from models.learning.regressors import compute_regressors, compute_round_regressors
from models.likelihoods.softmax import build_softmax_model
from models.population import KnownWeights, RoundBatch

NOVELTY = Predictor("novelty", lambda arm, previous: arm.reward_count == 0)


def test_custom_predictor_is_evaluated_at_round_start_and_after_each_reward():
    values = compute_regressors([0, 1, 1, 0], [5, np.nan, 5, 5], [1, 0, 0, 0], 2, Bmt(), [NOVELTY])
    np.testing.assert_array_equal(values[..., 0], [[1, 1], [0, 1], [0, 1], [0, 0]])


def test_softmax_recovers_the_simulated_weight_of_a_custom_predictor():
    rng, agents = np.random.default_rng(0), KnownWeights({"a": {"mean": 0.1, NOVELTY: 1.5}})
    participant, rewards = np.arange(20).repeat(100), rng.normal(45, 10, (2000, 10, 4))
    traits = agents.draw_traits(20, {"a": None}, rng)[participant, 0]
    arms, _ = agents.simulate_responses(RoundBatch(rewards, traits, Bmt(), 1, 400), rng)

    terms = [NOVELTY, "repeat", "mean"]
    regressors = compute_round_regressors(arms, select_chosen(rewards, arms), 4, Bmt(), terms)
    cells = Cells(participant.repeat(10), np.zeros(arms.size, int), 20, 1)
    model = build_softmax_model(regressors, arms.ravel(), cells, terms)
    fit = approximate_posterior(model)
    errors = np.sqrt(np.diagonal(fit.mu_covariance))
    assert model.terms == ("novelty", "repeat", "mean") and errors.max() < 0.05
    np.testing.assert_array_less(abs(fit.mu - [1.5, 0, 0.1]), 3 * errors)


def test_predictor_defined_in_the_module_is_resolved_by_name(monkeypatch):
    monkeypatch.setattr(predictors, "NOVELTY", NOVELTY, raising=False)
    assert resolve_predictors(["novelty", MEAN]) == (NOVELTY, MEAN)
    assert NOVELTY.label == "novelty"


@pytest.mark.parametrize(
    ("items", "message"),
    [
        (["uncertanty"], "Unknown predictor 'uncertanty'.*mean, uncertainty, repeat, trace"),
        (["mean", Predictor("mean", NOVELTY.function)], "Two predictors are named 'mean'"),
    ],
)
def test_resolve_predictors_rejects_unknown_and_duplicate_names(items, message):
    with pytest.raises(ValueError, match=message):
        resolve_predictors(items)
