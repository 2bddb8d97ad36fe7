"""The Bayesian mean tracker (Wu et al., 2019, Eqs. 1-4)."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from models.learning.learner import ArmState, Learner


def update_bmt(arm: ArmState, error_variance: float) -> tuple[float, float]:
    """Return the arm's posterior mean and SD after a trial. Only the chosen arm changes."""
    if not arm.is_chosen:
        return arm.mean, arm.sd
    gain = arm.sd**2 / (arm.sd**2 + error_variance)  # Eq. 4
    mean = arm.mean + gain * (arm.reward - arm.mean)  # Eq. 2
    return mean, math.sqrt(gain * error_variance)  # Eq. 3: (1 - G) v equals G θ²


@dataclass(frozen=True)
class Bmt(Learner):
    """The Bayesian mean tracker. The defaults are those of Wu et al. (2019).

    Parameters
    ----------
    prior_mean
        Every arm's mean at the start of a round, in points.
    prior_variance
        The variance of that mean, in points squared.
    error_variance
        The assumed variance θ² of a reward around its arm's mean, in points squared.
    """

    update: Callable = field(default_factory=lambda: update_bmt, init=False, repr=False)
    name: str = field(default="bmt", init=False, repr=False)
