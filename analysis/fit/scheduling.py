"""Schedule the chains of several hierarchical models on the workers, attempt by attempt."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from analysis.fit.draws import Draws, sample_chain, stack_chains
from analysis.fit.spec import ModelSpec
from analysis.parallel import derive_seed, map_parallel
from models.inference.adaptation import adapt_approximation
from models.inference.diagnostics import compute_diagnostics
from models.inference.laplace import Approximation
from models.inference.retry_policy import (
    ADAPTATION_CONFIG,
    HIERARCHICAL_POLICY,
    Attempt,
    Outcome,
    SamplerConfig,
    choose_initial_config,
    sample_with_retries,
)

MAX_EVIDENCE_ERROR = 0.2


@dataclass
class ChainScheduler:
    """Sample the models in `approximations` under the retry policy. Keys are the specs' names."""

    specs: Mapping[str, ModelSpec]
    approximations: dict[str, Approximation]
    seed: int
    label: str  # of the progress bar
    _near_miss_draws: dict[str, Draws] = field(
        default_factory=dict
    )  # the next attempt extends these

    def run(self) -> Iterator[tuple[str, Outcome[Draws]]]:
        """Yield each model's outcome as it ends, except where a chain found no initial point."""
        models = {name: self.specs[name].model for name in self.approximations}
        skewed = {name: ADAPTATION_CONFIG for name, model in models.items() if model.is_skewed}
        ready_names = models.keys() - skewed.keys()
        for name, draws in self._sample_chains(skewed, 0):
            self._adapt_coordinates(name, draws)
            ready_names.add(name)
        configs = {
            x: choose_initial_config(model) for x, model in models.items() if x in ready_names
        }
        yield from sample_with_retries(
            HIERARCHICAL_POLICY, configs, self._run_attempt, self._prepare_retry
        )

    def _run_attempt(
        self, configs: dict[str, SamplerConfig], attempt: int
    ) -> Iterator[tuple[str, Attempt[Draws]]]:
        for name, draws in self._sample_chains(configs, attempt):
            spec = self.specs[name]
            parts = [np.dstack([draws["mu"], draws["sigma"]])]
            parts += [draws["theta"][:, :, index] for index in spec.model.varying_indices]
            # Doubling the draws divides a marginal likelihood's error by about √2.
            excess = summarise_evidence(draws).get("log_evidence_error", 0) / MAX_EVIDENCE_ERROR
            needs_more_draws = attempt == 1 and 1 < excess**2 <= 2
            diagnostics = compute_diagnostics(parts, draws["diverging"])
            yield name, Attempt(draws, diagnostics, needs_more_draws)

    def _prepare_retry(self, name: str, attempt: Attempt[Draws]) -> None:
        spec = self.specs[name]
        if HIERARCHICAL_POLICY.is_near_miss(attempt.diagnostics) and not spec.needs_evidence:
            self._near_miss_draws[name] = attempt.value
        if spec.model.is_skewed:
            self._adapt_coordinates(name, attempt.value)

    def _adapt_coordinates(self, name: str, draws: Draws) -> None:
        parameters = draws["mu"], draws["sigma"], draws["theta"]
        self.approximations[name] = adapt_approximation(self.specs[name].model, *parameters)

    def _sample_chains(
        self, configs: Mapping[str, SamplerConfig], attempt: int
    ) -> Iterator[tuple[str, Draws]]:
        chain_count, names = HIERARCHICAL_POLICY.chain_count, list(configs)
        tasks = [
            (
                self.specs[name],
                self.approximations[name],
                replace(config, draws=config.draws // (1 + (name in self._near_miss_draws))),
                derive_seed(self.seed, name, attempt, chain_index),
            )
            for name, config in configs.items()
            for chain_index in range(chain_count)
        ]
        stage = {0: ", adaptation", 1: ""}.get(attempt, f", attempt {attempt}")
        results = map_parallel(sample_chain, tasks, self.label + stage)
        for name in names:
            if all(chains := list(itertools.islice(results, chain_count))):
                yield name, stack_chains(chains, self._near_miss_draws.pop(name, {}))
        next(results, None)  # lets the workers and the progress bar finish


def summarise_evidence(draws: Draws) -> dict[str, float]:
    """Pool the chains' log marginal likelihoods, if they were estimated."""
    if "evidence" not in draws:
        return {}
    estimates, errors = draws["evidence"].T
    # The scatter between chains guards against an error formula that is too optimistic.
    error = max(np.sqrt(np.mean(errors**2)), estimates.std(ddof=1)) / np.sqrt(len(estimates))
    return {"log_evidence": estimates.mean(), "log_evidence_error": error}
