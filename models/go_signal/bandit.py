"""A go-signal agent for the bandit. This is our extension; neither paper has it.

On each trial the agent draws a value for each arm from its BMT posterior, and one accumulator for
each arm drifts at that value. Its confidence is the log odds that the leading arm is the best, and
it stops by the go signal. A deadline acts through the optimal threshold alone, so it has no
effect at λ = 0. A late choice is still made.
"""

import functools
import math
from dataclasses import dataclass

import numba
import numpy as np
from scipy.special import ndtr

from models.bmt import Bmt
from models.go_signal import update
from models.go_signal.update import Filter
from models.learning import predictors
from models.learning.state import create_state, reset_state, specialise_kernel, update_state
from models.numerics.kernels import inline_scalar
from models.numerics.vector_math import exp

# Bandit choices are much faster than the paper's, so the same gains act on a tenth of the step.
GAINS = Filter(step_s=1e-4, cap_s=10.0)
PREDICTORS = (predictors.MEAN, predictors.UNCERTAINTY, predictors.REPEAT)
MEAN, UNCERTAINTY, REPEAT = range(len(PREDICTORS))  # their columns in the learner's state


@dataclass(frozen=True)
class BanditParameters:
    """The defaults approximate the published RTs and repeat rates."""

    snr: float = 5.0  # per second, for two arms that differ by one prior SD
    priority: float = 1000.0  # λ; a tenth of the step needs a larger λ for the same effect
    repeat: float = 0.7  # the starting bias towards the previous arm, in log odds
    t0_ms: float = 70.0  # the median non-decision time
    t0_log_sd: float = 0.4  # the SD of its logarithm
    feedback_ms: float = 400.0  # from a response to the next trial
    late_cost: float = 4.0  # the cost of a late choice, in units of the cost of a suboptimal arm
    timing_log_sd: float = 0.3  # the SD of the agent's estimate of log elapsed time


