"""Reads `n_jobs` and joblib's settings, to say which workers to use and what they cost."""

import os
import sys
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple, Protocol

from evoplug.engine.parallel.executors import DaskPool, ExecutorPool, ProcessPool, dask_threads
from evoplug.engine.parallel.threads import ThreadPool
from evoplug.engine.parallel.transport import Job, TimedResults

Jobs = int | Executor | None

MAX_JOBS = 1024

# About the seconds that it takes to send a task and get its reply.
_THREAD_MESSAGE_SECONDS = 0.0005
_PROCESS_MESSAGE_SECONDS = 0.002
_DASK_MESSAGE_SECONDS = 0.02
_PROCESS_STARTUP_SECONDS = 0.1  # What the caller spends. The processes then load in the background.


class Pool(Protocol):
    """Running workers that hold the shared data."""

    def ready(self, wait: bool) -> bool:
        """Whether the workers have started. It raises what stopped them, if they cannot."""

    def run(self, job: Job, chunks: Sequence[Sequence[Any]]) -> list[TimedResults]: ...

    def close(self) -> None: ...


class Backend(NamedTuple):
    """A kind of worker. `size` is a function because a cluster can grow.

    An `explicit` backend is one that the caller named, and gets every batch. Any other gets only
    the batches that repay its costs.
    """

    start: Callable[[Any], Pool]
    size: Callable[[], int]
    message_seconds: float
    startup_seconds: float = 0.0
    explicit: bool = True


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


def backend_for(n_jobs: Any, threads: bool) -> Backend | None:
    """Where to send work, or None to keep it all here."""
    check_jobs(n_jobs)
    if n_jobs == 1:
        return None
    if hasattr(n_jobs, "submit"):
        return _from_executor(n_jobs)
    if "joblib" not in sys.modules and n_jobs is not None and n_jobs > 0:
        return _local(int(n_jobs), threads, explicit=False)  # Nothing is set, so spare its import.
    return _from_joblib(n_jobs, threads)


def _from_executor(executor: Any) -> Backend:
    if _is_dask_client(executor):
        return _dask(executor, {})
    # These names are private. Without them, Dask's executor is used like any other.
    if _is_dask_client(getattr(executor, "_client", None)) and hasattr(executor, "_kwargs"):
        return _dask(executor._client, executor._kwargs)
    size = getattr(executor, "_max_workers", None) or os.cpu_count() or 1
    return Backend(partial(ExecutorPool, executor, size), lambda: size, _PROCESS_MESSAGE_SECONDS)


def _from_joblib(n_jobs: int | None, threads: bool) -> Backend | None:
    import joblib

    active, configured_jobs = joblib.parallel.get_active_backend()
    n_jobs = n_jobs or configured_jobs or 1
    if n_jobs != 1 and _is_dask_client(getattr(active, "client", None)):
        return _dask(active.client, getattr(active, "submit_kwargs", {}))
    if n_jobs == 1 or (size := active.effective_n_jobs(n_jobs)) == 1:
        return None
    if isinstance(active, joblib.parallel.ThreadingBackend):
        # Inside one of its own workers, joblib picks threads without being asked.
        return _local(size, threads=True, explicit=not active.nesting_level)
    if not isinstance(active, joblib.parallel.LokyBackend | joblib.parallel.MultiprocessingBackend):
        warnings.warn(
            f"evoplug cannot use joblib's {type(active).__name__}, so it runs on this machine. "
            f"To use those workers, pass a concurrent.futures executor for them as n_jobs.",
            RuntimeWarning,
            stacklevel=2,
        )
        return _local(min(size, joblib.cpu_count()), threads, explicit=False)
    # A preference changes only a backend that nobody chose.
    explicit = joblib.parallel.get_active_backend(prefer="threads")[0] is active
    return _local(size, threads and not explicit, explicit)


def _is_dask_client(client: Any) -> bool:
    return hasattr(client, "nthreads")


def _dask(client: Any, options: dict[str, Any]) -> Backend:
    start = partial(DaskPool, client, options)
    return Backend(start, partial(dask_threads, client), _DASK_MESSAGE_SECONDS)


def _local(size: int, threads: bool, explicit: bool) -> Backend:
    if threads:
        return Backend(
            partial(ThreadPool, size), lambda: size, _THREAD_MESSAGE_SECONDS, 0, explicit
        )
    costs = _PROCESS_MESSAGE_SECONDS, _PROCESS_STARTUP_SECONDS
    return Backend(partial(ProcessPool, size), lambda: size, *costs, explicit)
