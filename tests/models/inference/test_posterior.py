import _thread
import signal
import threading

import numpy as np
import pytest
from scipy import special, stats

from models.inference.adaptation import adapt_approximation
from models.inference.laplace import approximate_posterior
from models.inference.nuts import InitialisationError
from models.inference.posterior import Posterior
from models.inference.retry_policy import (
    SamplerConfig,
)
from models.likelihoods.logistic import build_logistic_model

CHOSEN_COUNTS, TRIAL_COUNTS = np.array([[3, 9, 5], [8, 12, 4]]), np.full((2, 3), 20)


@pytest.fixture(scope="module")
def posterior():
    model = build_logistic_model(CHOSEN_COUNTS, TRIAL_COUNTS)
    return Posterior(model, approximate_posterior(model))


@pytest.mark.parametrize("is_adapted", [False, True])
def test_log_density_equals_the_centred_model_plus_the_log_jacobian(posterior, is_adapted):
    def flatten_parameters(point):
        return np.concatenate([part.ravel() for part in posterior.compute_parameters(point)])

    rng = np.random.default_rng(0)
    if is_adapted:  # to unrelated draws, which may slow sampling but must not change the density
        model, draws = (
            build_logistic_model(CHOSEN_COUNTS, TRIAL_COUNTS),
            rng.gamma(2, 0.5, (2, 40, 2, 5)),
        )
        approximation = adapt_approximation(model, draws[..., 3], draws[..., 4], draws[..., :3])
        posterior = Posterior(model, approximation)
        assert np.abs(approximation.skew_coefficients[:, 2:]).max() > 0.1
    for point in rng.normal(posterior.centre, 2, (5, len(posterior.centre))):
        mu, sigma, theta = posterior.compute_parameters(point)
        log_odds, steps = np.cumsum(theta, axis=0), np.eye(len(point)) * 1e-5
        jacobian = [
            (flatten_parameters(point + step) - flatten_parameters(point - step)) / 2e-5
            for step in steps
        ]
        expected = (
            stats.norm.logpdf(mu, 0, [1.5, 1]).sum()
            + stats.halfnorm.logpdf(sigma).sum()
            + stats.norm.logpdf(theta.T, mu, sigma[::-1]).sum()
            + (CHOSEN_COUNTS * log_odds + TRIAL_COUNTS * special.log_expit(-log_odds)).sum()
            + np.linalg.slogdet(jacobian)[1]
        )
        value, gradient = posterior.compute_log_density(point)
        assert value == pytest.approx(expected, abs=1e-6)
        up, down = (
            [posterior.compute_log_density(point + s)[0] for s in x] for x in (steps, -steps)
        )
        np.testing.assert_allclose(gradient, np.subtract(up, down) / 2e-5, rtol=1e-5, atol=1e-6)


def test_ctrl_c_raises_keyboard_interrupt_instead_of_truncating_the_trace(posterior):
    previous = signal.signal(
        signal.SIGINT, signal.default_int_handler
    )  # background jobs ignore SIGINT
    threading.Timer(1, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        posterior.sample_chain(SamplerConfig(100, 500_000, 0.8), 0)
    signal.signal(signal.SIGINT, previous)


def test_density_that_is_never_finite_raises_initialisation_error(posterior, monkeypatch):
    monkeypatch.setattr(posterior, "compute_log_density", lambda point: (np.nan, point))
    with pytest.raises(InitialisationError):
        posterior.sample_chain(SamplerConfig(10, 10, 0.8), 0)
