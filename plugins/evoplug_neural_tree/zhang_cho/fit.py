"""The estimator's runs of Zhang and Cho's three methods, which end with one tree.

They evolve one tree of sigmoid units, on data scaled to [0.01, 0.99]. Each parent has two offspring
a generation. The default limits and prior are the paper's for the laser. A lower `noise` gives
larger trees, and intervals rest on the training error alone.

- The root is a sigmoid, so predictions stay within about 1% of the training target's range.
- The prior's trees average 540 nodes, so a first generation costs about 54,000 evaluations. For a
  budget under 300,000, lower `max_depth`.
- ``"mcmc"`` often stays stuck in a large first tree. ``"ea"`` has no prior, and grows large trees.
- A row of weight w counts as w rows.
- Settings that allow a tree above 100,000 nodes or 100 levels are refused.
- Training the weights caches 8 bytes for each unit and row. Data for which the largest allowed tree
  would need over 4 GiB is refused: about 490,000 rows at the default depth, and three times more
  for each level less.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

import evoplug as ep
from evoplug.errors import require_count
from evoplug.estimators import chosen_algorithm
from evoplug_neural_tree.auto.search import SearchOptions
from evoplug_neural_tree.genome.priors import TreePrior
from evoplug_neural_tree.genome.problem import TreeProblem
from evoplug_neural_tree.genome.space import TreeSpace
from evoplug_neural_tree.kernels.warping import Warps
from evoplug_neural_tree.model.committee import Committee, Ensemble, FittedTree, FrontPoint
from evoplug_neural_tree.model.noise import Noise
from evoplug_neural_tree.model.summary import ROWS_EXAMINED, summarised
from evoplug_neural_tree.model.training_data import TrainingData
from evoplug_neural_tree.zhang_cho import recipes

PAPER_METHODS = ("emcmc", "mcmc", "ea")
PAPER_SETTINGS = ("population_size", "max_branches", "min_depth", "mean_depth", "noise")
BUDGET = 1_000_000


def evolve(
    data: TrainingData, settings: Mapping[str, Any], options: SearchOptions
) -> tuple[list[Committee], ep.Result]:
    """`settings` are the estimator's."""
    X = data.X
    y = data.Y[:, 0]
    weights = data.weights
    default = _algorithm(settings["method"], settings["population_size"])
    algorithm = chosen_algorithm(options.algorithm, default)
    problem = TreeProblem(
        X, y, _space(X.shape[1], options.max_depth, settings), settings["noise"], weights
    )
    limits: dict[str, Any] = {
        "evaluations": options.evaluations or BUDGET,
        "seconds": options.seconds,
    }
    result = ep.run(problem, algorithm, seed=options.seed, **limits, **options.running)
    fitted_tree = FittedTree.certain(result.best.genome)
    ensemble = Ensemble([fitted_tree], data.box, np.zeros(X.shape[1]), Warps.none())
    front = [
        FrontPoint(
            fitted_tree, float(problem.squared_error(fitted_tree.tree) / weights.sum()) ** 0.5
        )
    ]
    some = slice(None, None, 1 + len(X) // ROWS_EXAMINED)
    X = X[some]
    y = y[some]
    weights = weights[some] / weights[some].mean()
    centres = ensemble.predict(X)
    noise = Noise.fit(X, centres, y - centres, np.zeros(len(X)), weights, 0.0)
    return [summarised(ensemble, noise, front, 0, [], X, y, weights)], result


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
