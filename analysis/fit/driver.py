"""Fit hierarchical models: load what the cache has, sample the rest, and save each as it ends."""

from collections.abc import Sequence
from dataclasses import asdict

import xarray as xr

from analysis.fit.cache import FitCache
from analysis.fit.draws import build_groups
from analysis.fit.result import FORMAT_VERSION, FitResult
from analysis.fit.scheduling import ChainScheduler, summarise_evidence
from analysis.fit.spec import ModelSpec
from analysis.formatting import format_list
from analysis.settings import Settings
from models.inference.laplace import approximate_posterior, find_unidentified_terms


def fit_models(specs: Sequence[ModelSpec], settings: Settings, label: str) -> list[FitResult]:
    """Return one fit per spec. A fit that never converges is withheld: it has no posterior."""
    cache, specs_by_name = FitCache(settings.out), {spec.name: spec for spec in specs}
    keys = {spec.name: spec.compute_cache_key(settings.seed) for spec in specs}
    trees = {
        name: tree for name, key in keys.items() if (tree := cache.load(name, key)) is not None
    }

    def save_fit(name: str, attributes: dict, groups: dict[str, xr.Dataset]) -> None:
        identity = {"name": name, "format_version": FORMAT_VERSION}
        identity["data_digest"] = specs_by_name[name].data_digest
        trees[name] = xr.DataTree.from_dict({"/": xr.Dataset(attrs=identity | attributes)} | groups)
        cache.save(name, keys[name], trees[name])

    approximations = {}
    for spec in (spec for spec in specs if spec.name not in trees):
        approximation = approximate_posterior(spec.model)
        if terms := format_list(find_unidentified_terms(spec.model, approximation)):
            failure = f"the data are too few or too regular to bound the weight on {terms}"
            save_fit(spec.name, {"failure": failure}, {})
        else:
            approximations[spec.name] = approximation
    for name, outcome in ChainScheduler(specs_by_name, approximations, settings.seed, label).run():
        convergence = outcome.convergence
        attributes = asdict(convergence.diagnostics) | summarise_evidence(outcome.value)
        attributes |= {"failure": convergence.format_failures(), "attempts": outcome.attempt_count}
        groups = build_groups(specs_by_name[name], outcome.value) if convergence.passed else {}
        save_fit(name, attributes | asdict(outcome.config), groups)
    for name in keys.keys() - trees.keys():
        save_fit(name, {"failure": "a chain found no starting point; try another seed"}, {})
    return [FitResult(trees[spec.name]) for spec in specs]
