"""MAP-Elites beside pyribs, on a jointed arm and a grid of 10,000 cells.

Both use the iso-line operator with the same deviations and batch, and one call of the same NumPy
function a generation. It needs pyribs: pip install ".[benchmarks]".
"""

import argparse
import time

import numpy as np
from ribs.archives import GridArchive
from ribs.emitters import IsoLineEmitter
from ribs.schedulers import Scheduler

import evoplug as ep
from evoplug_standard import archive_of, map_elites
from evoplug_vector import Box, IsoLine

JOINTS = 12
FEATURES = [(-1, 1), (-1, 1)]
OPERATOR = IsoLine()


def arm(angles):
    directions = angles.cumsum(axis=1)
    hand = np.column_stack([np.cos(directions).mean(axis=1), np.sin(directions).mean(axis=1)])
    return -angles.std(axis=1), hand


def run_evoplug(evaluations, batch, seed):
    def scored(angles):
        value, hand = arm(angles)
        return ep.Scored(value, extras={"features": hand})

    problem = ep.FunctionProblem(scored, Box(-np.pi, np.pi, JOINTS), goal="max", vectorised=True)
    algorithm = map_elites(FEATURES, 100, OPERATOR, batch)
    result = ep.run(problem, algorithm, seed=seed, evaluations=evaluations, progress=False)
    archive = archive_of(result.state)
    return archive.coverage, np.nanmean(archive.scores)


def run_pyribs(evaluations, batch, seed):
    archive = GridArchive(solution_dim=JOINTS, dims=(100, 100), ranges=FEATURES, seed=seed)
    emitter = IsoLineEmitter(
        archive,
        iso_sigma=OPERATOR.scale * 2 * np.pi,
        line_sigma=OPERATOR.line,
        initial_solutions=np.random.default_rng(seed).uniform(-np.pi, np.pi, (batch, JOINTS)),
        bounds=[(-np.pi, np.pi)] * JOINTS,
        batch_size=batch,
        seed=seed,
    )
    scheduler = Scheduler(archive, [emitter])
    for _ in range(evaluations // batch):
        scheduler.tell(*arm(scheduler.ask()))
    return archive.stats.coverage, archive.stats.obj_mean


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--evaluations", type=int, default=100_000)
    parser.add_argument("--batch", type=int, default=100)
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    rows = {run_evoplug: [], run_pyribs: []}
    for seed in range(options.seeds):
        for contender, results in rows.items():
            contender(3 * options.batch, options.batch, seed)  # Imports and compilation.
            began = time.process_time()
            result = contender(options.evaluations, options.batch, seed)
            results.append((*result, time.process_time() - began))
    for contender, results in rows.items():
        coverage, score, seconds = np.median(results, axis=0)
        name = contender.__name__.removeprefix("run_")
        print(f"{name}: coverage {coverage:.3f}, mean score {score:.3f}, {seconds:.2f} CPU s")


if __name__ == "__main__":
    main()
