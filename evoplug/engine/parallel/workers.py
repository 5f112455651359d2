"""Spreads batches of work over workers, whenever that is faster than doing them here."""

import time
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, Self

from evoplug.engine.parallel.backends import Backend, Jobs, Pool, backend_for
from evoplug.engine.parallel.threads import stop_if_cancelled
from evoplug.engine.parallel.transport import Job

# More chunks even out the load, but each costs a message, which should be a tenth of it at most.
_MOST_CHUNKS_PER_WORKER = 8
_LEAST_MESSAGE_TIMES_PER_CHUNK = 10
_SLICE_SECONDS = 0.025  # How long to work here before looking again for workers.
_LONG_ITEM_SECONDS = 0.5  # Processes load in less, so they are waited for.
_PAUSE_PER_SECOND_LOST = 20  # Workers that never help then cost 5% of the time.


class Workers:
    """Calls functions on `shared` data, which each worker is sent once. Use it in a ``with``.

    `n_jobs` is as for `run`. `threads` says that the work releases the interpreter's lock.
    A function must be safe to call twice, and its result for an item may depend on nothing but
    that item and `shared`. It is then the same for any `n_jobs`.

    Notes
    -----
    A backend or executor that you name gets every batch. Otherwise workers are used only while
    they pay. Processes start once 0.1 s has gone on batches of over 4 ms, and work carries on
    while they load. Threads take batches of over 1 ms. If a batch takes longer on the workers,
    work comes back to the caller until the time lost is under 5% of the time worked. Data that
    cannot be pickled runs without workers, with a warning.

    An exception reaches the caller with its own type and the worker's traceback, or as an
    `EvoplugError` if it cannot be pickled. A failed batch is not tried again, unless an executor
    is asked to. A local process that dies, as by a segfault, is an error too.

    Workers that were started here end on leaving the ``with``, and on Linux and macOS also if the
    caller is killed. A thread ends only once its current call returns. That is awaited for up to
    a second, and Python can exit without it. An executor that you pass is left running.

    Examples
    --------
    >>> with ep.Workers(np.arange(4), n_jobs=1) as workers:  # np.dot(shared, item) for each item
    ...     print(*workers.map(np.dot, [np.ones(4), np.arange(4)]))
    6.0 14
    """

    def __init__(self, shared: Any, n_jobs: Jobs = 1, threads: bool = False) -> None:
        self.shared = shared
        self._backend = backend_for(n_jobs, threads)
        self._pool: Pool | None = None
        self._item_seconds: dict[object, float] = {}
        # Seconds of large batches to do here before the workers are started, or tried again.
        self._pause_seconds = self._backend.startup_seconds if self._backend else 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End any workers that were started here."""
        pool = self._pool
        self._pool = None
        if pool is not None:
            pool.close()

    @property
    def size(self) -> int:
        return self._backend.size() if self._backend else 1

    def map(self, function: Callable[[Any, Any], Any], items: Sequence[Any]) -> list[Any]:
        """``function(shared, item)`` for each item, in order."""
        return self.map_batches(partial(_call_on_items, function), items, kind=function)

    def map_batches(self, job: Job, items: Sequence[Any], kind: object = None) -> list[Any]:
        """The joined results of ``job(shared, some_items)``, which gives one for each item.

        Items of one `kind`, by default the job, are expected to cost about the same.
        """
        kind = kind or job
        results: list[Any] = []
        while rest := items[len(results) :]:
            stop_if_cancelled()
            if (backend := self._backend) is None:
                return [*results, *job(self.shared, rest)]
            item_seconds = self._item_seconds.get(kind)
            is_large = len(rest) > 1 and (
                item_seconds is None or item_seconds * len(rest) > 2 * backend.message_seconds
            )
            wanted = backend.explicit or (is_large and self._pause_seconds <= 0)
            if wanted and (pool := self._ready_pool(backend, item_seconds or 0.0)):
                return results + self._spread(pool, backend, job, rest, kind)
            if is_large:
                slice_seconds = max(_SLICE_SECONDS, self._pause_seconds)
                rest = rest[: 1 + int(slice_seconds / item_seconds) if item_seconds else 1]
            began = time.perf_counter()
            results += job(self.shared, rest)
            seconds = time.perf_counter() - began
            self._item_seconds[kind] = seconds / len(rest)
            if is_large:
                self._pause_seconds -= seconds
        return results

    def _ready_pool(self, backend: Backend, item_seconds: float) -> Pool | None:
        """The pool if it can take work now. The first call starts it, in the background."""
        try:
            self._pool = self._pool or backend.start(self.shared)
            wait = backend.explicit or item_seconds > _LONG_ITEM_SECONDS
            return self._pool if self._pool.ready(wait) else None
        except Exception as error:
            if backend.explicit:
                raise
            self.close()
            self._backend = None
            warnings.warn(f"Carrying on without workers. {error}", RuntimeWarning, stacklevel=2)
            return None

    def _spread(
        self, pool: Pool, backend: Backend, job: Job, items: Sequence[Any], kind: object
    ) -> list[Any]:
        size = backend.size()
        chunks_per_worker = _MOST_CHUNKS_PER_WORKER
        if kind in self._item_seconds:
            worker_seconds = self._item_seconds[kind] * len(items) / size
            chunk_seconds = _LEAST_MESSAGE_TIMES_PER_CHUNK * backend.message_seconds
            chunks_per_worker = max(1, min(chunks_per_worker, int(worker_seconds / chunk_seconds)))
        began = time.perf_counter()
        replies = pool.run(job, _divide(items, min(len(items), chunks_per_worker * size)))
        work_seconds = sum(seconds for _, seconds in replies)
        lost_seconds = time.perf_counter() - began - work_seconds
        # The batch's own work counts towards the pause, so a long one excuses a small loss.
        self._pause_seconds = _PAUSE_PER_SECOND_LOST * lost_seconds - work_seconds
        self._item_seconds[kind] = work_seconds / len(items)
        return [result for results, _ in replies for result in results]


def _divide(items: Sequence[Any], count: int) -> list[Sequence[Any]]:
    """Nearly equal runs of items, the longer ones first."""
    length, longer = divmod(len(items), count)
    edges = [chunk * length + min(chunk, longer) for chunk in range(count + 1)]
    return [items[start:stop] for start, stop in pairwise(edges)]


def _call_on_items(
    function: Callable[[Any, Any], Any], shared: Any, items: Sequence[Any]
) -> list[Any]:
    results = []
    for item in items:
        stop_if_cancelled()
        results.append(function(shared, item))
    return results
