"""Simulate a population of agents on a design, under each of several deadlines."""

from dataclasses import dataclass, replace

import numpy as np

from analysis.parallel import derive_seed, map_parallel
from analysis.pilot.cohort import generate_rounds
from analysis.pilot.effects import compute_outcomes, estimate_effects
from models.lateness import RtQuantiles, compute_log_quantiles
from models.population import Agents, Population
from stimuli.design import Design

# Trials to simulate per time condition. Agents that simulate a diffusion per choice get fewer.
SOFTMAX_TRIAL_BUDGET, DIFFUSION_TRIAL_BUDGET = 3_200_000, 48_000
MAX_AGENTS, TASK_COUNT = 8000, 16
FITTED_AGENTS_PER_TASK, RT_AGENTS_PER_TASK = 100, 60  # with a softmax fit; with stored RTs
LATE_RATES = np.linspace(0, 1, 21) ** 2


@dataclass(frozen=True)
class Prediction:
    """The agents' behaviour. Conditions are ordered from the shortest deadline to none."""

    agent_count: int
    outcomes: np.ndarray  # (conditions, 3): the mean of `compute_outcomes` over agents
    outcome_sds: np.ndarray
    effects: np.ndarray  # (conditions - 1, MEASURES)
    effect_sds: np.ndarray
    bonus_fractions: np.ndarray  # (LATE_RATES,): the bonus at that late rate, relative to rate 0
    rts: RtQuantiles  # of a subset of the agents


def predict_behaviour(
    design: Design,
    deadlines_ms: np.ndarray,
    agents: Agents,
    seed: int,
    is_scored: np.ndarray | None = None,
) -> Prediction:
    """`deadlines_ms` ascend, and end with infinity. `is_scored` masks the trials of a round."""
    trial_count = design.repetitions * len(design.payoffs) * design.trials_per_round
    trial_count = trial_count * max(design.n_arms, 4) // 4  # the cost also grows with the arms
    is_softmax = isinstance(agents, Population)
    budget, task_count = (
        (SOFTMAX_TRIAL_BUDGET, TASK_COUNT) if is_softmax else (DIFFUSION_TRIAL_BUDGET, 2)
    )
    n = int(np.clip(budget // trial_count, 5 * task_count, MAX_AGENTS)) // task_count
    seeds = (derive_seed(seed, index) for index in range(task_count))
    tasks = [(design, deadlines_ms, agents, n, task_seed, is_scored) for task_seed in seeds]
    parts = list(map_parallel(_predict_batch, tasks, "Simulating"))
    names = ("outcomes", "outcome_sds", "effects", "effect_sds", "bonus_fractions")
    means = {name: np.mean([getattr(part, name) for part in parts], axis=0) for name in names}
    # An effect within Monte Carlo error is set to 0; otherwise it would gain power with n.
    sample_sizes = task_count * np.array([n, n, min(n, FITTED_AGENTS_PER_TASK)])
    means["effects"] *= abs(means["effects"]) > 2 * means["effect_sds"] / np.sqrt(sample_sizes)
    log_rt = np.concatenate([part.rts.log_rt for part in parts])
    rts = RtQuantiles(deadlines_ms, log_rt, np.full(log_rt.shape[:2], trial_count))
    return replace(parts[0], agent_count=n * task_count, rts=rts, **means)


def _predict_batch(
    design: Design,
    deadlines_ms: np.ndarray,
    agents: Agents,
    n: int,
    seed: int,
    is_scored: np.ndarray | None,
) -> Prediction:
    rng = np.random.default_rng(seed)
    traits = agents.draw_traits(
        n, {str(ms): ms if np.isfinite(ms) else None for ms in deadlines_ms}, rng
    )
    # Common random numbers: every deadline gets the same rounds and the same seed.
    timed, untimed = (
        generate_rounds(design, n, derive_seed(seed, name), is_scored) for name in ("timed", "free")
    )
    unlimited, unlimited_rt_ms = untimed.simulate(
        agents, traits[:, -1], derive_seed(seed, "free play")
    )

    def compute_quantiles(rt_ms: np.ndarray) -> np.ndarray:
        return compute_log_quantiles(rt_ms.reshape(n, -1)[:RT_AGENTS_PER_TASK]).astype(np.float32)

    limited_outcomes, effects, log_rt = [], [], []
    for condition_traits in traits.swapaxes(0, 1)[:-1]:
        limited, rt_ms = timed.simulate(agents, condition_traits, derive_seed(seed, "timed play"))
        limited_outcomes.append(compute_outcomes(limited))
        effects.append(estimate_effects(limited, unlimited, FITTED_AGENTS_PER_TASK))
        log_rt.append(compute_quantiles(rt_ms))
    log_rt.append(compute_quantiles(unlimited_rt_ms))
    outcomes = np.array([*limited_outcomes, compute_outcomes(unlimited)])
    uniform = rng.random(unlimited.arms.shape)
    bonus = np.array([unlimited.compute_bonus(uniform < rate).mean() for rate in LATE_RATES])
    return Prediction(
        n,
        outcomes.mean(axis=2),
        outcomes.std(axis=2, ddof=1),
        np.array([estimates for estimates, _ in effects]),
        np.array([sds for _, sds in effects]),
        bonus / (bonus[0] or 1),
        RtQuantiles(deadlines_ms, np.stack(log_rt, axis=1), np.empty(0)),
    )
