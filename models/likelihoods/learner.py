"""The hierarchical softmax with a fitted learning rule, and an optional lapse rate."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from models.inference.hierarchical_model import (
    FIXED_SD,
    Cells,
    HierarchicalModel,
    Prior,
    build_within_coding,
)
from models.learning.introspection import can_read_field, compute_code_digest
from models.learning.learner import FIXED_PARAMETERS, POINT, Learner, Parameter
from models.learning.predictors import Predictor
from models.learning.regressors import compute_regressors
from models.likelihoods.learner_kernel import (
    IDENTITY_LINK,
    LANES,
    LOG_LINK,
    PROBIT_LINK,
    compile_likelihood,
)

LAPSE = "lapse"
# Ours. Each pair is for the average over time conditions, and for a difference between two.
POINT_WEIGHT_PRIORS = Prior(0, 10, 5), Prior(0, 5, 2.5)  # per SD of the rewards
WEIGHT_PRIORS = Prior(0, 5, 2), Prior(0, 2.5, 1)
PARAMETER_PRIORS = Prior(0, 1, 0.5), Prior(0, 1, 0.5)  # uniform for a rate
LAPSE_PRIORS = Prior(-1.5, 0.7, 0.5), Prior(0, 0.5, 0.25)


class Link(NamedTuple):
    """The map from a term's unbounded scale x to its natural one: offset + factor × f(x)."""

    kind: int
    offset: float
    factor: float

    def invert(self, x: np.ndarray) -> np.ndarray:
        function = {IDENTITY_LINK: np.asarray, LOG_LINK: np.exp, PROBIT_LINK: ndtr}[self.kind]
        return self.offset + self.factor * function(x)


@dataclass(frozen=True)
class ChoiceHistory:
    """Every trial in order of play. `cells` matter only where `is_scored`."""

    arm: np.ndarray
    reward: np.ndarray
    round_starts: np.ndarray
    is_scored: np.ndarray
    cells: Cells
    arm_count: int

    @cached_property
    def has_mixed_rounds(self) -> bool:
        """Whether the time condition changes within a round."""
        return bool(np.diff(self.cells.condition)[~self.round_starts[1:]].any())


@dataclass(frozen=True)
class ChoiceModel:
    """P(j) = (1 - lapse) softmax(Σ weight × predictor of j) + lapse / arms."""

    learner: Learner
    predictors: tuple[Predictor, ...]
    has_lapse: bool = False

    @property
    def terms(self) -> tuple[str, ...]:
        names = [predictor.name for predictor in self.predictors]
        return (*names, *[LAPSE] * self.has_lapse, *self.learner.parameters)

    @property
    def dynamic_predictors(self) -> list[Predictor]:
        """The predictors that read a part of the state that depends on a fitted parameter."""
        fields = {"mean", *["sd"] * self.learner.has_own_sd} if self.learner.parameters else set()
        return [x for x in self.predictors if any(can_read_field(x.function, f) for f in fields)]

    def get_links(self, scales: Mapping[str, float]) -> dict[str, Link]:
        """Return each term's link. Predictors' weights are sampled per unit of their `scales`."""
        links = {x.name: Link(IDENTITY_LINK, 0.0, 1 / scales[x.name]) for x in self.predictors}
        parameters = {LAPSE: Parameter()} | self.learner.parameters
        return {x: links.get(x) or self._get_parameter_link(parameters[x]) for x in self.terms}

    def get_default_priors(self) -> dict[str, tuple[Prior, Prior]]:
        priors = dict.fromkeys(self.terms, PARAMETER_PRIORS)
        priors |= {
            x.name: POINT_WEIGHT_PRIORS if x.unit == POINT else WEIGHT_PRIORS
            for x in self.predictors
        }
        return priors | ({LAPSE: LAPSE_PRIORS} if self.has_lapse else {})

    def compute_regressors(
        self,
        history: ChoiceHistory,
        predictors: Sequence[Predictor],
        values: Mapping[str, np.ndarray],
    ) -> np.ndarray:
        """Return (trials, arms, predictors), given the learning parameters on each trial."""
        parameters = {name: values[name] for name in self.learner.parameters}
        sequence = history.arm, history.reward, history.round_starts, history.arm_count
        return compute_regressors(*sequence, self.learner, predictors, parameters)

    def get_initial_values(self) -> dict[str, np.ndarray]:
        """Return each learning parameter at the origin of its unbounded scale."""
        parameters = self.learner.parameters
        return {x: self._get_parameter_link(parameters[x]).invert(np.zeros(())) for x in parameters}

    def get_upper_limits(self) -> dict[str, float]:
        """Return the upper bound of each parameter in points. Unlike a rate's, it is arbitrary."""
        prior_sd, parameters = math.sqrt(self.learner.prior_variance), self.learner.parameters
        return {name: x.high * prior_sd for name, x in parameters.items() if x.unit == POINT}

    def _get_parameter_link(self, parameter: Parameter) -> Link:
        in_points, low, high = parameter.unit == POINT, parameter.low, parameter.high
        factor = math.sqrt(self.learner.prior_variance) if in_points else 1.0
        if high < math.inf:
            return Link(PROBIT_LINK, low * factor, (high - low) * factor)
        if low > -math.inf:
            return Link(LOG_LINK, low * factor, factor)
        return Link(IDENTITY_LINK, self.learner.prior_mean * in_points, factor)


