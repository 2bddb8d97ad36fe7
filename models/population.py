"""Populations of simulated participants: their traits, and how a deadline changes them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.special import expit

from models.agents.softmax import simulate_choices, simulate_rts_ms
from models.bmt import Bmt
from models.learning.predictors import DEFAULT_PREDICTORS, Predictor, resolve_predictors
from models.learning.rules import build_learner
from models.pressure import DEFAULT_PRESSURE_CURVE

Deadlines = Mapping[str, float | None]  # each time condition's deadline in ms, by name
Responses = tuple[np.ndarray, np.ndarray]  # arm indices and RTs in ms, each (rounds, trials)
Weights = Mapping[Any, float] | Sequence[float]  # see `KnownWeights`


@dataclass(frozen=True)
class RoundBatch:
    """Rounds to simulate, for any number of participants."""

    rewards: np.ndarray  # (rounds, trials, arms)
    traits: np.ndarray  # (rounds,): the participant's traits in the round's time condition
    bmt: Bmt
    reward_scale: float  # the design's points per point of the published design
    feedback_ms: float


class Agents(Protocol):
    """A population of simulated participants."""

    def draw_traits(self, count: int, deadlines: Deadlines, rng: np.random.Generator) -> np.ndarray:
        """Draw `count` participants, as a structured array of shape (count, time conditions)."""

    def simulate_responses(self, rounds: RoundBatch, rng: np.random.Generator) -> Responses:
        """Simulate every trial of `rounds`."""


def pack_traits(traits: Mapping[str, np.ndarray]) -> np.ndarray:
    """Combine arrays of one shape into a structured array with one field per trait."""
    packed = np.empty(np.shape(next(iter(traits.values()))), [(name, float) for name in traits])
    for name, values in traits.items():
        packed[name] = values
    return packed


class Trait(NamedTuple):
    """A trait's bivariate normal distribution, with no deadline and with the published one."""

    unlimited: float
    limited: float
    sd_unlimited: float
    sd_limited: float
    correlation: float

    def draw_values(self, count: int, pressure: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return shape (count, time conditions). The mean and SD are linear in `pressure`."""
        first, second = rng.standard_normal((2, count, 1))
        # A rotation, unlike a weighted mean, changes participants' ranks but not the variance.
        angle = pressure * np.arccos(self.correlation)
        z = np.cos(angle) * first + np.sin(angle) * second
        sd = self.sd_unlimited + pressure * (self.sd_limited - self.sd_unlimited)
        return self.unlimited + pressure * (self.limited - self.unlimited) + sd * z


class Population(NamedTuple):
    """Softmax agents with a lapse rate.

    benchmarks/population_calibration.py prints the defaults. `log_rt_spread`, the log of the SD of
    one participant's log RTs, is assumed: the paper reports neither it nor a late rate.
    """

    log_mean_weight: Trait = Trait(-0.987, -1.223, 0.479, 0.479, 0.801)
    uncertainty_weight: Trait = Trait(0.5, 0.219, 0.661, 0.661, 0.902)
    repeat_weight: Trait = Trait(0.958, 1.408, 1.068, 1.068, 0.836)
    trace_weight: Trait = Trait(0.532, 0.556, 0.25, 0.25, 0.841)
    logit_lapse: Trait = Trait(-2.304, -2.423, 1.382, 1.382, 0.92)
    log_base_ms: Trait = Trait(5.412, 5.054, 0.52, 0.42, 0.676)
    log_rt_spread: Trait = Trait(-0.55, -0.75, 0.2, 0.2, 0.7)

    def draw_traits(self, count: int, deadlines: Deadlines, rng: np.random.Generator) -> np.ndarray:
        deadlines_ms = [np.inf if ms is None else ms for ms in deadlines.values()]
        # Doubled, so that it is 1 at the published deadline.
        pressure = 2 * np.array([*map(DEFAULT_PRESSURE_CURVE.compute_pressure, deadlines_ms)])
        traits = self._asdict().items()
        return pack_traits({name: x.draw_values(count, pressure, rng) for name, x in traits})

    def simulate_choices(self, rounds: RoundBatch, rng: np.random.Generator) -> np.ndarray:
        traits, (rewards, bmt) = rounds.traits, rescale_to_published_points(rounds)
        weights = {"mean": np.exp(traits["log_mean_weight"])}
        weights |= {name: traits[f"{name}_weight"] for name in ("uncertainty", "repeat", "trace")}
        return simulate_choices(rewards, weights, expit(traits["logit_lapse"]), bmt, rng)

    def simulate_responses(self, rounds: RoundBatch, rng: np.random.Generator) -> Responses:
        arms = self.simulate_choices(rounds, rng)
        return arms, _simulate_rts_ms(rounds, arms, rng)


@dataclass(frozen=True)
class KnownWeights:
    """Agents that follow the fitted softmax exactly, with no lapses, for parameter recovery.

    Parameters
    ----------
    means
        Each time condition's group weights: a mapping from a `Predictor` or a predictor's name to
        its weight, or a sequence in the order mean, uncertainty, repeat, trace. Omitted weights
        are 0.
    sds
        The SDs of participants' weights, in either form. Each participant's weights are normal
        around `means`, independently in each time condition.
    learner
        The learning rule, by name or as a function, as in `fit_model`.
    parameters
        For each time condition, the value of each of the learner's fitted parameters.
    """

    means: Mapping[str, Weights]
    sds: Weights = ()
    learner: str | Callable = "bmt"
    parameters: Mapping[str, Mapping[str, float]] = field(default_factory=dict)

    @cached_property
    def predictors(self) -> tuple[Predictor, ...]:
        """The default predictors, then any others in `means` or `sds`."""
        keys = [key for x in (*self.means.values(), self.sds) for key in _index_by_predictor(x)]
        return resolve_predictors(dict.fromkeys([*DEFAULT_PREDICTORS, *keys]))

    def draw_traits(self, count: int, deadlines: Deadlines, rng: np.random.Generator) -> np.ndarray:
        rows = [_index_by_predictor(x) for x in (*(self.means[c] for c in deadlines), self.sds)]
        base = Population().draw_traits(count, deadlines, rng)
        traits = {name: base[name] for name in ("log_base_ms", "log_rt_spread")}
        # Drawn last, so that an added predictor leaves the other traits as they were.
        added = [[x] for x in self.predictors if x not in DEFAULT_PREDICTORS]
        for group in (DEFAULT_PREDICTORS, *added):
            *means, sds = ([row.get(x, 0.0) for x in group] for row in rows)
            weights = rng.normal(means, sds, (*base.shape, len(group)))
            traits |= {f"{x.name}_weight": weights[..., i] for i, x in enumerate(group)}
        for name in build_learner(self.learner, Bmt()).parameters:
            values = [self.parameters.get(condition, {}).get(name) for condition in deadlines]
            if None in values:
                raise ValueError(f"`parameters` needs {name} for each of {list(deadlines)}.")
            traits[name] = np.broadcast_to(np.array(values, float), base.shape)
        return pack_traits(traits)

    def simulate_responses(self, rounds: RoundBatch, rng: np.random.Generator) -> Responses:
        weights = {x: rounds.traits[f"{x.name}_weight"] for x in self.predictors}
        learner = build_learner(self.learner, rounds.bmt)
        parameters = {name: rounds.traits[name] for name in learner.parameters}
        arms = simulate_choices(rounds.rewards, weights, 0.0, learner, rng, None, parameters)
        return arms, _simulate_rts_ms(rounds, arms, rng)


def _index_by_predictor(weights: Weights) -> dict[Predictor, float]:
    if isinstance(weights, Mapping):
        return dict(zip(resolve_predictors(weights), weights.values(), strict=True))
    if len(weights) > len(DEFAULT_PREDICTORS):
        raise ValueError(f"{weights} has more than 4 weights. Pass a mapping to add a predictor.")
    return dict(zip(DEFAULT_PREDICTORS, weights, strict=False))


def rescale_to_published_points(rounds: RoundBatch) -> tuple[np.ndarray, Bmt]:
    """Return the rewards and the BMT on the published scale, so that traits suit any design."""
    bmt, scale = rounds.bmt, rounds.reward_scale
    mean, variance = bmt.prior_mean / scale, bmt.prior_variance / scale**2
    return rounds.rewards / scale, replace(bmt, prior_mean=mean, prior_variance=variance)


def _simulate_rts_ms(rounds: RoundBatch, arms: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    rewards, bmt = rescale_to_published_points(rounds)
    base_ms, log_sd = np.exp([rounds.traits["log_base_ms"], rounds.traits["log_rt_spread"]])
    return simulate_rts_ms(rewards, arms, base_ms, log_sd, bmt, rng)


def draw_waits_s(count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Draw each participant's time on the instructions, and on the screens between two rounds.

    Their total matches the published duration of 13.0 ± 5.6 min; their ratio is assumed.
    """
    factor = rng.lognormal(0, 0.95, count)
    return 90 * factor, 2 * factor
