"""Fit a decision model to one cell: maximum likelihood, intervals and cross-validation."""

from dataclasses import dataclass
from itertools import compress, product

import numpy as np
from scipy.optimize import brentq, minimize

from models.go_signal.decision_models import (
    DecisionModel,
    Likelihood,
    Observations,
    build_likelihood,
)
from models.go_signal.likelihood import T0_RANGE_S
from models.go_signal.update import DEFAULT_FILTER

Intervals = dict[str, tuple[float, float]]

FOLD_COUNT = 5
# The variance of the table's interpolation error near chance, relative to that of one trial.
# It was estimated from likelihood ratios at known parameters; benchmarks/go_signal_recovery.py
# measures the resulting coverage.
INTERPOLATION_VARIANCE = 1 / 2500
# At a low SNR with λ D / √SNR above this, decision times change too steeply between the nodes.
WITHHELD_BELOW_SNR, WITHHELD_ABOVE_SCALED_PRIORITY = 0.1, 10.0
# Below this, the likelihood has several maxima along the ridge of constant λ / √SNR, and the
# intervals of SNR and λ covered only 89% even with the wider cutoff.
NEAR_CHANCE_SNR = 0.02


@dataclass(frozen=True)
class ModelFit:
    theta: np.ndarray
    intervals: Intervals  # 95%, except for the contaminant rate; NaN if withheld
    on_bound: list[str]  # parameters whose estimate is at an end of its range
    open_ended: list[str]  # parameters whose interval reaches one
    log_likelihood: float
    held_out: np.ndarray  # each trial's log likelihood when it was left out of the fit
    contaminant_probability: np.ndarray  # for each trial


def fit_decision_model(
    model: DecisionModel, observations: Observations, rng: np.random.Generator
) -> ModelFit:
    """Fit by maximum likelihood, with profile-likelihood intervals and cross-validation."""
    likelihood = build_likelihood(model, observations)
    maxima = find_maxima(likelihood)
    cutoff = _compute_cutoff(model, len(observations.rt_s), snr=np.exp(maxima[0][2]))
    for _ in range(3):  # profiling may find a higher maximum
        theta, best_value = maxima[0], likelihood(maxima[0])
        candidates = [maximum for maximum in maxima if likelihood(maximum) > best_value - cutoff]
        ends = {
            name: [
                _find_interval_end(likelihood, candidates, index, side, cutoff, maxima)
                for side in (0, 1)
            ]
            for index, name in enumerate(model.parameter_names)
            if name != "stray_rate"
        }
        maxima.sort(key=likelihood, reverse=True)
        if likelihood(maxima[0]) < best_value + 0.05:
            break

    folds = rng.permutation(len(observations.rt_s)) % FOLD_COUNT
    held_out = np.empty(len(folds))
    for fold in range(FOLD_COUNT):
        training = likelihood.select(folds != fold)
        trained = max((_maximise_likelihood(training, start) for start in candidates), key=training)
        held_out[folds == fold] = likelihood.select(folds == fold).compute_pointwise(trained)

    bounds = dict(zip(model.parameter_names, likelihood.bounds, strict=True))
    is_at_bound = np.abs(theta[:, None] - likelihood.bounds) < 0.01
    is_at_bound[0, 0] = False  # a contaminant rate at its minimum is expected
    intervals = {name: (np.exp(low), np.exp(high)) for name, (low, high) in ends.items()}
    contaminant_density = np.exp(theta[0]) * likelihood.contaminant_density
    return ModelFit(
        theta=theta,
        intervals=_filter_intervals(model, theta, intervals),
        on_bound=list(compress(model.parameter_names, is_at_bound.any(axis=1))),
        open_ended=[name for name in ends if np.isclose(ends[name], bounds[name]).any()],
        log_likelihood=best_value,
        held_out=held_out,
        contaminant_probability=contaminant_density / np.exp(likelihood.compute_pointwise(theta)),
    )


def _compute_cutoff(model: DecisionModel, trial_count: int, snr: float) -> float:
    """Return the fall in profile log likelihood at the ends of a 95% interval.

    The go-signal table adds its Monte Carlo and interpolation errors to the variance of the data.
    """
    if model.name != "go_signal":
        return 1.92
    table_variance = 1 / model.table.path_count + INTERPOLATION_VARIANCE / (1 + snr)
    return 1.92 * (1 + trial_count * table_variance)


