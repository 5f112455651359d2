"""One run of an experiment, cut down to what a comparison needs."""

import hashlib
import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from deap.benchmarks.tools import hypervolume
from numpy.typing import NDArray

from evoplug.engine.run import run
from evoplug.engine.state import State
from evoplug.experiments.reading import Experiment
from evoplug.experiments.values import within

_CURVE_POINTS = 500


class Task(NamedTuple):
    variant: str
    seed: int
    checkpoints: Path | None

    @property
    def checkpoint(self) -> Path | None:
        # A digest, as a variant's name may hold anything.
        digest = hashlib.sha256(self.variant.encode()).hexdigest()[:12]
        return self.checkpoints and self.checkpoints / f"{digest}-{self.seed}.checkpoint"


class Run(NamedTuple):
    """`result` is the best value found, or with several objectives the front's hypervolume.

    `points` has rows of the evaluations and the best value so far, or else the front's values.
    """

    variant: str
    seed: int
    result: float
    evaluations: int
    generations: int
    stopped_by: str
    points: NDArray[np.float64]


def value_of(experiment: Experiment, score: Any) -> Any:
    """A score in the problem's own terms, or the reverse, since `value` only changes signs."""
    return np.asarray(getattr(experiment.problem, "value", np.positive)(score), np.float64)


def perform(experiment: Experiment, task: Task) -> Run:
    stop = dict(experiment.stop)
    reference = experiment.reference
    checked = False

    def check_first(state: State) -> None:
        nonlocal checked
        if not checked:
            _check_objectives(experiment, state)
            _check_budget(experiment, state)
            checked = True

    with within(f"variant {task.variant!r}, seed {task.seed}"):
        if "target" in stop:
            stop["target"] = value_of(experiment, stop["target"]).item(0)
        ended = run(
            experiment.problem,
            experiment.variants[task.variant],
            seed=task.seed,
            hooks=[check_first],
            progress=False,
            checkpoint=task.checkpoint,
            **stop,
        )
    if ended.stopped_by == "interrupt":  # Half a run would spoil the comparison.
        raise KeyboardInterrupt
    state = ended.state
    if reference is None:
        rows = list(state.history)
        rows = [*rows[: -1 : len(rows) // _CURVE_POINTS + 1], rows[-1]]
        values = value_of(experiment, [row.best for row in rows])
        result = values[-1]
        points = np.column_stack([[row.evaluations for row in rows], values])
    else:
        result = hypervolume(ended.front, -value_of(experiment, reference))
        points = value_of(experiment, [individual.score for individual in ended.front])
    totals = state.evaluations, state.generation
    return Run(task.variant, task.seed, float(result), *totals, ended.stopped_by, points)


def _check_objectives(experiment: Experiment, state: State) -> None:
    if state.objectives == 1 and experiment.reference is not None:
        raise ValueError("The problem has one objective, so it needs no reference. Remove it.")
    if state.objectives > 1 and len(experiment.reference or ()) != state.objectives:
        raise ValueError(
            f"The problem has {state.objectives} objectives, so fronts are compared by "
            f"hypervolume. Set reference to a list of the worst value of interest for each."
        )
    score = state.best.score
    if not np.array_equal(np.abs(value_of(experiment, score)), np.abs(score)):
        raise ValueError("The problem's value(score) may only change signs. Rename or remove it.")


def _check_budget(experiment: Experiment, state: State) -> None:
    """A run saved under a larger budget would have an unfair lead."""
    stop = experiment.stop
    earlier = list(state.history)[-2:-1]
    if state.generation > stop.get("generations", math.inf) or any(
        row.evaluations >= stop.get("evaluations", math.inf) for row in earlier
    ):
        raise ValueError(
            f"Its checkpoint is past the budget, at {state.generation:,} generations and "
            f"{state.evaluations:,} evaluations. Raise the budget, or use another folder."
        )
