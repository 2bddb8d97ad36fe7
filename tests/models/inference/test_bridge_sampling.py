import numpy as np
import pytest
from scipy import special, stats

from models.inference.bridge_sampling import estimate_log_marginal_likelihood


def estimate_beta_binomial(successes, rng):
    """Return the estimate and the exact value, for Binomial(10, p) counts with uniform priors."""
    a, b = successes + 1, 10 - successes + 1
    draws = special.logit(rng.beta(a, b, (4000, len(a))))

    def compute_log_density(x):
        value = (a * special.log_expit(x) + b * special.log_expit(-x)).sum()
        return value, a - (a + b) * special.expit(x)

    return estimate_log_marginal_likelihood(draws, compute_log_density, rng), special.betaln(
        a, b
    ).sum()


@pytest.mark.parametrize("dimension", [1, 10, 100])
def test_estimate_matches_the_beta_function_for_skewed_posteriors(dimension):
    (estimate, error), exact = estimate_beta_binomial(
        np.arange(dimension) % 11, np.random.default_rng(0)
    )
    assert abs(estimate - exact) < 3 * error < 0.15


def test_estimate_matches_the_normal_evidence_of_a_correlated_regression():
    rng = np.random.default_rng(1)
    x = rng.normal(0.7, 1, (30, 4))
    y = rng.normal(x.sum(axis=1))
    covariance = np.linalg.inv(x.T @ x + np.eye(4))
    draws = rng.multivariate_normal(covariance @ x.T @ y, covariance, 4000)

    def compute_log_density(b):
        residual = y - x @ b
        return -(residual @ residual + b @ b + 34 * np.log(2 * np.pi)) / 2, residual @ x - b

    estimate, error = estimate_log_marginal_likelihood(draws, compute_log_density, rng)
    exact = stats.multivariate_normal(cov=x @ x.T + np.eye(30)).logpdf(y)
    assert abs(estimate - exact) < 3 * error < 0.1


def test_estimate_is_accurate_in_3000_dimensions_with_1000_draws():
    rng = np.random.default_rng(0)
    mean, sd = rng.normal(size=3000), rng.lognormal(0, 0.3, 3000)
    estimate, error = estimate_log_marginal_likelihood(
        rng.normal(mean, sd, (1000, 3000)),
        lambda x: (-(((x - mean) / sd) ** 2).sum() / 2, (mean - x) / sd**2),
        rng,
    )
    assert estimate == pytest.approx(np.log(np.sqrt(2 * np.pi) * sd).sum(), abs=0.01)
    assert error < 0.01


def test_reported_error_matches_the_empirical_error():
    runs = [estimate_beta_binomial(np.arange(5), np.random.default_rng(seed)) for seed in range(30)]
    z_scores = [(estimate - exact) / error for (estimate, error), exact in runs]
    assert 0.6 < np.sqrt(np.mean(np.square(z_scores))) < 1.5
