"""Refit the approximation to the draws of an adaptation run, to define the next run's coordinates.

The mode of a skewed posterior can be many standard errors from its mass, with a different Hessian.
"""

from dataclasses import replace

import numpy as np

from models.inference.hierarchical_model import HierarchicalModel
from models.inference.laplace import Approximation, compute_covariances, convert_to_parameters
from models.inference.reparameterisation import transform_to_coordinates
from models.inference.skew_transform import fit_coefficients

MAX_DRAWS = 800


def adapt_approximation(
    model: HierarchicalModel, mu: np.ndarray, sigma: np.ndarray, theta: np.ndarray
) -> Approximation:
    """Fit an approximation to draws of shape (chains, draws, ...). `theta` may be thinned."""
    chain_count, draw_count = theta.shape[:2]
    indices = np.arange(0, draw_count, -(-chain_count * draw_count // MAX_DRAWS))
    group_indices = indices * -(-mu.shape[1] // draw_count)  # the same draws, before thinning
    selected = mu[:, group_indices], sigma[:, group_indices], theta[:, indices]
    mu, sigma, theta = (np.array(np.concatenate(x), float, order="C") for x in selected)
    weights = np.array([model.compute_weights(draw) for draw in theta])
    gradients = np.array([model.likelihood(draw, *model.data)[1] for draw in weights])
    hessians = _fit_hessians(weights, gradients)
    gradient, hessian = convert_to_parameters(model, gradients.mean(axis=0), hessians)
    centre, rms_sigma = theta.mean(axis=0).T, np.sqrt((sigma**2).mean(axis=0))
    linear = gradient + np.matvec(hessian, centre)
    mu_covariance = compute_covariances(model, hessian, rms_sigma)[1]
    approximation = Approximation(mu.mean(0), mu_covariance, rms_sigma, centre, hessian, linear)
    if not len(model.varying_indices):
        return approximation
    constants = approximation.get_transform_constants(model)
    z = [transform_to_coordinates(*x, *constants) for x in zip(mu, sigma, theta, strict=True)]
    return replace(approximation, skew_coefficients=fit_coefficients(np.array(z)))


def _fit_hessians(weights: np.ndarray, gradients: np.ndarray) -> np.ndarray:
    """Return each cell's positive semidefinite H for which b - Hw best predicts the gradient."""
    w, g = ((x - x.mean(axis=0)).transpose(3, 1, 2, 0) for x in (weights, gradients))
    scale = w.std(axis=-1, keepdims=True) + 1e-12
    w /= scale
    g *= scale
    # Least squares gives H wwᵀ + wwᵀ H = -(gwᵀ + wgᵀ), which is diagonal in the eigenbasis of wwᵀ.
    values, vectors = np.linalg.eigh(w @ w.mT)
    products = -vectors.mT @ (g @ w.mT + w @ g.mT) @ vectors
    solution = products / (values[..., None] + values[..., None, :] + 1e-6)
    values, vectors = np.linalg.eigh(vectors @ solution @ vectors.mT)
    return (vectors * values.clip(min=0)[..., None, :]) @ vectors.mT / (scale * scale.mT)
