"""Each recipe with adaptive operator rates and with equal ones, on the same seeds."""

import argparse

import numpy as np

import evoplug as ep
import systems
from evoplug_standard import IgelKreutz
from evoplug_vector import Gaussian, differential_evolution

FUNCTIONS = ("sphere", "rosenbrock", "rastrigin", "ackley")
GENETIC = ep.Algorithm(
    20, [ep.Step("brood", ["vector.sbx", "vector.nudge", Gaussian(0.2)], survival="plus")]
)
VARIANTS = {
    "genetic, equal": GENETIC,
    "genetic, by gain": GENETIC.replace(scheduler="igel_kreutz"),
    "genetic, by success": GENETIC.replace(scheduler=IgelKreutz(reward="success")),
    "differential, equal": differential_evolution(30).replace(scheduler="fixed"),
    "differential, by success": differential_evolution(30),
}


def vectors(seeds):
    print(f"Geometric mean of the least value, in 10 dimensions: {', '.join(FUNCTIONS)}")
    for label, algorithm in VARIANTS.items():
        means = []
        for name in FUNCTIONS:
            problem = ep.registry.create("problem", f"vector.{name}", size=10)
            runs = [ep.run(problem, algorithm, seed=seed, evaluations=5000) for seed in seeds]
            means.append(np.exp(np.mean([np.log(-run.best.score) for run in runs])))
        print(f"{label}: {', '.join(f'{mean:.2g}' for mean in means)}", flush=True)


def trees(seeds):
    from evoplug_neural_tree import EvidenceProblem, evidence_search

    print("The chains' mean log evidence after 30 generations, and the range of the last rates")
    tables = systems.tables()
    for name in ("laser 1000", "friedman1 quiet", "kinked"):
        X, y, *_ = tables[name]
        problem = EvidenceProblem.of((X - X.mean(0)) / X.std(0), (y - y.mean()) / y.std())
        for scheduler in ("fixed", "igel_kreutz"):
            algorithm = evidence_search().replace(scheduler=scheduler)
            runs = [ep.run(problem, algorithm, seed=seed, generations=30) for seed in seeds]
            scores = [np.mean([chain.score for chain in run.state.population]) for run in runs]
            rates = np.mean([[c[-1]["rate"] for c in r.logbook.chapters.values()] for r in runs], 0)
            error = np.std(scores, ddof=1) / len(scores) ** 0.5
            spent = np.mean([run.state.evaluations for run in runs])
            print(
                f"{name}, {scheduler}: {np.mean(scores):.1f} ± {error:.1f}, {spent:.0f} "
                f"evaluations, rates {rates.min():.2f} to {rates.max():.2f}",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["vectors", "trees"])
    parser.add_argument("--seeds", type=int, default=20)
    options = parser.parse_args()
    {"vectors": vectors, "trees": trees}[options.part](range(options.seeds))


if __name__ == "__main__":
    main()
