"""Shortest round trips: a third-party plugin, which uses only evoplug's public names."""

import evoplug as ep
from evoplug_routing.operators import OrderCrossover, Relocate, Reverse
from evoplug_routing.problem import RoundTrip, random_cities
from evoplug_routing.rules import EpsilonGreedy, Threshold
from evoplug_routing.tours import Tours

__all__ = [
    "EpsilonGreedy",
    "OrderCrossover",
    "Relocate",
    "Reverse",
    "RoundTrip",
    "Threshold",
    "Tours",
    "random_cities",
]


@ep.hookimpl
def evoplug_problems() -> ep.Factories:
    return {"routing.cities": RoundTrip, "routing.random": random_cities}


@ep.hookimpl
def evoplug_representations() -> ep.Factories:
    return {"routing.tours": Tours}


@ep.hookimpl
def evoplug_operators() -> ep.Factories:
    return {
        "routing.crossover": OrderCrossover,
        "routing.relocate": Relocate,
        "routing.reverse": Reverse,
    }


@ep.hookimpl
def evoplug_acceptances() -> ep.Factories:
    return {"routing.threshold": Threshold}


@ep.hookimpl
def evoplug_schedulers() -> ep.Factories:
    return {"routing.epsilon_greedy": EpsilonGreedy}
