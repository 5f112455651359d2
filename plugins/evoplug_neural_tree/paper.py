"""The estimator's runs of Zhang and Cho's three methods, which end with one tree."""

from collections.abc import Mapping
from typing import Any

import numpy as np

import evoplug as ep
from evoplug.errors import require_count
from evoplug_neural_tree import recipes
from evoplug_neural_tree.committee import Committee, FrontPoint, Panel, Voter
from evoplug_neural_tree.learner.bags import Data
from evoplug_neural_tree.learner.search import Plan
from evoplug_neural_tree.noise import Noise
from evoplug_neural_tree.priors import TreePrior
from evoplug_neural_tree.problem import TreeProblem
from evoplug_neural_tree.space import TreeSpace
from evoplug_neural_tree.summary import ROWS_EXAMINED, summarised
from evoplug_neural_tree.warping import Warps

METHODS = ("emcmc", "mcmc", "ea")
SETTINGS = ("population_size", "max_branches", "min_depth", "mean_depth", "noise")
BUDGET = 1_000_000


def evolve(
    data: Data, settings: Mapping[str, Any], plan: Plan
) -> tuple[list[Committee], ep.Result]:
    """`settings` are the estimator's."""
    X, y, weights = data.X, data.Y[:, 0], data.weights
    algorithm = _algorithm(settings["method"], settings["population_size"])
    problem = TreeProblem(
        X, y, _space(X.shape[1], plan.max_depth, settings), settings["noise"], weights
    )
    limits: dict[str, Any] = {"evaluations": plan.evaluations or BUDGET, "seconds": plan.seconds}
    result = ep.run(problem, algorithm, seed=plan.seed, **limits, **plan.running)
    voter = Voter.certain(result.best.genome)
    box = np.array([X.min(axis=0), X.max(axis=0)])
    panel = Panel([voter], box, np.zeros(X.shape[1]), Warps.none())
    front = [FrontPoint(voter, float(problem.squared_error(voter.tree) / weights.sum()) ** 0.5)]
    some = slice(None, None, 1 + len(X) // ROWS_EXAMINED)
    X, y, weights = X[some], y[some], weights[some] / weights[some].mean()
    centres = panel.predict(X)
    noise = Noise.fit(X, centres, y - centres, np.zeros(len(X)), weights, 0.0)
    return [summarised(panel, noise, front, 0, [], X, y, weights)], result


def _algorithm(method: str, size: int) -> ep.Algorithm:
    if method == "mcmc":
        return recipes.mcmc()
    require_count("population_size", size, least=2)
    return (recipes.ea if method == "ea" else recipes.emcmc)(size)


def _space(n_inputs: int, max_depth: int, settings: Mapping[str, Any]) -> TreeSpace:
    limits = n_inputs, settings["max_branches"], settings["min_depth"], max_depth
    if settings["method"] == "ea":
        return TreeSpace(*limits)
    return TreePrior(*limits, mean_depth=settings["mean_depth"])
