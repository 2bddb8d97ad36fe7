"""Learning across trials, in which SNR grows with the time spent deliberating (Fig. 4)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from models.go_signal import fixed_bound
from models.go_signal.simulation import Agent, simulate
from models.go_signal.update import Delays, FloatOrArray

# A go-signal agent's λ, or a fixed-bound agent's threshold as a function of SNR and the delays.
Policy = float | Callable[[FloatOrArray, Delays], FloatOrArray]


@dataclass(frozen=True)
class LearningRule:
    """SNR approaches a ceiling exponentially. The paper gives no rule; this one is ours."""

    start_snr: float = 0.01
    ceiling_snr: float = 10.0
    time_constant_s: float = 2000.0

    def update_snr(self, snr: FloatOrArray, time_s: FloatOrArray) -> FloatOrArray:
        return self.ceiling_snr - (self.ceiling_snr - snr) * np.exp(-time_s / self.time_constant_s)


class LearningRuns(NamedTuple):
    """Each field has shape (trials, runs)."""

    snr: np.ndarray
    time_s: np.ndarray  # the decision time
    error_probability: np.ndarray  # given the confidence at the decision
    clock_s: np.ndarray  # at the end of the trial's delays
    capped: np.ndarray

    def interpolate_reward(self, clock_s: np.ndarray) -> np.ndarray:
        """Return each run's expected cumulative reward at `clock_s`: shape (runs, times)."""
        totals = np.pad((1 - self.error_probability).cumsum(axis=0), ((1, 0), (0, 0)))
        ends_s = np.pad(self.clock_s, ((1, 0), (0, 0)))
        return np.array([np.interp(clock_s, *run) for run in zip(ends_s.T, totals.T, strict=True)])


def simulate_learning(
    policy: Policy,
    rule: LearningRule,
    delays: Delays,
    trial_count: int,
    run_count: int,
    rng: np.random.Generator,
) -> LearningRuns:
    """Simulate independent learners, whose thresholds follow their current SNR."""
    snrs, times_s, confidences, durations_s, capped = np.zeros((5, trial_count, run_count))
    snr, error_rate = np.full(run_count, float(rule.start_snr)), None
    for trial in range(trial_count):
        if callable(policy):
            confidence = policy(snr, delays)
            time_s, correct = fixed_bound.simulate_decisions(confidence, snr, rng)
        else:
            agent = Agent(snr, policy, delays, error_rate=error_rate)
            time_s, correct, confidence, capped[trial] = simulate(agent, run_count, rng, threads=1)
            error_rate = fixed_bound.compute_error_rate(confidence).mean()
        snrs[trial], times_s[trial], confidences[trial] = snr, time_s, confidence
        durations_s[trial] = time_s + delays.compute_mean_s(~correct)
        snr = rule.update_snr(snr, time_s)
    clock_s = durations_s.cumsum(axis=0)
    return LearningRuns(
        snrs, times_s, fixed_bound.compute_error_rate(confidences), clock_s, capped > 0
    )
