"""Acceptance rules, schedulers, restarts and archives that suit any representation."""

from functools import partial

import evoplug as ep
from evoplug_standard.acceptance import Always, Annealing, Greedy, Metropolis
from evoplug_standard.bandit import SlidingWindowUcb
from evoplug_standard.elites import Archive, MapElites, archive_of, map_elites
from evoplug_standard.restarts import Restart
from evoplug_standard.schedulers import (
    AdaptivePursuit,
    Fixed,
    IgelKreutz,
    IgelKreutz1999,
    ProbabilityMatching,
)
from evoplug_standard.sharing import BudgetShares

__all__ = [
    "AdaptivePursuit",
    "Always",
    "Annealing",
    "Archive",
    "BudgetShares",
    "Fixed",
    "Greedy",
    "IgelKreutz",
    "IgelKreutz1999",
    "MapElites",
    "Metropolis",
    "ProbabilityMatching",
    "Restart",
    "SlidingWindowUcb",
    "archive_of",
    "map_elites",
]


@ep.hookimpl
def evoplug_acceptances() -> ep.Factories:
    return {
        "always": Always,
        "annealing": Annealing,
        "greedy": Greedy,
        "metropolis": Metropolis,
        "metropolis_no_hastings": partial(Metropolis, hastings=False),
    }


@ep.hookimpl
def evoplug_schedulers() -> ep.Factories:
    return {
        "adaptive_pursuit": AdaptivePursuit,
        "budget_shares": BudgetShares,
        "fixed": Fixed,
        "igel_kreutz": IgelKreutz,
        "igel_kreutz_1999": IgelKreutz1999,
        "probability_matching": ProbabilityMatching,
        "ucb": SlidingWindowUcb,
    }


@ep.hookimpl
def evoplug_operators() -> ep.Factories:
    return {"restart": Restart}


@ep.hookimpl
def evoplug_matings() -> ep.Factories:
    return {"brood": ep.Brood, "disjoint": ep.Disjoint, "whole": ep.Whole}


@ep.hookimpl
def evoplug_survivals() -> ep.Factories:
    return {"comma": ep.Comma, "in_place": ep.InPlace, "plus": ep.Plus, "replace": ep.Replace}
