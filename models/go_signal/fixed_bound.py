"""The diffusion with a fixed bound, and three rules that set the bound.

A threshold is a confidence: the log odds of a correct choice at the bound. Error rates, decision
times and the optimal performance curve are those of Bogacz et al. (2006).
"""

import numba
import numpy as np
from scipy.optimize.elementwise import find_root
from scipy.special import expit, wrightomega

from models.go_signal.update import Delays, FloatOrArray


def compute_error_rate(threshold: FloatOrArray) -> FloatOrArray:
    return expit(-threshold)


def compute_mean_time_s(threshold: FloatOrArray, snr: FloatOrArray) -> FloatOrArray:
    """Return the mean time to reach the threshold."""
    return threshold * np.tanh(threshold / 2) / (2 * snr)


def compute_reward_rate(
    error_rate: FloatOrArray, time_s: FloatOrArray, delays: Delays
) -> FloatOrArray:
    """Return correct choices per second, at this error rate and mean decision time."""
    return (1 - error_rate) / (time_s + delays.compute_mean_s(error_rate))


def compute_optimal_curve(error_rate: FloatOrArray) -> FloatOrArray:
    """Return the optimal performance curve: decision time over the delay after an error."""
    return 1 / (1 / (error_rate * np.log((1 - error_rate) / error_rate)) + 1 / (1 - 2 * error_rate))


def compute_optimal_threshold(snr: FloatOrArray, delays: Delays) -> FloatOrArray:
    """Return c_op, which maximises reward rate: the root of e^c - 1 + c = 2 SNR D.

    D is the delay after an error. The delay after a correct choice occurs once per reward at any
    threshold, so it does not affect the optimum.
    """
    return np.log(wrightomega(1 + 2 * snr * delays.after_error_s))


def compute_uncertainty_threshold(
    snr: FloatOrArray, delays: Delays, a: float = 0.5
) -> FloatOrArray:
    """Return the threshold that maximises Eq. 12, which multiplies the delays by 1 + a."""
    return compute_optimal_threshold(snr * (1 + a), delays)


def compute_penalty_threshold(snr: FloatOrArray, delays: Delays, q: float = 0.5) -> FloatOrArray:
    """Return the threshold that maximises Eq. 11, in which an error costs q ≥ 0 rewards."""
    root = find_root(
        lambda c, s: compute_implied_penalty(c, s, delays) - q, (0.0, 50.0), args=(snr,)
    )
    return root.x


def compute_implied_uncertainty(
    threshold: FloatOrArray, snr: FloatOrArray, delays: Delays
) -> FloatOrArray:
    """Return the a for which `threshold` is optimal; negative below the reward-rate optimum."""
    return (np.expm1(threshold) + threshold) / (2 * snr * delays.after_error_s) - 1


def compute_implied_penalty(
    threshold: FloatOrArray, snr: FloatOrArray, delays: Delays
) -> FloatOrArray:
    """Return the q for which `threshold` is optimal, from setting Eq. 11's derivative to zero."""
    error_rate = compute_error_rate(threshold)
    error_slope = error_rate * (1 - error_rate)  # minus the slope of the error rate
    time_slope_s = (1 - 2 * error_rate + 2 * threshold * error_slope) / (2 * snr)
    duration_slope_s = time_slope_s - error_slope * (delays.after_error_s - delays.after_correct_s)
    correct_trial_s = compute_mean_time_s(threshold, snr) + delays.after_correct_s
    return duration_slope_s / (error_rate * time_slope_s + error_slope * correct_trial_s) - 1


THRESHOLD_RULES = {
    "reward-rate optimal": compute_optimal_threshold,
    "error penalty": compute_penalty_threshold,
    "temporal uncertainty": compute_uncertainty_threshold,
}


def simulate_decisions(
    threshold: np.ndarray, snr: FloatOrArray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Draw a decision time in seconds and a correctness flag for each threshold.

    The time is a weighted sum of exponential variables (Biane, Pitman & Yor, 2001), so no steps
    are needed. The smallest terms are replaced by their mean.
    """
    bound = threshold / (2 * np.sqrt(snr))
    frequencies = np.pi * (np.arange(50) + 0.5)
    weights_s = 2 * bound[:, None] ** 2 / (frequencies**2 + threshold[:, None] ** 2 / 4)
    deviation_s = (weights_s * (rng.standard_exponential(weights_s.shape) - 1)).sum(axis=1)
    correct = rng.random(len(threshold)) >= compute_error_rate(threshold)
    return compute_mean_time_s(threshold, snr) + deviation_s, correct


@numba.njit(cache=True, error_model="numpy")
def compute_density(time_s: np.ndarray, threshold: float, snr: float) -> np.ndarray:
    """Return the density of decision times, which is the same for correct choices and errors."""
    scale_s = threshold**2 / (4 * snr)
    log_cosh = threshold / 2 + np.log1p(np.exp(-threshold)) - np.log(2)
    density = np.zeros(len(time_s))
    for trial, t in enumerate(time_s):
        if t <= 0:
            continue
        # Without drift there is a series for short times and one for long; both are
        # sums of (-1)^n (2n + 1) exp(-(2n + 1)² decay), and three terms give ten digits.
        u = t / scale_s
        is_short = u < 2 / np.pi
        decay = 1 / (2 * u) if is_short else np.pi**2 * u / 8
        coefficient = np.sqrt(2 / (np.pi * u**3)) if is_short else np.pi / 2
        ratio = np.exp(-8 * decay)
        series = 1 - 3 * ratio + 5 * ratio**3
        density[trial] = np.exp(log_cosh - snr * t / 2 - decay) * coefficient * series / scale_s
    return density