@dataclass(frozen=True)
class _Likelihood:
    """A kernel that each process compiles, or loads, on its first call."""

    choice_model: ChoiceModel

    @cached_property
    def _kernel(self) -> Callable:
        model, dynamic = self.choice_model, self.choice_model.dynamic_predictors
        return compile_likelihood(model.learner, dynamic, len(model.predictors) - len(dynamic))

    def __call__(self, *arguments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._kernel(*arguments)

    def __reduce__(self) -> tuple:
        return type(self), (self.choice_model,)


def build_learner_model(
    choice_model: ChoiceModel,
    history: ChoiceHistory,
    links: Mapping[str, Link],
    priors: Mapping[str, tuple[Prior, Prior]],
) -> HierarchicalModel:
    """Build the model. Where a round mixes time conditions, they share the learning parameters."""
    learner, cells, terms = choice_model.learner, history.cells, choice_model.terms
    dynamic = choice_model.dynamic_predictors
    static = [predictor for predictor in choice_model.predictors if predictor not in dynamic]
    initial_values = choice_model.get_initial_values()
    regressors = choice_model.compute_regressors(history, static, initial_values)
    # Centring leaves the softmax unchanged, and keeps single precision accurate.
    regressors -= regressors.mean(axis=1, keepdims=True)
    row_names = [
        *(x.name for x in (*dynamic, *static)),
        LAPSE,
        *FIXED_PARAMETERS,
        *learner.arguments,
    ]
    constants = np.append(
        np.zeros(len(choice_model.predictors) + 1), learner.stack_parameters(1, initial_values)
    )
    term_rows = np.array([row_names.index(term) for term in terms])
    link_table = np.array([links[term] for term in terms], float)
    shared_terms = learner.parameters if history.has_mixed_rounds else {}
    differences = [Prior(0, FIXED_SD, 0) if x in shared_terms else priors[x][1] for x in terms]
    return HierarchicalModel(
        _Likelihood(choice_model),
        (*_pack_rounds(history, regressors), constants, term_rows, link_table),
        terms,
        build_within_coding(cells.condition_count),
        (*(priors[term][0] for term in terms), *differences * (cells.condition_count - 1)),
        cells.participant_count,
        half_cauchy=False,
        single_precision=True,
        is_skewed=len(terms) > len(choice_model.predictors),
        code_digest=compute_code_digest([learner.update, *(x.function for x in dynamic)]),
    )


def _pack_rounds(history: ChoiceHistory, regressors: np.ndarray) -> tuple[np.ndarray, ...]:
    """Arrange the rounds, longest first, in blocks of `LANES`. Return the kernel's `steps`,
    `static`, `segments` and `lane_cells`."""
    starts: np.ndarray = np.flatnonzero(history.round_starts)
    # What follows a round's last scored trial cannot affect the likelihood.
    indices = np.arange(len(history.arm))
    lengths = np.maximum.reduceat(np.where(history.is_scored, indices, -1), starts) - starts + 1
    order = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths > 0)]
    starts, lengths = (
        np.pad(x[order], (0, -len(order) % LANES)).reshape(-1, LANES) for x in (starts, lengths)
    )
    block = np.repeat(np.arange(len(starts)), lengths[:, 0])
    position = (np.arange(len(block)) - np.searchsorted(block, block))[:, None]
    is_active = position < lengths[block]
    trial = starts[block] + np.minimum(position, np.maximum(lengths[block] - 1, 0))
    rows = history.arm[trial], np.where(is_active, history.reward[trial], np.nan)
    steps = np.concatenate([*rows, is_active & history.is_scored[trial]], axis=1, dtype=float)
    static = regressors[trial].transpose(0, 2, 3, 1).reshape(len(trial), history.arm_count, -1)
    cell = history.cells.index[trial]
    is_reset = position[:, 0] == 0
    first_steps = np.flatnonzero(is_reset | np.diff(cell, axis=0, prepend=-1).any(axis=1))
    lane_counts = -(-is_active[first_steps].sum(axis=1) // 8) * 8
    end_steps = [*first_steps[1:], len(trial)]
    segments = np.column_stack([first_steps, end_steps, is_reset[first_steps], lane_counts])
    return steps, np.ascontiguousarray(static), segments, cell[first_steps]
