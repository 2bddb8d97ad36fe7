"""Every random variable of a run, drawn from the seed before the first trial."""

import math
from dataclasses import dataclass

import numpy as np

from stimuli.design import Design, Payoff


@dataclass(frozen=True, eq=False)
class Round:
    """One round. `number` counts from 1 within the phase; keys, arms and trials count from 0."""

    phase: str
    number: int
    time_condition: str
    deadline_ms: float | None
    payoff_condition: str
    payoff: Payoff
    shift: float
    arm_of_key: tuple[int, ...]
    rewards: np.ndarray  # (trials, arms): the integer reward of each arm
    sign_index: int  # of the round's fictitious currency sign

    @property
    def n_trials(self) -> int:
        return len(self.rewards)

    @property
    def best_mean(self) -> float:
        return max(self.payoff.means) + self.shift

    def get_key_index(self, arm: int) -> int:
        return self.arm_of_key.index(arm)


@dataclass(frozen=True, eq=False)
class Schedule:
    """The practice and main rounds of one run, in order of play."""

    design: Design
    seed: int
    practice: tuple[Round, ...]
    main: tuple[Round, ...]
    pay_order: tuple[int, ...]  # main round numbers: the first that was completed is paid

    @property
    def rounds(self) -> tuple[Round, ...]:
        return self.practice + self.main


def make_schedule(design: Design, seed: int) -> Schedule:
    """Draw a run's round order, key mappings, shifts, rewards and paid round.

    Parameters
    ----------
    design
        The design, as returned by `load_design`.
    seed
        An integer from 0 to 2**64 - 1.

    Returns
    -------
    The schedule. It depends only on `design` and `seed`, never on the participant's choices.
    """
    # RandomState, unlike Generator, guarantees the same stream under every NumPy version,
    # so a run can be resumed or rebuilt anywhere. Inserting or reordering a draw below would
    # change stored runs: give a new random variable its own stream, derived from `seed`.
    rng = np.random.RandomState(divmod(int(seed), 2**32))
    # Sorted, so that the order of keys in the design file has no effect.
    deadlines_ms = design.deadlines_ms
    time_conditions = sorted(deadlines_ms, key=lambda t: (deadlines_ms[t] or math.inf, t))
    payoff_conditions = sorted(design.payoffs, key=lambda p: (design.payoffs[p], p))
    cells = [(t, p) for t in time_conditions for p in payoff_conditions] * design.repetitions
    shuffled = [cells[i] for i in rng.permutation(len(cells))]
    signs = rng.permutation(len(cells) + len(design.deadlines_ms)).tolist()
    main = _draw_rounds(design, "main", shuffled, design.trials_per_round, signs, rng)
    pay_order = tuple((rng.permutation(len(main)) + 1).tolist())

    practice: tuple[Round, ...] = ()
    if design.practice_trials:
        cells = [(t, str(rng.choice(payoff_conditions))) for t in reversed(time_conditions)]
        practice = _draw_rounds(design, "practice", cells, design.practice_trials, signs[::-1], rng)
    return Schedule(design, int(seed), practice, main, pay_order)


def _draw_rounds(
    design: Design,
    phase: str,
    cells: list[tuple[str, str]],
    trial_count: int,
    signs: list[int],
    rng: np.random.RandomState,
) -> tuple[Round, ...]:
    payoffs = [design.payoffs[name] for _, name in cells]
    shifts = rng.uniform(*design.shift, len(cells)).round(3)
    arm_of_key = rng.random_sample((len(cells), design.n_arms)).argsort(axis=1).tolist()
    means = np.array([payoff.means for payoff in payoffs]) + shifts[:, None]
    sds = np.sqrt([payoff.variances for payoff in payoffs])
    rewards = _draw_rewards(means, sds, trial_count, rng)
    return tuple(
        Round(
            phase=phase,
            number=i + 1,
            time_condition=time_condition,
            deadline_ms=design.deadlines_ms[time_condition],
            payoff_condition=payoff_condition,
            payoff=payoffs[i],
            shift=float(shifts[i]),
            arm_of_key=tuple(arm_of_key[i]),
            rewards=rewards[i],
            sign_index=signs[i],
        )
        for i, (time_condition, payoff_condition) in enumerate(cells)
    )


def _draw_rewards(
    means: np.ndarray, sds: np.ndarray, trial_count: int, rng: np.random.RandomState
) -> np.ndarray:
    """Draw rounded normal rewards of shape (rounds, trials, arms), resampling those below 1."""
    mean, sd = (np.repeat(values[:, None], trial_count, axis=1) for values in (means, sds))
    rewards = np.zeros(mean.shape, dtype=np.int64)
    while (mask := rewards < 1).any():
        rewards[mask] = np.rint(mean[mask] + sd[mask] * rng.standard_normal(mask.sum()))
    rewards.flags.writeable = False
    return rewards
