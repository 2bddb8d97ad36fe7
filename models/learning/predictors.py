"""Named predictors of choice: one number per arm and trial, to which a model gives a weight."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from models.learning.learner import POINT, ArmState

TRACE_DECAY = 0.6


@dataclass(frozen=True)
class Predictor:
    """A predictor of choice, for fitting and for simulation.

    Parameters
    ----------
    name
        The `term` of its weight in results.
    function
        `function(arm, previous)` returns an arm's value for the next trial, from its `ArmState`
        after learning and this predictor's previous value. At the start of a round it is called
        with `previous` 0, no arm chosen and a NaN reward. It must be a plain function that Numba
        can compile; global variables are read once, when it is compiled.
    label
        Its title in figures. The default is `name`.
    unit
        `POINT` if it scales with the rewards; empty if it has no unit.
    """

    name: str
    function: Callable[[ArmState, float], float]
    label: str = ""
    unit: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "label", self.label or self.name)


MEAN = Predictor("mean", lambda arm, _: arm.mean, "Expected reward", POINT)
UNCERTAINTY = Predictor("uncertainty", lambda arm, _: arm.sd, "Uncertainty", POINT)
REPEAT = Predictor("repeat", lambda arm, _: arm.is_chosen, "Last choice")
TRACE = Predictor(
    "trace", lambda arm, previous: TRACE_DECAY * previous + arm.is_chosen, "Choice trace"
)

PAPER_PREDICTORS = (MEAN, UNCERTAINTY)
DEFAULT_PREDICTORS = (MEAN, UNCERTAINTY, REPEAT, TRACE)
DEFAULT_PREDICTOR_NAMES = tuple(predictor.name for predictor in DEFAULT_PREDICTORS)


def resolve_predictors(predictors: Iterable[Predictor | str]) -> tuple[Predictor, ...]:
    """Replace each name with the `Predictor` of that name in this module.

    Raises
    ------
    ValueError
        If a name is unknown, or two predictors share one.
    """
    built_in = {value.name: value for value in globals().values() if isinstance(value, Predictor)}
    resolved: dict[str, Predictor] = {}
    for item in predictors:
        predictor = item if isinstance(item, Predictor) else built_in.get(item)
        if predictor is None:
            raise ValueError(
                f"Unknown predictor {item!r}. Pass a Predictor, or one of {', '.join(built_in)}."
            )
        if predictor.name in resolved:
            raise ValueError(f"Two predictors are named {predictor.name!r}. Names must be unique.")
        resolved[predictor.name] = predictor
    return tuple(resolved.values())
