"""The likelihood of a softmax whose learning rule has fitted parameters, with its gradient.

Rounds are independent, so `LANES` of them step through their trials together, and the innermost
loops run over rounds and vectorise. The gradient in the weights is exact. For each learning
parameter, a copy of the state learns with that parameter perturbed, which gives a finite difference
of every arm's value; so a rule needs no derivative. NUTS accepts on the exact density, and an
approximate gradient can only slow it.

A "dynamic" predictor depends on the learner's state and is computed here. The others are "static",
and come with the data. Work arrays are flat, with row r of lane i at r * LANES + i, so that LLVM
can prove that their rows do not overlap.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from models.learning.introspection import can_read_field
from models.learning.learner import ArmState, Learner
from models.learning.predictors import Predictor
from models.learning.state import compile_kernel, compile_update
from models.numerics.kernels import inline_scalar
from models.numerics.vector_math import ONE, ZERO, exp, log

LANES = 64
# No reordering of sums, so that the vector and scalar versions of a loop round alike.
_OPTIONS: dict = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}
IDENTITY_LINK, LOG_LINK, PROBIT_LINK = range(3)
_ARM, _REWARD, _IS_SCORED = 0, LANES, 2 * LANES  # the rows of a step
_MEAN, _SD, _VALUES = 0, LANES, 2 * LANES  # of a state; then one row per dynamic predictor
_MAXIMUM, _TOTAL, _CHOSEN, _FACTOR, _LOG_P = range(0, 5 * LANES, LANES)  # of the softmax's work

_NO_REWARD: Any = np.float32(np.nan)

# Placeholders, which `compile_likelihood` replaces.
DYNAMIC_COUNT, STATIC_COUNT, TRACKS_SD = 0, 0, False
load_arguments: Any = None
update_arm: Any = None
update_predictors: Any = None


def compile_likelihood(
    learner: Learner, dynamic_predictors: Sequence[Predictor], static_count: int
) -> Callable:
    functions = tuple(predictor.function for predictor in dynamic_predictors)
    parts = (learner.update, *functions)

    def build_globals() -> dict[str, Any]:
        return {
            "DYNAMIC_COUNT": len(functions),
            "STATIC_COUNT": static_count,
            "TRACKS_SD": learner.has_own_sd or any(can_read_field(f, "sd") for f in parts),
            "load_arguments": _chain_arguments(len(learner.arguments)),
            "update_arm": compile_update(learner, inline_scalar),
            "update_predictors": _chain_predictors(functions),
        }

    return compile_kernel(
        _compute_log_likelihood, (*parts, static_count), build_globals, **_OPTIONS
    )


def _chain_arguments(count: int) -> Callable:
    """Return a function that loads one lane's `count` arguments as a tuple."""
    if not count:
        return inline_scalar(lambda parameters, i: ())
    load_earlier, row = _chain_arguments(count - 1), (count + 2) * LANES
    return inline_scalar(lambda parameters, i: load_earlier(parameters, i) + (parameters[row + i],))  # noqa: RUF005


def _chain_predictors(functions: tuple) -> Callable:
    if not functions:
        return inline_scalar(lambda state, i, arm_state: None)
    update_earlier, row = _chain_predictors(functions[:-1]), _VALUES + (len(functions) - 1) * LANES
    compute_value = inline_scalar(functions[-1])

    def update_values(state: np.ndarray, i: int, arm_state: ArmState) -> None:
        update_earlier(state, i, arm_state)
        state[row + i] = compute_value(arm_state, state[row + i])

    return inline_scalar(update_values)


@inline_scalar
def _get_index(row: int, lane: int) -> np.uint64:
    """Unsigned, because an index that might be negative prevents vectorising."""
    return np.uint64(row * LANES + lane)


@inline_scalar
def _invert_link(x: float, link: int, offset: float, factor: float) -> float:
    if link == PROBIT_LINK:
        x = 0.5 * math.erfc(-x / math.sqrt(2))
    return offset + factor * (math.exp(x) if link == LOG_LINK else x)


