"""What a second worker gains, what a checkpoint costs, and how far islands would scale.

Each ratio compares runs made in turn, and includes starting and ending the workers.
"""

import argparse
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import joblib
import numpy as np

import evoplug as ep

DIMENSIONS, POPULATION, EVERY = 30, 50, 10


class Vectors:
    def sample(self, rng):
        return rng.normal(size=DIMENSIONS)


class Sphere:
    """Each evaluation keeps a core busy for `cost` seconds."""

    representation = Vectors()

    def __init__(self, cost: float) -> None:
        self.cost = cost

    def score(self, genomes):
        until = time.thread_time() + self.cost * len(genomes)
        while self.cost and time.thread_time() < until:
            pass
        return [-float(genome @ genome) for genome in genomes]


class Jitter:
    genome_type, arity, reversible = np.ndarray, 1, True

    def propose(self, parents, problem, rng):
        return ep.Proposal((rng.normal(parents[0], 0.1),))


STRATEGY = ep.Algorithm(POPULATION, [ep.Step(ep.Brood(POPULATION), [Jitter()], survival="plus")])


def search(cost: float, generations: int, algorithm=STRATEGY, **arguments) -> ep.Result:
    return ep.run(
        Sphere(cost), algorithm, seed=0, generations=generations, progress=False, **arguments
    )


def with_checkpoint(job) -> None:
    with tempfile.TemporaryDirectory() as folder:
        job(checkpoint=Path(folder) / "run.ckpt")


def mixture_fit(rows: int, **arguments) -> None:
    from evoplug_mixture import MixtureDensity

    rng = np.random.default_rng(0)
    X = 3 * rng.normal(size=(12, 8))[rng.integers(12, size=rows)] + rng.normal(size=(rows, 8))
    MixtureDensity(random_state=0, **arguments).fit(X)


def tree_fit(rows: int, **arguments) -> None:
    import systems
    from evoplug_neural_tree import NeuralTreeRegressor

    NeuralTreeRegressor(random_state=0, **arguments).fit(*systems.friedman(rows, 10, 0.2)[:2])


def seconds(job) -> float:
    began = time.perf_counter()
    job()
    return time.perf_counter() - began


def compare(name: str, first, second, repeats: int) -> None:
    pairs = [(seconds(first), seconds(second)) for _ in range(repeats)]
    before, after = map(statistics.median, zip(*pairs, strict=True))
    print(f"| {name} | {before:.3f} | {after:.3f} | {before / after:.2f} |", flush=True)


def speed_ups(scale: float, repeats: int) -> None:
    def scaled(count: int) -> int:
        return max(1, round(scale * count))

    mixture_fit(100)  # These compile the kernels.
    tree_fit(100)
    islands = ep.Islands(STRATEGY, 4, EVERY)
    jobs = {
        "5 ms objective": partial(search, 0.005, scaled(50)),
        "5 ms objective, 4 islands": partial(search, 0.005, scaled(20), islands),
        "trivial objective, 4 islands": partial(search, 0, scaled(5000), islands),
        "default mixture fit": partial(mixture_fit, scaled(20_000)),
        "small: trivial objective": partial(search, 0, scaled(500)),
        "small: 0.2 ms objective": partial(search, 0.0002, scaled(40)),
        "default tree fit": partial(tree_fit, scaled(5000)),
        "small: tree fit": partial(tree_fit, 200),
        "small: mixture fit": partial(mixture_fit, 200),
    }
    print("| job | 1 worker, s | 2 workers, s | speed-up |\n|---|---|---|---|")
    for name, job in jobs.items():
        compare(name, job, partial(job, n_jobs=2), repeats)
    print("\n| job | no checkpoint, s | checkpoint, s | relative speed |\n|---|---|---|---|")
    fast = partial(search, 0, scaled(10_000))
    compare("trivial objective", fast, partial(with_checkpoint, fast), repeats)


class Metered(ThreadPoolExecutor):
    """Notes the size of each message and its reply, which are pickled as for a cluster."""

    def submit(self, function, *arguments):
        future = super().submit(function, *arguments)
        self.sizes = len(arguments[1]), len(future.result() or b"")
        return future


def migration_cost(count: int, n_jobs, rounds: int) -> float:
    """The seconds of this process's CPU that one island costs it at one migration."""
    states = ep.iterate(Sphere(0), ep.Islands(STRATEGY, count, EVERY), seed=0, n_jobs=n_jobs)
    next(states), next(states)
    began = time.process_time()
    for _ in range(rounds):
        next(states)
    return (time.process_time() - began) / rounds / count


def round_trip(n_jobs, rounds: int) -> float:
    with ep.Workers(1, n_jobs) as workers:
        return statistics.median(seconds(partial(workers.map, max, [0, 0])) for _ in range(rounds))


def island_scaling(rounds: int) -> None:
    from distributed import Client

    with Metered(1) as executor:
        search(0, 2 * EVERY, ep.Islands(STRATEGY, 1, EVERY), n_jobs=executor)
    print("\nAn island's message is {:,} bytes, and its reply {:,}.\n".format(*executor.sizes))
    with joblib.parallel_config(backend="loky"):
        costs = {"processes": (round_trip(2, rounds), migration_cost(2, 2, rounds))}
    with Client(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as dask:
        costs["Dask"] = round_trip(dask, rounds), migration_cost(2, dask, rounds)
    print(
        "| workers | round trip L, ms | cost for an island c, ms | islands at 80%: 5 ms | 100 ms |"
    )
    print("|---|---|---|---|---|")
    for name, (latency, cost) in costs.items():
        cost += sum(executor.sizes) / 125e6  # A gigabit link.
        reach = [int((EVERY * POPULATION * work / 4 - latency) / cost) for work in (0.005, 0.1)]
        print(f"| {name} | {1e3 * latency:.2f} | {1e3 * cost:.2f} | {reach[0]:,} | {reach[1]:,} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="shrinks or grows every job")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    speed_ups(options.scale, options.repeats)
    island_scaling(10 * options.repeats)
