"""Neural trees and evolutionary MCMC (Zhang and Cho 2001).

Names load on first use, so that plugin discovery imports neither numba nor scikit-learn.
"""

from typing import TYPE_CHECKING

import evoplug as ep
from evoplug import lazy

if TYPE_CHECKING:
    from evoplug_neural_tree.estimator import NeuralTreeRegressor as NeuralTreeRegressor
    from evoplug_neural_tree.priors import BranchingPrior as BranchingPrior
    from evoplug_neural_tree.priors import TreePrior as TreePrior
    from evoplug_neural_tree.problem import TreeProblem as TreeProblem
    from evoplug_neural_tree.recipes import ea as ea
    from evoplug_neural_tree.recipes import emcmc as emcmc
    from evoplug_neural_tree.recipes import mcmc as mcmc
    from evoplug_neural_tree.space import TreeSpace as TreeSpace
    from evoplug_neural_tree.tree import NeuralTree as NeuralTree
    from evoplug_neural_tree.units import PI as PI
    from evoplug_neural_tree.units import SIGMA as SIGMA
    from evoplug_neural_tree.units import Unit as Unit

_MODULE_OF = {
    "BranchingPrior": "priors",
    "NeuralTree": "tree",
    "NeuralTreeRegressor": "estimator",
    "PI": "units",
    "SIGMA": "units",
    "TreePrior": "priors",
    "TreeProblem": "problem",
    "TreeSpace": "space",
    "Unit": "units",
    "ea": "recipes",
    "emcmc": "recipes",
    "mcmc": "recipes",
}
__all__ = list(_MODULE_OF)
__getattr__ = lazy.attributes(__name__, _MODULE_OF)


@ep.hookimpl
def evoplug_representations() -> ep.Factories:
    return {
        "tree.branching": f"{__name__}.priors:BranchingPrior",
        "tree.prior": f"{__name__}.priors:TreePrior",
        "tree.space": f"{__name__}.space:TreeSpace",
    }


@ep.hookimpl
def evoplug_operators() -> ep.Factories:
    return {
        "tree.crossover": f"{__name__}.operators:SubtreeCrossover",
        "tree.delete": f"{__name__}.operators:Delete",
        "tree.insert": f"{__name__}.operators:Insert",
        "tree.node_mutation": f"{__name__}.operators:NodeMutation",
        "tree.subtree_mutation": f"{__name__}.operators:SubtreeMutation",
    }


@ep.hookimpl
def evoplug_refiners() -> ep.Factories:
    return {
        "tree.hill_climb": f"{__name__}.refiners:HillClimb",
        "tree.sweep": f"{__name__}.refiners:WeightSweep",
    }
