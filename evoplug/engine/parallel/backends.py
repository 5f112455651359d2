"""Reads `n_jobs` and joblib's settings, to say which workers to use and what they cost."""

import os
import sys
from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

from evoplug.engine.parallel import pools

Jobs = int | Executor | None

MAX_JOBS = 1024


class Venue(NamedTuple):
    """`grain` is the seconds of work that are worth a message, and `patience` those worth a start.

    Workers that the caller `named` get every batch, and others only those that repay them.
    """

    open: Callable[[Any, int], pools.Pool]
    size: int
    grain: float
    patience: float
    named: bool


def check_jobs(n_jobs: object) -> None:
    """Raise a `ValueError` unless `n_jobs` is a count of workers, an executor or None."""
    is_count = isinstance(n_jobs, Integral) and not isinstance(n_jobs, bool)
    if not (n_jobs is None or hasattr(n_jobs, "submit") or is_count) or n_jobs == 0:
        raise ValueError(
            f"n_jobs must be a number of workers, -1 for all cores, or an executor, "
            f"but is {n_jobs!r}."
        )
    if isinstance(n_jobs, Integral) and int(n_jobs) > MAX_JOBS:
        raise ValueError(f"n_jobs={n_jobs} is above the limit of {MAX_JOBS:,}. Use -1 for all.")


def venue_for(n_jobs: Any, threads: bool) -> Venue | None:
    """Where to send work, or None to keep it all here."""
    check_jobs(n_jobs)
    if n_jobs == 1:
        return None
    if hasattr(n_jobs, "submit"):
        return _behind(getattr(n_jobs, "_client", n_jobs))
    if "joblib" not in sys.modules and n_jobs is not None and n_jobs > 0:
        return _local(int(n_jobs), threads, named=False)  # Nothing is set, so spare its import.
    return _from_joblib(n_jobs, threads)


def _from_joblib(n_jobs: int | None, threads: bool) -> Venue | None:
    import joblib

    backend, configured = joblib.parallel.get_active_backend()
    n_jobs = n_jobs or configured or 1
    if n_jobs != 1 and _is_dask(getattr(backend, "client", None)):
        return _behind(backend.client)
    if n_jobs == 1 or (size := backend.effective_n_jobs(n_jobs)) == 1:
        return None
    if isinstance(backend, joblib.parallel.ThreadingBackend):
        return _local(size, threads=True, named=not backend.nesting_level)
    if isinstance(backend, joblib.parallel.LokyBackend):
        # A preference changes only a backend that nobody chose.
        named = joblib.parallel.get_active_backend(prefer="threads")[0] is backend
        return _local(size, threads and not named, named)
    parallel = joblib.Parallel(n_jobs, backend=backend, batch_size=1)
    return Venue(partial(pools.Joblib, executor=parallel), size, 0.1, 0.0, named=True)


def _is_dask(client: Any) -> bool:
    return hasattr(client, "nthreads")


def _local(size: int, threads: bool, named: bool) -> Venue:
    if threads:
        return Venue(pools.Threads, size, 0.0005, 0.0, named)
    return Venue(pools.Processes, size, 0.002, 0.1, named)


def _behind(executor: Any) -> Venue:
    if _is_dask(executor):
        size = max(1, sum(executor.nthreads().values()))
        return Venue(partial(pools.Dask, executor=executor), size, 0.02, 0.0, named=True)
    size = getattr(executor, "_max_workers", None) or os.cpu_count() or 1
    return Venue(partial(pools.Remote, executor=executor), size, 0.002, 0.0, named=True)
