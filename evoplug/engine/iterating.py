"""A run as a stream of states."""

from collections.abc import Generator
from contextlib import closing
from typing import Any

import numpy as np

from evoplug.engine.algorithm import Algorithm
from evoplug.engine.evolution import Evolution
from evoplug.engine.islands import Archipelago, Islands
from evoplug.engine.parallel.backends import Jobs
from evoplug.engine.parts.protocols import Problem
from evoplug.engine.state import State
from evoplug.errors import require_count

Search = Evolution | Archipelago


def iterate(
    problem: Problem,
    algorithm: Algorithm | Islands,
    *,
    seed: int | None = None,
    keep: int | None = None,
    start: State | None = None,
    n_jobs: Jobs = 1,
) -> Generator[State, None, None]:
    """Yield the first state, and then the state after each generation, without end.

    `Islands` yield a state for each migration. Workers end when the generator is closed or dropped.

    Parameters
    ----------
    seed
        Fixes the whole run. Without one a fresh seed is drawn, and kept as ``state.seed``.
    keep
        How many of the best distinct individuals the hall of fame holds; by default 1.
    start
        A state of an earlier run of this problem and algorithm, to carry on from exactly.
    n_jobs
        How many workers of joblib's current backend share the scoring and refining, or the
        islands; -1 for all; or an executor. It does not change the result.
    """
    search = prepare(problem, algorithm, seed, keep, start, n_jobs)

    def states() -> Generator[Any, None, None]:
        with closing(search):
            first = first_state(search, keep, start)
            yield None
            yield from search.states_from(first)

    stream = states()
    next(stream)  # Faults are raised now, and from here on dropping the stream ends the workers.
    return stream


def prepare(
    problem: Problem,
    algorithm: Algorithm | Islands,
    seed: int | None,
    keep: int | None,
    start: State | None,
    n_jobs: Jobs,
) -> Search:
    """Check a run's arguments, and bind its parts together. Nothing is scored yet."""
    if start is not None:
        if not isinstance(start, State):
            raise ValueError(f"start must be a state, such as result.state, not {start!r:.60}.")
        if keep not in (None, start.hall_of_fame.maxsize):
            raise ValueError(f"keep={keep} differs from that of start's run. Leave keep out.")
        if seed not in (None, start.seed):
            raise ValueError(f"seed={seed} differs from start's {start.seed}. Leave seed out.")
        seed = start.seed
    seed = checked_seed(seed)
    if keep is not None:
        require_count("keep", keep)
    if isinstance(algorithm, Islands):
        return Archipelago(problem, algorithm, seed, n_jobs)
    return Evolution(problem, algorithm, seed, n_jobs)


def checked_seed(seed: int | None) -> int:
    """The seed as a plain integer, or a fresh one."""
    if seed is None:
        return int(np.random.default_rng().integers(2**63))
    require_count("seed", seed, least=0)
    return int(seed)


def first_state(search: Search, keep: int | None, start: State | None) -> State:
    if start is None:
        return search.first_state(keep or 1)
    search.check_state(start)
    return start
