"""Draws of late rates and RTs at any deadline: measured by a pilot, or assumed."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from models import lateness
from models.lateness import RtQuantiles, get_midpoint_levels, predict_log_quantiles
from models.pressure import DEFAULT_PRESSURE_CURVE, PUBLISHED_DEADLINE_MS

CURVE_COUNT, DRAW_COUNT = 32, 1600
SLOWEST_QUANTILE = 0.9  # of participants' late rates: where "the slowest tenth" begins
PARTICIPANT_QUANTILES = get_midpoint_levels(50)
RT_PERCENTILES = (10, 50, 90)
# Prior SDs on log scales, with no pilot: of the participants' speed, of that speed per e-fold
# from the published deadline, and of the spread of their RTs.
SPEED_PRIOR_SD, ADAPTATION_PRIOR_SD, SPREAD_PRIOR_SD = 0.15, 0.2, 0.2
_PUBLISHED_LOG_RT_SD = 0.5  # between participants
PRIOR_DF = 2  # the degrees of freedom of the bundled SD, when it is pooled with a pilot's


@dataclass(frozen=True)
class LateRateDraws:
    overall: np.ndarray  # (draws,)
    slowest: np.ndarray  # (draws,)
    quantiles: np.ndarray  # (draws, PARTICIPANT_QUANTILES)


def pool_sd(sd: np.ndarray | float, n: int, prior_sd: np.ndarray | float) -> np.ndarray:
    """Pool the `sd` of `n` participants with `prior_sd`, for `n - 1 + PRIOR_DF` degrees."""
    return np.sqrt(((n - 1) * sd**2 + PRIOR_DF * prior_sd**2) / (n - 1 + PRIOR_DF))


def draw_mean_errors(n: int, seed: int) -> np.ndarray:
    """Return stratified Student's t errors of a mean of `n`, in SDs, shuffled by `seed`."""
    errors = stats.t.ppf(get_midpoint_levels(DRAW_COUNT), n - 1 + PRIOR_DF) / np.sqrt(n)
    return np.random.default_rng(seed).permutation(errors)


def compute_sample_sd(values: np.ndarray) -> np.ndarray:
    """Return the SD over the last axis; 0 for a single value."""
    return values.std(axis=-1, ddof=min(values.shape[-1] - 1, 1))


class MeasuredTiming:
    """A pilot's RTs, with the uncertainty from its size and the unknown pressure curve."""

    def __init__(self, rts: RtQuantiles, seed: int) -> None:
        rng, n = np.random.default_rng(seed), len(rts.log_rt)
        self.rts, self._errors = rts, draw_mean_errors(n, seed)
        self.curves = lateness.draw_pressure_curves(rts, CURVE_COUNT, rng)
        levels = get_midpoint_levels(DRAW_COUNT).reshape(-1, CURVE_COUNT)
        self._uniform = rng.permuted(levels, axis=1).T
        # The Bayesian bootstrap of a quantile: the ranks that may lie at SLOWEST_QUANTILE.
        ranks = stats.binom.ppf(get_midpoint_levels(len(levels)), n - 1, SLOWEST_QUANTILE)
        self._ranks = ranks.astype(int)

    def draw_late_rates(self, deadline_ms: float) -> LateRateDraws:
        draws = []
        for curve, uniform in zip(self.curves, self._uniform, strict=True):
            log_rt = predict_log_quantiles(self.rts, deadline_ms, curve)
            weights = lateness.compute_condition_weights(self.rts.deadlines_ms, deadline_ms, curve)
            rates = (log_rt > np.log(deadline_ms)).mean(axis=1)
            posterior = lateness.sample_late_rates(rates, self.rts.trial_counts @ weights, uniform)
            slowest = posterior.compute_quantile(SLOWEST_QUANTILE)
            slowest = _take_envelope(slowest, np.sort(rates)[self._ranks])
            quantiles = posterior.compute_quantile(PARTICIPANT_QUANTILES[:, None]).T
            draws.append((posterior.compute_mean_rate(), slowest, quantiles))
        return LateRateDraws(*map(np.concatenate, zip(*draws, strict=True)))

    def draw_rts_ms(self, deadline_ms: float) -> np.ndarray:
        """Draw the mean RT, then its RT_PERCENTILES: shape (4, draws)."""
        draws = []
        for curve, errors in zip(self.curves, self._errors.reshape(CURVE_COUNT, -1), strict=True):
            log_rt = predict_log_quantiles(self.rts, deadline_ms, curve)
            sd = compute_sample_sd(_summarise_log_rt(log_rt, axis=1))
            sd = pool_sd(sd, len(log_rt), _PUBLISHED_LOG_RT_SD)
            draws.append(_summarise_log_rt(log_rt)[:, None] + sd[:, None] * errors)
        return np.exp(np.concatenate(draws, axis=1))


