"""One step of the model (Eqs. 3-10). Every trace, simulation and agent calls these functions."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from models.numerics.kernels import inline_scalar
from models.numerics.vector_math import log

FloatOrArray = Any


class Filter(NamedTuple):
    """The α-β filter that tracks the information rate.

    Parameters
    ----------
    step_s
        The time step. The paper does not give one.
    alpha, beta
        The paper's gains, applied once per step. To multiply `step_s` by h and keep the
        behaviour, multiply `alpha` by h and `beta` by h².
    cap_s
        The maximum decision time, at which a trial is ended and flagged.
    """

    step_s: float = 0.001
    alpha: float = 0.0248
    beta: float = 0.0003
    cap_s: float = 60.0


DEFAULT_FILTER = Filter()


@dataclass(frozen=True)
class Delays:
    """The part of a trial's duration that is not decision time.

    Parameters
    ----------
    t0_s
        The non-decision time.
    rsi_s
        The response-to-stimulus interval (RSI).
    error_rsi_s
        The RSI after an error; by default, `rsi_s`.
    """

    t0_s: float = 0.2
    rsi_s: float = 4.8
    error_rsi_s: float | None = None

    @property
    def after_correct_s(self) -> float:
        return self.t0_s + self.rsi_s

    @property
    def after_error_s(self) -> float:
        return self.t0_s + (self.rsi_s if self.error_rsi_s is None else self.error_rsi_s)

    @property
    def is_asymmetric(self) -> bool:
        return self.after_error_s != self.after_correct_s

    def compute_mean_s(self, error_rate: FloatOrArray) -> FloatOrArray:
        return self.after_correct_s + error_rate * (self.after_error_s - self.after_correct_s)


@inline_scalar
def step_evidence(evidence: float, sqrt_snr: float, noise: float, step_s: float) -> float:
    """Advance the accumulator by one step, given a standard normal `noise`."""
    return evidence + sqrt_snr * step_s + math.sqrt(step_s) * noise


@inline_scalar
def compute_confidence(evidence: float, sqrt_snr: float) -> float:
    """Return the log odds that the favoured option is correct, given the true SNR."""
    return 2.0 * sqrt_snr * abs(evidence)


@inline_scalar
def compute_information(
    confidence_change: float, error_odds: float, previous_surprisal: float
) -> tuple[float, float]:
    """Return the information of one step in bits (Eq. 6), and the surprisal -ln π(correct).

    `error_odds` is e^-c. This form of the KL divergence stays finite when π(correct) rounds to 1.
    """
    surprisal = log(1.0 + error_odds)
    nats = previous_surprisal - surprisal - confidence_change * error_odds / (1.0 + error_odds)
    # The floor prevents rounding to 0, which would end the trial on its first step.
    return max(1e-30, nats) * (1 / math.log(2)), surprisal


@inline_scalar
def compute_information_rate(
    total_bits: float, step: float, delay_s: float, gains: Filter
) -> float:
    """Return Eq. 7, in bits per second."""
    return total_bits / (step * gains.step_s + delay_s)


@inline_scalar
def step_go_signal(
    signal: float,
    velocity: float,
    rate: float,
    priority: float,
    confidence_gap: float,
    gains: Filter,
) -> tuple[float, float]:
    """Advance the go signal and its velocity (per step) by one observation of `rate`.

    `confidence_gap` is the optimal threshold minus the previous step's confidence.
    """
    acceleration = priority * confidence_gap * gains.step_s**2  # Eq. 10
    projected = signal + velocity + 0.5 * acceleration  # Eq. 8
    residual = rate - projected  # Eq. 3
    signal = projected + gains.alpha * residual  # Eq. 4
    return signal, velocity + acceleration + gains.beta * residual  # Eq. 5


@inline_scalar
def has_stopped(velocity: FloatOrArray) -> FloatOrArray:
    """Apply the stop rule: the go signal's velocity is not positive."""
    return velocity <= 0.0
