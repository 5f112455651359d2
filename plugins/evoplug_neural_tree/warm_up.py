"""Compiles a method's kernels ahead of a fit, so that compiling does not use up `max_time`."""

from functools import cache

import numpy as np

from evoplug_neural_tree.formula.fit import FormulaOptions, FormulaSearch, shuffled_rows
from evoplug_neural_tree.preparation import Examples
from evoplug_neural_tree.training import train


@cache
def compile_kernels(method: str) -> None:
    """Fit a toy."""
    X = np.random.default_rng(0).random((20, 2)) ** 4  # Skewed, so that it is warped.
    if method == "formula":
        rows = shuffled_rows(X, np.sin(5 * X[:, 0]) + X[:, 1], np.ones(len(X)), seed=0)
        search = FormulaSearch(rows, FormulaOptions(evaluations=8000, running={"progress": False}))
        search.front(search.run())
        return
    settings = {
        "method": method, "max_evaluations": 2000, "max_time": None,
        "n_members": 2, "activations": ["tanh"], "population_size": 10, "noise": 0.05,
        "max_branches": 2, "min_depth": 1, "mean_depth": 2, "max_depth": 3,
        "n_jobs": 1, "progress": False, "checkpoint": None, "algorithm": None,
    }  # fmt: skip
    toy = Examples(X, X[:, :1] * X[:, 1:], np.ones(len(X)), None, np.arange(len(X)))
    train(toy, settings, seed=0)
