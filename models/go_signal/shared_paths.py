"""Stopping times of many agents that share one evidence path, for the simulated likelihood."""

import numba
import numpy as np

from models.go_signal import update
from models.go_signal.update import Filter
from models.numerics.kernels import inline_scalar
from models.numerics.vector_math import exp

# The rows of the state. Each column is an agent that is still undecided.
THRESHOLD, PRIORITY, DELAY, AGENT, SIGNAL, VELOCITY = range(6)
MAX_AGENTS = 328
# The rows of a chunk of one path. Its first column is the last of the previous chunk.
EVIDENCE, CONFIDENCE, ERROR_ODDS, TOTAL_BITS = range(4)
CHUNK_SIZE = 64


@inline_scalar
def _advance_path(path: np.ndarray, noise: np.ndarray, sqrt_snr: float, step_s: float) -> None:
    """Replace `path` by its next chunk. Only the two running sums do not vectorise."""
    for row in range(4):
        path[row, 0] = path[row, CHUNK_SIZE]
    for k in range(CHUNK_SIZE):
        path[EVIDENCE, k + 1] = update.step_evidence(path[EVIDENCE, k], sqrt_snr, noise[k], step_s)
    for k in range(1, CHUNK_SIZE + 1):
        path[CONFIDENCE, k] = update.compute_confidence(path[EVIDENCE, k], sqrt_snr)
        path[ERROR_ODDS, k] = exp(-path[CONFIDENCE, k])
    surprisal = np.log1p(exp(-path[CONFIDENCE, 0]))
    for k in range(1, CHUNK_SIZE + 1):
        confidence_change = path[CONFIDENCE, k] - path[CONFIDENCE, k - 1]
        path[TOTAL_BITS, k], surprisal = update.compute_information(
            confidence_change, path[ERROR_ODDS, k], surprisal
        )
    for k in range(CHUNK_SIZE):
        path[TOTAL_BITS, k + 1] += path[TOTAL_BITS, k]


@inline_scalar
def _step_agents(
    state: np.ndarray,
    active_count: int,
    step: int,
    bits: float,
    previous_confidence: float,
    gains: Filter,
) -> int:
    """Step the active agents' go signals, and count those that stop."""
    stop_count = 0
    for j in range((active_count + 7) & -8):  # whole vectors; padding columns are ignored
        rate = update.compute_information_rate(bits, step, state[DELAY, j], gains)
        confidence_gap = state[THRESHOLD, j] - previous_confidence
        state[SIGNAL, j], state[VELOCITY, j] = update.step_go_signal(
            state[SIGNAL, j], state[VELOCITY, j], rate, state[PRIORITY, j], confidence_gap, gains
        )
        stop_count += update.has_stopped(state[VELOCITY, j]) & (j < active_count)
    return stop_count


@numba.njit(cache=True, error_model="numpy")
def count_decisions(
    sqrt_snrs: np.ndarray,
    constants: np.ndarray,
    bin_ends: np.ndarray,
    path_count: int,
    gains: Filter,
    rng: np.random.Generator,
) -> np.ndarray:
    """Count decisions and expected errors per bin of steps: shape (2, SNRs, agents, bins).

    `constants` has shape (SNRs, 3, agents): c_op, λ and the mean delay. The last bin ends at
    the maximum decision time.
    """
    agent_count, max_steps = constants.shape[2], bin_ends[-1]
    if agent_count > MAX_AGENTS:
        raise ValueError("`constants` has more than MAX_AGENTS columns.")
    counts = np.zeros((2, len(sqrt_snrs), agent_count, len(bin_ends)))
    noise, state, path = (
        np.empty(max_steps + CHUNK_SIZE),
        np.ones((6, MAX_AGENTS)),
        np.empty((4, CHUNK_SIZE + 1)),
    )
    for _ in range(path_count):
        noise_count = 0
        for snr_index, sqrt_snr in enumerate(sqrt_snrs):
            for j in range(agent_count):
                for row in range(AGENT):
                    state[row, j] = constants[snr_index, row, j]
                state[AGENT, j], state[SIGNAL, j], state[VELOCITY, j] = j, 0.0, 0.0
            path[:] = 0.0
            active_count, step, time_bin = agent_count, 0, 0
            while active_count > 0:
                k = step % CHUNK_SIZE + 1
                if k == 1:
                    while noise_count < step + CHUNK_SIZE:
                        noise[noise_count] = rng.standard_normal()
                        noise_count += 1
                    _advance_path(path, noise[step:], sqrt_snr, gains.step_s)
                step += 1
                time_bin += step > bin_ends[time_bin]
                stop_count = _step_agents(
                    state, active_count, step, path[TOTAL_BITS, k], path[CONFIDENCE, k - 1], gains
                )
                if stop_count == 0 and step < max_steps:
                    continue
                for j in range(active_count - 1, -1, -1):
                    if update.has_stopped(state[VELOCITY, j]) or step == max_steps:
                        agent, odds = int(state[AGENT, j]), path[ERROR_ODDS, k]
                        counts[0, snr_index, agent, time_bin] += 1
                        counts[1, snr_index, agent, time_bin] += odds / (1 + odds)
                        active_count -= 1
                        for row in range(6):
                            state[row, j] = state[row, active_count]
    return counts
