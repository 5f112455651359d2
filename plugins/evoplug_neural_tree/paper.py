"""The estimator's runs of Zhang and Cho's three methods, which end with one tree."""

from collections.abc import Mapping
from typing import Any

import numpy as np

import evoplug as ep
from evoplug.errors import require_count
from evoplug_neural_tree import recipes
from evoplug_neural_tree.committee import Committee, FrontPoint, Panel, Voter
from evoplug_neural_tree.noise import Noise
from evoplug_neural_tree.priors import TreePrior
from evoplug_neural_tree.problem import TreeProblem
from evoplug_neural_tree.space import TreeSpace
from evoplug_neural_tree.summary import ROWS_EXAMINED, summarised
from evoplug_neural_tree.tree import Floats

METHODS = ("emcmc", "mcmc", "ea")
SETTINGS = ("population_size", "max_branches", "min_depth", "mean_depth", "noise")
BUDGET = 1_000_000


def evolve(
    X: Floats, y: Floats, weights: Floats, settings: Mapping[str, Any], **running: Any
) -> tuple[Committee, ep.Result]:
    """`settings` are the estimator's, and `running` is passed on to `ep.run`."""
    algorithm = _algorithm(settings["method"], settings["population_size"])
    problem = TreeProblem(X, y, _space(X.shape[1], settings), settings["noise"], weights)
    result = ep.run(problem, algorithm, **running)
    voter = Voter.certain(result.best.genome)
    panel = Panel([voter], np.array([X.min(axis=0), X.max(axis=0)]), np.zeros(X.shape[1]))
    front = [FrontPoint(voter, float(problem.squared_error(voter.tree) / weights.sum()) ** 0.5)]
    some = slice(None, None, 1 + len(X) // ROWS_EXAMINED)
    X, y, weights = X[some], y[some], weights[some] / weights[some].mean()
    centres = panel.predict(X)
    noise = Noise.fit(X, centres, y - centres, np.zeros(len(X)), weights, 0.0)
    return summarised(panel, noise, front, 0, [], X, y, weights), result


def _algorithm(method: str, size: int) -> ep.Algorithm:
    if method == "mcmc":
        return recipes.mcmc()
    require_count("population_size", size, least=2)
    return (recipes.ea if method == "ea" else recipes.emcmc)(size)


def _space(n_inputs: int, settings: Mapping[str, Any]) -> TreeSpace:
    limits = n_inputs, settings["max_branches"], settings["min_depth"], settings["max_depth"]
    if settings["method"] == "ea":
        return TreeSpace(*limits)
    return TreePrior(*limits, mean_depth=settings["mean_depth"])
