import numpy as np
import pytest

from models.inference.adaptation import adapt_approximation
from models.inference.hierarchical_model import Cells, HierarchicalModel, Prior, build_within_coding
from models.likelihoods.logistic import build_logistic_model
from models.likelihoods.trial_lba import build_trial_lba_model


def test_adaptation_recovers_a_quadratic_likelihood_from_correlated_draws():
    rng = np.random.default_rng(0)
    root, linear_coefficient = rng.normal(size=(3, 2, 2)), rng.normal(size=(3, 2))
    hessian = root @ root.mT

    def compute_likelihood(weights):
        return None, (linear_coefficient - np.matvec(hessian, weights[0].T)).T[None]

    model = HierarchicalModel(
        compute_likelihood, (), ("a", "b"), build_within_coding(1), (Prior(),) * 2, 3
    )
    theta = rng.normal(size=(2, 50, 2, 3)).cumsum(axis=2) * [[0.1], [3]]
    approximation = adapt_approximation(model, theta.mean(axis=3), np.ones((2, 50, 2)), theta)
    np.testing.assert_allclose(approximation.hessian, hessian, rtol=1e-3)
    np.testing.assert_allclose(approximation.linear_coefficient, linear_coefficient, rtol=1e-3)


@pytest.mark.parametrize("draw_count", [1400, 1401])
def test_thinned_participant_draws_are_paired_with_their_group_draws(draw_count):
    rng = np.random.default_rng(0)
    model = build_logistic_model(rng.integers(20, size=(2, 5)), np.full((2, 5), 20))
    theta = rng.normal(size=(3, draw_count, 2, 5))
    mu, sigma = theta[..., 0], np.exp(theta[..., 1])
    actual = adapt_approximation(model, mu, sigma, theta[:, ::4])
    expected = adapt_approximation(model, mu[:, ::4], sigma[:, ::4], theta[:, ::4])
    np.testing.assert_array_equal(actual.skew_coefficients, expected.skew_coefficients)


@pytest.mark.parametrize("participant_count", [1, 3])
def test_adaptation_is_finite_with_constant_chains_and_an_empty_cell(participant_count):
    rng = np.random.default_rng(0)
    cells = Cells(rng.integers(participant_count, size=40), np.zeros(40, int), participant_count, 2)
    x, arm, rt = rng.normal(size=(40, 3, 4)), rng.integers(3, size=40), rng.lognormal(0, 0.5, 40)
    model = build_trial_lba_model(x, arm, rt, cells)
    theta = rng.normal(0, 0.3, (4, 1, 18, participant_count)).repeat(50, axis=1)
    approximation = adapt_approximation(
        model, theta[..., 0], np.ones((4, 50, len(model.varying_indices))), theta
    )
    assert np.linalg.eigvalsh(approximation.mu_covariance).min() >= -1e-12
    assert np.isfinite(approximation.linear_coefficient).all() and (
        participant_count == 1 or np.isfinite(approximation.skew_coefficients).all()
    )
