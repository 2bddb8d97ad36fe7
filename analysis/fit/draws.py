"""A hierarchical model's draws: sampled per chain, stacked, and laid out for a saved fit."""

from dataclasses import replace

import numpy as np
import xarray as xr

from analysis.fit.spec import ModelSpec
from analysis.stats.ttests import get_contrasts
from models.inference.bridge_sampling import estimate_log_marginal_likelihood
from models.inference.diagnostics import compute_hpd
from models.inference.laplace import Approximation
from models.inference.retry_policy import SamplerConfig

# Of participants' weights in memory, unless that is under 1,000 draws.
MAX_CHAIN_VALUES = 10_000_000

type Draws = dict[str, np.ndarray]


def sample_chain(
    spec: ModelSpec, approximation: Approximation, config: SamplerConfig, seed: int
) -> Draws:
    """Sample one chain. Return no draws if the sampler finds no initial point."""
    from models.inference.nuts import InitialisationError  # only workers pay to import PyMC
    from models.inference.posterior import Posterior

    posterior = Posterior(spec.model, approximation)
    if spec.needs_evidence:  # a marginal likelihood needs more draws than an estimate
        config = replace(config, draws=2 * config.draws)
    try:
        chain = posterior.sample_chain(config, seed)
    except InitialisationError:
        return {}
    points = chain.pop("point")
    mu, sigma = zip(*map(posterior.compute_group_parameters, points), strict=True)
    thinned_points = _thin_chain(points, approximation.theta.size)
    theta = [posterior.compute_parameters(point)[2].astype("f4") for point in thinned_points]
    if spec.needs_evidence:
        rng, log_density = np.random.default_rng(seed), posterior.compute_log_density
        chain["evidence"] = np.array(estimate_log_marginal_likelihood(points, log_density, rng))
    return chain | {"mu": np.array(mu), "sigma": np.array(sigma), "theta": np.array(theta)}


def _thin_chain(chain: np.ndarray, values_per_draw: int) -> np.ndarray:
    """Halve the draws until they fit, so that a longer run needs no more memory."""
    while len(chain) >= 2000 and len(chain) * values_per_draw > MAX_CHAIN_VALUES:
        chain = chain[::2]
    return chain


def stack_chains(chains: list[Draws], earlier_draws: Draws) -> Draws:
    """Stack each variable as (chain, draw, ...), after `earlier_draws`. This empties `chains`."""
    for index, chain in enumerate(chains):
        chain |= {
            name: np.concatenate([x[index], chain[name]]) for name, x in earlier_draws.items()
        }
        chain["theta"] = np.ascontiguousarray(_thin_chain(chain["theta"], chain["theta"][0].size))
    return {name: np.stack([chain.pop(name) for chain in chains]) for name in list(chains[0])}


def build_groups(spec: ModelSpec, draws: Draws) -> dict[str, xr.Dataset]:
    """Build the ArviZ groups of a `FitResult`, in the units of the results."""
    model, contrasts = spec.model, list(get_contrasts(spec.conditions))
    scale, offset = (np.broadcast_to(x, len(model.terms)) for x in (spec.scale, spec.offset))

    def convert_to_weights(parameters: np.ndarray) -> np.ndarray:
        """Convert (chain, draw, parameter, ...) to (chain, draw, condition, term, ...)."""
        weights = model.compute_weights(np.moveaxis(parameters, 2, 0)).swapaxes(1, -1)
        weights = weights / scale + offset
        for term, link in spec.links.items():
            index = model.terms.index(term)
            weights[..., index] = link.invert(weights[..., index])
        weights = np.concatenate([weights, weights[-1] - weights[:-1]]).swapaxes(1, -1)
        return np.moveaxis(weights, (0, 1), (2, 3))

    chain_count, draw_count = draws["diverging"].shape
    blocks = ["average", *contrasts]
    parameter_names = np.array([f"{term}[{block}]" for block in blocks for term in model.terms])
    labels = {"condition": [*spec.conditions, *contrasts], "term": list(model.terms)}
    sample_coords = {"chain": range(chain_count), "draw": range(draw_count)}
    cell_dims = (*labels, "participant")
    sigma = draws["sigma"] / np.tile(scale, len(blocks))[model.varying_indices]

    saved_weights, summaries = [], []
    # In batches of participants, so that memory does not grow with the study.
    for batch in np.array_split(draws["theta"], model.participant_count // 50 + 1, axis=3):
        weights = convert_to_weights(batch)
        saved_weights.append(
            weights[:, :: batch.shape[1] // spec.saved_draws_per_chain].astype("f4")
        )
        summaries.append([weights.mean(axis=(0, 1)), *compute_hpd(weights)])
    estimate, low, high = np.concatenate(summaries, axis=-1)
    return {
        "posterior": xr.Dataset(
            {
                "mu": ((*sample_coords, *labels), convert_to_weights(draws["mu"])),
                "sigma": ((*sample_coords, "parameter"), sigma),
            },
            sample_coords | labels | {"parameter": parameter_names[model.varying_indices]},
        ),
        "sample_stats": xr.Dataset(
            {name: (tuple(sample_coords), draws[name]) for name in ("diverging", "n_steps")},
            sample_coords,
        ),
        "participants": xr.Dataset(
            {
                "weights": ((*sample_coords, *cell_dims), np.concatenate(saved_weights, axis=-1)),
                "estimate": (cell_dims, estimate),
                "low": (cell_dims, low),
                "high": (cell_dims, high),
            },
            labels | {"participant": list(spec.participants)},
        ),
    }
