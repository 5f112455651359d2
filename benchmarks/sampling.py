"""Exact sampling: the galaxy data, a variable dimension against Eryn, and modes beside emcee.

    EVOPLUG_DATA=folder python benchmarks/sampling.py [galaxy] [pulses] [modes]

Times are the CPU time of this one process, warm-up included. Effective sizes are across four
independent runs, by one estimator for all libraries. The galaxy fit includes compiling if
NUMBA_CACHE_DIR names an empty folder.
"""

import argparse
import os
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import evoplug as ep
import sampling_targets as targets
from evoplug.sampling.diagnostics import diagnose
from evoplug_mixture import MixtureDensity
from evoplug_vector import Box, FunctionProblem, tempered_sampler

RUNS = 4
ERYN_SCALE = 0.3  # Its step moves every pulse at once. This did best of 0.15, 0.3, 0.6, 1 and 1.5.


def timed(function, *arguments, **settings):
    began = time.process_time()
    return function(*arguments, **settings), time.process_time() - began


def galaxy(effort):
    path = Path(os.environ.get("EVOPLUG_DATA", ""), "galaxy.csv")
    if not path.exists():
        print("Skipped: set EVOPLUG_DATA to a folder with galaxy.csv.")
        return
    model, seconds = timed(MixtureDensity("posterior", random_state=0).fit, pd.read_csv(path))
    table = pd.DataFrame({"published": targets.GALAXY_TABLE, "found": model.component_posterior_})
    table = table.dropna()
    print(table.T.round(3).to_string(), model.diagnostics_["message"], sep="\n")
    print(f"Largest gap {(table.published - table.found).abs().max():.3f}, in {seconds:.1f} s")


