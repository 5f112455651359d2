"""The engine's own cost: cheap objectives under evoplug and under DEAP, in CPU time.

The two take turns, so that a busy machine slows both alike. Each turn has a new seed.
"""

import statistics
import time
from functools import partial

from features import ported_runs, trivial_runs

TURNS = 15


def compare(name: str, ours, theirs) -> None:
    """`ours` and `theirs` are lists of jobs."""
    turns = [list(map(milliseconds, jobs)) for jobs in zip(ours, theirs, strict=True)]
    evoplug, deap = map(statistics.median, zip(*turns, strict=True))
    print(f"| {name} | {evoplug:.0f} | {deap:.0f} | {deap / evoplug:.2f} |", flush=True)


def milliseconds(job) -> float:
    began = time.process_time()
    job()
    return 1000 * (time.process_time() - began)


def main() -> None:
    print("| Work | evoplug, ms | DEAP, ms | Speed |\n|---|---|---|---|")
    for parents, offspring in ((1, 1), (1, 4), (4, 20)):
        sizes = parents, offspring, 4000 // offspring
        runs = trivial_runs.evoplug_run, trivial_runs.deap_run
        compare(f"({parents}, {offspring})", *([partial(run, *sizes)] * TURNS for run in runs))
    for name, toolbox in ported_runs.toolboxes().items():
        for size, generations in ((20, 60), (300, 10)):
            jobs = [
                [partial(loop, toolbox, size, generations, seed) for seed in range(TURNS)]
                for loop in (ported_runs.under_evoplug, ported_runs.under_deap)
            ]
            compare(f"{name}, {size} at a time", *jobs)


if __name__ == "__main__":
    main()
