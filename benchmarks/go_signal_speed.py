"""Steps per second of the go-signal simulation, against plain Python and vectorised NumPy."""

import math
import random
import time
from collections.abc import Callable
from functools import partial

import joblib
import numpy as np

from models.go_signal.fixed_bound import compute_optimal_threshold
from models.go_signal.simulation import Agent, simulate

AGENT = Agent(snr=1.0, priority=1.0)
DT, ALPHA, BETA, _ = AGENT.gains
DELAY = AGENT.delays.after_correct_s
THRESHOLD = float(compute_optimal_threshold(AGENT.snr, AGENT.delays))
SQRT_SNR, SQRT_DT, ACCELERATION_GAIN, LN2 = (
    math.sqrt(AGENT.snr),
    DT**0.5,
    AGENT.priority * DT**2,
    math.log(2),
)


def simulate_in_python(trial_count: int) -> float:
    gauss, exp, log1p = random.Random(0).gauss, math.exp, math.log1p
    steps = 0
    for _ in range(trial_count):
        k, z, previous_c, previous_g, bits, x, v = 0, 0.0, 0.0, LN2, 0.0, 0.0, 0.0
        while k == 0 or v > 0:
            k += 1
            a = ACCELERATION_GAIN * (THRESHOLD - previous_c)
            z += gauss(SQRT_SNR * DT, SQRT_DT)
            c = 2 * SQRT_SNR * abs(z)
            odds = exp(-c)
            g = log1p(odds)
            bits += max(0.0, previous_g - g - (c - previous_c) * odds / (1 + odds)) / LN2
            projected = x + v + a / 2
            residual = bits / (k * DT + DELAY) - projected
            x, v, previous_c, previous_g = (
                projected + ALPHA * residual,
                v + a + BETA * residual,
                c,
                g,
            )
        steps += k
    return steps


def simulate_in_numpy(trial_count: int) -> float:
    """Step all trials together, in place, dropping the finished ones every 32 steps."""
    rng = np.random.Generator(np.random.SFC64(0))
    z, previous_c, nats, x, v = np.zeros((5, trial_count))
    previous_g, is_active = np.full(trial_count, LN2), np.ones(trial_count, bool)
    k = steps = 0
    while len(z):
        for increment in rng.normal(SQRT_SNR * DT, SQRT_DT, (32, len(z))):
            k += 1
            steps += int(np.count_nonzero(is_active))
            z += increment
            c = np.abs(z)
            c *= 2 * SQRT_SNR
            odds = np.exp(c)
            odds += 1
            g = np.log(odds)
            g -= c
            c_change = c - previous_c
            c_change /= odds
            previous_g -= g
            previous_g -= c_change
            nats += previous_g
            half_acceleration = np.subtract(THRESHOLD, previous_c, out=previous_c)
            half_acceleration *= ACCELERATION_GAIN / 2
            v += half_acceleration
            x += v
            v += half_acceleration
            residual = nats * (ALPHA / (LN2 * (k * DT + DELAY)))
            residual -= ALPHA * x
            x += residual
            residual *= BETA / ALPHA
            v += residual
            is_active &= v > 0
            previous_c, previous_g = c, g
        z, previous_c, previous_g, nats, x, v, is_active = (
            values[is_active] for values in (z, previous_c, previous_g, nats, x, v, is_active)
        )
    return steps


def simulate_in_numba(trial_count: int, threads: int | None = 1) -> float:
    return simulate(AGENT, trial_count, np.random.default_rng(0), threads).time_s.sum() / DT


def measure_speed(
    simulate_steps: Callable[[int], float], trial_count: int, clock: Callable[[], float]
) -> float:
    """Return the best of three runs, in millions of steps per second."""
    best = 0.0
    for _ in range(3):
        start = clock()
        step_count = simulate_steps(trial_count)
        best = max(best, step_count / (clock() - start) / 1e6)
        if abs(step_count * DT / trial_count - 1.3) > 0.15:
            raise RuntimeError("This is not the same model: its mean decision time is not 1.3 s.")
    return best


def main() -> None:
    simulate_in_numba(1)
    cpu = time.process_time
    python = measure_speed(simulate_in_python, 500, cpu)
    numpy_speeds = {
        n: measure_speed(simulate_in_numpy, n, cpu) for n in (1_000, 5_000, 20_000, 50_000)
    }
    rows = {"Plain Python": python} | {f"NumPy, {n:,} trials": v for n, v in numpy_speeds.items()}
    rows["`simulate`, one core"] = measure_speed(simulate_in_numba, 50_000, cpu)
    rows[f"`simulate`, {joblib.cpu_count()} cores (wall clock)"] = measure_speed(
        partial(simulate_in_numba, threads=None), 100_000, time.perf_counter
    )
    best_numpy = max(numpy_speeds.values())
    print("| | Million steps a second | Times Python | Times the best NumPy |\n|-|-|-|-|")
    for name, value in rows.items():
        print(f"| {name} | {value:.1f} | {value / python:.0f} | {value / best_numpy:.2f} |")


if __name__ == "__main__":
    main()
