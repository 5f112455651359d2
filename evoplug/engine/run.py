"""Runs an algorithm until a limit is reached."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from deap import tools

from evoplug.atomic import FilePath
from evoplug.engine.algorithm import Algorithm
from evoplug.engine.checkpoints.resuming import Checkpoint
from evoplug.engine.evolution import Evolution
from evoplug.engine.individual import Individual
from evoplug.engine.islands import Islands
from evoplug.engine.iterating import Search, first_state, prepare
from evoplug.engine.parallel.backends import Jobs
from evoplug.engine.parallel.global_random import borrowed
from evoplug.engine.parts.protocols import Problem
from evoplug.engine.progress import progress_display
from evoplug.engine.scoring import Paused
from evoplug.engine.state import State
from evoplug.engine.stopping import Limits
from evoplug.errors import ScoreError, require_count

Hook = Callable[[State], object]

# Without this, operators that have no move left would never use up a budget of evaluations.
IDLE_GENERATIONS = 10_000


@dataclass(frozen=True)
class Result:
    """A finished run: its last `state`, and the `seconds` that it took.

    `stopped_by` is the name of the limit that ended it, ``"hook"``, ``"interrupt"``, or ``"idle"``
    if it had no `generations`, and 10,000 in a row evaluated nothing.

    Notes
    -----
    `logbook` is a DEAP `Logbook`. A row has `gen`; the run's `evaluations`, `nans` and `best` so
    far; and the population's `max` and `median`. ``chapters[operator]`` has the `rate`, and since
    the row before, the `uses`, how many were `accepted`, and their summed `benefit`. There is a row
    for every generation up to 10,000. Beyond that the spacing doubles as needed, and merged rows
    add up their counts.

    Examples
    --------
    >>> problem = ep.registry.create("problem", "vector.sphere", size=2)
    >>> algorithm = ep.Algorithm(4, [ep.Step("brood", ["vector.nudge"])])
    >>> result = ep.run(problem, algorithm, seed=0, generations=3)
    >>> result.stopped_by, result.logbook.select("gen")
    ('generations', [0, 1, 2, 3])
    """

    state: State
    stopped_by: str
    seconds: float

    @property
    def best(self) -> Individual:
        return self.state.best

    @property
    def hall_of_fame(self) -> tools.HallOfFame:
        return self.state.hall_of_fame

    @cached_property
    def front(self) -> list[Individual]:
        """The Pareto front of the last population."""
        return self.state.front

    @cached_property
    def logbook(self) -> tools.Logbook:
        return self.state.logbook


def run(
    problem: Problem,
    algorithm: Algorithm | Islands,
    *,
    seed: int | None = None,
    generations: int | None = None,
    evaluations: float | None = None,
    strict: bool = False,
    seconds: float | None = None,
    target: float | None = None,
    stagnation: int | None = None,
    hooks: Sequence[Hook] = (),
    progress: bool | None = None,
    keep: int | None = None,
    start: State | None = None,
    n_jobs: Jobs = 1,
    checkpoint: FilePath | None = None,
) -> Result:
    """Evolve until a limit is reached, or until Ctrl-C, which returns the best so far.

    Limits are checked between generations, so the last generation may overshoot them. See `strict`.

    Parameters
    ----------
    problem, algorithm
        What to search, and how.
    seed, keep, start, n_jobs
        As for `iterate`.
    generations, evaluations, seconds
        Budgets. The first two include what `start` or `checkpoint` has already spent.
    strict
        Make exactly `evaluations`, by stopping within a generation. A resumed run finishes that
        generation, and scores nothing twice.
    target
        A score that is good enough.
    stagnation
        A number of generations without a new best score.
    hooks
        Functions called with every state, the first included. Returning True stops the run.
    progress
        By default a bar is drawn if standard error is a terminal. True also writes plain lines
        when it is not, and False shows nothing.
    checkpoint
        A file that is kept up to date. If it exists the run carries on from it, under its seed.

    Notes
    -----
    `strict` needs an algorithm without refiners or islands. A NaN score is counted in `nans` and
    ranks worst, and every rule but ``"always"`` rejects it. A first population that is all NaN is
    drawn again, and after 100 such genomes the run raises `ScoreError`.

    With several objectives, `target` and `stagnation` are refused, and a NaN in one makes all
    ``-inf``. `Plus` and `Comma` select by NSGA-II unless given a selector, and only `Plus` never
    loses ground. An acceptance rule's `delta` and an operator's gain are the summed change if
    child or parent dominates, and otherwise 0. `best`, the hall of fame, `elite` and `InPlace` rank
    by the first objective and then the second. The logbook follows the first.
    """
    limits = Limits(generations, evaluations, seconds, target, stagnation)
    if not isinstance(hooks, Sequence) or not all(map(callable, hooks)):
        raise ValueError(f"hooks must be a list of functions of the state, but is {hooks!r}.")
    began = time.perf_counter()
    state = start
    stopped_by = None
    spent = -1
    idle = 0
    elapsed = 0.0
    file = None if checkpoint is None else Checkpoint(checkpoint, problem, algorithm)
    if file and seed is None and start is None:
        seed = file.journal.seed
    search = prepare(problem, algorithm, seed, keep, start, n_jobs)
    if strict:
        _limit_evaluations(search, evaluations)
    saving = file.journal if file else nullcontext()
    # If no hook or thread could want the global generators meanwhile, they are borrowed just once.
    is_alone = not hooks and threading.active_count() == 1
    loan = borrowed if is_alone and getattr(search, "borrows", False) else nullcontext()
    try:
        with loan, saving, closing(search), progress_display(progress, limits) as show:
            state = (
                file.first_state(search, keep, start) if file else first_state(search, keep, start)
            )
            limits.check(state)
            for state in search.states_from(state, until=generations):  # noqa: B020
                if file:
                    file.reached(state)
                idle = idle + 1 if state.evaluations == spent else 0
                spent = state.evaluations
                if hooks and _call_hooks(hooks, state):
                    stopped_by = "hook"
                elif idle >= IDLE_GENERATIONS and generations is None:
                    stopped_by = "idle"
                if show or seconds:
                    elapsed = time.perf_counter() - began
                stopped_by = limits.reached(state, elapsed) or stopped_by
                if show:
                    show(state, elapsed, bool(stopped_by))
                if stopped_by:
                    break
    except Paused:
        raise ScoreError(
            f"evaluations={evaluations} with strict=True ran out before the first population had "
            f"its scores. Raise the budget, or lower the population's size."
        ) from None
    except KeyboardInterrupt:
        if state is None:
            raise
        stopped_by = "interrupt"
    assert state is not None
    assert stopped_by is not None
    return Result(state, stopped_by, time.perf_counter() - began)


def _limit_evaluations(search: Search, evaluations: Any) -> None:
    if not isinstance(search, Evolution):
        raise ValueError("Islands cannot share a strict budget. Leave strict out.")
    require_count("With strict=True, evaluations", evaluations, least=search.size)
    search.limit_evaluations(evaluations)


def _call_hooks(hooks: Sequence[Hook], state: State) -> bool:
    """Call every hook. Only a true boolean stops the run, not what ``file.write`` returns."""
    stop = False
    for hook in hooks:
        answer = hook(state)
        stop |= answer is True or answer is np.True_
    return stop
