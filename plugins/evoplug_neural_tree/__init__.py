"""Neural trees: a committee grown by the evidence, and Zhang and Cho's evolutionary MCMC.

Names load on first use, so that plugin discovery imports neither numba nor scikit-learn.
"""

from typing import TYPE_CHECKING

import evoplug as ep
from evoplug import lazy

if TYPE_CHECKING:
    from evoplug_neural_tree.estimator import NeuralTreeRegressor as NeuralTreeRegressor
    from evoplug_neural_tree.learner.member import Draft as Draft
    from evoplug_neural_tree.learner.member import Member as Member
    from evoplug_neural_tree.learner.problem import EvidenceProblem as EvidenceProblem
    from evoplug_neural_tree.priors import BranchingPrior as BranchingPrior
    from evoplug_neural_tree.priors import TreePrior as TreePrior
    from evoplug_neural_tree.problem import TreeProblem as TreeProblem
    from evoplug_neural_tree.recipes import ea as ea
    from evoplug_neural_tree.recipes import emcmc as emcmc
    from evoplug_neural_tree.recipes import evidence_search as evidence_search
    from evoplug_neural_tree.recipes import mcmc as mcmc
    from evoplug_neural_tree.recipes import tempered as tempered
    from evoplug_neural_tree.sampler.model import NoisyTree as NoisyTree
    from evoplug_neural_tree.sampler.model import PosteriorProblem as PosteriorProblem
    from evoplug_neural_tree.space import TreeSpace as TreeSpace
    from evoplug_neural_tree.tree import NeuralTree as NeuralTree
    from evoplug_neural_tree.units import PI as PI
    from evoplug_neural_tree.units import SIGMA as SIGMA
    from evoplug_neural_tree.units import Activation as Activation
    from evoplug_neural_tree.units import Unit as Unit

_MODULE_OF = {
    "NoisyTree": "sampler.model",
    "PosteriorProblem": "sampler.model",
    "tempered": "recipes",
    "Activation": "units",
    "Draft": "learner.member",
    "EvidenceProblem": "learner.problem",
    "Member": "learner.member",
    "evidence_search": "recipes",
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
        "grow.gate": f"{__name__}.learner.moves:Gate",
        "grow.inputs": f"{__name__}.learner.moves:AddInputs",
        "grow.limit": f"{__name__}.learner.moves:Limit",
        "grow.multiply": f"{__name__}.learner.moves:Multiply",
        "grow.products": f"{__name__}.learner.moves:AddProducts",
        "grow.prune": f"{__name__}.learner.moves:Prune",
        "grow.simplify": f"{__name__}.learner.moves:Simplify",
        "grow.unit": f"{__name__}.learner.moves:AddUnit",
        "grow.wrap": f"{__name__}.learner.moves:Wrap",
        "tree.add_drop": f"{__name__}.reversible:AddDrop",
        "tree.crossover": f"{__name__}.operators:SubtreeCrossover",
        "tree.delete": f"{__name__}.operators:Delete",
        "tree.graft_cut": f"{__name__}.reversible:GraftCut",
        "tree.insert": f"{__name__}.operators:Insert",
        "tree.node_mutation": f"{__name__}.operators:NodeMutation",
        "tree.nudge": f"{__name__}.reversible:Nudge",
        "tree.regrow": f"{__name__}.reversible:Regrow",
        "tree.relabel": f"{__name__}.reversible:Relabel",
        "tree.subtree_mutation": f"{__name__}.operators:SubtreeMutation",
        "tree.swap": f"{__name__}.reversible:Swap",
        "tree.wrap_unwrap": f"{__name__}.reversible:WrapUnwrap",
    }


@ep.hookimpl
def evoplug_refiners() -> ep.Factories:
    return {
        "grow.fit": f"{__name__}.learner.refiner:EvidenceFit",
        "posterior.wander": f"{__name__}.sampler.model:Wander",
        "tree.hill_climb": f"{__name__}.refiners:HillClimb",
        "tree.levenberg_marquardt": f"{__name__}.refiners:LevenbergMarquardt",
        "tree.sweep": f"{__name__}.refiners:WeightSweep",
    }


@ep.hookimpl
def evoplug_models() -> ep.Factories:
    return {"neural-tree": f"{__name__}.estimator:NeuralTreeRegressor"}


@ep.hookimpl
def evoplug_codecs() -> ep.Factories:
    return {
        "tree.genome": f"{__name__}.codecs:TreeCodec",
        "tree.regressor": f"{__name__}.codecs:RegressorCodec",
    }
