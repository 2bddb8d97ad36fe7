"""Direct PyMC implementations of our models: the tests' references and the speed baselines."""

import time
from typing import Any

import numpy as np
import nutpie
import pymc as pm
import pytensor.tensor as pt


def sample_model(model: pm.Model) -> tuple[float, np.ndarray]:
    """Sample 4 chains of 1,000 draws at nutpie's defaults; return the CPU-seconds and `mu`."""
    compiled, start = nutpie.compile_pymc_model(model), time.process_time()
    trace = nutpie.sample(compiled, chains=4, draws=1000, seed=1, cores=1, progress_bar=False)
    return time.process_time() - start, trace.posterior["mu"].to_numpy()


def _add_participant_weights(participant_count: int, term_count: int) -> Any:
    mu = pm.Normal("mu", 0, 100, shape=term_count)
    sigma = pm.HalfCauchy("sigma", 100, shape=term_count)
    return pm.Normal("beta", mu, sigma, shape=(participant_count, term_count))


def build_softmax(regressors: np.ndarray, arm: np.ndarray, participant: np.ndarray) -> pm.Model:
    with pm.Model() as model:
        beta = _add_participant_weights(participant.max() + 1, regressors.shape[2])
        # Written out, this has a gradient twice as fast as broadcasting into pm.Categorical.
        terms, weights = np.moveaxis(regressors, 2, 0).copy(), beta[participant]
        value = sum(weights[:, [index]] * term for index, term in enumerate(terms))
        pm.Potential("arm", value[np.arange(len(arm)), arm] - pt.logsumexp(value, axis=1))
    return model


def build_linear(regressors: np.ndarray, outcome: np.ndarray, participant: np.ndarray) -> pm.Model:
    with pm.Model() as model:
        beta = _add_participant_weights(participant.max() + 1, 1 + regressors.shape[1])
        columns = enumerate([1, *regressors.T.copy()])
        mean = sum(beta[:, index][participant] * x for index, x in columns)
        pm.Normal("outcome", mean, pt.exp(pm.Normal("log_sd", 0, 2)), observed=outcome)
    return model


def _compute_cdf(z: Any) -> Any:
    return pt.erfc(-z / np.sqrt(2)) / 2


def _compute_pdf(z: Any) -> Any:
    return pt.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)


def compute_race_density(t: Any, is_winner: Any, v: Any, A: Any, k: Any) -> Any:
    """Evaluate Brown and Heathcote's Eqs. 1-3. `is_winner` and `v` are (trials, arms)."""
    z1, z2 = k / t - v, (A + k) / t - v
    density = (
        v * (_compute_cdf(-z1) - _compute_cdf(-z2)) + _compute_pdf(z1) - _compute_pdf(z2)
    ) / A
    survival = (
        t
        * (z2 * _compute_cdf(z2) - z1 * _compute_cdf(z1) + _compute_pdf(z2) - _compute_pdf(z1))
        / A
    )
    terms = pt.where(is_winner, density, survival)
    return pt.exp(pt.log(terms).sum(axis=-1)) / (1 - pt.exp(pt.log(_compute_cdf(-v)).sum(axis=-1)))


def build_round_lba(rt_s: np.ndarray, arm: np.ndarray, arm_count: int) -> pm.Model:
    with pm.Model() as model:
        times, is_winner = pm.Data("rt_s", rt_s), pm.Data("is_winner", np.eye(arm_count)[arm])
        v = pm.TruncatedNormal("v", 2, 1, lower=0, shape=arm_count)
        A = pm.TruncatedNormal("A", 0.5, 1, lower=0)
        k = pm.TruncatedNormal("k", 0.5, 1, lower=0)
        tau = pm.Uniform("tau", 0, pt.minimum(1, times.min()))
        pm.Potential(
            "race", pt.log(compute_race_density(times[:, None] - tau, is_winner > 0, v, A, k))
        )
    return model


def compute_trial_lba_log_likelihood(
    weights: Any,
    regressors: np.ndarray,
    arm: np.ndarray,
    rt: np.ndarray,
    contaminant_mean: np.ndarray,
) -> Any:
    """`weights` has shape (trials, terms), in the order of `likelihoods.trial_lba.TERMS`."""
    drift, log_pace, logit_start, logit_share, logit_tau = (weights[:, [i]] for i in range(4, 9))
    v = drift + (regressors * weights[:, None, :4]).sum(axis=-1)
    tau = pt.exp(log_pace) * pt.sigmoid(logit_tau)
    threshold = 3 * (pt.exp(log_pace) - tau)
    A, share = threshold * pt.sigmoid(logit_start), pt.sigmoid(logit_share[:, 0])
    arm_count, t = regressors.shape[1], rt[:, None] - tau
    has_started = t > (threshold - A) / 30  # at earlier times the density underflows
    race = compute_race_density(
        pt.where(has_started, t, 1), np.eye(arm_count)[arm] > 0, v, A, threshold - A
    )
    contaminant = np.exp(-rt / contaminant_mean) / contaminant_mean / arm_count
    return pt.log((1 - share) * pt.where(has_started[:, 0], race, 0) + share * contaminant).sum()


def evaluate_log_likelihood(model: pm.Model, **point: Any) -> float:
    """Evaluate the data's log density. Variables not in `point` take their initial values."""
    options = {"mode": "FAST_COMPILE", "on_unused_input": "ignore"}
    function = model.compile_fn(model.datalogp, inputs=model.value_vars, **options)
    return function(model.initial_point() | point)