def simulate_rounds(
    rewards: np.ndarray,
    deadline_ms: np.ndarray,
    parameters: BanditParameters,
    bmt: Bmt,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Return each trial's arm (from 0) and RT in ms, both of shape (rounds, trials).

    `rewards` has shape (rounds, trials, arms). A round with no deadline has NaN, None or infinity.
    """
    rewards = np.array(rewards, float)
    deadlines = np.nan_to_num(np.array(deadline_ms, float), nan=np.inf, posinf=np.inf)
    unique_deadlines, deadline_index = np.unique(
        np.broadcast_to(deadlines, len(rewards)), return_inverse=True
    )
    thresholds = np.array(
        [compute_optimal_threshold(d, rewards.shape[2], parameters) for d in unique_deadlines]
    )[deadline_index]
    kernel = specialise_kernel(_simulate_choices, bmt, PREDICTORS, error_model="numpy")
    arms, steps = kernel(
        rewards,
        thresholds,
        (
            math.sqrt(parameters.snr),
            float(parameters.priority),
            float(parameters.repeat),
            (parameters.t0_ms + parameters.feedback_ms) / 1000,
        ),
        bmt.stack_parameters(len(rewards)),
        GAINS,
        rng,
    )
    return arms, 1000 * GAINS.step_s * steps + parameters.t0_ms * rng.lognormal(
        0, parameters.t0_log_sd, arms.shape
    )


@functools.lru_cache(maxsize=1024)
def compute_optimal_threshold(
    deadline_ms: float, arm_count: int, parameters: BanditParameters
) -> float:
    """Return the confidence that maximises (P(best arm) - late_cost × P(late)) / time.

    This is Eq. 11 with the penalty on lateness, for arms drawn from the prior.
    """
    thresholds, accuracy, unit_times = _tabulate_fixed_bounds(arm_count)
    rt_ms = parameters.t0_ms + 1000 * unit_times / parameters.snr
    late_probability = ndtr(
        np.log(rt_ms / deadline_ms + 1e-300) / max(parameters.timing_log_sd, 1e-9)
    ).mean(axis=0)
    rate = (accuracy - parameters.late_cost * late_probability) / (
        rt_ms.mean(axis=0) + parameters.feedback_ms
    )
    # If every rate is negative, the maximum would be at the slowest threshold.
    best = thresholds[np.argmax(rate) if rate.max() > 0 else 0]
    # A threshold below the starting bias would repeat one arm regardless of its rewards.
    return max(float(best), parameters.repeat - math.log(arm_count - 1))


@functools.cache
def _tabulate_fixed_bounds(arm_count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return thresholds, the accuracy at each, and first-passage time quantiles at SNR 1."""
    thresholds = np.linspace(-math.log(arm_count - 1), 4.0, 200)
    correct, times = _simulate_first_passages(thresholds, arm_count, 4000, np.random.default_rng(0))
    accuracy = np.polynomial.Polynomial.fit(thresholds, correct.mean(axis=0), 5)(thresholds)
    return thresholds, accuracy, np.quantile(times, (np.arange(100) + 0.5) / 100, axis=0)


@inline_scalar
def _find_leading_arm(log_odds: np.ndarray) -> tuple[int, float]:
    """Return the arm with the most evidence, and the log odds that it is the best."""
    leading_arm = 0
    for arm in range(len(log_odds)):
        leading_arm = arm if log_odds[arm] > log_odds[leading_arm] else leading_arm
    odds_against = 1e-300
    for arm in range(len(log_odds)):
        odds_against += (
            0.0 if arm == leading_arm else math.exp(log_odds[arm] - log_odds[leading_arm])
        )
    return leading_arm, -math.log(odds_against)


@numba.njit(cache=True, error_model="numpy")
def _simulate_first_passages(
    thresholds: np.ndarray, arm_count: int, trial_count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    correct, times = np.empty((2, trial_count, len(thresholds)))
    step = 0.01
    for trial in range(trial_count):
        values, log_odds = rng.standard_normal(arm_count), np.zeros(arm_count)
        best, reached_count, time = values.argmax(), 0, 0.0
        while reached_count < len(thresholds):
            time += step
            for arm in range(arm_count):
                noise = rng.standard_normal()
                log_odds[arm] = update.step_evidence(log_odds[arm], values[arm], noise, step)
            leading_arm, confidence = _find_leading_arm(log_odds)
            while reached_count < len(thresholds) and confidence >= thresholds[reached_count]:
                correct[trial, reached_count], times[trial, reached_count] = (
                    leading_arm == best,
                    time,
                )
                reached_count += 1
    return correct, times


def _simulate_choices(
    rewards: np.ndarray,
    thresholds: np.ndarray,
    agent: tuple[float, float, float, float],
    learner_parameters: np.ndarray,
    gains: Filter,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    sqrt_snr, priority, repeat, delay_s = agent
    round_count, trial_count, arm_count = rewards.shape
    arms, steps = np.empty((2, round_count, trial_count), np.int64)
    beliefs = create_state(arm_count)
    unit_step, max_steps = sqrt_snr**2 * gains.step_s, round(gains.cap_s / gains.step_s)
    for round_index in range(round_count):
        parameters = learner_parameters[round_index]
        prior_mean, prior_variance = parameters[0], parameters[1]
        reset_state(beliefs, parameters)
        for trial in range(trial_count):
            sampled_means = beliefs[:, MEAN] + beliefs[:, UNCERTAINTY] * rng.standard_normal(
                arm_count
            )
            values = (sampled_means - prior_mean) / math.sqrt(prior_variance)
            log_odds = repeat * beliefs[:, REPEAT]
            leading_arm, previous_confidence = _find_leading_arm(log_odds)
            surprisal, total_bits, signal, velocity = (
                math.log1p(exp(-previous_confidence)),
                0.0,
                0.0,
                0.0,
            )
            for step in range(1, max_steps + 1):
                for arm in range(arm_count):
                    noise = rng.standard_normal()
                    log_odds[arm] = update.step_evidence(
                        log_odds[arm], values[arm], noise, unit_step
                    )
                leading_arm, confidence = _find_leading_arm(log_odds)
                bits, surprisal = update.compute_information(
                    confidence - previous_confidence, exp(-confidence), surprisal
                )
                total_bits += bits
                rate = update.compute_information_rate(total_bits, step, delay_s, gains)
                confidence_gap, previous_confidence = (
                    thresholds[round_index] - previous_confidence,
                    confidence,
                )
                signal, velocity = update.step_go_signal(
                    signal, velocity, rate, priority, confidence_gap, gains
                )
                if update.has_stopped(velocity):
                    break
            arms[round_index, trial], steps[round_index, trial] = leading_arm, step
            update_state(beliefs, leading_arm, rewards[round_index, trial, leading_arm], parameters)
    return arms, steps
