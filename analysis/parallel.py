"""Run independent fits and simulations in parallel, locally or on a Dask cluster."""

import importlib.util
import warnings
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import joblib
import numpy as np
from tqdm.auto import tqdm

from stimuli.errors import InputError


@contextmanager
def workers(jobs: int | None = None, scheduler: str | None = None) -> Iterator[None]:
    """Set where the fits and simulations inside a `with` block run.

    Parameters
    ----------
    jobs
        The number of local worker processes; by default, one per core. Results do not depend on it.
    scheduler
        The address of a Dask scheduler, to use instead of local processes.
    """
    with ExitStack() as stack:
        if scheduler is None:
            stack.enter_context(joblib.parallel_config(n_jobs=jobs or -1))
        else:
            stack.enter_context(_connect_scheduler(scheduler))
            stack.enter_context(joblib.parallel_config("dask", n_jobs=-1))
        yield


def _connect_scheduler(scheduler: str) -> Any:
    if importlib.util.find_spec("distributed") is None:
        raise InputError('`scheduler` needs Dask. In the project, run: pip install ".[cluster]"')
    from distributed import Client

    try:
        return Client(scheduler, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler}. Check the address, or omit "
            "`scheduler` to run on this machine."
        ) from error


def get_worker_count() -> int:
    """Return the number of tasks that can run concurrently."""
    return joblib.effective_n_jobs(joblib.parallel.get_active_backend()[1] or -1)


def map_parallel[T](function: Callable[..., T], tasks: Sequence[tuple], label: str) -> Iterator[T]:
    """Yield `function(*task)` for each task, in order, with a progress bar on stderr.

    Pass each task its own seed, so that the results do not depend on the number of workers.
    """
    if len(tasks) <= 1:
        results = (function(*task) for task in tasks)
    else:
        # joblib restarts a worker whose memory grew by compiling. No task is lost; a crash raises.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")
        executor = joblib.Parallel(n_jobs=get_worker_count(), return_as="generator")
        results = executor(joblib.delayed(function)(*task) for task in tasks)
    yield from tqdm(results, desc=label, total=len(tasks), delay=1, mininterval=1, leave=False)


def derive_seed(seed: int, *names: object) -> int:
    """Derive a seed for the task called `names`, independent of which other tasks exist."""
    spawn_key = [zlib.crc32(str(name).encode()) for name in names]
    return int(np.random.SeedSequence(seed, spawn_key=spawn_key).generate_state(1)[0])
