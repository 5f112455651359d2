"""Evolved normal mixtures (Kreutz, Busse and Sendhoff 2000), and estimators built on them.

Names load on first use, so that plugin discovery imports neither numba nor scikit-learn.
"""

from typing import TYPE_CHECKING

import evoplug as ep
from evoplug import lazy

if TYPE_CHECKING:
    from evoplug_mixture.density import MixtureDensity as MixtureDensity
    from evoplug_mixture.genome.em import em_step as em_step
    from evoplug_mixture.genome.mixture import Mixture as Mixture
    from evoplug_mixture.genome.space import MixtureSpace as MixtureSpace
    from evoplug_mixture.posterior.prior import MixturePrior as MixturePrior
    from evoplug_mixture.posterior.sampler import MixturePosterior as MixturePosterior
    from evoplug_mixture.posterior.sampler import reversible_jump as reversible_jump
    from evoplug_mixture.regressor import MixtureRegressor as MixtureRegressor
    from evoplug_mixture.search.objectives import Bic as Bic
    from evoplug_mixture.search.objectives import EntropyCriterion as EntropyCriterion
    from evoplug_mixture.search.objectives import HeldOut as HeldOut
    from evoplug_mixture.search.objectives import Likelihood as Likelihood
    from evoplug_mixture.search.objectives import Smooth as Smooth
    from evoplug_mixture.search.problem import MixtureProblem as MixtureProblem
    from evoplug_mixture.search.recipes import mixture_ea as mixture_ea

_MODULE_OF = {
    "Bic": "search.objectives",
    "EntropyCriterion": "search.objectives",
    "HeldOut": "search.objectives",
    "Likelihood": "search.objectives",
    "Mixture": "genome.mixture",
    "MixtureDensity": "density",
    "MixturePosterior": "posterior.sampler",
    "MixturePrior": "posterior.prior",
    "MixtureProblem": "search.problem",
    "MixtureRegressor": "regressor",
    "MixtureSpace": "genome.space",
    "Smooth": "search.objectives",
    "em_step": "genome.em",
    "mixture_ea": "search.recipes",
    "reversible_jump": "posterior.sampler",
}
__all__ = list(_MODULE_OF)
__getattr__ = lazy.attributes(__name__, _MODULE_OF)


@ep.hookimpl
def evoplug_representations() -> ep.Factories:
    return {"mixture": f"{__name__}.genome.space:MixtureSpace"}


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
    return {
        f"mixture.{name}": f"{__name__}.search.operators:{cls}" for name, cls in classes.items()
    }


@ep.hookimpl
def evoplug_refiners() -> ep.Factories:
    return {
        "mixture.em": f"{__name__}.search.refiners:Em",
        "mixture.penalised_em": f"{__name__}.search.refiners:PenalisedEm",
        "mixture.shrunk_em": f"{__name__}.search.refiners:ShrunkEm",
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
