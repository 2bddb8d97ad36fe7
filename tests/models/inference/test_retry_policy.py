from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from models.inference.diagnostics import Diagnostics
from models.inference.laplace import approximate_posterior
from models.inference.posterior import Posterior
from models.inference.retry_policy import (
    HIERARCHICAL_POLICY,
    ROUND_LBA_POLICY,
    Attempt,
    SamplerConfig,
    choose_initial_config,
    sample_with_retries,
)
from models.likelihoods.logistic import build_logistic_model

CONVERGED, NEAR_MISS = Diagnostics(1, 500, 0), Diagnostics(1.015, 500, 0)
DIVERGENT, MULTIMODAL = Diagnostics(1, 500, 0.1), Diagnostics(2, 5, 0)


def run_attempts(policy, attempts):
    """Replay each key's list of attempts; return the outcomes and the keys that were retried."""

    def sample_pending(configs, number):
        return [(key, attempts[key][number - 1]) for key in configs if attempts[key]]

    configs, retried = dict.fromkeys(attempts, SamplerConfig(10, 100, 0.6, 3)), []
    outcomes = sample_with_retries(policy, configs, sample_pending, lambda k, _: retried.append(k))
    return dict(outcomes), retried


def test_only_unconverged_models_are_resampled():
    attempts = {
        "converged": [Attempt(1, CONVERGED)],
        "near_miss": [Attempt(1, NEAR_MISS), Attempt(2, CONVERGED)],
        "imprecise": [Attempt(1, CONVERGED, needs_more_draws=True), Attempt(2, CONVERGED)],
        "divergent": [Attempt(1, DIVERGENT), Attempt(2, CONVERGED)],
        "omitted": [],
    }
    outcomes, retried = run_attempts(HIERARCHICAL_POLICY, attempts)
    assert retried == ["near_miss", "imprecise", "divergent"]
    assert all(x.convergence.passed and x.value == x.attempt_count for x in outcomes.values())
    assert {key: outcome.config for key, outcome in outcomes.items()} == {
        "converged": SamplerConfig(10, 100, 0.6, 3),
        "near_miss": SamplerConfig(20, 200, 0.6, 3),
        "imprecise": SamplerConfig(20, 200, 0.6, 3),
        "divergent": SamplerConfig(20, 200, 0.9, 7),
    }


@pytest.mark.parametrize(("policy", "expected"), [(HIERARCHICAL_POLICY, 2), (ROUND_LBA_POLICY, 4)])
def test_model_that_never_converges_stops_at_the_policy_limit(policy, expected):
    outcome = run_attempts(policy, {"model": [Attempt(None, MULTIMODAL)] * 9})[0]["model"]
    assert outcome.attempt_count == expected and not outcome.convergence.passed


@pytest.mark.parametrize(
    ("attempt", "r_hat", "expected"),
    [
        (1, 3.0, True),
        (2, 1.3, False),
        (2, 1.05, True),
        (3, 1.05, False),
        (3, 1.02, True),
        (4, 1, False),
    ],
)
def test_should_retry_only_while_max_r_hat_is_reachable(attempt, r_hat, expected):
    assert HIERARCHICAL_POLICY.should_retry(attempt, Diagnostics(r_hat, 50, 0)) == expected


def test_initial_config_mixes_fast_enough_for_the_worst_of_8000_parameters():
    rng, total = np.random.default_rng(0), np.full((2, 4000), 100)
    model = build_logistic_model(rng.binomial(total, rng.beta(8, 8, total.shape)), total)
    config = choose_initial_config(model)
    z = Posterior(model, approximate_posterior(model)).sample_chain(replace(config, draws=100), 0)[
        "point"
    ][:, 4:]
    # R-hat - 1 is about (τ χ²₇ / 7 - 1) / draws, for the draws and for their distances alike.
    max_autocorrelation_time = (1 + 0.01 * config.draws) / (stats.chi2.isf(0.1 / z.shape[1], 7) / 7)
    for x in (z, abs(z)):
        lag_1 = np.corrcoef(x[1:].ravel(), x[:-1].ravel())[0, 1]
        assert (1 + lag_1) / (1 - lag_1) < max_autocorrelation_time
