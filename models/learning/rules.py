"""The built-in learning rules, each written as a user would write their own."""

import inspect
import math
from collections.abc import Callable
from numbers import Real

from models.bmt import update_bmt
from models.learning.learner import POINT, ArmState, Learner, Parameter

# Bounded, since past this the gain is near 1, and only its product with the weight on uncertainty
# is identified.
_DIFFUSION_RANGE = Parameter(0, 2, POINT)
_CENTRE_RANGE = Parameter(-math.inf, math.inf, POINT)


def update_delta_rule(arm: ArmState, learning_rate: float) -> float:
    if not arm.is_chosen:
        return arm.mean
    return arm.mean + learning_rate * (arm.reward - arm.mean)


def update_dual_rate(
    arm: ArmState, learning_rate_positive: float, learning_rate_negative: float
) -> float:
    if not arm.is_chosen:
        return arm.mean
    rate = learning_rate_positive if arm.reward > arm.mean else learning_rate_negative
    return arm.mean + rate * (arm.reward - arm.mean)


def update_kalman_filter(
    arm: ArmState,
    error_variance: float,
    decay: float,
    decay_centre: float = _CENTRE_RANGE,  # type: ignore[assignment]
    diffusion_sd: float = _DIFFUSION_RANGE,  # type: ignore[assignment]
) -> tuple[float, float]:
    """Apply the BMT's update, then let every arm decay and diffuse (Daw et al., 2006)."""
    mean, variance = arm.mean, arm.sd**2
    if arm.is_chosen:
        gain = variance / (variance + error_variance)
        mean, variance = mean + gain * (arm.reward - mean), gain * error_variance
    mean = decay_centre + decay * (mean - decay_centre)
    return mean, math.sqrt(decay**2 * variance + diffusion_sd**2)


def update_flexible(
    arm: ArmState,
    prior_mean: float,
    initial_rate: float,
    asymptotic_rate: float,
    generalisation: float,
    forgetting: float,
) -> float:
    """Our rule. Equal rates give the delta rule, and rates of 1 and 0 very nearly the BMT."""
    error = arm.reward - arm.mean
    if arm.is_chosen:
        gain = asymptotic_rate + (initial_rate - asymptotic_rate) / arm.reward_count
        return arm.mean + gain * error
    mean = arm.mean if arm.reward_count else arm.mean + generalisation * error
    return mean + forgetting * (prior_mean - mean)


RULES: dict[str, Callable] = {
    "bmt": update_bmt,
    "delta_rule": update_delta_rule,
    "dual_rate": update_dual_rate,
    "kalman_filter": update_kalman_filter,
    "flexible": update_flexible,
}


def build_learner(rule: str | Callable, bmt: Learner) -> Learner:
    """Build the learner of a name in `RULES` or a user's function, with `bmt`'s fixed values.

    Raises
    ------
    ValueError
        If the name is unknown, or the function is not a valid `Learner.update`.
    """
    update = RULES.get(rule) if isinstance(rule, str) else getattr(rule, "py_func", rule)
    if not inspect.isfunction(update):
        raise ValueError(
            f"`learner` is {rule!r}; expected a function, or one of {', '.join(RULES)}."
        )
    name = rule if isinstance(rule, str) else update.__name__.strip("<>")
    learner = Learner(
        bmt.prior_mean, bmt.prior_variance, bmt.error_variance, update=update, name=name
    )
    kinds = {x.kind for x in inspect.signature(update).parameters.values()}
    if kinds != {inspect.Parameter.POSITIONAL_OR_KEYWORD}:
        raise ValueError(
            f"`learner` {name} must take the arm and then plain arguments, with no * or **."
        )
    for argument, default in learner.arguments.items():
        if not isinstance(default, Real | Parameter):
            raise ValueError(
                f"`learner` {name} has {argument}={default!r}; expected a number or a Parameter."
            )
    for is_chosen in (True, False):
        try:
            result = learner.try_update(is_chosen)
        except (AttributeError, TypeError, NameError) as error:
            fields = ", ".join(ArmState._fields)
            raise ValueError(
                f"`learner` {name} failed: {error}. Its first argument has {fields}."
            ) from error
        values = result if isinstance(result, tuple) else (result,)
        if len(values) != 1 + learner.has_own_sd or not all(isinstance(x, Real) for x in values):
            raise ValueError(
                f"`learner` {name} returned {result!r} when is_chosen was {is_chosen}; it must "
                "always return the new mean, or always the new mean and SD."
            )
    return learner
