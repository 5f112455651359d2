"""The linear models from which a search sets out, and fits whose horizon lengthens."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import linalg

from evoplug.numerics.arrays import Ints
from evoplug_state_space.fitting import Fitted, LeastSquares
from evoplug_state_space.kernels.simulation import Rows
from evoplug_state_space.network import Network
from evoplug_state_space.search.data import Data, Windows
from evoplug_state_space.search.subspace import Subspace

_ORDERS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48)
_PASTS = (5, 20, 80)  # Rows. A short past suits a short record, and a long one a high order.
_STRIDES = (1, 3, 9, 27)  # Rows that are averaged into one.
_COARSE_PAST = 24
_FEWEST_COARSE_ROWS = 176  # That have a whole past.
_KEPT_VARIANCE = 0.7  # Of the outputs. Averages that keep less hide what the plant does.
_ROWS_A_REGRESSOR = 4
_MOST_REGRESSORS = 400
_ALWAYS_TRIED = 16  # Up to this order. A plant with several modes shows none in a low one.
_PATIENCE = 3  # Orders in a row that bring nothing, after which no higher one is tried.
_CLEAR_GAIN = 0.1  # In score.
_OVERRUN = 2  # Times the budget while orders gain clearly. A search adds modes far more slowly.
_HORIZONS = (10, 100)
_PRICE_OF_DELAY = 0.1  # A dead time must lower the error by this share, or it may be a mere lag.
_NEAR_ONE = 0.05  # How far from 1 a pole may be, for an integrator to be tried in its place.
_STEPS = 12
_DRIVING_STEPS = 2  # The first is held back by damping, and by the prior while errors are large.
_TOLERANCE = 1e-3


class Budget(NamedTuple):
    """Evaluations, and a `time.monotonic` by which to stop."""

    evaluations: float = math.inf
    deadline: float = math.inf

    def share(self, share: float) -> "Budget":
        """That share of the evaluations, and of the time from now."""
        now = time.monotonic()
        return Budget(share * self.evaluations, now + share * (self.deadline - now))


def with_observer(network: Network, horizon: float) -> Network:
    """The network with fixed gains that pull it to the measured outputs in about so many rows."""
    A = network.weights[network.updates, network.states]
    C = network.weights[network.outputs, network.states]
    try:
        with np.errstate(all="ignore"):
            P = linalg.solve_discrete_are(A.T, C.T, np.eye(len(A)) / horizon**2, np.eye(len(C)))
    except (np.linalg.LinAlgError, ValueError):  # A drifting state that no output shows.
        return network
    weights = network.weights.copy()
    weights[network.updates, network.errors] = (
        A @ P @ C.T @ np.linalg.inv(C @ P @ C.T + np.eye(len(C)))
    )
    return replace(network, weights=weights)


def without_observer(network: Network) -> Network:
    weights = network.weights.copy()
    weights[:, network.errors] = 0.0
    return replace(network, weights=weights)


def with_integrator(network: Network) -> Network | None:
    """The slowest direction of the state as an exact integrator, unless it is far from one."""
    others = np.flatnonzero(~network.integrators)
    A = network.weights[network.updates, network.states][np.ix_(others, others)]
    if not len(A) or np.abs(np.linalg.eigvals(A) - 1).min() > _NEAR_ONE:
        return None
    direction = np.zeros(network.n_states)
    direction[others] = np.linalg.svd(A - np.eye(len(A)))[2][-1]
    state = int(np.abs(direction).argmax())
    basis = np.eye(network.n_states)
    basis[:, state] = direction / direction[state]
    turned = network.in_basis(basis, np.zeros(network.n_states))
    weights = turned.weights
    free = network.free | (weights != network.weights)
    column = network.states.start + state
    for rows in (network.sums, network.updates):
        weights[rows, column] = free[rows, column] = 0
    weights[network.updates.start + state, column] = 1.0
    return replace(turned, free=free)


def fit_in_stages(network: Network, rows: Rows, horizons: Sequence[int] = _HORIZONS) -> Fitted:
    """Fit ever longer horizons, and last the free run. Short ones have fewer local minima."""
    work = 0.0
    for horizon in horizons:
        if squares := LeastSquares.of(with_observer(network, horizon), rows):
            fitted = squares.fit(_STEPS // 3, _TOLERANCE)
            network = without_observer(fitted.network)
            work += fitted.work
    if (squares := LeastSquares.of(network, rows)) is None:
        return Fitted(network, math.inf, work)
    fitted = squares.fit(_STEPS, _TOLERANCE)
    return fitted._replace(work=work + fitted.work)


def restarted(network: Network, windows: Windows) -> LeastSquares | None:
    """The network on other windows, with first states fitted to them. None if it diverges."""
    rows = windows.rows(network.delays)
    starts = np.zeros((windows.n_slots, network.n_states))
    fixed = replace(network, free=np.zeros_like(network.free), starts=starts)
    # An observer keeps the first rows' errors from being lost among later ones.
    if (squares := LeastSquares.of(with_observer(fixed, _HORIZONS[-1]), rows)) is None:
        squares = LeastSquares.of(fixed, rows)
    if squares is None:
        return None
    starts = squares.fit(_STEPS // 3, _TOLERANCE).network.starts
    return LeastSquares.of(replace(network, starts=starts), rows)


def linear_models(
    windows: Windows,
    delay_choices: list[Ints],
    order: int | None,
    judged: Callable[[Network], tuple[Network, float]],
    budget: Budget,
) -> list[tuple[Network, float]]:
    """The best fitted model of each order that is worth trying, with its score."""
    subspaces = list(_subspaces(windows.data, delay_choices, len(windows)))
    models: list[tuple[Network, float]] = []
    work = 0.0
    for n_states in _ORDERS if order is None else [order]:
        scores = [score for _, score in models]
        is_stale = bool(scores) and np.argmax(scores) < len(scores) - _PATIENCE
        is_gaining = len(scores) > 1 and scores[-1] > max(scores[:-1]) + _CLEAR_GAIN
        allowed = budget.evaluations * (_OVERRUN if is_gaining else 1)
        is_spent = work > allowed or time.monotonic() > budget.deadline
        has_model = max(scores, default=-math.inf) > -math.inf
        if (is_spent and has_model) or (is_stale and n_states > _ALWAYS_TRIED):
            break
        estimates = [space.network(n_states, windows.n_slots) for space in subspaces]
        if not (driven := [_driven(network, windows) for network in estimates if network]):
            break
        start = min(driven, key=lambda fitted: fitted.cost).network
        rows = windows.rows(start.delays)
        fits = [fit_in_stages(start, rows, ())]
        poles = np.linalg.eigvals(start.weights[start.updates, start.states])
        if np.abs(poles).max() > 1 - 1 / _HORIZONS[-1]:
            fits.append(fit_in_stages(start, rows))
            # A fitted pole may land just beyond 1, and the model would be refused as unstable.
            if integrating := with_integrator(fits[-1].network):
                fits.append(fit_in_stages(integrating, rows, ()))
        work += sum(fitted.work for fitted in driven + fits)
        models.append(max((judged(fit.network) for fit in fits), key=lambda pair: pair[1]))
    return [(network, score) for network, score in models if score > -math.inf]


def _driven(network: Network, windows: Windows) -> Fitted:
    """The network with the best weights on its inputs, which is a linear problem.

    Its cost is the logarithm of its error.
    """
    free = network.free.copy()
    free[:, network.states] = False
    rows = windows.rows(network.delays)
    if (squares := LeastSquares.of(replace(network, free=free), rows)) is None:
        return Fitted(network, math.inf, 0.0)
    fitted = squares.fit(_DRIVING_STEPS, _TOLERANCE)
    cost = fitted.cost / squares.observations + _PRICE_OF_DELAY * network.delays.any()
    return Fitted(replace(fitted.network, free=network.free), cost, fitted.work)


def _subspaces(data: Data, delay_choices: list[Ints], most_rows: int) -> Iterator[Subspace]:
    """At the record's own rate, and at coarser ones for as long as those keep its variation.

    If rows are close together, a short past shows little but noise of a plant's slow modes.
    """
    for delays in delay_choices:
        for stride in _STRIDES:
            coarse = data.coarser(stride, delays)
            if stride > 1 and (
                np.count_nonzero(coarse.ages >= _COARSE_PAST) < _FEWEST_COARSE_ROWS
                or np.nanvar(coarse.outputs) < _KEPT_VARIANCE * np.nanvar(data.outputs)
            ):
                break
            windows = coarse.windows(most_rows)
            for n_lags in _lag_counts(windows, _PASTS if stride == 1 else [_COARSE_PAST]):
                yield Subspace(windows, delays, n_lags, stride)


def _lag_counts(windows: Windows, pasts: Sequence[int]) -> list[int]:
    """These pasts, each cut to what the rows can support. A step takes two rows with a past."""
    n_signals = windows.targets.shape[1] + windows.data.inputs.shape[1]
    lengths = np.diff(windows.firsts, append=len(windows))
    possible = [
        n_lags
        for n_lags in range(1, max(pasts) + 1)
        if n_lags * n_signals
        <= min(_MOST_REGRESSORS, (lengths - n_lags - 1).clip(0).sum() / _ROWS_A_REGRESSOR)
    ]
    return sorted({min(past, max(possible, default=1)) for past in pasts})
