"""Mixed logistic regression of choosing one arm on the time condition. The priors are ours."""

import numpy as np

from models.inference.hierarchical_model import FIXED_SD, HierarchicalModel, Prior
from models.numerics.kernels import kernel
from models.numerics.vector_math import exp, log


def build_logistic_model(
    chosen_counts: np.ndarray, trial_counts: np.ndarray, has_effect: bool = True
) -> HierarchicalModel:
    """Build the model for counts of shape (2 conditions, participants).

    The intercept is the first condition's. The null model (`has_effect` false) fixes only the group
    mean of the effect at 0: participants' effects still vary.
    """
    return HierarchicalModel(
        compute_log_likelihood,
        (np.array(chosen_counts, float), np.array(trial_counts, float)),
        ("log_odds",),
        np.array([[1.0, 0.0], [1.0, 1.0]]),
        (Prior(sd=1.5, sigma_scale=1), Prior(sd=1 if has_effect else FIXED_SD, sigma_scale=1)),
        chosen_counts.shape[1],
        half_cauchy=False,
    )


@kernel
def compute_log_likelihood(
    weights: np.ndarray, chosen_counts: np.ndarray, trial_counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Compute the binomial log likelihood, without its constant, and its gradient."""
    values, gradient = np.zeros(weights.shape[2]), np.empty(weights.shape)
    for c in range(len(weights)):
        for p in range(len(values)):
            x, chosen, total = weights[c, 0, p], chosen_counts[c, p], trial_counts[c, p]
            odds = exp(-abs(x))  # of the less probable outcome
            values[p] += chosen * x - total * ((x if x > 0 else 0) + log(1 + odds))
            gradient[c, 0, p] = chosen - total * ((1.0 if x > 0 else odds) / (1 + odds))
    return values, gradient
