"""The log posterior density of a hierarchical model, and one NUTS chain of it.

PyMC holds the group-level priors, compiled once for all models and sizes. The participant level is
Numba kernels, which supply their own gradient.
"""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from nutpie.compiled_pyfunc import from_pyfunc
from pytensor.graph.replace import clone_replace

from models.inference import reparameterisation, skew_transform
from models.inference.compilation import cache_compilation
from models.inference.hierarchical_model import HierarchicalModel
from models.inference.laplace import Approximation, compute_standard_errors
from models.inference.nuts import sample_nuts
from models.inference.retry_policy import SamplerConfig


def build_group_model(inputs: dict[str, Any]) -> pm.Model:
    """Build the priors of Eqs. 7-9, in coordinates that make the posterior nearly standard normal.

    Each change of coordinates adds its log Jacobian, so the model itself is unchanged.
    """
    scale, unit, rate = inputs["sigma_scale"], inputs["sigma_unit"], inputs["sigma_rate"]
    with pm.Model(check_bounds=False) as model:
        # σ is linear in its coordinate below one standard error (`unit`), and exponential above.
        raw_sigma = pm.Flat("raw_sigma", shape=scale.shape)
        argument = pt.softplus(raw_sigma) * rate
        sigma = pm.Deterministic("sigma", unit * pt.sinh(argument))
        jacobian = unit * rate * pt.cosh(argument) * pt.sigmoid(raw_sigma)
        cauchy, normal = (pm.logp(x.dist(scale), sigma) for x in (pm.HalfCauchy, pm.HalfNormal))
        prior = pt.switch(inputs["half_cauchy"], cauchy, normal)
        pm.Potential("sigma_prior", prior + pt.log(jacobian))

        # μ's standard error grows with σ, which would be a funnel with few participants.
        raw_mu = pm.Flat("raw_mu", shape=inputs["mu_centre"].shape)
        between = (inputs["selection"] * sigma**2).sum(axis=1) / inputs["participant_count"]
        error = (1 / (inputs["mu_noise"] + between) + inputs["prior_sd"] ** -2) ** -0.5
        mu = inputs["mu_centre"] + error * (inputs["mu_factor"] * raw_mu).sum(axis=1)
        pm.Deterministic("mu", mu)
        prior = pm.logp(pm.Normal.dist(inputs["prior_mean"], inputs["prior_sd"]), mu)
        pm.Potential("mu_prior", prior + pt.log(error * inputs["mu_factor_diagonal"]))
    return model


def _build_inputs(model: HierarchicalModel, approximation: Approximation) -> dict[str, np.ndarray]:
    varying, count = model.varying_indices, model.participant_count
    selection, covariance = np.eye(len(model.priors))[:, varying], approximation.mu_covariance
    variance, prior_sd = np.diagonal(covariance), model.get_prior_values("sd")
    data_variance = 1 / np.maximum(1 / variance - prior_sd**-2, 1e-6 / variance)
    between_variance = selection @ approximation.sigma**2 / count
    factor = np.linalg.cholesky(covariance / np.sqrt(np.outer(variance, variance)))
    sigma_scale = model.get_prior_values("sigma_scale")[varying]
    errors = compute_standard_errors(approximation.hessian)[varying]
    inputs = {
        "participant_count": count,
        "half_cauchy": model.half_cauchy,
        "prior_mean": model.get_prior_values("mean"),
        "prior_sd": prior_sd,
        "sigma_scale": sigma_scale,
        "sigma_unit": np.minimum(errors, sigma_scale),
        "sigma_rate": np.full(len(varying), count**-0.5),
        "selection": selection,
        "mu_centre": approximation.mu,
        "mu_noise": np.maximum(data_variance - between_variance, data_variance / 100),
        "mu_factor": factor,
        "mu_factor_diagonal": np.diagonal(factor),
    }
    return {name: _copy_array(array) for name, array in inputs.items()}


def _copy_array(array: Any) -> np.ndarray:
    """Return a writable C-ordered copy: any other array type would make Numba compile again."""
    return np.array(array, order="C")


