"""Compile a learner and its predictors into any kernel that steps through trials.

A kernel is an undecorated function that calls `create_state`, `reset_state` and `update_state`.
`specialise_kernel` binds those names and compiles it. Passing them as arguments instead would
prevent both inlining and Numba's on-disk cache.

A state has one row per arm. Its columns are the predictors in order, then the learner's own.
"""

from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba.np.unsafe import ndarray

from models.bmt import update_bmt
from models.learning.introspection import compute_code_digest
from models.learning.learner import ArmState, Learner
from models.learning.predictors import Predictor
from models.numerics.kernels import compute_source_digest

# Placeholders for kernels to import, which `specialise_kernel` replaces.
create_state: Any = None
reset_state: Any = None
update_state: Any = None
PREDICTOR_COUNT = 0  # a compile-time constant, so that loops over the predictors are unrolled

_to_tuple: Any = ndarray.to_fixed_tuple
_inline: Any = numba.njit(forceinline=True, fastmath=False, error_model="numpy")
_compiled_kernels: dict[str, Callable] = {}


def specialise_kernel(
    kernel: Callable, learner: Learner, predictors: Sequence[Predictor], **options: Any
) -> Callable:
    """Return `kernel` compiled for this learning rule and these predictors.

    `options` are passed to `numba.njit`. Parameter values are not compiled in: pass the kernel
    `learner.stack_parameters(...)`.
    """
    functions = tuple(predictor.function for predictor in predictors)
    return compile_kernel(
        kernel,
        (learner.update, *functions),
        lambda: _build_state_functions(learner, functions) | {"PREDICTOR_COUNT": len(functions)},
        **options,
    )


def compile_kernel(
    kernel: Any, parts: tuple, build_globals: Callable[[], dict[str, Any]], **options: Any
) -> Callable:
    """Compile `kernel` with extra globals, once for each value of the `parts` that define them."""
    key = compute_code_digest((kernel.__module__, kernel.__name__, parts, *options.items()))
    if key not in _compiled_kernels:
        specialised = FunctionType(kernel.__code__, kernel.__globals__ | build_globals())
        # Numba names its cache files after the function, so each combination needs its own name.
        specialised.__qualname__ += f"_{compute_source_digest()[:8]}_{key[:16]}"
        _compiled_kernels[key] = numba.njit(specialised, cache=True, **options)
    return _compiled_kernels[key]


def compile_update(learner: Learner, inline: Callable = _inline) -> Callable:
    """Return `update_arm(arm, error_variance, arguments) -> (mean, sd)` for use in a kernel."""
    function = learner.update
    # Without its defaults, which Numba cannot type.
    update = inline(
        FunctionType(function.__code__, function.__globals__, None, None, function.__closure__)
    )
    if learner.has_own_sd:
        return inline(lambda arm, error_variance, arguments: update(arm, *arguments))
    update_sd = inline(update_bmt)
    return inline(
        lambda arm, error_variance, arguments: (
            update(arm, *arguments),
            update_sd(arm, error_variance)[1],
        )
    )


def _build_state_functions(learner: Learner, functions: tuple) -> dict[str, Callable]:
    mean_column, sd_column, count_column = range(len(functions), len(functions) + 3)
    update_arm, argument_count = compile_update(learner), len(learner.arguments)
    update_predictors = _chain_predictors(functions)

    def create_state(arm_count: int) -> np.ndarray:
        return np.empty((arm_count, count_column + 1))

    def reset_state(state: np.ndarray, parameters: np.ndarray) -> None:
        mean, sd = parameters[0], np.sqrt(parameters[1])
        state[:] = 0.0
        for arm in range(len(state)):
            state[arm, mean_column], state[arm, sd_column] = mean, sd
            update_predictors(state, arm, ArmState(mean, sd, 0.0, False, np.nan))

    def update_state(state: np.ndarray, choice: int, reward: float, parameters: np.ndarray) -> None:
        arguments, has_reward = _to_tuple(parameters[3:], argument_count), not np.isnan(reward)
        state[choice, count_column] += has_reward
        for arm in range(len(state)):
            mean, sd = state[arm, mean_column], state[arm, sd_column]
            count, is_chosen = state[arm, count_column], arm == choice
            if has_reward:
                arm_state = ArmState(mean, sd, count, is_chosen, reward)
                mean, sd = update_arm(arm_state, parameters[2], arguments)
                state[arm, mean_column], state[arm, sd_column] = mean, sd
            update_predictors(state, arm, ArmState(mean, sd, count, is_chosen, reward))

    return {f.__name__: _inline(f) for f in (create_state, reset_state, update_state)}


def _chain_predictors(functions: tuple) -> Callable:
    """Return one function that applies them all, since Numba cannot loop over functions."""
    if not functions:
        return _inline(lambda state, arm, arm_state: None)
    update_earlier, column = _chain_predictors(functions[:-1]), len(functions) - 1
    compute_value = _inline(functions[-1])

    def update_predictors(state: np.ndarray, arm: int, arm_state: ArmState) -> None:
        update_earlier(state, arm, arm_state)
        state[arm, column] = compute_value(arm_state, state[arm, column])

    return _inline(update_predictors)
