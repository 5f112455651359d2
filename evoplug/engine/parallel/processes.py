"""Starts local processes with joblib's loky. `joblib.Parallel` would add 10 ms to a batch."""

import os
import signal
import threading
import time
from typing import Any

from joblib.externals.loky import ProcessPoolExecutor
from joblib.externals.loky.backend.context import LokyContext, LokyProcess

_PARENT_POLL_SECONDS = 0.5


class _Process(LokyProcess):  # type: ignore[misc]
    def kill(self) -> None:
        """loky calls this where it finds neither psutil nor pgrep, and its own version raises."""
        self.terminate()


class _Context(LokyContext):  # type: ignore[misc]
    Process = _Process


def loky_executor(size: int) -> Any:
    return ProcessPoolExecutor(
        size, context=_Context(), initializer=_end_with_parent, initargs=(os.getpid(),)
    )


def _end_with_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end with it even if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_PARENT_POLL_SECONDS)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":  # Elsewhere an orphan keeps its parent's id.
        threading.Thread(target=watch, daemon=True).start()
