"""The go-signal model's likelihood, from one simulation that serves every participant.

For given delays, decision times are simulated on a grid of SNR, non-decision time and λ. A spline
through their log quantiles gives the distribution between the nodes. Three things keep it smooth
and cheap: all nodes use common random numbers; one evidence path serves every t0 and λ, which act
only on the filter; and the error probability is computed from the final confidence, not counted.
"""

from dataclasses import dataclass
from functools import cached_property

import numba
import numpy as np
from scipy.interpolate import NdBSpline, PchipInterpolator, make_interp_spline
from scipy.special import expit, logit, ndtr, ndtri

from models.go_signal import fixed_bound
from models.go_signal.shared_paths import count_decisions
from models.go_signal.update import DEFAULT_FILTER, Delays

SNRS = np.logspace(-4, 2, 19)
# The grid holds λ as λ D / √SNR, the ratio of the reward and information terms. Near chance,
# decision times depend on little else, and fall steeply near 10, so nodes are dense there.
SCALED_PRIORITIES = (
    10 ** np.r_[-4, -3, -2.4, -1.9, -1.5:-0.2:0.3, 0:1.5:0.125, 1.5:2.3:0.25, 2.6, 3, 3.6, 4.3, 5]
)
T0_RANGE_S = (0.01, 2.0)
NORMAL_SCORES = np.linspace(-3.2, 3.2, 17)  # the quantiles that are kept, as normal scores
_OFFSET_S = 0.1  # added before taking logs, to smooth that fall
_EARLY_CUTOFF_S = 0.06  # about the filter's lag
_MIN_WEIGHT = 1e-4  # mixture components below this weight are dropped
_MAX_STEPS = round(DEFAULT_FILTER.cap_s / DEFAULT_FILTER.step_s)
# The last step of each histogram bin; bins are about 3% wide.
_BIN_ENDS = np.unique(np.geomspace(1, _MAX_STEPS, 360).round()).astype(np.int64)


@dataclass(frozen=True)
class Grid:
    """The nodes for one task, with axes of SNR, t0 and λ."""

    rsi_s: float
    error_rsi_s: float

    def get_delays(self, t0_s: float) -> Delays:
        return Delays(t0_s, self.rsi_s, self.error_rsi_s)

    @property
    def min_rsi_s(self) -> float:
        return min(self.rsi_s, self.error_rsi_s)

    @cached_property
    def log_delays(self) -> np.ndarray:
        """t0 matters only as part of the delay, so long RSIs need few nodes for it."""
        low, high = np.log(np.add(T0_RANGE_S, self.min_rsi_s))
        return np.linspace(low, high, max(3, 1 + int(np.ceil((high - low) / 0.6))))

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(SNRS), len(self.log_delays), len(SCALED_PRIORITIES)


def simulate_counts(grid: Grid, error_rates: np.ndarray, path_count: int, seed: int) -> np.ndarray:
    """Count decisions and expected errors: shape (2, *grid.shape, bins). Counts are additive.

    `error_rates` weighs the two delays at each node.
    """
    thresholds, priorities, delays_s = np.empty((3, *grid.shape))
    for index, t0_s in enumerate(np.exp(grid.log_delays) - grid.min_rsi_s):
        thresholds[:, index] = fixed_bound.compute_optimal_threshold(
            SNRS[:, None], grid.get_delays(t0_s)
        )
        priorities[:, index] = (
            SCALED_PRIORITIES * np.sqrt(SNRS[:, None]) / grid.get_delays(t0_s).after_correct_s
        )
        delays_s[:, index] = grid.get_delays(t0_s).compute_mean_s(error_rates[:, index])
    constants = np.stack([thresholds, priorities, delays_s], axis=1)
    rng = np.random.Generator(np.random.SFC64(seed))
    agent_constants = constants.reshape(len(SNRS), 3, -1)
    counts = count_decisions(
        np.sqrt(SNRS), agent_constants, _BIN_ENDS, path_count, DEFAULT_FILTER, rng
    )
    return counts.reshape(2, *grid.shape, -1)


def estimate_error_rates(grid: Grid, seed: int) -> np.ndarray:
    """Estimate each node's error rate by fixed-point iteration, since it sets the mean delay."""
    rates = np.full(grid.shape, 0.25)
    for path_count in (50, 250) if grid.rsi_s != grid.error_rsi_s else ():
        rates = simulate_counts(grid, rates, path_count, seed)[1].sum(axis=-1) / path_count
    return rates