@cache_compilation
def _compile_group_model(input_types: tuple) -> tuple[Callable, Callable]:
    """Compile two Numba functions of (raw σ and μ, ..., *inputs).

    The first returns μ and σ. The second takes the participant level's gradient in those, and
    returns the log prior and the total gradient in the raw coordinates.
    """
    inputs = {name: pt.tensor(name, dtype=x, shape=(None,) * ndim) for name, x, ndim in input_types}
    model, sigma_count = build_group_model(inputs), inputs["sigma_scale"].shape[0]
    raw, d_mu, d_sigma = pt.dvectors("raw", "d_mu", "d_sigma")
    outputs = [*model.replace_rvs_by_values([model["mu"], model["sigma"]]), model.potentiallogp]
    slices = dict(zip(model.value_vars, [raw[:sigma_count], raw[sigma_count:]], strict=True))
    mu, sigma, prior = clone_replace(outputs, slices)
    gradient = pt.grad(prior + (d_mu * mu).sum() + (d_sigma * sigma).sum(), raw)

    def compile_graph(arguments: list, outputs: list) -> Callable:
        arguments = [*arguments, *inputs.values()]
        with model:
            return pm.compile(arguments, outputs, mode="NUMBA", on_unused_input="ignore").vm.jit_fn

    return compile_graph([raw], [mu, sigma]), compile_graph([raw, d_mu, d_sigma], [prior, gradient])


class Posterior:
    """One model's unnormalised posterior, over points (raw σ, raw μ, z)."""

    def __init__(self, model: HierarchicalModel, approximation: Approximation) -> None:
        self.inputs = inputs = _build_inputs(model, approximation)
        input_types = tuple((name, x.dtype.name, x.ndim) for name, x in inputs.items())
        self._transform_group, self._evaluate_prior = _compile_group_model(input_types)
        self._input_values, self._likelihood = tuple(inputs.values()), model.likelihood
        self._constants = approximation.get_transform_constants(model)
        skew = approximation.skew_coefficients
        self._skew = None if skew is None else _copy_array(skew)
        self._data = tuple(map(_copy_array, model.select_sampling_data(approximation.theta)))
        self._group_size = len(model.varying_indices) + len(model.priors)
        self._z_shape = (len(model.varying_indices), model.participant_count)
        softplus = np.arcsinh(approximation.sigma / inputs["sigma_unit"]) / inputs["sigma_rate"]
        raw_sigma = softplus + np.log(-np.expm1(-softplus))
        self.centre = np.append(raw_sigma, np.zeros(len(model.priors) + np.prod(self._z_shape)))

    def compute_log_density(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the log density at `point`, and its gradient."""
        raw, u = point[: self._group_size], point[self._group_size :].reshape(self._z_shape)
        mu, sigma = self.compute_group_parameters(point)
        z = u if self._skew is None else skew_transform.apply_transform(self._skew, u)
        value, d_mu, d_sigma, d_z = reparameterisation.compute_log_density(
            self._likelihood, self._data, mu, sigma, z, *self._constants
        )
        if self._skew is not None:
            log_jacobian, d_z = skew_transform.backpropagate_gradient(self._skew, u, d_z)
            value += log_jacobian
        prior, d_raw = self._evaluate_prior(raw, d_mu, d_sigma, *self._input_values)
        return value + float(prior), np.concatenate((d_raw, d_z), axis=None)

    def compute_group_parameters(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return μ and σ."""
        return self._transform_group(point[: self._group_size], *self._input_values)

    def compute_parameters(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return μ, σ and every participant's θ."""
        mu, sigma = self.compute_group_parameters(point)
        u = point[self._group_size :].reshape(self._z_shape)
        z = u if self._skew is None else skew_transform.apply_transform(self._skew, u)
        theta, *_ = reparameterisation.transform_to_parameters(mu, sigma, z, *self._constants)
        return mu, sigma, theta

    def sample_chain(self, config: SamplerConfig, seed: int) -> dict[str, np.ndarray]:
        """Return one chain's `point`, `diverging` and `n_steps`, started within ±2 of `centre`."""
        size = len(self.centre)

        def start_chain(seed: int) -> np.ndarray:
            # This runs on nutpie's thread. Unless one reference is kept, CPython creates and frees
            # a thread state for every gradient, which costs as much as a small model's gradient.
            ctypes.pythonapi.PyGILState_Ensure()
            return np.random.default_rng(seed).uniform(self.centre - 2, self.centre + 2)

        compiled = from_pyfunc(
            size,
            lambda: self.compute_log_density,
            lambda *_: lambda point: {"point": point},
            [np.dtype(float)],
            [(size,)],
            ["point"],
            make_initial_point_fn=start_chain,
        )
        return {name: draws[0] for name, draws in sample_nuts(compiled, config, seed).items()}
