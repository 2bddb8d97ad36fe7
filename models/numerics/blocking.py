"""Process trials in fixed-size blocks that span cells, so that loops are long enough to vectorise.

Cell c has the trials from `starts[c]` to `starts[c + 1]`. A block has `size` trials from `first`.
"""

import numpy as np

from models.numerics.kernels import inline_kernel

BLOCK_SIZE = 224  # trials; their working arrays fit the L1 cache


@inline_kernel
def _find_cells(starts: np.ndarray, first: int, size: int) -> range:
    return range(np.searchsorted(starts, first, "right") - 1, np.searchsorted(starts, first + size))


@inline_kernel
def _get_span(starts: np.ndarray, cell: int, first: int, size: int) -> tuple[np.uint64, np.uint64]:
    """Return unsigned bounds, because a possibly negative index prevents vectorisation."""
    return np.uint64(max(starts[cell] - first, 0)), np.uint64(min(starts[cell + 1] - first, size))


@inline_kernel
def broadcast_to_trials(
    cell_values: np.ndarray, starts: np.ndarray, first: int, size: int, out: np.ndarray
) -> None:
    """Copy each cell's row of `cell_values` to its trials' columns of `out`."""
    for cell in _find_cells(starts, first, size):
        low, high = _get_span(starts, cell, first, size)
        for row in range(len(out)):
            value = cell_values[cell, row]
            for i in range(low, high):
                out[row, i] = value


@inline_kernel
def sum_into_cells(
    trial_values: np.ndarray, starts: np.ndarray, first: int, size: int, out: np.ndarray
) -> None:
    """Add each trial's column of `trial_values` to its cell's row of `out`."""
    for cell in _find_cells(starts, first, size):
        low, high = _get_span(starts, cell, first, size)
        for row in range(len(trial_values)):
            total = 0.0
            for i in range(low, high):
                total += trial_values[row, i]
            out[cell, row] += total
