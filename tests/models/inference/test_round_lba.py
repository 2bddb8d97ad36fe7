import numpy as np
import pytest

from models.agents.lba import simulate_race
from models.inference.round_lba import fit_round
from models.likelihoods.round_lba import compute_log_likelihood

DRIFTS = np.array([3.0, 2.0, 1.5, 0.8])


def simulate_races(trial_count, k, tau_s, rng):
    arm, time_s = np.transpose([simulate_race(DRIFTS, 0.5, k, rng) for _ in range(trial_count)])
    return tau_s + time_s, arm.astype(int)


def test_fit_round_recovers_the_parameters_of_a_long_round():
    fit = fit_round(*simulate_races(1500, 0.4, 0.15, np.random.default_rng(0)), 4, seed=0)
    error = fit.value.mean(axis=(0, 1)) - [*DRIFTS, 0.5, 0.4, 0.15]
    assert fit.convergence.passed
    np.testing.assert_array_less(abs(error), 3 * fit.value.std(axis=(0, 1)))
    np.testing.assert_array_less(fit.value.std(axis=(0, 1)), [0.25] * 6 + [0.03])  # priors: 1, 0.07


def test_posterior_matches_importance_sampling_from_the_published_priors():
    rng, rt_s, arm = np.random.default_rng(0), np.array([0.3, 0.5, 0.9]), np.array([0.0, 0, 2])
    prior = rng.normal([2] * 4 + [0.5] * 2, 1, (400_000, 6))
    prior = prior[(prior > 0).all(axis=1)]
    prior = np.column_stack([prior, rng.uniform(0, 0.3, len(prior))])
    weights = np.exp([compute_log_likelihood(point, rt_s, arm)[0] for point in prior])
    draws = np.concatenate([fit_round(rt_s, arm, 4, 10 * s).value for s in range(6)], 1)
    error = draws.mean(axis=(0, 1)) - np.average(prior, 0, weights)
    np.testing.assert_array_less(abs(error), 0.1 * draws.std(axis=(0, 1)))


@pytest.mark.parametrize("min_rt_s", [0.001, 0.002, 0.08])
@pytest.mark.parametrize("uses_one_arm", [True, False])
def test_fit_round_converges_with_rts_near_zero_and_unchosen_arms(min_rt_s, uses_one_arm):
    rng = np.random.default_rng(0)
    rt_s = np.append(rng.lognormal(-2, 0.5, 18), [min_rt_s, 5.001])
    fit = fit_round(rt_s, rng.integers(1 if uses_one_arm else 3, size=20), 4, seed=0)
    assert fit.convergence.passed and fit.value[..., -1].max() <= rt_s.min()
    assert fit.value[..., 0].mean() > fit.value[..., 3].mean()
