"""Compile a PyTensor graph once per process, to code that rounds identically in every process."""

import functools
import threading
from collections.abc import Callable, Hashable

import pytensor

# PyTensor's flags are global, and a Dask worker runs tasks in threads. Without the lock, the first
# thread to finish would re-enable fast math while the others are still compiling.
_COMPILE_LOCK = threading.Lock()


def cache_compilation[K: Hashable, T](compile_graph: Callable[[K], T]) -> Callable[[K], T]:
    """Memoise `compile_graph`, and run it under a lock with fast math disabled."""
    cached = functools.cache(compile_graph)

    def compile_with_lock(key: K) -> T:
        with _COMPILE_LOCK, pytensor.config.change_flags(numba__fastmath=False):
            return cached(key)

    return compile_with_lock
