"""Resolve a `fit_model` call's formula and learner into a choice model."""

import inspect
from collections.abc import Callable, Iterable, Mapping

from analysis.formatting import format_list
from models.inference.hierarchical_model import Prior
from models.learning.learner import ArmState, Learner
from models.learning.predictors import DEFAULT_PREDICTORS, Predictor
from models.learning.rules import build_learner
from models.likelihoods.learner import ChoiceModel
from stimuli.errors import InputError

DEFAULT_FORMULA = "choice ~ mean + uncertainty + repeat + trace"

type UserPredictors = Iterable[Predictor | Callable]


def build_choice_model(
    formula: str,
    learner: str | Callable,
    bmt: Learner,
    lapse: bool = False,
    predictors: UserPredictors = (),
) -> ChoiceModel:
    try:
        resolved_learner = build_learner(learner, bmt)
    except ValueError as error:
        raise InputError(str(error)) from None
    model = ChoiceModel(resolved_learner, _parse_formula(formula, predictors), bool(lapse))
    if len(set(model.terms)) < len(model.terms):
        raise InputError(f"`learner` has a parameter named like another term of {model.terms}.")
    if resolved_learner.parameters and not model.dynamic_predictors:
        raise InputError(
            f"`formula` is {formula!r}, in which no term depends on what {resolved_learner.name} "
            "learns, so its parameters cannot be fitted. Add the term mean."
        )
    return model


def validate_priors(priors: Mapping[str, Prior] | None, model: ChoiceModel) -> None:
    if not isinstance(priors, Mapping | None):
        raise InputError(f"`priors` is {priors!r}; expected a dict from terms to Prior objects.")
    for term, prior in (priors or {}).items():
        if term not in model.terms:
            raise InputError(
                f"`priors` names {term!r}; the terms are {format_list(model.terms, 20)}."
            )
        if not (isinstance(prior, Prior) and prior.sd > 0 and prior.sigma_scale >= 0):
            raise InputError(
                f"`priors` gives {term} {prior!r}; expected Prior(mean, sd, sigma_scale), with sd "
                "above 0 and sigma_scale at least 0."
            )


def _parse_formula(formula: str, user_predictors: UserPredictors) -> tuple[Predictor, ...]:
    if isinstance(user_predictors, str) or not isinstance(user_predictors, Iterable):
        user_predictors = [user_predictors]  # type: ignore[list-item]
    available = {x.name: x for x in (*DEFAULT_PREDICTORS, *map(_ensure_predictor, user_predictors))}
    outcome, _, terms = str(formula).partition("~")
    if outcome.strip().lower() != "choice":
        raise InputError(f"`formula` is {formula!r}; expected one like {DEFAULT_FORMULA!r}.")
    names = dict.fromkeys(term.strip() for term in terms.split("+"))
    for name in names:
        if name not in available:
            raise InputError(
                f"`formula` has the term {name!r}; expected a sum of {format_list(available, 20)}."
            )
    return tuple(available[name] for name in names)


def _ensure_predictor(predictor: Predictor | Callable) -> Predictor:
    function = predictor.function if isinstance(predictor, Predictor) else predictor
    remedy = "expected a function (arm, previous) that returns a number"
    if not inspect.isfunction(function):
        raise InputError(f"`predictors` has {predictor!r}; {remedy}.")
    try:
        float(function(ArmState(0.5, 1.0, 1.0, True, 1.0), 0.0))
    except (AttributeError, TypeError, NameError) as error:
        raise InputError(
            f"`predictors` has {function.__name__}, which failed: {error}; {remedy}."
        ) from None
    return predictor if isinstance(predictor, Predictor) else Predictor(function.__name__, function)
