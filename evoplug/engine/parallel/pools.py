"""Where jobs can run: threads, local processes, an executor, Dask, or any joblib backend."""

import contextvars
import ctypes
import itertools
import os
import signal
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Protocol

from evoplug.engine.parallel import transport as parcels
from evoplug.engine.parallel.transport import Done, Job
from evoplug.errors import CompositionError

Calls = Sequence[tuple[Any, ...]]

_SECONDS_DEAF = 0.2


class Pool(Protocol):
    def ready(self, wait: bool) -> bool:
        """Whether the workers have started. It raises what stopped them, if they cannot."""

    def run(self, job: Job, chunks: Sequence[Sequence[Any]]) -> list[Done]: ...

    def close(self) -> None: ...


def _outcome(future: Future[Any]) -> Any:
    while not future.done():
        with suppress(TimeoutError):  # An endless wait misses a signal that comes as it begins.
            future.result(_SECONDS_DEAF)
    return future.result()


class Threads:
    def __init__(self, shared: Any, size: int) -> None:
        self._shared = shared
        self._executor = ThreadPoolExecutor(size, "evoplug")
        self._busy: set[int] = set()
        self._closed = False

    def ready(self, wait: bool) -> bool:
        return True

    def run(self, job: Job, chunks: Sequence[Sequence[Any]]) -> list[Done]:
        # The context holds the caller's np.errstate.
        submit = self._executor.submit
        context = contextvars.copy_context
        futures = [submit(context().run, self._serve, job, chunk) for chunk in chunks]
        return list(map(_outcome, futures))

    def _serve(self, job: Job, chunk: Sequence[Any]) -> Done:
        began = time.thread_time()  # Waiting for the interpreter's lock is not work.
        self._busy.add(threading.get_ident())
        try:
            if self._closed:  # It began too late for `close` to see it.
                raise KeyboardInterrupt
            return job(self._shared, chunk), time.thread_time() - began
        finally:
            self._busy.discard(threading.get_ident())

    def close(self) -> None:
        self._closed = True
        self._executor.shutdown(wait=False, cancel_futures=True)
        for thread in list(self._busy):  # Ctrl-C reaches only the main thread, so pass it on.
            ctypes.pythonapi.PyThreadState_SetAsyncExc(
                ctypes.c_ulong(thread), ctypes.py_object(KeyboardInterrupt)
            )
        self._executor.shutdown()


class Remote:
    """Workers behind an executor that belongs to the caller. Each keeps the data it is sent."""

    def __init__(self, shared: Any, size: int, executor: Any) -> None:
        try:
            self._parcel, self._payload = parcels.pack(shared)
        except Exception as error:
            raise CompositionError(
                f"The problem and algorithm cannot be sent to other processes: {error}. Open "
                f"files, locks and connections inside the function that uses them, or use threads."
            ) from error
        self._size = size
        self._executor = executor
        self._serials = itertools.count()  # Or Dask would take a repeated call for a finished one.
        self._pending: list[Future[Any]] = []
        try:
            self._deliver()
        except BaseException:
            self.close()
            raise

    def _deliver(self) -> None:
        self._submit(parcels.receive, [(self._parcel.key, self._payload)] * self._size)

    def _welcome_newcomers(self) -> None:
        """An executor cannot address a worker, so the payload only rides with repeated jobs."""

    def _submit(self, function: Callable[..., Any], calls: Calls) -> None:
        self._pending = [self._executor.submit(function, *call) for call in calls]

    def _collect(self) -> list[Any]:
        results = list(map(_outcome, self._pending))
        self._pending = []
        return results

    def _serve(self, calls: Calls) -> list[Any]:
        self._submit(parcels.serve, calls)
        return self._collect()

    def ready(self, wait: bool) -> bool:
        if wait or all(future.done() for future in self._pending):
            self._collect()
        return not self._pending

    def run(self, job: Job, chunks: Sequence[Sequence[Any]]) -> list[Done]:
        key = self._parcel.key
        messages = [self._parcel.dumps((job, chunk, next(self._serials))) for chunk in chunks]
        replies = self._serve([(key, message, None) for message in messages])
        # A worker that joined after the data went out has to ask for it.
        if refused := [position for position, reply in enumerate(replies) if reply is None]:
            self._welcome_newcomers()
            again = self._serve([(key, messages[position], self._payload) for position in refused])
            for position, reply in zip(refused, again, strict=True):
                replies[position] = reply
        return list(map(parcels.read, replies))

    def close(self) -> None:
        for future in self._pending:
            future.cancel()
        parcels.forget(self._parcel.key)


class Processes(Remote):
    """Processes of our own, from joblib's loky. `joblib.Parallel` would add 10 ms to a batch."""

    def __init__(self, shared: Any, size: int) -> None:
        from joblib.externals.loky import ProcessPoolExecutor

        executor = ProcessPoolExecutor(size, initializer=_follow, initargs=(os.getpid(),))
        super().__init__(shared, size, executor)

    def close(self) -> None:
        self._executor.shutdown(kill_workers=True)
        parcels.forget(self._parcel.key)


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end with it even if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":  # Elsewhere an orphan keeps its parent's id.
        threading.Thread(target=watch, daemon=True).start()


class Dask(Remote):
    """A Dask client's workers. Its scheduler runs a lost worker's jobs again."""

    def _deliver(self) -> None:
        self._on_every_worker(parcels.receive, self._payload)

    def _welcome_newcomers(self) -> None:
        self._deliver()  # Dask deals jobs in turn, so a repeated one can miss a newcomer for ever.

    def _on_every_worker(self, function: Callable[..., None], *arguments: Any) -> None:
        self._executor.run(function, self._parcel.key, *arguments, on_error="ignore")

    def close(self) -> None:
        with suppress(Exception):  # The cluster may have gone first.
            self._on_every_worker(parcels.forget)
        super().close()


class Joblib(Remote):
    """Any other backend that is registered with joblib."""

    def _deliver(self) -> None:
        self._executor.__enter__()  # Or `Parallel` would start its workers anew for each batch.
        self._call_all(parcels.receive, [(self._parcel.key, self._payload)] * self._size)

    def _serve(self, calls: Calls) -> list[Any]:
        return self._call_all(parcels.serve, calls)

    def _call_all(self, function: Callable[..., Any], calls: Calls) -> list[Any]:
        return list(self._executor((function, call, {}) for call in calls))

    def close(self) -> None:
        self._executor.__exit__(None, None, None)
        super().close()