class AssumedTiming:
    """Agents' log RTs, shifted and scaled by draws from the priors above."""

    def __init__(self, rts: RtQuantiles, seed: int) -> None:
        self.rts = rts
        # Antithetic draws, so that the median is the agents' own behaviour.
        half = stats.norm.ppf(stats.qmc.LatinHypercube(2, seed=seed).random(DRAW_COUNT // 16))
        self._speed, spread = np.concatenate([half, -half]).T
        self._scale = np.exp(SPREAD_PRIOR_SD * spread)

    def _compute_shift(self, deadline_ms: float) -> np.ndarray:
        distance = abs(np.log(deadline_ms / PUBLISHED_DEADLINE_MS)) if deadline_ms < np.inf else 0
        return self._speed * np.hypot(SPEED_PRIOR_SD, ADAPTATION_PRIOR_SD * min(distance, 1))

    def draw_late_rates(self, deadline_ms: float) -> LateRateDraws:
        log_rt = predict_log_quantiles(self.rts, deadline_ms, DEFAULT_PRESSURE_CURVE)
        threshold = np.log(deadline_ms) - self._compute_shift(deadline_ms)
        in_time_counts = [
            np.searchsorted(row - row.mean(), (threshold - row.mean()) / self._scale, "right")
            for row in log_rt
        ]
        rates = 1 - np.array(in_time_counts) / log_rt.shape[1]
        slowest, quantiles = (
            np.quantile(rates, q, 0).T for q in (SLOWEST_QUANTILE, PARTICIPANT_QUANTILES)
        )
        return LateRateDraws(*(x.repeat(8, axis=0) for x in (rates.mean(0), slowest, quantiles)))

    def draw_rts_ms(self, deadline_ms: float) -> np.ndarray:
        """Draw the mean RT, then its RT_PERCENTILES: shape (4, draws)."""
        log_rt = predict_log_quantiles(self.rts, deadline_ms, DEFAULT_PRESSURE_CURVE)
        centre = log_rt.mean(axis=1, keepdims=True)
        knots = np.quantile(self._scale, [0, 0.25, 0.5, 0.75, 1])
        at_knots = np.array([_summarise_log_rt(centre + x * (log_rt - centre)) for x in knots])
        scaled = np.array([np.interp(self._scale, knots, values) for values in at_knots.T])
        return np.exp(scaled + self._compute_shift(deadline_ms)).repeat(8, axis=1)


def _take_envelope(modelled: np.ndarray, empirical: np.ndarray) -> np.ndarray:
    """Take the more extreme draw at each rank, since outliers do not fit the probit-normal."""
    draws, half = np.sort([modelled, empirical]), len(empirical) // 2
    return np.append(draws.min(axis=0)[:half], draws.max(axis=0)[half:])


def _summarise_log_rt(log_rt: np.ndarray, axis: int | None = None) -> np.ndarray:
    mean = np.log(np.exp(log_rt).mean(axis=axis))
    return np.array([mean, *np.percentile(log_rt, RT_PERCENTILES, axis=axis)])