def evoplug_pulses(steps, walkers, compiled=False):
    problem = FunctionProblem(
        targets.pulses_log_likelihood, targets.Pulses(), goal="max", add_prior=True
    )
    moves = [ep.Step.metropolis([move]) for move in (targets.Jiggle(), targets.BirthOrDeath())]
    if compiled:
        moves = [ep.Step.metropolis(refiner=targets.CompiledWalk())]
    algorithm = ep.Algorithm(walkers, moves, exact=True, warmup=steps // 10)
    posterior = ep.sample_posterior(
        problem, algorithm, draws=steps, runs=RUNS, statistics={"size": len}, seed=0, warn=False
    )
    return {name: posterior[name] for name in ("size", "log_likelihood")}


def eryn_pulses(steps, walkers):
    """The same likelihood and prior, with Eryn's normal step and its births from the prior."""
    from eryn.ensemble import EnsembleSampler
    from eryn.moves import GaussianMove
    from eryn.prior import ProbDistContainer, uniform_dist
    from eryn.state import State

    vars(np).setdefault("in1d", np.isin)  # Eryn 1.2.6 calls it, and NumPy 2.4 removed it.
    most, sizes, likelihoods = targets.MOST_PULSES, [], []
    bounds = dict(enumerate(map(uniform_dist, targets.LOW, targets.HIGH)))
    for seed in range(RUNS):
        np.random.seed(seed)
        sampler = EnsembleSampler(
            walkers,
            {"pulse": 3},
            targets.grouped_log_likelihood,
            {"pulse": ProbDistContainer(bounds)},
            branch_names=["pulse"],
            nleaves_max={"pulse": most},
            nleaves_min={"pulse": 1},
            moves=GaussianMove({"pulse": np.diag((ERYN_SCALE * targets.STEP) ** 2)}),
            rj_moves=True,
            vectorize=True,
            provide_groups=True,
        )
        pulses = np.random.uniform(targets.LOW, targets.HIGH, (1, walkers, most, 3))
        in_use = np.arange(most) <= np.random.randint(most, size=(1, walkers, 1))
        sampler.run_mcmc(State({"pulse": pulses}, inds={"pulse": in_use}), steps, burn=steps // 10)
        sizes.append(sampler.get_nleaves()["pulse"].ravel())
        likelihoods.append(sampler.get_log_like().ravel())
    return {"size": np.array(sizes), "log_likelihood": np.array(likelihoods)}


def pulses(effort):
    """All call one compiled likelihood, and alternate a normal step with a birth or death."""
    rows, compiled = [], partial(evoplug_pulses, compiled=True)
    for sampler in (compiled, eryn_pulses):  # Compiling and importing are not timed.
        sampler(steps=10, walkers=16)
    for name, sampler, steps, walkers in [
        ("evoplug, Python operators", evoplug_pulses, 3000, 16),
        ("evoplug, compiled refiner", compiled, 2000, 4),
        ("Eryn", eryn_pulses, 2000, 16),
        ("Eryn", eryn_pulses, 1500, 64),
    ]:
        values, seconds = timed(sampler, int(effort * steps), walkers)
        found = diagnose(values, walkers)["statistics"]
        rows.append(
            {"sampler": name, "walkers": walkers, "seconds": seconds}
            | {f"P({size})": np.mean(values["size"] == size) for size in (2, 3, 4, 5)}
            | {"R-hat": max(row["r_hat"] for row in found.values())}
            | {f"ESS {statistic}": row["ess"] for statistic, row in found.items()}
            | {"least ESS/s": min(row["ess"] for row in found.values()) / seconds}
        )
    table = pd.DataFrame(rows)
    print(table.round(3).to_string(index=False))
    best = table.groupby("sampler")["least ESS/s"].max()
    for name, speed in best.drop("Eryn").items():
        print(f"{name}: {speed / best['Eryn']:.1f} times Eryn's best")


def evoplug_modes(steps):
    box = Box(-targets.BOUND, targets.BOUND, targets.CENTRES.shape[1])
    problem = FunctionProblem(targets.modes_log_density, box, goal="max", vectorised=True)
    algorithm, statistics = tempered_sampler(4, warmup=steps // 4), {"mode": targets.in_mode}
    return ep.sample_posterior(
        problem, algorithm, draws=steps, runs=RUNS, statistics=statistics, seed=0, warn=False
    )["mode"]


def emcee_modes(steps, walkers, jumping):
    """Its default move, or the blend that its manual advises for several modes."""
    import emcee

    def log_density(x):
        inside = (np.abs(x) <= targets.BOUND).all(axis=1)
        return np.where(inside, targets.modes_log_density(x), -np.inf)

    runs, size = [], targets.CENTRES.shape[1]
    blend = [(emcee.moves.DEMove(), 0.8), (emcee.moves.DESnookerMove(), 0.2)]
    for seed in range(RUNS):
        np.random.seed(seed)
        sampler = emcee.EnsembleSampler(
            walkers, size, log_density, moves=blend if jumping else None, vectorize=True
        )
        start = np.random.uniform(-targets.BOUND, targets.BOUND, (walkers, size))
        sampler.run_mcmc(start, steps + steps // 4)
        runs.append(targets.in_mode(sampler.get_chain(discard=steps // 4, flat=True)))
    return np.array(runs)


def modes(effort):
    """All get the same number of evaluations."""
    steps, rows = int(effort * 3000), [["truth", *targets.WEIGHTS, *[np.nan] * 3]]
    for name, chains, sampler, arguments in [
        ("evoplug, 4 temperatures", 1, evoplug_modes, [8 * steps]),
        ("emcee, stretch", 32, emcee_modes, [steps, 32, False]),
        ("emcee, differential", 32, emcee_modes, [steps, 32, True]),
    ]:
        visits, seconds = timed(sampler, *arguments)
        found = diagnose({"mode": visits}, chains)["statistics"]["mode"]
        rows.append(
            [name, *visits.mean(axis=(0, 1)), min(found["r_hat"], 99), found["ess"], seconds]
        )
    columns = ["sampler", "mode 1", "mode 2", "mode 3", "R-hat", "ESS", "seconds"]
    print(pd.DataFrame(rows, columns=columns).round(3).to_string(index=False, na_rep=""))


def main():
    parts = {"galaxy": galaxy, "pulses": pulses, "modes": modes}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(parts)}; by default all")
    parser.add_argument("--effort", type=float, default=1.0, help="scales the chains' lengths")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()!r}")
    diagnose({"x": np.eye(8)})  # No sampler pays for importing ArviZ.
    for name in options.parts or parts:
        print(f"\n{name}")
        parts[name](options.effort)


if __name__ == "__main__":
    main()
