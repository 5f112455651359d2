"""Evolved normal mixtures (Kreutz, Busse and Sendhoff 2000), and estimators built on them.

Names load on first use, so that plugin discovery imports neither numba nor scikit-learn.
"""

from typing import TYPE_CHECKING

import evoplug as ep
from evoplug import lazy

if TYPE_CHECKING:
    from evoplug_mixture.bayes.prior import MixturePrior as MixturePrior
    from evoplug_mixture.bayes.sampler import MixturePosterior as MixturePosterior
    from evoplug_mixture.bayes.sampler import reversible_jump as reversible_jump
    from evoplug_mixture.density import MixtureDensity as MixtureDensity
    from evoplug_mixture.em import em_step as em_step
    from evoplug_mixture.mixture import Mixture as Mixture
    from evoplug_mixture.objectives import Bic as Bic
    from evoplug_mixture.objectives import EntropyCriterion as EntropyCriterion
    from evoplug_mixture.objectives import HeldOut as HeldOut
    from evoplug_mixture.objectives import Likelihood as Likelihood
    from evoplug_mixture.objectives import Smooth as Smooth
    from evoplug_mixture.problem import MixtureProblem as MixtureProblem
    from evoplug_mixture.recipes import mixture_ea as mixture_ea
    from evoplug_mixture.regressor import MixtureRegressor as MixtureRegressor
    from evoplug_mixture.space import MixtureSpace as MixtureSpace

_MODULE_OF = {
    "Bic": "objectives",
    "EntropyCriterion": "objectives",
    "HeldOut": "objectives",
    "Likelihood": "objectives",
    "Mixture": "mixture",
    "MixtureDensity": "density",
    "MixturePosterior": "bayes.sampler",
    "MixturePrior": "bayes.prior",
    "MixtureProblem": "problem",
    "MixtureRegressor": "regressor",
    "MixtureSpace": "space",
    "Smooth": "objectives",
    "em_step": "em",
    "mixture_ea": "recipes",
    "reversible_jump": "bayes.sampler",
}
__all__ = list(_MODULE_OF)
__getattr__ = lazy.attributes(__name__, _MODULE_OF)


@ep.hookimpl
def evoplug_representations() -> ep.Factories:
    return {"mixture": f"{__name__}.space:MixtureSpace"}


@ep.hookimpl
def evoplug_operators() -> ep.Factories:
    classes = {
        "condense": "Condense",
        "crossover": "BoxCrossover",
        "delete": "Delete",
        "insert": "Insert",
        "keep": "Keep",
        "merge": "Merge",
        "merge_cheapest": "MergeCheapest",
        "merge_split": "MergeSplit",
        "split": "Split",
        "split_widest": "SplitWidest",
    }
    return {f"mixture.{name}": f"{__name__}.operators:{cls}" for name, cls in classes.items()}


@ep.hookimpl
def evoplug_refiners() -> ep.Factories:
    return {
        "mixture.em": f"{__name__}.refiners:Em",
        "mixture.penalised_em": f"{__name__}.refiners:PenalisedEm",
        "mixture.shrunk_em": f"{__name__}.refiners:ShrunkEm",
    }


@ep.hookimpl
def evoplug_models() -> ep.Factories:
    return {
        "mixture.regressor": f"{__name__}.regressor:MixtureRegressor",
        "mixture.density": f"{__name__}.density:MixtureDensity",
    }


@ep.hookimpl
def evoplug_codecs() -> ep.Factories:
    return {
        "mixture.genome": f"{__name__}.codecs:MixtureCodec",
        "mixture.density": f"{__name__}.codecs:DensityCodec",
        "mixture.regressor": f"{__name__}.codecs:RegressorCodec",
    }
