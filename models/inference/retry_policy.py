"""Sampler settings, and the loop that resamples a model until it converges. The limits are ours."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from models.inference.diagnostics import Convergence, ConvergenceCriteria, Diagnostics
from models.inference.hierarchical_model import HierarchicalModel


@dataclass(frozen=True)
class SamplerConfig:
    tune: int
    draws: int
    target_accept: float
    max_depth: int = 7  # converging fits take under 2⁶ steps a draw, so the others fail quickly


@dataclass(frozen=True)
class RetryPolicy:
    chain_count: int
    initial_config: SamplerConfig
    max_attempts: int
    criteria: ConvergenceCriteria
    stops_early: bool = True  # whether to stop once the remaining attempts cannot reach max_r_hat

    def should_retry(self, attempt: int, diagnostics: Diagnostics) -> bool:
        """Return whether a longer run could pass. R-hat - 1 about halves as the draws double."""
        max_excess = 2 * (self.criteria.max_r_hat - 1) * 2 ** (self.max_attempts - attempt)
        is_reachable = not self.stops_early or attempt == 1 or diagnostics.r_hat - 1 < max_excess
        return attempt < self.max_attempts and is_reachable

    def is_near_miss(self, diagnostics: Diagnostics) -> bool:
        """Return whether no draw diverged, and twice as many draws should meet `max_r_hat`."""
        max_excess = 2 * (self.criteria.max_r_hat - 1)
        return diagnostics.divergent_share == 0 and diagnostics.r_hat - 1 < max_excess

    def get_retry_config(self, config: SamplerConfig, diagnostics: Diagnostics) -> SamplerConfig:
        """Double `tune` and `draws`. If a draw diverged or R-hat ≥ 1.1, divide 1 − `target_accept`
        by 4. Except after a near miss, restore the policy's `max_depth`."""
        needs_smaller_steps = diagnostics.divergent_share > 0 or not diagnostics.r_hat < 1.1
        target_accept = 1 - (1 - config.target_accept) / (4 if needs_smaller_steps else 1)
        max_depth = (config if self.is_near_miss(diagnostics) else self.initial_config).max_depth
        return SamplerConfig(2 * config.tune, 2 * config.draws, target_accept, max_depth)


HIERARCHICAL_POLICY = RetryPolicy(
    4, SamplerConfig(200, 1000, 0.75), 4, ConvergenceCriteria(1.01, 400, 0)
)
# Looser, because only averages of the rounds' posterior means are used.
ROUND_LBA_POLICY = RetryPolicy(
    2, SamplerConfig(150, 450, 0.8, 10), 4, ConvergenceCriteria(1.05, 100, 0.01), stops_early=False
)
ADAPTATION_CONFIG = SamplerConfig(80, 100, 0.7, 4)  # for `adaptation`; the draws are then discarded


@dataclass(frozen=True)
class Attempt[T]:
    """The result of sampling one model once."""

    value: T
    diagnostics: Diagnostics
    needs_more_draws: bool = False  # retry even if the diagnostics pass


@dataclass(frozen=True)
class Outcome[T]:
    """The result of a model's last attempt."""

    value: T
    convergence: Convergence
    config: SamplerConfig
    attempt_count: int


def sample_with_retries[K, T](
    policy: RetryPolicy,
    configs: Mapping[K, SamplerConfig],
    sample: Callable[[dict[K, SamplerConfig], int], Iterable[tuple[K, Attempt[T]]]],
    on_retry: Callable[[K, Attempt[T]], None] = lambda key, attempt: None,
) -> Iterator[tuple[K, Outcome[T]]]:
    """Sample several models, and resample those that fail the policy's criteria.

    Parameters
    ----------
    policy
        The convergence criteria and the limits on retries.
    configs
        Each model's first sampler settings, by any key.
    sample
        `sample(configs, attempt_number)` samples the pending models, and yields each key with its
        `Attempt`. Attempts are numbered from 1. A key that it omits is dropped.
    on_retry
        Called with a key and its attempt before that model is queued again.

    Yields
    ------
    Each key with its `Outcome`, as soon as it has converged or will not be retried.
    """
    pending, number = dict(configs), 0
    while pending:
        current, pending, number = pending, {}, number + 1
        for key, attempt in sample(dict(current), number):
            convergence = policy.criteria.check(attempt.diagnostics)
            is_sufficient = convergence.passed and not attempt.needs_more_draws
            if is_sufficient or not policy.should_retry(number, attempt.diagnostics):
                yield key, Outcome(attempt.value, convergence, current[key], number)
            else:
                pending[key] = policy.get_retry_config(current[key], attempt.diagnostics)
                on_retry(key, attempt)


def choose_initial_config(model: HierarchicalModel) -> SamplerConfig:
    """Choose the first attempt's settings: short trajectories if there are many participants.

    The posterior is then nearly normal, and unrestricted NUTS often ends at the reflection of each
    draw. That doubles the steps, and correlates distances from the mean so that folded R-hat fails.
    """
    config, participant_count = HIERARCHICAL_POLICY.initial_config, model.participant_count
    if model.is_skewed:  # with few participants it diverges unless the step size is small
        rejection_rate = (1 - config.target_accept) * min(1, math.sqrt(participant_count / 64))
        return replace(config, target_accept=1 - rejection_rate)
    if participant_count < 30:
        return config
    dimension = len(model.varying_indices) * participant_count
    depth = max(3, math.ceil(math.log2(dimension) / 4 + 0.5))  # step size ∝ dimension^(-1/4)
    # A draw lies about half a trajectory away, and is independent after an integration time of π/2.
    # Distances from the mean mix best a little sooner, which matters with thousands of dimensions.
    step_size = (1.75 if depth == 3 else 1.3) / 2 ** (depth - 1)
    accept = math.erfc(math.sqrt(dimension * step_size**4 / 128))  # leapfrog on a standard normal
    return replace(config, target_accept=max(accept, 0.65), max_depth=depth)
