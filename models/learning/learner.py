"""The `Learner` type: one update function, and the parameters that its signature declares."""

import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from models.numerics.kernels import stack_columns

POINT = "point"  # the unit of a predictor or parameter that scales with the rewards
FIXED_PARAMETERS = ("prior_mean", "prior_variance", "error_variance")


class ArmState(NamedTuple):
    """One arm and the latest trial, as passed to a learner's or a predictor's function.

    Attributes
    ----------
    mean
        The estimate of the arm's mean reward.
    sd
        The standard deviation of that estimate.
    reward_count
        The number of rewards from this arm in this round, including the latest.
    is_chosen
        Whether this arm was chosen on the latest trial.
    reward
        The latest trial's reward, from whichever arm; NaN if there is none.
    """

    mean: float
    sd: float
    reward_count: float
    is_chosen: bool
    reward: float


@dataclass(frozen=True)
class Parameter:
    """The range of a fitted parameter, given as its default in a learner's function.

    It is sampled on an unbounded scale x, as low + (high - low) Φ(x) between two bounds,
    low + exp(x) above one, and x itself with none.

    Parameters
    ----------
    low, high
        The bounds. The default is a rate, from 0 to 1.
    unit
        "point" if it scales with the rewards. It and its bounds are then in SDs of the BMT's prior,
        and with no bounds it is centred on the prior mean.
    """

    low: float = 0.0
    high: float = 1.0
    unit: str = ""

    def __post_init__(self) -> None:
        if not self.low < self.high or (self.low == -math.inf and self.high < math.inf):
            raise ValueError(f"{self} needs `low` < `high`, and a finite `low` if `high` is.")


@dataclass(frozen=True)
class Learner:
    """A learning rule, with the values that are never fitted.

    Parameters
    ----------
    prior_mean, prior_variance
        Every arm's mean, and its variance, at the start of a round.
    error_variance
        The assumed variance of a reward around its arm's mean.
    update
        `update(arm, ...)` is called with every arm's `ArmState` after each reward. It returns the
        new mean, and the SD is then the BMT's; or it returns the mean and the SD. Its other
        arguments are fitted, unless they are named after the fields above or default to a number.
    name
        The `analysis` of its rows in results.
    """

    prior_mean: float = 45.0
    prior_variance: float = 55.0
    error_variance: float = 1.0
    update: Callable = field(kw_only=True, repr=False)
    name: str = field(kw_only=True)

    @cached_property
    def arguments(self) -> dict[str, float | Parameter]:
        """The arguments of `update` after `arm`: each one's value, or its range if it is fitted."""
        declared = list(inspect.signature(self.update).parameters.values())[1:]
        return {
            x.name: getattr(self, x.name)
            if x.name in FIXED_PARAMETERS
            else (Parameter() if x.default is x.empty else x.default)
            for x in declared
        }

    @property
    def parameters(self) -> dict[str, Parameter]:
        """The fitted arguments."""
        return {name: x for name, x in self.arguments.items() if isinstance(x, Parameter)}

    @cached_property
    def has_own_sd(self) -> bool:
        return isinstance(self.try_update(is_chosen=True), tuple)

    def try_update(self, is_chosen: bool) -> object:
        """Call `update` in plain Python, with typical values."""
        values = [
            sum(np.clip([0, 1], x.low, x.high)) / 2 if isinstance(x, Parameter) else x
            for x in self.arguments.values()
        ]
        return self.update(ArmState(0.5, 1.0, 1.0, is_chosen, 1.0), *values)

    def stack_parameters(
        self, row_count: int, values: Mapping[str, np.ndarray | float] | None = None
    ) -> np.ndarray:
        """Return the `FIXED_PARAMETERS` and then `arguments`, as columns.

        `values` has a number, or one per row, for every fitted parameter and any other to override.
        """
        names, values = [*FIXED_PARAMETERS, *self.arguments], values or {}
        if unexpected := [name for name in values if name not in names]:
            raise ValueError(f"The learner {self.name} has no parameter {unexpected[0]}.")
        if absent := [name for name in self.parameters if name not in values]:
            raise ValueError(f"The learner {self.name} needs a value for {absent[0]}.")
        columns = {**vars(self), **self.arguments, **values}
        return stack_columns([columns[name] for name in names], row_count)
