"""Fast estimates of a deadline's effects, and the power to detect them."""

from bisect import bisect_left

import numpy as np
from statsmodels.stats.power import TTestPower

from analysis.pilot.cohort import PlayedRounds
from analysis.simulation import make_design_bmt
from models.inference.hierarchical_model import Cells
from models.inference.laplace import approximate_posterior
from models.learning.predictors import DEFAULT_PREDICTORS, UNCERTAINTY
from models.learning.regressors import compute_round_regressors
from models.likelihoods.softmax import build_softmax_model

MEASURES = ("reward", "entropy", "uncertainty")
ALPHA, TARGET_POWER, MAX_SAMPLE_SIZE = 0.05, 0.8, 5000


def compute_outcomes(played: PlayedRounds) -> np.ndarray:
    """Return mean reward, entropy, and bonus with no late trial: shape (3, participants)."""
    outcomes = (played.compute_reward(), played.compute_entropy(), played.compute_bonus())
    sums = np.array([np.bincount(played.participant, values) for values in outcomes])
    return sums / np.bincount(played.participant)


def estimate_effects(
    limited: PlayedRounds, unlimited: PlayedRounds, max_fitted: int = 10_000
) -> tuple[np.ndarray, np.ndarray]:
    """Return unlimited minus limited for each of MEASURES, and the SD of one person's difference.

    The softmax dominates the cost, so it is fitted to the first `max_fitted` participants.
    """
    reward, entropy, _ = compute_outcomes(unlimited) - compute_outcomes(limited)
    differences, n = np.array([reward, entropy]), min(len(reward), max_fitted)
    weight, error = estimate_uncertainty_effect(limited.select_first(n), unlimited.select_first(n))
    sds = differences.std(axis=1, ddof=min(len(reward) - 1, 1))
    return np.append(differences.mean(axis=1), weight), np.append(sds, error * np.sqrt(n))


def estimate_uncertainty_effect(
    limited: PlayedRounds, unlimited: PlayedRounds
) -> tuple[float, float]:
    """Return the group difference in the uncertainty weight, and its standard error.

    This is a normal approximation to the posterior of `softmax_habit`, whose repeat and trace
    terms keep habit from being confounded with uncertainty. Unscored trials are only learned from.
    """
    conditions, design = (limited, unlimited), limited.design
    arms = np.concatenate([played.arms for played in conditions])
    reward = np.concatenate([played.reward for played in conditions])
    regressors = compute_round_regressors(arms, reward, design.n_arms, make_design_bmt(design))
    is_scored, scored_count = np.tile(limited.is_scored, len(arms)), limited.is_scored.sum()
    cells = Cells(
        np.concatenate([played.participant for played in conditions]).repeat(scored_count),
        np.repeat([0, 1], [len(played.arms) * scored_count for played in conditions]),
        limited.participant[-1] + 1,
        condition_count=2,
    )
    choices = arms.ravel()[is_scored]
    model = build_softmax_model(regressors[is_scored], choices, cells, DEFAULT_PREDICTORS)
    fit, index = approximate_posterior(model), model.get_parameter_index(UNCERTAINTY.name, block=1)
    return fit.mu[index], np.sqrt(fit.mu_covariance[index, index])


def compute_power(d: np.ndarray | float, n: np.ndarray | int) -> np.ndarray:
    """Return the power of a two-sided paired t-test at ALPHA, for effect size `d`."""
    near_tail, far_tail = (
        TTestPower().power(np.abs(d), n, ALPHA / 2, alternative=side)
        for side in ("larger", "smaller")
    )
    return np.minimum(near_tail + np.nan_to_num(far_tail), 1)  # the far tail underflows to NaN


def find_sample_size(d: float) -> float:
    """Return the smallest sample with TARGET_POWER; NaN if it exceeds MAX_SAMPLE_SIZE."""
    sizes = range(2, MAX_SAMPLE_SIZE + 1)
    index = bisect_left(sizes, TARGET_POWER, key=lambda n: float(compute_power(d, n)))
    return float(sizes[index]) if index < len(sizes) else np.nan
