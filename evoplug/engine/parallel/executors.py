"""Workers that are sent pickles: a caller's executor, local processes, or a Dask cluster."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from evoplug.engine.parallel import transport
from evoplug.engine.parallel.threads import wait_for
from evoplug.engine.parallel.transport import Job, JobError, TimedResults
from evoplug.errors import CompositionError

# A cluster with no workers yet may be about to get many, so its first batch is cut finely.
_THREADS_OF_AN_EMPTY_CLUSTER = 128


class ExecutorPool:
    """The workers behind an executor, which is left running. Each keeps the data it is sent."""

    def __init__(self, executor: Any, size: int, shared: Any) -> None:
        try:
            self._data, self._payload = transport.pack(shared)
        except Exception as error:
            raise CompositionError(
                f"The problem and algorithm cannot be sent to other processes: {error}. Open "
                f"files, locks and connections inside the function that uses them, or use threads."
            ) from error
        self._executor = executor
        self._pending: list[Future[Any]] = []
        try:
            if not self._broadcast():
                for _ in range(size):
                    self._submit(transport.receive, self._payload)
        except BaseException:
            self.close()
            raise

    def ready(self, wait: bool) -> bool:
        if self._pending and (wait or all(future.done() for future in self._pending)):
            self._collect()
        return not self._pending

    def run(self, job: Job, chunks: Sequence[Sequence[Any]]) -> list[TimedResults]:
        messages = [self._data.dumps((job, chunk)) for chunk in chunks]
        replies: list[Any] = [None] * len(messages)

        def send_unanswered(payload: bytes | None) -> None:
            unanswered = [position for position, reply in enumerate(replies) if reply is None]
            for position in unanswered:
                self._submit(transport.serve, messages[position], payload)
            for position, reply in zip(unanswered, self._collect(), strict=True):
                replies[position] = reply

        # A worker that lacks the data, as a new one does, answers None.
        send_unanswered(None)
        if None in replies and self._broadcast():
            send_unanswered(None)
        if None in replies:
            send_unanswered(self._payload)
        return list(map(transport.read, replies))

    def close(self) -> None:
        for future in self._pending:
            future.cancel()
        transport.forget(self._data.key)

    def _broadcast(self) -> bool:
        """Send the data straight to the workers, and say so. A plain executor cannot."""
        return False

    def _submit(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._pending.append(self._executor.submit(function, self._data.key, *arguments))

    def _collect(self) -> list[Any]:
        for future in self._pending:
            wait_for(future)
        futures = self._pending
        self._pending = []
        return self._fetch(futures)

    def _fetch(self, futures: list[Future[Any]]) -> list[Any]:
        replies = []
        for future in futures:
            try:
                replies.append(future.result())
            except JobError as error:
                replies.append(error.reply)
        return replies


class ProcessPool(ExecutorPool):
    """Processes of our own, which end with the pool."""

    def __init__(self, size: int, shared: Any) -> None:
        from evoplug.engine.parallel.processes import loky_executor  # It loads joblib.

        super().__init__(loky_executor(size), size, shared)

    def close(self) -> None:
        self._executor.shutdown(kill_workers=True)
        transport.forget(self._data.key)


class DaskPool(ExecutorPool):
    """A Dask client's workers. `options` are for `Client.submit`, such as ``retries``."""

    def __init__(self, client: Any, options: dict[str, Any], shared: Any) -> None:
        self._options = options | {"pure": False}  # Or Dask takes a repeated call for a done one.
        self._last_batch: list[Future[Any]] = []
        super().__init__(client, 0, shared)

    def close(self) -> None:
        with suppress(Exception):  # The cluster may have gone first.
            self._executor.run(transport.forget, self._data.key, on_error="ignore")
        super().close()

    def _broadcast(self) -> bool:
        client = self._executor
        addresses = None
        if self._options.get("workers") or self._options.get("resources"):
            # Only the scheduler knows which workers qualify, so see which it has used.
            addresses = list(set[str]().union(*client.who_has(self._last_batch).values()))
        if addresses != []:
            arguments = self._data.key, self._payload
            client.run(transport.receive, *arguments, workers=addresses, on_error="ignore")
        return True

    def _submit(self, function: Callable[..., Any], *arguments: Any) -> None:
        future = self._executor.submit(function, self._data.key, *arguments, **self._options)
        self._pending.append(future)

    def _fetch(self, futures: list[Future[Any]]) -> list[Any]:
        self._last_batch = futures
        with suppress(JobError):
            return list(self._executor.gather(futures))
        return super()._fetch(futures)


def dask_threads(client: Any) -> int:
    return sum(client.nthreads().values()) or _THREADS_OF_AN_EMPTY_CLUSTER
