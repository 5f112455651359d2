"""Worker threads, and how they learn that their work is no longer wanted."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from contextvars import ContextVar, copy_context
from functools import partial
from queue import SimpleQueue
from typing import Any

from evoplug.engine.parallel.transport import Job, TimedResults

_POLL_SECONDS = 0.2
_CLOSING_SECONDS = 1.0  # Ctrl-C should take effect within about two.

_closed: ContextVar[threading.Event | None] = ContextVar("closed", default=None)


def stop_if_cancelled() -> None:
    """On a worker thread whose pool has closed, raise what Ctrl-C raises on the main thread."""
    if (closed := _closed.get()) and closed.is_set():
        raise KeyboardInterrupt


def wait_for(future: Future[Any]) -> None:
    """Wait in short spells, as an endless wait misses a Ctrl-C that comes as it begins."""
    while not future.done():
        stop_if_cancelled()
        with suppress(TimeoutError):
            future.exception(_POLL_SECONDS)  # On Dask, `result` would also fetch the result.


class ThreadPool:
    """Daemon threads. `ThreadPoolExecutor` would keep Python from exiting until they finish."""

    def __init__(self, size: int, shared: Any) -> None:
        self._size = size
        self._shared = shared
        self._tasks: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._threads: list[threading.Thread] = []
        self._closed = threading.Event()

    def ready(self, wait: bool) -> bool:
        return True

    def run(self, job: Job, chunks: Sequence[Sequence[Any]]) -> list[TimedResults]:
        futures = [Future[TimedResults]() for _ in chunks]
        for chunk, future in zip(chunks, futures, strict=True):
            # The context holds the caller's np.errstate.
            self._tasks.put(partial(copy_context().run, self._serve, job, chunk, future))
        for number in range(len(self._threads), min(self._size, len(chunks))):
            thread = threading.Thread(target=self._work, name=f"evoplug_{number}", daemon=True)
            self._threads.append(thread)
            thread.start()
        results = []
        for future in futures:
            wait_for(future)
            results.append(future.result())
        return results

    def _work(self) -> None:
        for task in iter(self._tasks.get, None):
            task()

    def _serve(self, job: Job, chunk: Sequence[Any], future: Future[TimedResults]) -> None:
        _closed.set(self._closed)
        began = time.thread_time()  # Waiting for the interpreter's lock is not work.
        try:
            stop_if_cancelled()
            future.set_result((job(self._shared, chunk), time.thread_time() - began))
        except BaseException as error:
            future.set_exception(error)

    def close(self) -> None:
        """Stop the threads. One that is in a long call is left to end when that returns."""
        self._closed.set()
        for _ in self._threads:
            self._tasks.put(None)
        deadline = time.monotonic() + _CLOSING_SECONDS
        for thread in filter(threading.Thread.is_alive, self._threads):
            thread.join(deadline - time.monotonic())