def _filter_intervals(model: DecisionModel, theta: np.ndarray, intervals: Intervals) -> Intervals:
    """Withhold go-signal intervals where the table is too coarse, and allow for its time step."""
    if model.name != "go_signal":
        return intervals
    _, t0_s, snr, priority = np.exp(theta)
    scaled_priority = priority * model.table.grid.get_delays(t0_s).after_correct_s / np.sqrt(snr)
    if snr < WITHHELD_BELOW_SNR and scaled_priority > WITHHELD_ABOVE_SCALED_PRIORITY:
        return dict.fromkeys(intervals, (np.nan, np.nan))
    if snr < NEAR_CHANCE_SNR:
        intervals = intervals | dict.fromkeys(("snr", "lambda"), (np.nan, np.nan))
    (low_s, high_s), margin_s = intervals["t0_s"], DEFAULT_FILTER.step_s / 2
    return intervals | {"t0_s": (max(low_s - margin_s, T0_RANGE_S[0]), high_s + margin_s)}


def find_maxima(likelihood: Likelihood) -> list[np.ndarray]:
    """Find distinct local maxima, best first, from the best grid point in each quarter of SNR."""
    rt_s, bounds = likelihood.observations.rt_s, likelihood.bounds
    log_t0s = np.log(np.quantile(rt_s, 0.03) * np.array([0.3, 0.6, 0.8, 0.95])).clip(*bounds[1])
    extra_axes = [np.linspace(low, high, 15) for low, high in bounds[3:]]
    thinned = likelihood.select(np.argsort(rt_s, kind="stable")[:: 1 + len(rt_s) // 1000])
    maxima: list[np.ndarray] = []
    for log_snrs in np.split(np.linspace(bounds[2, 0], bounds[2, 1], 16), 4):
        start = max(
            map(np.array, product([np.log(0.02)], log_t0s, log_snrs, *extra_axes)),
            key=thinned,
        )
        maximum = _maximise_likelihood(likelihood, start)
        if all(np.abs(maximum - other)[1:].max() > 0.05 for other in maxima):
            maxima.append(maximum)
    return sorted(maxima, key=likelihood, reverse=True)


def _maximise_likelihood(
    likelihood: Likelihood, start: np.ndarray, fixed_index: int | None = None
) -> np.ndarray:
    """Find the local maximum from `start`, holding the element `fixed_index` constant."""
    free = np.arange(len(start)) != fixed_index
    # In these units a step of 1 is a few standard errors in every direction.
    scale = np.array([1.0, 0.03, 0.1, 0.1])[: len(start)][free]

    def transform_to_parameters(steps: np.ndarray) -> np.ndarray:
        theta = start.copy()
        theta[free] += scale * steps
        return theta

    step_bounds = (likelihood.bounds[free] - start[free, None]) / scale[:, None]
    options = {"eps": 1e-5, "ftol": 1e-8, "maxiter": 200}
    solution = minimize(
        lambda steps: -likelihood(transform_to_parameters(steps)),
        np.zeros(len(scale)),
        method="L-BFGS-B",
        bounds=step_bounds,
        options=options,
    )
    return transform_to_parameters(solution.x).clip(*likelihood.bounds.T)


def _find_interval_end(
    likelihood: Likelihood,
    candidates: list[np.ndarray],
    index: int,
    side: int,
    cutoff: float,
    maxima: list[np.ndarray],
) -> float:
    """Find where the profile of `index` falls by `cutoff`; append higher points to `maxima`."""
    best_value, sign, bound = (
        likelihood(candidates[0]),
        2 * side - 1,
        likelihood.bounds[index, side],
    )
    inside = max(candidates, key=lambda maximum: sign * maximum[index])
    profile = {inside[index]: likelihood(inside)}

    def compute_excess(value: float) -> float:
        """Return a value that is negative inside the interval and nearly linear in `value`."""
        nonlocal inside
        if value not in profile:
            theta = _maximise_likelihood(
                likelihood, np.where(np.arange(len(inside)) == index, value, inside), index
            )
            profile[value] = likelihood(theta)
            inside = theta if profile[value] > best_value - cutoff else inside
            if profile[value] > best_value + 0.05:
                maxima.append(_maximise_likelihood(likelihood, theta))
        return np.sqrt(max(best_value - profile[value], 0.0)) - np.sqrt(cutoff)

    step = 0.02 if index == 1 else 0.1
    while (previous := inside[index]) != bound:
        value = bound if abs(bound - previous) < step else previous + sign * step
        if compute_excess(value) >= 0:
            return brentq(compute_excess, previous, value, xtol=step / 50)
        step = min(2 * step, 1.0)
    return bound
