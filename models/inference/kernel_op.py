"""A PyTensor Op that wraps a Numba kernel which returns its own gradient."""

from collections.abc import Callable, Sequence
from typing import Any

import numba
import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import grad_undefined
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import register_funcify_and_cache_key

from models.numerics.kernels import compute_source_digest


class LogDensityOp(Op):
    """`function(parameters, *data)` returns a 0-d log density and its gradient in `parameters`."""

    __props__ = ("name",)
    default_output = 0

    def __init__(self, name: str, function: Callable[..., tuple]) -> None:
        self.name, self.function = name, function

    def make_node(self, *inputs: Any) -> Apply:
        tensors = [pt.as_tensor(value) for value in inputs]
        return Apply(self, tensors, [pt.dscalar(), tensors[0].type()])

    def perform(self, node: Apply, inputs: Sequence[Any], output_storage: Any) -> None:
        for storage, value in zip(output_storage, self.function(*inputs), strict=True):
            storage[0] = np.asarray(value)

    def pullback(self, inputs: Any, outputs: Any, output_grads: Any) -> list:
        undefined = [grad_undefined(self, i, value) for i, value in enumerate(inputs[1:], 1)]
        return [output_grads[0] * outputs[1], *undefined]


@register_funcify_and_cache_key(LogDensityOp)
def _get_numba_function(op: LogDensityOp, **_: Any) -> tuple[Callable, str]:
    return op.function, f"{op.name}_{compute_source_digest()}_{numba.__version__}".replace(".", "_")
