"""The Numba decorators that the kernels share, and the digest of the models' source."""

import functools
import hashlib
from pathlib import Path

import numba
import numpy as np

# Sums may be reordered, which lets loops vectorise; infinities and NaNs keep their meaning.
# A loop that sums must not also store: LLVM would add a scalar version for arrays that are close in
# memory, and the rounding would then depend on their addresses.
_OPTIONS: dict = {"cache": True, "error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}
# Call a kernel only from Python. A compiled caller links its own copy, which may round differently,
# and the copy that runs depends on the load order: one seed would give two results.
kernel = numba.njit(nogil=True, **_OPTIONS)
# For a function that a kernel calls. It is inlined, so the load order has no effect.
inline_kernel = numba.njit(forceinline=True, **_OPTIONS)
# For a scalar function that is called inside a vectorised loop. Its sums keep their order.
inline_scalar = numba.njit(forceinline=True, error_model="numpy", fastmath={"contract"})


def stack_columns(columns: list, row_count: int) -> np.ndarray:
    """Build a C-ordered float array for a kernel, from numbers or arrays of `row_count` values."""
    rows = np.empty((row_count, len(columns)))
    for index, column in enumerate(columns):
        rows[:, index] = column
    return rows


@functools.cache
def compute_source_digest(directory: Path = Path(__file__).parents[1]) -> str:
    """Hash every Python file under `directory`, by default `models`, for use in cache keys."""
    paths = sorted(directory.rglob("*.py"), key=Path.as_posix)
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()
