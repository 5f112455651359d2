"""Draw the counterparts of figures 7 to 10 of Zhang and Cho (2001), for the laser and sunspots.

Prints the figures that docs/papers.md quotes. The full set is 300 runs of a million evaluations.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from sklearn.linear_model import LinearRegression

import evoplug as ep
from evoplug import datasets
from evoplug_neural_tree import TreePrior, TreeProblem, TreeSpace, ea, emcmc, mcmc

TASKS = {"laser": datasets.laser_task(scaled=True), "sunspots": datasets.sunspot_task(scaled=True)}
LIMITS = {
    "laser": {"n_inputs": 3, "max_branches": 3, "min_depth": 3, "max_depth": 7},
    "sunspots": {"n_inputs": 4, "max_branches": 4, "min_depth": 2, "max_depth": 6},
}
SIZES, PAPER_SIZE = (2, 5, 10, 20, 30, 50, 100), 50
SETTINGS = [("MCMC", 1), *((method, size) for method in ("eMCMC", "EA") for size in SIZES)]
SNAPSHOTS = (0, 1, 2, 8, 15, 30)
COLOURS = {"eMCMC": "C0", "EA": "C1", "MCMC": "C2"}
TRAIN, TEST, NODES, WEIGHTS, DEPTH = range(5)
POINTS = 50


@dataclass
class Trace:
    """Rows of `measure`: of the best tree at even steps of the budget, and of whole populations."""

    curve: np.ndarray
    populations: dict[int, np.ndarray]
    one_depth_at: float


def nmse(y: np.ndarray, predicted: np.ndarray) -> float:
    return float(np.mean((y - predicted) ** 2) / np.var(y))


def measure(tree, task: datasets.Task) -> list[float]:
    train = nmse(task.y_train, tree.predict(task.X_train))
    test = nmse(task.y_test, tree.predict(task.X_test))
    return [train, test, len(tree), tree.squared_weights, tree.depth]


def trace(series: str, method: str, size: int, seed: int, budget: int) -> Trace:
    task = TASKS[series]
    space = (TreeSpace if method == "EA" else TreePrior)(**LIMITS[series])
    algorithm = mcmc() if method == "MCMC" else {"eMCMC": emcmc, "EA": ea}[method](size)
    curve, populations, one_depth_at = [], {}, np.inf
    for state in ep.iterate(TreeProblem(task.X_train, task.y_train, space), algorithm, seed=seed):
        trees = [individual.genome for individual in state.population]
        if size == PAPER_SIZE and state.generation in SNAPSHOTS:
            populations[state.generation] = np.array([measure(tree, task) for tree in trees])
        if one_depth_at == np.inf and len({tree.depth for tree in trees}) == 1:
            one_depth_at = state.generation
        while len(curve) <= min(POINTS, POINTS * state.evaluations // budget):
            curve.append(measure(state.best.genome, task))
        if state.evaluations >= budget:
            break
    return Trace(np.array(curve), populations, one_depth_at)


def band(axes, x, samples: np.ndarray, method: str, style: str = "-") -> None:
    """The median over seeds, which are the rows of `samples`, and their middle half."""
    low, middle, high = np.percentile(samples, (25, 50, 75), axis=0)
    axes.plot(x, middle, style, color=COLOURS[method], label=method)
    if len(x) > 1:
        axes.fill_between(x, low, high, color=COLOURS[method], alpha=0.2, linewidth=0)
    else:
        axes.vlines(x, low, high, color=COLOURS[method])


def panels(title: str, columns: dict[int, str], xlabel: str):
    """A figure with a row for each series, and its ``(series, column, axes)`` triples."""
    figure = Figure(figsize=(10, 6.5), layout="constrained")
    figure.suptitle(f"{title} (median and quartiles over seeds)")
    cells = []
    for row, series in zip(figure.subplots(len(TASKS), len(columns)), TASKS, strict=True):
        for axes, (column, label) in zip(row, columns.items(), strict=True):
            axes.set(title=series, xlabel=xlabel, ylabel=label, yscale="log")
            cells.append((series, column, axes))
    return figure, cells


def finals(runs: list[Trace], column: int, point: int = POINTS) -> np.ndarray:
    return np.array([run.curve[point, column] for run in runs])


def error_against_size(traces) -> Figure:
    columns = {TRAIN: "train NMSE", TEST: "test NMSE"}
    figure, cells = panels("Error against population size", columns, "parents")
    for series, column, axes in cells:
        for method in COLOURS:
            sizes = [size for name, size in SETTINGS if name == method]
            errors = [finals(traces[series, method, size], column) for size in sizes]
            band(axes, sizes, np.transpose(errors), method, "o-")
        axes.axhline(linear_errors(series)[column], color="0.4", linestyle=":", label="linear")
        axes.set_xscale("log")
        axes.set_xticks([1, *SIZES], map(str, [1, *SIZES]))
    figure.axes[0].legend()
    return figure


def against_evaluations(traces, budget: int, title: str, columns: dict[int, str]) -> Figure:
    figure, cells = panels(title, columns, "thousands of evaluations")
    for series, column, axes in cells:
        for method in ("eMCMC", "EA"):
            curves = np.array([run.curve[:, column] for run in traces[series, method, PAPER_SIZE]])
            band(axes, np.linspace(0, budget / 1000, POINTS + 1), curves, method)
    figure.axes[0].legend()
    return figure


def convergence(traces) -> Figure:
    figure = Figure(figsize=(13, 5.5), layout="constrained")
    figure.suptitle("The eMCMC population of seed 0; each tree is drawn as its depth")
    grid = figure.subplots(len(TASKS), len(SNAPSHOTS), sharex="row", sharey="row")
    for row, series in zip(grid, TASKS, strict=True):
        populations = traces[series, "eMCMC", PAPER_SIZE][0].populations
        errors = np.concatenate([trees[:, TRAIN] for trees in populations.values()])
        norm = LogNorm(errors.min(), errors.max())
        for axes, (generation, trees) in zip(row, populations.items(), strict=False):
            for depth in np.unique(trees[:, DEPTH]):
                level = trees[trees[:, DEPTH] == depth].T
                dots = axes.scatter(
                    level[NODES], level[WEIGHTS], c=level[TRAIN], marker=f"${depth:.0f}$", norm=norm
                )
            axes.set(title=f"generation {generation}", xlabel="nodes", xscale="log", yscale="log")
        row[0].set_ylabel(f"{series}: sum of squared weights")
        figure.colorbar(dots, ax=row, label="train NMSE")
    return figure


def linear_errors(series: str) -> list[float]:
    task = TASKS[series]
    linear = LinearRegression().fit(task.X_train, task.y_train)
    return [nmse(y, linear.predict(X)) for X, y in (task[:2], task[2:])]


def report(traces) -> None:
    for series in TASKS:
        train, test = linear_errors(series)
        print(f"\n{series}: medians (ranges). Linear NMSE is {train:.3f} train, {test:.3f} test.\n")
        print("| method | parents | train NMSE | test NMSE | nodes | squared weights |")
        print("|---" * 6 + "|")
        for method, size in SETTINGS:
            cells = []
            for column, form in {TRAIN: ".3f", TEST: ".3f", NODES: ".0f", WEIGHTS: ".0f"}.items():
                low, middle, high = np.percentile(
                    finals(traces[series, method, size], column), (0, 50, 100)
                )
                cells.append(f"{middle:{form}} ({low:{form}} to {high:{form}})")
            print(f"| {method} | {size} | {' | '.join(cells)} |")
        for method in ("eMCMC", "EA"):
            runs = traces[series, method, PAPER_SIZE]
            early = [np.median(finals(runs, c, POINTS // 5)) for c in (TRAIN, NODES, WEIGHTS)]
            print(
                f"\n{method} with {PAPER_SIZE} parents, at a fifth of the budget: train NMSE "
                f"{early[0]:.3f}, {early[1]:.0f} nodes, squared weights {early[2]:.0f}. "
                f"First generation with one depth: {sorted(run.one_depth_at for run in runs)}."
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--evaluations", type=int, default=1_000_000)
    parser.add_argument("--jobs", type=int, default=-1, help="processes; by default one a core")
    parser.add_argument("--out", type=Path, default=Path(), help="folder for the figures")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)

    budget, traces = options.evaluations, {}
    with Parallel(options.jobs) as parallel:
        for series in TASKS:
            for method, size in SETTINGS:
                print(f"{series}: {method} with {size} parents", flush=True)
                traces[series, method, size] = parallel(
                    delayed(trace)(series, method, size, seed, budget)
                    for seed in range(options.seeds)
                )
    report(traces)
    errors = {TRAIN: "train NMSE", TEST: "test NMSE"}
    complexity = {NODES: "nodes", WEIGHTS: "sum of squared weights"}
    figures = {
        "population_size": error_against_size(traces),
        "learning_curves": against_evaluations(traces, budget, "The best tree's error", errors),
        "complexity": against_evaluations(traces, budget, "The best tree's size", complexity),
        "convergence": convergence(traces),
    }
    for name, figure in figures.items():
        figure.savefig(options.out / f"{name}.png", dpi=90)
    print(f"\nSaved {len(figures)} figures in {options.out.resolve()}")


if __name__ == "__main__":
    main()
