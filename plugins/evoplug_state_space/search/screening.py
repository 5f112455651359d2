"""Chooses among offered changes by one linearised fit, before any of them is fitted in full."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evoplug.numerics.arrays import Bools, Indices
from evoplug_state_space.fitting import LeastSquares
from evoplug_state_space.network import Network
from evoplug_state_space.search.problem import SimulationProblem


def most_promising(
    network: Network, offers: Sequence[Bools], problem: SimulationProblem
) -> int | None:
    """Which of the `offers`, each a mask of weights that are now 0, would best be set free.

    An offer's worth is the error that it removes when the network's free weights follow suit.
    """
    widened = replace(network, free=np.logical_or.reduce([network.free, *offers]))
    if (squares := problem.least_squares(widened)) is None:
        return None
    groups = [np.flatnonzero(offer[widened.free]) for offer in offers]
    curvature = squares.curvature()
    is_new = np.zeros(len(curvature), bool)
    is_new[np.concatenate([*groups, [-1]])] = True
    across = curvature[~is_new][:, is_new]
    left = curvature.copy()
    left[np.ix_(is_new, is_new)] -= across.T @ np.linalg.solve(
        curvature[~is_new][:, ~is_new], across
    )
    gains = [
        left[group, -1] @ np.linalg.solve(left[np.ix_(group, group)], left[group, -1]) - len(group)
        for group in groups
    ]
    return int(np.argmax(np.nan_to_num(gains, nan=-np.inf)))


def without_weakest(squares: LeastSquares, count: int, rng: np.random.Generator) -> Network | None:
    """The network less some connections that matter little, with the others making up for them."""
    network = squares.network
    removable = network.free.copy()
    removable[:, 0] = False
    removable[network.updates, network.states] &= ~np.eye(network.n_states, dtype=bool)
    places: Indices = np.flatnonzero(removable[network.free])
    if len(places) <= count:
        return None
    covariance = np.linalg.inv(squares.curvature()[:-1, :-1])
    parameters = squares.parameters.copy()
    is_kept = np.ones(np.count_nonzero(network.free), bool)
    for _ in range(count):
        variances = covariance.diagonal()[places].clip(1e-300)
        harms = parameters[places] ** 2 / variances * rng.lognormal(0, 1, len(places))
        weakest = places[harms.argmin()]
        if not covariance[weakest, weakest] > 0:
            return None
        following = covariance[weakest] / covariance[weakest, weakest]
        parameters -= parameters[weakest] * following
        covariance -= np.outer(following, covariance[weakest])
        is_kept[weakest] = False
        places = places[places != weakest]
    pruned = squares.at(parameters)
    free = network.free.copy()
    free[network.free] = is_kept
    return replace(pruned, free=free, weights=np.where(network.free & ~free, 0.0, pruned.weights))
