"""Identify the Santa Fe laser with evolutionary MCMC, at the budget of Zhang and Cho (2001)."""

import argparse
import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.linear_model import LinearRegression

from evoplug import datasets
from evoplug_neural_tree import NeuralTreeRegressor


def nmse(y: np.ndarray, predicted: np.ndarray) -> float:
    return float(np.mean((y - predicted) ** 2) / np.var(y))


def plot(task: datasets.Task, tree: NeuralTreeRegressor, linear: LinearRegression) -> Figure:
    figure = Figure(figsize=(11, 6), layout="constrained")
    top, bottom = figure.subplots(2, sharex=True, height_ratios=(2, 1))
    samples, predicted = 500 + np.arange(len(task.y_test)), tree.predict(task.X_test)
    top.plot(samples, task.y_test, color="0.55", linewidth=0.8, label="measured")
    top.plot(samples, predicted, ".", color="C0", markersize=4, label="neural tree")
    top.set(title="Santa Fe laser: test half, one step ahead", ylabel="intensity")
    for name, model, colour in (("linear", linear, "C1"), ("neural tree", tree, "C0")):
        predicted = model.predict(task.X_test)
        label = f"{name}, NMSE {nmse(task.y_test, predicted):.3f}"
        bottom.plot(samples, task.y_test - predicted, color=colour, linewidth=0.8, label=label)
    bottom.set(xlabel="sample", ylabel="error")
    for axes in (top, bottom):
        axes.legend(loc="upper right", ncols=2)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--evaluations", type=int, default=1_000_000)
    parser.add_argument("--plot", type=Path, default=Path("laser.png"), help="where to save it")
    options = parser.parse_args()

    task = datasets.laser_task()
    print("Evolving neural trees. The first run also compiles, for some seconds.", flush=True)
    began = time.perf_counter()
    tree = NeuralTreeRegressor(
        "emcmc", max_evaluations=options.evaluations, random_state=options.seed, progress=True
    ).fit(task.X_train, task.y_train)
    seconds = time.perf_counter() - began
    linear = LinearRegression().fit(task.X_train, task.y_train)

    names = ["y[t-1]", "y[t-2]", "y[t-3]"]
    print(f"\nIn scaled units:\n{tree.tree_.format(names)}\n\n{tree.describe(names)}\n")
    print(f"{tree.n_nodes_} nodes, {tree.n_evaluations_:,} evaluations, {seconds:.1f} s\n")
    print(f"{'one-step NMSE':<16}{'train':>8}{'test':>8}")
    for name, model in (("neural tree", tree), ("linear", linear)):
        train = nmse(task.y_train, model.predict(task.X_train))
        test = nmse(task.y_test, model.predict(task.X_test))
        print(f"{name:<16}{train:8.4f}{test:8.4f}")

    options.plot.parent.mkdir(parents=True, exist_ok=True)
    plot(task, tree, linear).savefig(options.plot, dpi=110)
    print(f"\nSaved {options.plot}")


if __name__ == "__main__":
    main()
