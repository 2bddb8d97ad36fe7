"""Trace one trial step by step, or simulate many in vectorised batches."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import joblib
import numba
import numpy as np

from models.go_signal import fixed_bound, update
from models.go_signal.update import DEFAULT_FILTER, Delays, Filter, FloatOrArray
from models.numerics.kernels import inline_scalar
from models.numerics.vector_math import exp

BATCH_SIZE = 1024  # trials stepped together; their state stays in the processor's cache
VECTOR_WIDTH = 16  # whole vectors are stepped, because a remainder loop does not vectorise


@dataclass(frozen=True)
class Agent:
    """A go-signal decision maker.

    Parameters
    ----------
    snr
        Drift² / variance, per second. For `simulate`, it may hold one value per trial.
    priority
        The reward priority λ, at least 0.
    delays
        The non-decision time and the response-to-stimulus intervals.
    gains
        The filter's gains, time step and maximum decision time.
    error_rate
        The weight of the delay after an error in the information rate. By default, the error
        rate of this agent, estimated by simulation.
    """

    snr: FloatOrArray
    priority: float
    delays: Delays = field(default_factory=Delays)
    gains: Filter = DEFAULT_FILTER
    error_rate: float | None = None

    def __post_init__(self) -> None:
        delays_s = np.array([self.delays.after_correct_s, self.delays.after_error_s])
        positive_values = np.concatenate([np.ravel(self.snr), delays_s, self.gains])
        if not (
            np.all(positive_values > 0)
            and np.all(positive_values < np.inf)
            and 0 <= self.priority < np.inf
        ):
            raise ValueError(
                "`snr`, `delays` and `gains` must be finite and above 0, and `priority` finite "
                f"and at least 0; got {self}."
            )


class Trials(NamedTuple):
    time_s: np.ndarray  # the decision time
    correct: np.ndarray
    confidence: np.ndarray  # at the decision
    capped: np.ndarray  # the stop rule had not fired by `cap_s`


class Trace(NamedTuple):
    """Every quantity of Fig. 1 after each step."""

    time_s: np.ndarray
    evidence: np.ndarray
    confidence: np.ndarray
    total_bits: np.ndarray
    rate: np.ndarray
    signal: np.ndarray
    velocity: np.ndarray

    @property
    def stop(self) -> int | None:
        """The index of the first step that meets the stop rule, or None."""
        stopped = np.flatnonzero(update.has_stopped.py_func(self.velocity))
        return int(stopped[0]) if len(stopped) else None


def trace(agent: Agent, noise: np.ndarray) -> Trace:
    """Trace one trial, continuing past its decision.

    Parameters
    ----------
    agent
        The decision maker, with a scalar `snr`.
    noise
        One standard normal draw per step.

    Returns
    -------
    One array per quantity, each as long as `noise`; `stop` indexes the decision.
    """
    steps = _trace_trial(
        np.array(noise, float),
        _build_constants(_resolve_error_rate(agent), 1),
        _convert_to_floats(agent.gains),
    )
    return Trace(agent.gains.step_s * np.arange(1, len(noise) + 1), *steps)


def simulate(
    agent: Agent, n_trials: int, rng: np.random.Generator, threads: int | None = None
) -> Trials:
    """Simulate independent trials.

    Parameters
    ----------
    agent
        The decision maker.
    n_trials
        The number of trials.
    rng
        The source of each batch's seed.
    threads
        The number of threads; by default, one per core. Results do not depend on it.

    Returns
    -------
    `time_s` (without t0), `correct`, `confidence` and `capped`, each of length `n_trials`.
    """
    constants = _build_constants(_resolve_error_rate(agent), n_trials)
    starts = range(0, max(n_trials, 1), BATCH_SIZE)

    def run_batch(start: int, seed: int) -> np.ndarray:
        batch_rng = np.random.Generator(np.random.SFC64(seed))
        return _simulate_batch(
            constants[:, start : start + BATCH_SIZE].copy(),
            _convert_to_floats(agent.gains),
            batch_rng,
        )

    with ThreadPoolExecutor(threads or joblib.cpu_count()) as pool:
        map_batches = map if threads == 1 or len(starts) == 1 else pool.map
        batches = list(map_batches(run_batch, starts, rng.integers(2**63, size=len(starts))))
    steps, evidence, confidence, capped = np.concatenate(batches, axis=1)
    return Trials(steps * agent.gains.step_s, evidence > 0, confidence, capped > 0)


def _resolve_error_rate(agent: Agent) -> Agent:
    """Fill in `error_rate` by fixed-point iteration, since it sets the mean delay."""
    if agent.error_rate is not None:
        return agent
    resolved = replace(agent, error_rate=0.25)
    for n_trials in (256, 256, 4096) if agent.delays.is_asymmetric else ():
        mean_agent = replace(resolved, snr=np.mean(agent.snr))
        trials = simulate(mean_agent, n_trials, np.random.default_rng(0), threads=1)
        resolved = replace(
            agent, error_rate=fixed_bound.compute_error_rate(trials.confidence).mean()
        )
    return resolved


def _convert_to_floats(gains: Filter) -> Filter:
    return Filter(*map(float, gains))


def _build_constants(agent: Agent, n_trials: int) -> np.ndarray:
    """Return rows of √SNR, c_op, λ and the mean delay, with one column per trial."""
    threshold = fixed_bound.compute_optimal_threshold(agent.snr, agent.delays)
    rows = (
        np.sqrt(agent.snr),
        threshold,
        agent.priority,
        agent.delays.compute_mean_s(agent.error_rate),
    )
    return np.array([np.broadcast_to(row, n_trials) for row in rows], float)


# The rows of a batch's state. Each column is a trial that is still undecided.
SQRT_SNR, THRESHOLD, PRIORITY, DELAY, TRIAL, NOISE = range(6)
(
    EVIDENCE,
    CONFIDENCE,
    PREVIOUS_CONFIDENCE,
    ERROR_ODDS,
    SURPRISAL,
    TOTAL_BITS,
    RATE,
    SIGNAL,
    VELOCITY,
) = range(6, 15)
ROW_COUNT = 15
# A constant stride lets the compiler prove that rows do not alias.
ROW_STRIDE = BATCH_SIZE + 8


@inline_scalar
def _create_state(constants: np.ndarray) -> np.ndarray:
    state = np.zeros((ROW_COUNT, ROW_STRIDE))
    for trial in range(constants.shape[1]):
        for row in range(TRIAL):
            state[row, trial] = constants[row, trial]
        state[TRIAL, trial] = trial
        state[SURPRISAL, trial] = np.log(2)
    return state


@inline_scalar
def _step_trials(state: np.ndarray, active_count: int, step: int, gains: Filter) -> tuple[int, int]:
    """Step the active trials, and return the first and last index that stop.

    Each loop vectorises, and short loop bodies allow instruction-level parallelism.
    """
    for j in range(active_count):
        sqrt_snr = state[SQRT_SNR, j]
        evidence = update.step_evidence(state[EVIDENCE, j], sqrt_snr, state[NOISE, j], gains.step_s)
        state[EVIDENCE, j], state[PREVIOUS_CONFIDENCE, j] = evidence, state[CONFIDENCE, j]
        state[CONFIDENCE, j] = update.compute_confidence(evidence, sqrt_snr)
        state[ERROR_ODDS, j] = exp(-state[CONFIDENCE, j])
    for j in range(active_count):
        confidence_change = state[CONFIDENCE, j] - state[PREVIOUS_CONFIDENCE, j]
        bits, state[SURPRISAL, j] = update.compute_information(
            confidence_change, state[ERROR_ODDS, j], state[SURPRISAL, j]
        )
        state[TOTAL_BITS, j] += bits
    first, last = active_count, -1
    for j in range(active_count):
        rate = update.compute_information_rate(state[TOTAL_BITS, j], step, state[DELAY, j], gains)
        confidence_gap = state[THRESHOLD, j] - state[PREVIOUS_CONFIDENCE, j]
        state[SIGNAL, j], state[VELOCITY, j] = update.step_go_signal(
            state[SIGNAL, j], state[VELOCITY, j], rate, state[PRIORITY, j], confidence_gap, gains
        )
        state[RATE, j] = rate
        stopped = update.has_stopped(state[VELOCITY, j])
        first, last = min(first, j if stopped else active_count), max(last, j if stopped else -1)
    return first, last


@numba.njit(cache=True, error_model="numpy")
def _trace_trial(noise: np.ndarray, constants: np.ndarray, gains: Filter) -> np.ndarray:
    state = _create_state(constants)
    output_rows = (EVIDENCE, CONFIDENCE, TOTAL_BITS, RATE, SIGNAL, VELOCITY)
    output = np.empty((len(output_rows), len(noise)))
    for step in range(len(noise)):
        state[NOISE, 0] = noise[step]
        _step_trials(state, 1, step + 1, gains)
        for index, row in enumerate(output_rows):
            output[index, step] = state[row, 0]
    return output


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _simulate_batch(constants: np.ndarray, gains: Filter, rng: np.random.Generator) -> np.ndarray:
    """Return rows of step count, final evidence, final confidence and the capped flag."""
    state = _create_state(constants)
    active_count = constants.shape[1]
    output = np.empty((4, active_count))
    step, max_steps = 0, round(gains.cap_s / gains.step_s)
    state[VELOCITY, active_count:] = np.nan  # padding columns are stepped, but never stop
    while active_count > 0:
        step += 1
        for j in range(active_count):
            state[NOISE, j] = rng.standard_normal()
        first, last = _step_trials(
            state, -(-active_count // VECTOR_WIDTH) * VECTOR_WIDTH, step, gains
        )
        if step >= max_steps:
            first, last = 0, active_count - 1
        for j in range(last, first - 1, -1):
            stopped = update.has_stopped(state[VELOCITY, j])
            if stopped or step >= max_steps:
                trial = int(state[TRIAL, j])
                output[0, trial], output[3, trial] = step, not stopped
                output[1, trial], output[2, trial] = state[EVIDENCE, j], state[CONFIDENCE, j]
                active_count -= 1
                for row in range(ROW_COUNT):
                    state[row, j] = state[row, active_count]
                state[VELOCITY, active_count] = np.nan
    return output
