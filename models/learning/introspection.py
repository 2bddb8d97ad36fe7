"""Inspect a user's function: what it computes, for the caches, and which fields it reads."""

import dis
import hashlib
import re
from functools import cache
from itertools import pairwise
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np


def compute_code_digest(value: object) -> str:
    """Hash `value`. A function's hash covers its bytecode, defaults, closure, and the globals and
    module attributes that it reads, but not its name or location."""
    return hashlib.sha256(repr(_describe_value(value, (), set())).encode()).hexdigest()


def can_read_field(function: Any, field: str) -> bool:
    """Return whether `function` names `field`, or uses its first argument as a whole."""
    code = function.__code__
    argument = code.co_varnames[0]
    for instruction, following in pairwise(dis.get_instructions(code)):
        # One instruction can load two variables.
        names = np.ravel(instruction.argval).tolist() if "LOAD_FAST" in instruction.opname else []
        if argument in (names[:-1] if following.opname == "LOAD_ATTR" else names):
            return True
    return field in code.co_names or argument in code.co_cellvars


@cache
def _list_loaded_names(code: CodeType, opname: str) -> tuple[str, ...]:
    names = [x.argval for x in dis.get_instructions(code) if x.opname == opname]
    nested = [x for x in code.co_consts if isinstance(x, CodeType)]
    return *names, *(name for inner in nested for name in _list_loaded_names(inner, opname))


def _describe_value(value: object, attributes: tuple[str, ...], ancestors: set[int]) -> object:
    value = getattr(value, "py_func", value)  # a function that Numba has wrapped
    if id(value) in ancestors:
        return "recursion"
    ancestors = ancestors | {id(value)}
    parts: list[object]
    match value:
        case FunctionType():
            attributes = _list_loaded_names(value.__code__, "LOAD_ATTR")
            closure = [cell.cell_contents for cell in value.__closure__ or ()]
            names = _list_loaded_names(value.__code__, "LOAD_GLOBAL")
            parts = [
                value.__code__,
                value.__defaults__,
                closure,
                *map(value.__globals__.get, names),
            ]
        case CodeType():
            arguments = value.co_varnames[: value.co_argcount]
            parts = [value.co_code, value.co_names, arguments, value.co_consts]
        case ModuleType():
            parts = [value.__name__, *map(vars(value).get, attributes)]
        case tuple() | list():
            parts = list(value)
        case np.ndarray():
            return value.shape, value.dtype.str, hashlib.sha256(value.tobytes()).hexdigest()
        case _:
            return re.sub(r" at 0x\w+", "", repr(value))  # an address differs between processes
    return [_describe_value(part, attributes, ancestors) for part in parts]
