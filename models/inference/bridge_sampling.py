"""Bridge sampling of a marginal likelihood (Meng & Wong, 1996)."""

from collections.abc import Callable

import numpy as np
from arviz_stats.base import array_stats
from scipy.optimize import brentq
from scipy.special import expit


def estimate_log_marginal_likelihood(
    draws: np.ndarray,
    log_density: Callable[[np.ndarray], tuple[float, np.ndarray]],
    rng: np.random.Generator,
) -> tuple[float, float]:
    """Estimate log ∫ exp(`log_density`) and its standard error, from one chain (draws, dimensions).

    `log_density` returns a value and its gradient. The first quarter of the draws fits the
    proposal, and the rest estimate the integral. The proposal is a diagonal normal, because the
    posterior's correlations are weak and estimates of hundreds of them would be mostly noise.
    """
    training, evaluation = np.split(draws, [len(draws) // 4])
    # With gradients, a few draws give a normal's mean and SD exactly. Noise in thousands of sample
    # means and SDs would leave the proposal hardly overlapping the posterior.
    gradients = np.array([log_density(point)[1] for point in training])
    sd = np.sqrt(training.std(axis=0) / gradients.std(axis=0))
    mean = training.mean(axis=0) + sd**2 * gradients.mean(axis=0)

    def compute_log_ratios(points: np.ndarray) -> np.ndarray:
        log_proposal = -((((points - mean) / sd) ** 2 + np.log(2 * np.pi * sd**2)) / 2).sum(axis=1)
        return np.array([log_density(point)[0] for point in points]) - log_proposal

    posterior = compute_log_ratios(evaluation)
    proposal = compute_log_ratios(rng.normal(mean, sd, evaluation.shape))
    proposal = np.nan_to_num(proposal, nan=-np.inf)

    # With equally many draws from each distribution, the optimal bridge equates these two means.
    def compute_bridge_terms(log_z: float) -> tuple[np.ndarray, np.ndarray]:
        return expit(proposal - log_z), expit(log_z - posterior)

    bracket = posterior.min() - 1000, max(posterior.max(), proposal.max()) + 1000
    log_z = brentq(lambda x: np.subtract(*compute_bridge_terms(x)).sum(), *bracket)
    # The relative error of Frühwirth-Schnatter (2004), allowing for autocorrelation.
    left, right = compute_bridge_terms(log_z)
    ess = min(float(array_stats.ess(right[None], method="mean")), len(right))
    variance = left.var() / left.mean() ** 2 / len(left) + right.var() / right.mean() ** 2 / ess
    return float(log_z), float(np.sqrt(variance))