def _compute_log_likelihood(
    weights: np.ndarray,
    steps: np.ndarray,
    static: np.ndarray,
    segments: np.ndarray,
    lane_cells: np.ndarray,
    constants: np.ndarray,
    term_rows: np.ndarray,
    links: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return each participant's log likelihood, and its gradient in `weights`.

    `steps` is (steps, 3 rows) and `static` (steps, arms, predictor rows). A row of `segments` has a
    first step, an end step, whether rounds start, and a lane count. `lane_cells` has each lane's
    cell during that segment.

    A cell's row of coefficients has the dynamic and static weights, the lapse rate, and then the
    learner's `stack_parameters`. It starts as `constants`, and term t fills column `term_rows[t]`
    through `links[t]`, which is a link, an offset and a factor.
    """
    condition_count, term_count, participant_count = weights.shape
    dtype, arm_count = steps.dtype, static.shape[1]
    lapse_row = DYNAMIC_COUNT + STATIC_COUNT
    learning_terms = np.flatnonzero(term_rows > lapse_row)
    copy_count, has_lapse = len(learning_terms) + 1, (term_rows == lapse_row).any()
    step_size = 2.0**-8 if steps.itemsize == 4 else 2.0**-14

    cell_count = condition_count * participant_count
    natural, perturbed = np.empty((2, cell_count, term_count))
    for cell in range(cell_count):
        for term in range(term_count):
            x = weights[cell // participant_count, term, cell % participant_count]
            link, offset, factor = int(links[term, 0]), links[term, 1], links[term, 2]
            natural[cell, term] = _invert_link(x, link, offset, factor)
            perturbed[cell, term] = _invert_link(x + step_size, link, offset, factor)

    values, gradient = np.zeros(participant_count), np.zeros(weights.shape)
    coefficients = np.empty((copy_count, len(constants) * LANES), dtype)
    for copy in range(copy_count):
        for i in range(coefficients.shape[1]):
            coefficients[copy, i] = constants[i // LANES]
    states = np.empty((copy_count, arm_count, _VALUES + DYNAMIC_COUNT * LANES), dtype)
    counts, odds = np.empty((arm_count, LANES), dtype), np.empty((arm_count, LANES), dtype)
    sums, work = np.empty(len(constants) * LANES, dtype), np.empty(_LOG_P + LANES, dtype)
    log_p, w = np.empty(LANES), coefficients[0]
    lapse, first_parameter = w[lapse_row * LANES :], (lapse_row + 1) * LANES
    chance = np.full(1, 1 / arm_count, dtype)[0]

    for segment in range(len(segments)):
        n = segments[
            segment, 3
        ]  # were it a constant, LLVM would unroll the loops, not vectorise them
        for i in range(n):
            cell = lane_cells[segment, i]
            for term in range(term_count):
                for copy in range(copy_count if term_rows[term] > lapse_row else 1):
                    is_perturbed = copy > 0 and learning_terms[copy - 1] == term
                    value = perturbed[cell, term] if is_perturbed else natural[cell, term]
                    coefficients[copy, term_rows[term] * LANES + i] = value
        sums.fill(0)
        log_p.fill(0)
        if segments[segment, 2]:
            counts.fill(0)
            states.fill(0)
            prior_mean, prior_sd = w[first_parameter], np.sqrt(w[first_parameter + LANES])
            initial = ArmState(prior_mean, prior_sd, ZERO, False, _NO_REWARD)
            for copy in range(copy_count):
                for arm in range(arm_count):
                    state = states[copy, arm]
                    for i in range(n):
                        state[_MEAN + i], state[_SD + i] = prior_mean, prior_sd
                        update_predictors(state, i, initial)

        for step_index in range(segments[segment, 0], segments[segment, 1]):
            step = steps[step_index]
            # Each arm's value, and the softmax.
            for i in range(n):
                work[_MAXIMUM + i], work[_TOTAL + i], work[_CHOSEN + i] = -np.inf, 0, 0
            for arm in range(arm_count):
                state, x, q = states[0, arm], static[step_index, arm], odds[arm]
                for i in range(n):
                    value = ZERO
                    for row in range(DYNAMIC_COUNT):
                        value += w[_get_index(row, i)] * state[_get_index(2 + row, i)]
                    for row in range(STATIC_COUNT):
                        value += w[_get_index(DYNAMIC_COUNT + row, i)] * x[_get_index(row, i)]
                    q[i] = value
                    work[_MAXIMUM + i] = np.fmax(work[_MAXIMUM + i], value)
            for arm in range(arm_count):
                q, code = odds[arm], np.float32(arm)
                for i in range(n):
                    centred = q[i] - work[_MAXIMUM + i]
                    work[_CHOSEN + i] += centred if step[_ARM + i] == code else ZERO
                    q[i] = exp(centred)
                    work[_TOTAL + i] += q[i]
            for i in range(n):
                work[_LOG_P + i] = work[_CHOSEN + i] - log(work[_TOTAL + i])
                work[_TOTAL + i], work[_FACTOR + i] = ONE / work[_TOTAL + i], step[_IS_SCORED + i]
            if has_lapse:
                lapse_sum = sums[lapse_row * LANES :]
                for i in range(n):
                    softmax_p = exp(work[_LOG_P + i])
                    p = (ONE - lapse[i]) * softmax_p + lapse[i] * chance
                    lapse_sum[i] += work[_FACTOR + i] * (chance - softmax_p) / p
                    work[_FACTOR + i] *= (ONE - lapse[i]) * softmax_p / p
                    work[_LOG_P + i] = log(p)
            for i in range(n):
                log_p[i] += work[_LOG_P + i] * step[_IS_SCORED + i]

            for arm in range(arm_count):
                # The derivative in this arm's value, and from it those in the coefficients.
                residual, count, code = odds[arm], counts[arm], np.float32(arm)
                reference, x = states[0, arm], static[step_index, arm]
                for i in range(n):
                    is_chosen, reward = step[_ARM + i] == code, step[_REWARD + i]
                    error = (ONE if is_chosen else ZERO) - residual[i] * work[_TOTAL + i]
                    residual[i] = work[_FACTOR + i] * error
                    count[i] += ONE if is_chosen & (reward == reward) else ZERO
                for i in range(n):
                    slope = residual[i]
                    for row in range(DYNAMIC_COUNT):
                        sums[_get_index(row, i)] += slope * reference[_get_index(2 + row, i)]
                    for row in range(STATIC_COUNT):
                        sums[_get_index(DYNAMIC_COUNT + row, i)] += slope * x[_get_index(row, i)]
                for copy in range(1, copy_count):
                    state, total = (
                        states[copy, arm],
                        sums[term_rows[learning_terms[copy - 1]] * LANES :],
                    )
                    for i in range(n):
                        change = ZERO
                        for row in range(DYNAMIC_COUNT):
                            index = _get_index(2 + row, i)
                            change += w[_get_index(row, i)] * (state[index] - reference[index])
                        total[i] += residual[i] * change
                # Learning.
                for copy in range(copy_count):
                    state, parameters = states[copy, arm], coefficients[copy, first_parameter:]
                    for i in range(n):
                        mean, sd, reward = state[_MEAN + i], state[_SD + i], step[_REWARD + i]
                        is_chosen, arguments = step[_ARM + i] == code, load_arguments(parameters, i)
                        before = ArmState(mean, sd, count[i], is_chosen, reward)
                        new_mean, new_sd = update_arm(before, parameters[2 * LANES + i], arguments)
                        state[_MEAN + i] = new_mean if reward == reward else mean
                        if TRACKS_SD:
                            state[_SD + i] = new_sd if reward == reward else sd
                        after = ArmState(
                            state[_MEAN + i], state[_SD + i], count[i], is_chosen, reward
                        )
                        update_predictors(state, i, after)

        for i in range(n):
            cell = lane_cells[segment, i]
            values[cell % participant_count] += log_p[i]
            for term in range(term_count):
                row = term_rows[term]
                change = 1.0 if row > lapse_row else perturbed[cell, term] - natural[cell, term]
                derivative = sums[row * LANES + i] * change / step_size
                gradient[cell // participant_count, term, cell % participant_count] += derivative
    return values, gradient