def summarise_counts(counts: np.ndarray) -> np.ndarray:
    """Summarise each node as an early and a late component: shape (*grid.shape, 2, values).

    The values are the component's log weight, then its log times and log odds of an error at
    NORMAL_SCORES. Near chance the distribution is bimodal, and quantiles cannot be interpolated
    across the gap, so a logistic function of log time separates the two modes.
    """
    edges_s = DEFAULT_FILTER.step_s * (np.append(0, _BIN_ENDS) + 0.5)
    late_odds = 6 * np.log(edges_s[1:] / _EARLY_CUTOFF_S)
    components = expit([-late_odds, late_odds])
    summary = np.empty((*counts.shape[1:-1], 2, 1 + 2 * len(NORMAL_SCORES)))
    for *node, component in np.ndindex(summary.shape[:-1]):
        node_counts = counts[(slice(None), *node)]
        decisions, errors = node_counts * components[component]
        cdf = np.append(0, decisions.cumsum()) / decisions.sum()
        distance = ndtri((cdf[1:] + cdf[:-1]).clip(1e-9, 2 - 1e-9) / 2) - NORMAL_SCORES[:, None]
        kernel_weights = np.exp(-0.5 * (distance / 0.25) ** 2) + 1e-30
        summary[(*node, component)] = np.r_[
            np.log(decisions.sum() / node_counts[0].sum() + _MIN_WEIGHT / 2),
            np.interp(ndtr(NORMAL_SCORES), cdf, np.log(edges_s + _OFFSET_S)),
            logit((kernel_weights @ errors / (kernel_weights @ decisions)).clip(1e-12, 0.5)),
        ]
    return summary


@dataclass(frozen=True, eq=False)
class LikelihoodTable:
    """The distribution of decision times and choices, anywhere within the grid."""

    grid: Grid
    summary: np.ndarray
    path_count: int

    @cached_property
    def _spline(self) -> NdBSpline:
        values, splines = self.summary, []
        axes = [np.log(SNRS), self.grid.log_delays, np.log(SCALED_PRIORITIES)]
        for axis in (0, 2):
            # A spline would overshoot at the steep fall, so PCHIP first adds midpoints.
            nodes = axes[axis]
            axes[axis] = np.union1d(nodes, (nodes[1:] + nodes[:-1]) / 2)
            values = PchipInterpolator(nodes, values, axis)(axes[axis])
        for axis, nodes in enumerate(axes):
            splines.append(make_interp_spline(nodes, values, min(3, len(nodes) - 1), axis=axis))
            values = np.moveaxis(splines[-1].c, 0, axis)
        return NdBSpline(tuple(s.t for s in splines), values, tuple(s.k for s in splines))

    def compute_densities(
        self, time_s: np.ndarray, snr: float, priority: float, t0_s: float
    ) -> np.ndarray:
        """Return the densities of an error and of a correct choice: shape (2, times)."""
        scaled_priority = min(
            max(priority * (t0_s + self.grid.rsi_s) / snr**0.5, SCALED_PRIORITIES[0]),
            SCALED_PRIORITIES[-1],
        )
        return _compute_mixture_densities(
            time_s, self._spline(np.log([snr, t0_s + self.grid.min_rsi_s, scaled_priority]))
        )


@numba.njit(cache=True, error_model="numpy")
def _compute_mixture_densities(time_s: np.ndarray, components: np.ndarray) -> np.ndarray:
    weights = np.maximum(np.exp(components[:, 0]) - _MIN_WEIGHT, 0.0)
    densities, n = np.zeros((2, len(time_s))), len(NORMAL_SCORES)
    for weight, component in zip(weights, components):  # noqa: B905 (Numba's zip has no `strict`)
        if weight > 0:
            densities += (
                weight
                / weights.sum()
                * _compute_component_densities(time_s, component[1 : 1 + n], component[1 + n :])
            )
    return densities


@numba.njit(cache=True, error_model="numpy")
def _compute_component_densities(
    time_s: np.ndarray, log_times: np.ndarray, log_odds: np.ndarray
) -> np.ndarray:
    """Interpolate the normal score of log time by cubic Hermite, and extrapolate linearly.

    Its derivative gives a density that is continuous and integrates to exactly 1.
    """
    knots = np.log(np.maximum(np.exp(log_times) - _OFFSET_S, 0.0005))
    last, spacing = len(NORMAL_SCORES) - 1, NORMAL_SCORES[1] - NORMAL_SCORES[0]
    for k in range(last):
        knots[k + 1] = max(knots[k + 1], knots[k] + 0.005)
    slopes = np.empty(last + 1)
    for k in range(last + 1):
        below, above = max(k - 1, 0), min(k + 1, last)
        slopes[k] = (above - below) * spacing / (knots[above] - knots[below])
    densities = np.zeros((2, len(time_s)))
    for trial, time in enumerate(time_s):
        if time <= 0:
            continue
        log_time, k = np.log(time), 0
        for inner in range(1, last):
            k += log_time > knots[inner]
        width = knots[k + 1] - knots[k]
        x = min(max((log_time - knots[k]) / width, 0.0), 1.0)
        left, right = slopes[k] * width - spacing, slopes[k + 1] * width - spacing
        slope = (spacing + left * (1 - x) * (1 - 3 * x) + right * x * (3 * x - 2)) / width
        score = NORMAL_SCORES[k] + spacing * x + x * (1 - x) * (left * (1 - x) - right * x)
        score += slope * (log_time - knots[k] - x * width)
        odds = np.exp(log_odds[k] + x * (log_odds[k + 1] - log_odds[k]))
        densities[1, trial] = (
            np.exp(-0.5 * score**2) * slope / (np.sqrt(2 * np.pi) * time * (1 + odds))
        )
        densities[0, trial] = odds * densities[1, trial]
    return densities
