"""Neural trees: a committee grown by the evidence, and Zhang and Cho's evolutionary MCMC.

Names load on first use, so that plugin discovery imports neither numba nor scikit-learn.
"""

from typing import TYPE_CHECKING

import evoplug as ep
from evoplug import lazy

if TYPE_CHECKING:
    from evoplug_neural_tree.auto.member import Draft as Draft
    from evoplug_neural_tree.auto.member import Member as Member
    from evoplug_neural_tree.auto.problem import EvidenceProblem as EvidenceProblem
    from evoplug_neural_tree.auto.recipe import evidence_search as evidence_search
    from evoplug_neural_tree.estimator import NeuralTreeRegressor as NeuralTreeRegressor
    from evoplug_neural_tree.formula.search.problem import Formula as Formula
    from evoplug_neural_tree.formula.search.problem import FormulaProblem as FormulaProblem
    from evoplug_neural_tree.formula.search.recipe import formula_search as formula_search
    from evoplug_neural_tree.genome.priors import BranchingPrior as BranchingPrior
    from evoplug_neural_tree.genome.priors import TreePrior as TreePrior
    from evoplug_neural_tree.genome.problem import TreeProblem as TreeProblem
    from evoplug_neural_tree.genome.space import TreeSpace as TreeSpace
    from evoplug_neural_tree.genome.tree import NeuralTree as NeuralTree
    from evoplug_neural_tree.genome.units import PI as PI
    from evoplug_neural_tree.genome.units import SIGMA as SIGMA
    from evoplug_neural_tree.genome.units import Unit as Unit
    from evoplug_neural_tree.kernels.labels import Activation as Activation
    from evoplug_neural_tree.posterior.problem import NoisyTree as NoisyTree
    from evoplug_neural_tree.posterior.problem import PosteriorProblem as PosteriorProblem
    from evoplug_neural_tree.posterior.recipe import tempered as tempered
    from evoplug_neural_tree.zhang_cho.recipes import ea as ea
    from evoplug_neural_tree.zhang_cho.recipes import emcmc as emcmc
    from evoplug_neural_tree.zhang_cho.recipes import mcmc as mcmc

_MODULE_OF = {
    "NoisyTree": "posterior.problem",
    "PosteriorProblem": "posterior.problem",
    "tempered": "posterior.recipe",
    "Activation": "kernels.labels",
    "Draft": "auto.member",
    "EvidenceProblem": "auto.problem",
    "Member": "auto.member",
    "evidence_search": "auto.recipe",
    "Formula": "formula.search.problem",
    "FormulaProblem": "formula.search.problem",
    "formula_search": "formula.search.recipe",
    "BranchingPrior": "genome.priors",
    "NeuralTree": "genome.tree",
    "NeuralTreeRegressor": "estimator",
    "PI": "genome.units",
    "SIGMA": "genome.units",
    "TreePrior": "genome.priors",
    "TreeProblem": "genome.problem",
    "TreeSpace": "genome.space",
    "Unit": "genome.units",
    "ea": "zhang_cho.recipes",
    "emcmc": "zhang_cho.recipes",
    "mcmc": "zhang_cho.recipes",
}
__all__ = list(_MODULE_OF)
__getattr__ = lazy.attributes(__name__, _MODULE_OF)


@ep.hookimpl
def evoplug_representations() -> ep.Factories:
    return {
        "tree.branching": f"{__name__}.genome.priors:BranchingPrior",
        "tree.prior": f"{__name__}.genome.priors:TreePrior",
        "tree.space": f"{__name__}.genome.space:TreeSpace",
    }


@ep.hookimpl
def evoplug_operators() -> ep.Factories:
    return {
        "formula.add": f"{__name__}.formula.search.operators:AddTerm",
        "formula.alter": f"{__name__}.formula.search.edits:Alter",
        "formula.crossover": f"{__name__}.formula.search.operators:Crossover",
        "formula.drop": f"{__name__}.formula.search.edits:Drop",
        "formula.multiply": f"{__name__}.formula.search.operators:Multiply",
        "formula.regroup": f"{__name__}.formula.search.edits:Regroup",
        "formula.replace": f"{__name__}.formula.search.edits:Replace",
        "formula.reshape": f"{__name__}.formula.search.edits:Reshape",
        "formula.wave": f"{__name__}.formula.search.operators:Wave",
        "formula.wrap": f"{__name__}.formula.search.operators:Wrap",
        "grow.gate": f"{__name__}.auto.operators:Gate",
        "grow.inputs": f"{__name__}.auto.operators:AddInputs",
        "grow.limit": f"{__name__}.auto.operators:Limit",
        "grow.multiply": f"{__name__}.auto.operators:Multiply",
        "grow.products": f"{__name__}.auto.operators:AddProducts",
        "grow.prune": f"{__name__}.auto.operators:Prune",
        "grow.simplify": f"{__name__}.auto.operators:Simplify",
        "grow.unit": f"{__name__}.auto.operators:AddUnit",
        "grow.wrap": f"{__name__}.auto.operators:Wrap",
        "tree.add_drop": f"{__name__}.posterior.operators:AddDrop",
        "tree.crossover": f"{__name__}.zhang_cho.operators:SubtreeCrossover",
        "tree.delete": f"{__name__}.zhang_cho.operators:Delete",
        "tree.graft_cut": f"{__name__}.posterior.operators:GraftCut",
        "tree.insert": f"{__name__}.zhang_cho.operators:Insert",
        "tree.node_mutation": f"{__name__}.zhang_cho.operators:NodeMutation",
        "tree.nudge": f"{__name__}.posterior.operators:Nudge",
        "tree.regrow": f"{__name__}.posterior.operators:Regrow",
        "tree.relabel": f"{__name__}.posterior.operators:Relabel",
        "tree.subtree_mutation": f"{__name__}.zhang_cho.operators:SubtreeMutation",
        "tree.swap": f"{__name__}.posterior.operators:Swap",
        "tree.wrap_unwrap": f"{__name__}.posterior.operators:WrapUnwrap",
    }


@ep.hookimpl
def evoplug_refiners() -> ep.Factories:
    return {
        "formula.fit": f"{__name__}.formula.search.refiner:FormulaFit",
        "grow.fit": f"{__name__}.auto.refiner:EvidenceFit",
        "posterior.wander": f"{__name__}.posterior.problem:TreeMcmc",
        "tree.hill_climb": f"{__name__}.zhang_cho.refiners:HillClimb",
        "tree.levenberg_marquardt": f"{__name__}.zhang_cho.refiners:LevenbergMarquardt",
        "tree.sweep": f"{__name__}.zhang_cho.refiners:WeightSweep",
    }


@ep.hookimpl
def evoplug_survivals() -> ep.Factories:
    return {"formula.fronts": f"{__name__}.formula.search.recipe:Fronts"}


@ep.hookimpl
def evoplug_models() -> ep.Factories:
    return {"neural-tree": f"{__name__}.estimator:NeuralTreeRegressor"}


@ep.hookimpl
def evoplug_codecs() -> ep.Factories:
    return {
        "tree.genome": f"{__name__}.codecs:TreeCodec",
        "tree.regressor": f"{__name__}.codecs:RegressorCodec",
    }
