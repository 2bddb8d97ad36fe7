"""Sample the LBA of one round (Wu et al., 2019, Eqs. 10-13), compiled once for all rounds."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import nutpie
import pymc as pm
import pytensor.tensor as pt

from models.inference.compilation import cache_compilation
from models.inference.diagnostics import compute_diagnostics
from models.inference.kernel_op import LogDensityOp
from models.inference.nuts import sample_nuts
from models.inference.retry_policy import ROUND_LBA_POLICY, Attempt, Outcome, sample_with_retries
from models.likelihoods.round_lba import compute_log_likelihood

DRIFT_PRIOR_MEAN, BOUND_PRIOR_MEAN = 2.0, 0.5


def build_round_model(arm_count: int) -> pm.Model:
    """Build the model: drifts, A and k are N(mean, 1) above 0, and τ ~ U(0, min(1 s, minimum RT)).

    All come from one unconstrained vector. Softplus, unlike exp, leaves their upper tails normal.
    """
    means = np.array([DRIFT_PRIOR_MEAN] * arm_count + [BOUND_PRIOR_MEAN] * 2)
    with pm.Model(check_bounds=False) as model:
        rt_s, arm = pm.Data("rt_s", np.ones(2)), pm.Data("arm", np.zeros(2))
        raw = pm.Flat("raw", shape=arm_count + 3)
        positive, tau_share = pt.softplus(raw[:-1]), pt.sigmoid(raw[-1:])
        log_jacobian = -pt.softplus(-raw).sum() - pt.softplus(raw[-1])
        pm.Potential("prior", pm.logp(pm.Normal.dist(means, 1), positive).sum() + log_jacobian)
        tau_s = tau_share * pm.Data("max_tau_s", np.ones(1))
        parameters = pm.Deterministic("parameters", pt.concatenate([positive, tau_s]))
        pm.Potential("race", LogDensityOp("lba", compute_log_likelihood)(parameters, rt_s, arm))
    return model


@cache_compilation
def _compile_model(arm_count: int) -> Any:
    return nutpie.compile_pymc_model(build_round_model(arm_count))


def fit_round(rt_s: np.ndarray, arm: np.ndarray, arm_count: int, seed: int) -> Outcome[np.ndarray]:
    """Sample one round's LBA, with the retries of `ROUND_LBA_POLICY`.

    Returns
    -------
    An outcome whose `value` is the draws, of shape (chains, draws, parameters). The parameters are
    each arm's drift rate, then A, k and τ in seconds.
    """
    policy, max_tau_s = ROUND_LBA_POLICY, min(1.0, rt_s.min())
    model = _compile_model(arm_count).with_data(rt_s=rt_s, arm=arm, max_tau_s=[max_tau_s])

    def sample_round(configs: dict, attempt: int) -> Iterator[tuple[str, Attempt[np.ndarray]]]:
        trace = sample_nuts(model, configs["round"], seed + attempt, policy.chain_count)
        draws = trace["parameters"]
        yield "round", Attempt(draws, compute_diagnostics([draws], trace["diverging"]))

    return next(sample_with_retries(policy, {"round": policy.initial_config}, sample_round))[1]
