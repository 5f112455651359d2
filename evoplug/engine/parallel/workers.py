"""Spreads batches of work over workers, whenever that is faster than doing them here."""

import time
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, Self

from evoplug.engine.parallel.backends import Jobs, Venue, venue_for
from evoplug.engine.parallel.pools import Pool
from evoplug.engine.parallel.transport import Job

_GRAINS_IN_A_CHUNK = 10
_CHUNKS_FOR_A_WORKER = 8
_SHARE_RISKED = 0.05  # Of the time worked, what may be lost on trying the workers.
_MOST_CREDIT = 0.5  # Seconds. Old gains must not excuse losses for long.


class Workers:
    """Calls functions on `shared` data, which each worker is sent once. Use it in a ``with``.

    `n_jobs` is as for `run`. `threads` says that the work releases the interpreter's lock.
    A function must be safe to call twice, and its result for an item may depend on nothing but
    that item and `shared`. It is then the same for any `n_jobs`.
    """

    def __init__(self, shared: Any, n_jobs: Jobs = 1, threads: bool = False) -> None:
        self.shared = shared
        self._venue = venue_for(n_jobs, threads)
        self._pool: Pool | None = None
        self._item_seconds: dict[object, float] = {}
        self._missed = 0.0  # Seconds worked here that workers could have shared.
        self._credit = 0.0  # Seconds that the workers have saved.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End any workers that were started here, busy or not."""
        pool = self._pool
        self._pool = None
        if pool is not None:
            pool.close()

    @property
    def size(self) -> int:
        return self._venue.size if self._venue else 1

    def map(self, function: Callable[[Any, Any], Any], items: Sequence[Any]) -> list[Any]:
        """``function(shared, item)`` for each item, in order."""
        return self.map_batches(partial(_each, function), items, kind=function)

    def map_batches(self, job: Job, items: Sequence[Any], kind: object = None) -> list[Any]:
        """The joined results of ``job(shared, some_items)``, which gives one for each item.

        Items of one `kind`, by default the job, are expected to cost about the same.
        """
        kind = kind or job
        results = list[Any]()
        while rest := items[len(results) :]:
            if (venue := self._venue) is None:
                return [*results, *job(self.shared, rest)]
            each = self._item_seconds.get(kind)
            promising = len(rest) > 1 and (each is None or each * len(rest) > 2 * venue.grain)
            if (venue.named or (promising and self._credit >= 0)) and (
                pool := self._ready_pool(venue, each or 0.0)
            ):
                return results + self._spread(pool, venue, job, rest, kind)
            if promising:  # Work only until the workers may have started, or earned another try.
                pause = venue.patience / 4 if self._credit >= 0 else -self._credit / _SHARE_RISKED
                rest = rest[: 1 + int(pause / each) if each else 1]
            began = time.perf_counter()
            results += job(self.shared, rest)
            seconds = time.perf_counter() - began
            self._item_seconds[kind] = seconds / len(rest)
            self._missed += seconds * promising
            self._credit = min(self._credit + _SHARE_RISKED * seconds, max(self._credit, 0.0))
        return results

    def _ready_pool(self, venue: Venue, item_seconds: float) -> Pool | None:
        """The pool if it can take work now. It starts in the background once it seems worth it."""
        if not venue.named and self._missed < venue.patience:
            return None
        try:
            self._pool = self._pool or venue.open(self.shared, venue.size)
            wait = venue.named or item_seconds > 5 * venue.patience
            return self._pool if self._pool.ready(wait) else None
        except Exception as error:
            if venue.named:
                raise
            self.close()
            self._venue = None
            warnings.warn(f"Carrying on without workers. {error}", RuntimeWarning, stacklevel=2)
            return None

    def _spread(
        self, pool: Pool, venue: Venue, job: Job, items: Sequence[Any], kind: object
    ) -> list[Any]:
        rounds = _CHUNKS_FOR_A_WORKER  # More chunks even out the load, but each costs a message.
        if kind in self._item_seconds:
            share = self._item_seconds[kind] * len(items) / venue.size
            rounds = max(1, min(rounds, int(share / (_GRAINS_IN_A_CHUNK * venue.grain))))
        began = time.perf_counter()
        done = pool.run(job, _divide(items, min(len(items), rounds * venue.size)))
        work = sum(seconds for _, seconds in done)
        gain = (1 + _SHARE_RISKED) * work - (time.perf_counter() - began)
        self._credit = min(self._credit + gain, _MOST_CREDIT)
        self._item_seconds[kind] = work / len(items)
        return [result for results, _ in done for result in results]


def _divide(items: Sequence[Any], count: int) -> list[Sequence[Any]]:
    """Nearly equal runs of items, the longer ones first."""
    length, longer = divmod(len(items), count)
    edges = [chunk * length + min(chunk, longer) for chunk in range(count + 1)]
    return [items[start:stop] for start, stop in pairwise(edges)]


def _each(function: Callable[[Any, Any], Any], shared: Any, items: Sequence[Any]) -> list[Any]:
    return [function(shared, item) for item in items]
