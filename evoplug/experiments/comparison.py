"""Runs every variant of an experiment with every seed, and tabulates the results."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from evoplug.engine.parallel.backends import Jobs
from evoplug.engine.parallel.workers import Workers
from evoplug.experiments.reading import Experiment
from evoplug.experiments.runs import Run, Task, perform, value_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Comparison:
    """A finished `experiment`, with `runs` for each seed and variant.

    A run's result is its best value, or with several objectives its last front's hypervolume.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("trial.toml").write_text('''
    ... problem = { name = "vector.sphere", size = 5 }
    ... seeds = 3
    ... stop = { generations = 10 }
    ... algorithm = { size = 10, mating = "brood", operators = ["vector.nudge"] }
    ... variants = { comma = {}, plus = { survival = "plus" } }
    ... ''')
    >>> len(run_experiment(load_experiment("trial.toml")).rows())  # One for each run.
    6
    """

    experiment: Experiment
    runs: Sequence[Run]

    @property
    def higher_is_better(self) -> bool:
        return self.experiment.reference is not None or bool(value_of(self.experiment, 1.0) > 0)

    @property
    def measure(self) -> str:
        """What the results are, in words."""
        name = "Best value" if self.experiment.reference is None else "Hypervolume"
        return f"{name} ({'higher' if self.higher_is_better else 'lower'} is better)"

    def by_variant(self) -> dict[str, list[Run]]:
        labels = self.experiment.variants
        return {label: [run for run in self.runs if run.variant == label] for label in labels}

    def rows(self) -> list[dict[str, Any]]:
        """A row for each run."""
        return [dict(zip(Run._fields[:-1], run[:-1], strict=True)) for run in self.runs]

    def summary(self) -> list[dict[str, Any]]:
        """A row for each variant.

        `p` is from a two-sided Mann-Whitney test against the first variant, multiplied by the
        number of such tests. `reached` counts the runs that met the target, if there is one.
        """
        from scipy.stats import mannwhitneyu

        groups = self.by_variant()
        baseline = [run.result for run in next(iter(groups.values()))]
        rows: list[dict[str, Any]] = []
        for label, runs in groups.items():
            results = sorted((run.result for run in runs), reverse=self.higher_is_better)
            row = {
                "variant": label,
                "median": float(np.median(results)),
                "best": results[0],
                "worst": results[-1],
                "evaluations": round(np.median([run.evaluations for run in runs])),
            }
            if "target" in self.experiment.stop:
                row["reached"] = sum(run.stopped_by == "target" for run in runs)
            if len(groups) > 1:
                p = (len(groups) - 1) * mannwhitneyu(results, baseline).pvalue
                row["p"] = float(np.fmin(1.0, p)) if rows else None
            rows.append(row)
        return rows

    def figure(self) -> "Figure":
        """Progress or fronts on the left, and each run's result on the right."""
        from evoplug.experiments.plotting import draw

        return draw(self.experiment, self.by_variant(), self.measure)


def run_experiment(
    experiment: Experiment, *, n_jobs: Jobs = 1, checkpoints: str | os.PathLike[str] | None = None
) -> Comparison:
    """Run every variant of `experiment` with every seed.

    Whole runs are shared among `n_jobs` workers, which changes no result unless `seconds` ends
    them. With a folder of `checkpoints`, calling again resumes each run, and may add seeds,
    variants or budget. One from another problem or algorithm, or past the budget, is refused.
    `seconds` counts afresh.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("trial.toml").write_text('''
    ... problem = { name = "vector.sphere", size = 5 }
    ... stop = { generations = 10 }
    ... algorithm = { size = 10, mating = "brood", operators = ["vector.nudge"] }
    ... variants = { comma = {}, plus = { survival = "plus" } }
    ... ''')
    >>> [row["variant"] for row in run_experiment(load_experiment("trial.toml")).summary()]
    ['comma', 'plus']
    """
    folder = None if checkpoints is None else Path(checkpoints).absolute()
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
    # Seed by seed, so that a variant that does not suit the problem shows early.
    tasks = [
        Task(label, seed, folder) for seed in experiment.seeds for label in experiment.variants
    ]
    with Workers(experiment, n_jobs) as workers:
        return Comparison(experiment, workers.map(perform, tasks))
