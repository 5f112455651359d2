"""Times a job, and finds its peak memory, in a process of its own. It needs Linux."""

import ctypes
import multiprocessing
import os
import re
import signal
import statistics
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

Job = Callable[[], Any]

_LONG, _SECONDS_OF_REPEATS = 1.5, 0.4


class Row(NamedTuple):
    """`make` gives our job and the peers' by name. `judge` scores what a job returns."""

    feature: str
    rows: int
    form: str
    make: Callable[[], tuple[Job, dict[str, Job]]]
    judge: Callable[[Any], float] | None = None


class Cost(NamedTuple):
    """`megabytes` is None if the job was stopped after `seconds`."""

    seconds: float
    megabytes: float | None = None
    score: float | None = None


class Command(NamedTuple):
    """What a job returns if it ran another program, whose whole memory then counts."""

    megabytes: float


def measure(job: Job, judge: Callable[[Any], float] | None, limit: float = 0.0) -> Cost:
    """A long job runs once, and a short one gives the median of its calls after the first."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sender.send(_cost(job, judge, limit))
    )
    child.start()
    child.join()
    if child.exitcode == -signal.SIGALRM:
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)  # Any program that it started.
        return Cost(limit)
    if child.exitcode:
        raise RuntimeError("A job failed, with the traceback above.")
    return receiver.recv()


def _cost(job: Job, judge: Callable[[Any], float] | None, limit: float) -> Cost:
    if limit:
        os.setpgrp()
    signal.setitimer(signal.ITIMER_REAL, limit)  # Its default action ends compiled code too.
    result, seconds, megabytes = _watched(job)
    signal.setitimer(signal.ITIMER_REAL, 0)
    if seconds < _LONG:
        _, seconds, megabytes = _watched(job)
        times = [seconds]
        while sum(times) < _SECONDS_OF_REPEATS or len(times) < 3:
            began = time.perf_counter()
            job()
            times.append(time.perf_counter() - began)
        seconds = statistics.median(times)
    return Cost(seconds, megabytes, judge and float(judge(result)))


def _watched(job: Job) -> tuple[Any, float, float]:
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before, began = _megabytes("VmHWM") - _megabytes("RssFile"), time.perf_counter()
    result = job()
    seconds = time.perf_counter() - began
    grown = max(0.0, _megabytes("VmHWM") - _megabytes("RssFile") - before)
    return result, seconds, result.megabytes if isinstance(result, Command) else grown


def _megabytes(field: str) -> float:
    status = Path("/proc/self/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+)", status)[1]) * 1024 / 1e6
