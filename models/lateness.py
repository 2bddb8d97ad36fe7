"""Predict RTs and late rates at any deadline from a pilot's RTs. The method is ours.

Participants respond faster under a deadline, so each one's RT quantiles are interpolated between
the nearest observed deadlines. No RT distribution is assumed. The rate of adaptation is unknown, so
every result is pooled over many pressure curves.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import special, stats

from models.pressure import PressureCurve

QUANTILE_COUNT = 400
# With one time condition, the fall in log RT at full pressure is assumed to lie from 0 to this.
MAX_LOG_SPEEDUP = 1.2

# A participant's late rate is Φ(z), with z ~ N(mean, sd²) over participants. These are the grids.
_Z = np.linspace(-8, 8, 161)
_MEANS = np.linspace(-6, 6, 121)
_SDS = np.geomspace(0.1, 3, 24)


@dataclass(frozen=True)
class RtQuantiles:
    """A pilot's RTs, with the time conditions sorted by deadline."""

    deadlines_ms: np.ndarray  # inf for no deadline
    log_rt: np.ndarray  # (participants, conditions, QUANTILE_COUNT)
    trial_counts: np.ndarray  # (participants, conditions)


def compute_log_quantiles(rt_ms: np.ndarray) -> np.ndarray:
    """Compute rows of `RtQuantiles.log_rt` from the RTs along the last axis."""
    indices = (get_midpoint_levels(QUANTILE_COUNT) * rt_ms.shape[-1]).astype(int)
    return np.log(np.maximum(np.sort(rt_ms)[..., indices], 1.0))


def get_midpoint_levels(count: int) -> np.ndarray:
    """Return the midpoints of `count` equal subintervals of (0, 1)."""
    return (np.arange(count) + 0.5) / count


def draw_pressure_curves(
    observed: RtQuantiles, count: int, rng: np.random.Generator
) -> list[PressureCurve]:
    """Draw curves with a steepness of 1 to 4 that halve at 1 to 6 times the typical RT."""
    typical_ms = np.exp(observed.log_rt[:, -1].mean())  # under the longest deadline
    return [
        PressureCurve(typical_ms * 6**half, 1 + 3 * steepness, extrapolation)
        for half, steepness, extrapolation in stats.qmc.LatinHypercube(3, seed=rng).random(count)
    ]


def compute_condition_weights(
    deadlines_ms: np.ndarray, deadline_ms: float, curve: PressureCurve
) -> np.ndarray:
    """Compute each observed condition's weight at `deadline_ms`, by interpolation in pressure."""
    target, knots = -curve.compute_pressure(deadline_ms), -curve.compute_pressure(deadlines_ms)
    return np.array([np.interp(target, knots, indicator) for indicator in np.eye(len(knots))])


def predict_log_quantiles(
    observed: RtQuantiles, deadline_ms: float, curve: PressureCurve
) -> np.ndarray:
    """Predict the log RT quantiles at `deadline_ms`, of shape (participants, QUANTILE_COUNT)."""
    deadlines_ms, pressure = observed.deadlines_ms, curve.compute_pressure
    log_rt = compute_condition_weights(deadlines_ms, deadline_ms, curve) @ observed.log_rt
    nearest_ms = np.clip(deadline_ms, deadlines_ms[0], deadlines_ms[-1])
    if nearest_ms == deadline_ms:
        return log_rt
    slope = MAX_LOG_SPEEDUP * curve.extrapolation
    if len(deadlines_ms) > 1:
        log_speedup = (observed.log_rt[:, -1] - observed.log_rt[:, 0]).mean()
        slope = log_speedup / (pressure(deadlines_ms[0]) - pressure(deadlines_ms[-1]))
        slope *= 3 ** (2 * curve.extrapolation - 1)  # from 1/3 to 3 times the observed slope
    change = slope * (pressure(nearest_ms) - pressure(deadline_ms))
    # RTs never change by a larger factor than the deadline does.
    limit = abs(np.log(deadline_ms / nearest_ms)) if np.isfinite(nearest_ms) else MAX_LOG_SPEEDUP
    return log_rt + np.clip(change, -limit, limit)


@dataclass(frozen=True)
class LateRateDistribution:
    """Draws of the population mean and SD of the probit of a participant's late rate."""

    mean: np.ndarray
    sd: np.ndarray

    def compute_mean_rate(self) -> np.ndarray:
        return special.ndtr(self.mean / np.hypot(1, self.sd))

    def compute_quantile(self, level: np.ndarray | float) -> np.ndarray:
        """Compute the late rate at the quantile `level` of participants."""
        return special.ndtr(self.mean + special.ndtri(level) * self.sd)


def sample_late_rates(
    rate: np.ndarray, trial_counts: np.ndarray, uniform: np.ndarray
) -> LateRateDistribution:
    """Sample the posterior once per element of `uniform`, given each participant's late `rate`.

    The model is binomial within participants and probit-normal between them. Unlike a bootstrap, it
    allows for rare slow participants whom a small pilot misses, and for a pilot with no late trial.
    """
    mean, sd, log_prior, z_probabilities = _build_grid()
    late_counts, totals = (rate * trial_counts)[:, None], trial_counts[:, None]
    log_p = late_counts * special.log_ndtr(_Z) + (totals - late_counts) * special.log_ndtr(-_Z)
    likelihood = np.exp(log_p - log_p.max(axis=1, keepdims=True)) @ z_probabilities
    log_posterior = log_prior + np.log(likelihood + 1e-300).sum(axis=0)
    cumulative = np.cumsum(np.exp(log_posterior - log_posterior.max()))
    indices = np.searchsorted(cumulative, np.append(uniform, 0.5) * cumulative[-1])
    mean, sd = mean[indices], sd[indices]
    # The population may not be probit-normal, so shift the posterior median to the observed rate.
    observed_rate = (rate.mean() * trial_counts.sum() + 1 / 3) / (trial_counts.sum() + 2 / 3)
    scale = np.hypot(1, sd)
    mean += (special.ndtri(observed_rate) - mean[-1] / scale[-1]) * scale
    return LateRateDistribution(mean[:-1], sd[:-1])


@cache
def _build_grid() -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return each grid point's mean, SD, log prior and distribution of z, sorted by mean rate."""
    mean, sd = (axis.ravel() for axis in np.meshgrid(_MEANS, _SDS))
    order = np.argsort(LateRateDistribution(mean, sd).compute_mean_rate())
    mean, sd = mean[order], sd[order]
    # mean ~ N(0, 3); sd is log-normal with median 0.7, and 95% of it within a factor of 4.
    log_prior = -0.5 * (mean / 3) ** 2 - 0.5 * (np.log(sd / 0.7) / 0.7) ** 2
    edges = np.concatenate([[-np.inf], (_Z[1:] + _Z[:-1]) / 2, [np.inf]])
    return mean, sd, log_prior, np.diff(special.ndtr((edges[:, None] - mean) / sd), axis=0)
