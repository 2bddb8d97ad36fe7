"""The likelihood of choices and RTs under the go-signal model and its two fixed-bound rivals."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from models.go_signal import fixed_bound
from models.go_signal.likelihood import SNRS, T0_RANGE_S, LikelihoodTable

# Each model's parameters after the contaminant rate (`stray_rate` in fits.csv), t0 and SNR.
EXTRA_PARAMETERS = {"go_signal": ["lambda"], "optimal_bound": [], "free_bound": ["bound"]}
PARAMETER_RANGES = {
    "stray_rate": (0.001, 0.05),
    "t0_s": T0_RANGE_S,
    "snr": (SNRS[0], SNRS[-1]),
    "lambda": (1e-4, 1e3),
    "bound": (0.02, 20.0),  # in units of evidence, so it stays finite as SNR goes to 0
}
MIN_CONTAMINANT_RT_S = 0.01
CONTAMINANT_TIMEOUT_SHARE = 0.25
_MIDPOINTS = (np.arange(400) + 0.5) / 400


class RtWindow(NamedTuple):
    """The range in which RTs can be observed. Trials outside it were removed (truncation).

    If `is_censored`, `max_s` is a deadline instead, and slower trials are present as timeouts.
    """

    min_s: float = 0.0
    max_s: float = np.inf
    is_censored: bool = False


UNBOUNDED_WINDOW = RtWindow()


@dataclass(frozen=True)
class Observations:
    """One cell's trials. A timeout has the deadline as its `rt_s`, and no meaningful `correct`."""

    rt_s: np.ndarray
    correct: np.ndarray
    is_timeout: np.ndarray
    window: RtWindow = UNBOUNDED_WINDOW

    def select(self, index: np.ndarray) -> Self:
        rt_s, correct = self.rt_s[index], self.correct[index]
        return replace(self, rt_s=rt_s, correct=correct, is_timeout=self.is_timeout[index])

    @property
    def responses(self) -> Self:
        return self.select(~self.is_timeout)

    def compute_contaminant_density(self) -> np.ndarray:
        """Return the density of a random choice, half uniform in log RT and half in RT.

        Limited to the observed range, contaminants would absorb the fastest RTs and bias t0 up.
        They can time out too, or one lapse of attention would have to be a very slow decision.
        """
        low_s = max(self.window.min_s, min(self.rt_s.min(), MIN_CONTAMINANT_RT_S))
        high_s = self.rt_s.max()
        density = 0.25 / (self.rt_s * np.log(high_s / low_s)) + 0.25 / (high_s - low_s)
        timeout_share = CONTAMINANT_TIMEOUT_SHARE * self.is_timeout.any()
        return np.where(self.is_timeout, timeout_share, (1 - timeout_share) * density)


@dataclass(frozen=True)
class DecisionModel:
    """One of the three models. `theta` holds the logarithms of `parameter_names`."""

    name: str
    table: LikelihoodTable

    @property
    def parameter_names(self) -> list[str]:
        return ["stray_rate", "t0_s", "snr", *EXTRA_PARAMETERS[self.name]]

    def compute_threshold(self, theta: np.ndarray) -> float:
        """Return the confidence at a fixed bound, or the go-signal model's c_op."""
        _, t0_s, snr, *extra = np.exp(theta)
        if self.name == "free_bound":
            return 2 * np.sqrt(snr) * extra[0]
        return fixed_bound.compute_optimal_threshold(snr, self.table.grid.get_delays(t0_s))

    def compute_decision_densities(self, time_s: np.ndarray, theta: np.ndarray) -> np.ndarray:
        """Return the densities of an error and of a correct choice: shape (2, times)."""
        _, t0_s, snr, *extra = np.exp(theta)
        if self.name == "go_signal":
            return self.table.compute_densities(time_s, snr, extra[0], t0_s)
        threshold = self.compute_threshold(theta)
        probabilities = fixed_bound.compute_error_rate(np.array([[threshold], [-threshold]]))
        return probabilities * fixed_bound.compute_density(time_s, threshold, snr)

    def compute_masses(
        self, theta: np.ndarray, min_s: float, max_s: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return a grid of RTs from `min_s` to `max_s`, and the mass of each choice at each."""
        t0_s = np.exp(theta[1])
        low, high = np.log(np.clip([min_s - t0_s, max_s - t0_s], 1e-6, 1e3))
        time_s = np.exp(low + (high - low) * _MIDPOINTS)
        widths_s = time_s * (high - low) / len(time_s)
        return t0_s + time_s, self.compute_decision_densities(time_s, theta) * widths_s

    def predict_means(self, theta: np.ndarray, window: RtWindow) -> np.ndarray:
        """Return the accuracy and mean RT of the responses inside `window`."""
        rt_s, masses = self.compute_masses(theta, window.min_s, window.max_s)
        return np.array([masses[1].sum(), rt_s @ masses.sum(axis=0)]) / masses.sum()

    def compute_weight(self, theta: np.ndarray, window: RtWindow) -> float:
        """Return 1 - the contaminant rate, over the probability of surviving truncation."""
        limits_s = window.min_s, np.inf if window.is_censored else window.max_s
        mass = 1.0 if limits_s == (0, np.inf) else self.compute_masses(theta, *limits_s)[1].sum()
        return (1 - np.exp(theta[0])) / max(mass, 0.01)


@dataclass(frozen=True)
class Likelihood:
    """The log likelihood of `theta`, as a callable."""

    model: DecisionModel
    observations: Observations
    contaminant_density: np.ndarray
    bounds: np.ndarray  # the minimum and maximum of each element of `theta`

    def compute_pointwise(self, theta: np.ndarray) -> np.ndarray:
        model, trials = self.model, self.observations
        error, correct = model.compute_decision_densities(trials.rt_s - np.exp(theta[1]), theta)
        density = np.where(trials.correct, correct, error)
        if trials.window.is_censored:
            _, tail_masses = model.compute_masses(theta, trials.window.max_s, np.inf)
            density[trials.is_timeout] = tail_masses.sum()
        weight = model.compute_weight(theta, trials.window)
        return np.log(weight * density + np.exp(theta[0]) * self.contaminant_density)

    def __call__(self, theta: np.ndarray) -> float:
        return self.compute_pointwise(theta).sum()

    def select(self, index: np.ndarray) -> Self:
        trials, density = self.observations.select(index), self.contaminant_density[index]
        return replace(self, observations=trials, contaminant_density=density)


def build_likelihood(model: DecisionModel, observations: Observations) -> Likelihood:
    """Bind `model` to `observations`, with t0 bounded above by the median RT."""
    bounds = np.log([PARAMETER_RANGES[name] for name in model.parameter_names])
    bounds[1, 1] = min(bounds[1, 1], np.log(np.median(observations.responses.rt_s)))
    return Likelihood(model, observations, observations.compute_contaminant_density(), bounds)
