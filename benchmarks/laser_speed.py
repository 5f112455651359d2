"""A whole eMCMC run on the laser: evoplug beside DEAP with NumPy, at the same evaluations.

Times are CPU seconds with a warm compile cache. At the full budget the plain baseline takes about
ten minutes a seed. `--bare` compares instead with as many NumPy evaluations of the final tree and
no search, which takes seconds.
"""

import argparse
import time
import timeit
from functools import partial

import numpy as np

import deap_emcmc
import evoplug as ep
from evoplug import datasets
from evoplug_neural_tree import TreePrior, TreeProblem, Unit, emcmc

TASK = datasets.laser_task(scaled=True)


def search(evaluations: int, seed: int):
    problem = TreeProblem(TASK.X_train, TASK.y_train, TreePrior(n_inputs=3))
    result = ep.run(problem, emcmc(), seed=seed, evaluations=evaluations, progress=False)
    return result.best.genome, result.state.evaluations


def with_evoplug(evaluations: int, seed: int):
    tree, spent = search(evaluations, seed)
    return tree.predict, len(tree), spent


def with_deap(evaluations: int, seed: int, cached: bool):
    root, spent = deap_emcmc.run(TASK.X_train, TASK.y_train, evaluations, seed, cached)
    nodes = 1 + sum(len(node.weights) for node, *_ in root.paths())
    return (lambda X: root.evaluate(X.T)), nodes, spent


CONTENDERS = {
    "evoplug": with_evoplug,
    "DEAP, paths cached": partial(with_deap, cached=True),
    "DEAP, plain": partial(with_deap, cached=False),
}


def measure(contender, evaluations: int, seed: int) -> list[float]:
    began = time.process_time()
    predict, nodes, spent = contender(evaluations, seed)
    seconds = time.process_time() - began
    splits = (TASK.X_train, TASK.y_train), (TASK.X_test, TASK.y_test)
    return [seconds, spent, nodes, *(np.mean((predict(X) - y) ** 2) / y.var() for X, y in splits)]


def as_node(tree, node: int = 0) -> deap_emcmc.Node:
    if (label := int(tree.labels[node])) >= 0:
        return deap_emcmc.Node(label)
    children = tree.children(node)
    return deap_emcmc.Node(
        "sigma" if Unit.of_label(label).combination == "sum" else "pi",
        [as_node(tree, child) for child in children],
        tree.weights[[node + 1, *children]].tolist(),
    )


def bare_seconds(tree) -> float:
    """The time of one evaluation in NumPy, with its squared error."""
    root = as_node(tree)
    columns = list(TASK.X_train.T.copy())
    np.testing.assert_allclose(root.evaluate(columns), tree.predict(TASK.X_train), atol=1e-9)

    def evaluate() -> float:
        residuals = root.evaluate(columns) - TASK.y_train
        return residuals @ residuals

    return np.median(timeit.repeat(evaluate, timer=time.process_time, number=1000, repeat=5)) / 1000


def compare_with_bare(evaluations: int, seeds: int) -> None:
    print("| seed | nodes | evoplug, seconds | bare NumPy, seconds | times evoplug's |")
    print("|---" * 5 + "|")
    for seed in range(seeds):
        began = time.process_time()
        tree, spent = search(evaluations, seed)
        ours = time.process_time() - began
        bare = spent * bare_seconds(tree)
        print(f"| {seed} | {len(tree)} | {ours:.1f} | {bare:.1f} | {bare / ours:.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--evaluations", type=int, default=1_000_000)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--skip", action="append", default=[], choices=list(CONTENDERS)[1:])
    parser.add_argument("--bare", action="store_true")
    options = parser.parse_args()

    measure(with_evoplug, 100, seed=0)  # Loads the compiled kernels.
    if options.bare:
        compare_with_bare(options.evaluations, options.seeds)
        return
    runs = {name: [] for name in CONTENDERS if name not in options.skip}
    for seed in range(options.seeds):
        for name, rows in runs.items():
            rows.append(measure(CONTENDERS[name], options.evaluations, seed))
            print(f"seed {seed}, {name}:", *(f"{x:.7g}" for x in rows[-1]), flush=True)

    print("\n| | seconds | evaluations | nodes | train NMSE | test NMSE | times evoplug's |")
    print("|---" * 7 + "|")
    ours = np.median(runs["evoplug"], axis=0)[0]
    for name, rows in runs.items():
        middle, low, high = (summary(rows, axis=0) for summary in (np.median, np.min, np.max))
        cells = [
            f"{middle[i]:{form}} ({low[i]:{form}} to {high[i]:{form}})"
            for i, form in enumerate((".1f", ",.0f", ".0f", ".3f", ".3f"))
        ]
        print(f"| {name} | {' | '.join(cells)} | {middle[0] / ours:.0f} |")


if __name__ == "__main__":
    main()
