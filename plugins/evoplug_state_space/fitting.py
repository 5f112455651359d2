"""Least squares on a network's free numbers: their priors, a fit, and its cross-validation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from evoplug.numerics.arrays import Floats
from evoplug_state_space.kernels.least_squares import (
    LEAST_NOISE,
    Coordinates,
    Loss,
    fit_values,
    held_out_squares,
    linearise,
)
from evoplug_state_space.kernels.simulation import FOLD, Rows
from evoplug_state_space.loss import loss_of
from evoplug_state_space.network import Network, covariance_root

WILD = 1e6  # Standard deviations. A run that gets so far has diverged.
_PRIOR_WIDTH = 1.2  # Of a weight, in units of its sum's usual size over its signal's.
_LEAST_SPREAD = 1e-9
_LEAST_UNIT_SPREAD = 0.1  # A unit that is nearly constant must not be given a huge weight.
_JITTER = 1e-12  # Of the curvature, which keeps its inverse accurate.
_SAMPLE = 512  # Rows from which a signal's size is judged.
_STEP_SIZE = 30.0  # Standard errors. In these units the optimiser's least damping is slight.


class Fitted(NamedTuple):
    """`work` is the cost in evaluations; see `work_of`."""

    network: Network
    cost: float
    work: float


@dataclass(frozen=True, eq=False)
class LeastSquares:
    """A network on its rows, with a normal prior on each of its `parameters`."""

    network: Network
    rows: Rows
    trace: Floats
    loss: Loss
    coordinates: Coordinates
    parameters: Floats
    precisions: Floats

    @classmethod
    def of(cls, network: Network, rows: Rows) -> "LeastSquares | None":
        """None if the run diverges."""
        trace = network.run(rows)
        if not np.abs(trace).max() < WILD:
            return None
        is_filter = network.links[:, network.errors].any()
        loss = loss_of(rows, trace[:, network.errors], not is_filter)
        centres, widths = _prior(network, trace)
        free_shapes = network.free[:, network.units].any(axis=0).repeat(network.shape_sizes)
        free_starts = np.ones(network.starts.size, bool)
        is_free = np.concatenate([network.free[network.links], free_shapes, free_starts])
        moved = np.flatnonzero(is_free).astype(np.int32)
        places = np.where(is_free, is_free.cumsum() - 1, -1).astype(np.int32)
        observations = max(loss.row_fraction * loss.counts.sum(), 1.0)
        step = _STEP_SIZE * np.exp(np.log(loss.noise).mean()) / math.sqrt(observations)
        units = step * widths[moved]
        n_free = len(moved) - network.starts.size
        coordinates = Coordinates(moved, places, n_free, centres[moved], units)
        parameters = (network.compiled()[1] - centres)[moved] / units
        precisions = np.full(len(moved), step**2)
        return cls(network, rows, trace, loss, coordinates, parameters, precisions)

    @property
    def observations(self) -> float:
        """How many independent measurements the rows are worth."""
        return float(self.loss.row_fraction * self.loss.counts.sum())

    @property
    def error_sizes(self) -> Floats:
        """Each output's RMSE, disturbance and all."""
        squares = (self.trace[:, self.network.errors] ** 2).sum(axis=0)
        return np.asarray(np.sqrt(squares / self.loss.counts.clip(1) + LEAST_NOISE**2))

    def fit(self, steps: int, tolerance: float) -> Fitted:
        """Up to `steps` steps, until one lowers the error by less than the share `tolerance`."""
        wiring, values = self.network.compiled()
        cost, jacobians, passes = fit_values(
            wiring, values, self.coordinates, self.rows,
            self.loss._replace(noise=self.loss.noise.copy()),
            self.network.empty_trace(len(self.trace)), self.parameters.copy(), self.precisions,
            steps, tolerance * self.observations,
        )  # fmt: skip
        work = work_of(self.network, len(self.trace), jacobians, passes + 1)
        return Fitted(self.network.with_values(values), cost, work)

    def with_fixed_starts(self) -> "LeastSquares":
        """The same, but that a fit leaves the first states as they are."""
        parameters = self.parameters.copy()
        centres = self.coordinates.centres.copy()
        units = self.coordinates.units.copy()
        starts = slice(self.coordinates.n_free, None)
        centres[starts] = self.network.starts.ravel()
        parameters[starts] = units[starts] = 0.0
        coordinates = self.coordinates._replace(centres=centres, units=units)
        return replace(self, coordinates=coordinates, parameters=parameters)

    def grams(self, n_folds: int = 1) -> Floats:
        """Each fold's products of the derivatives and residuals, which come last."""
        size = len(self.parameters) + 1
        grams = np.empty((n_folds, size, size))
        wiring, values = self.network.compiled()
        linearise(
            wiring, values, self.coordinates, self.rows, self.loss, self.trace, grams,
            np.empty(len(self.loss.noise)), np.empty((0, 0), np.float32),
        )  # fmt: skip
        return grams

    def curvature(self, grams: Floats | None = None) -> Floats:
        """The normal equations with the prior added, and the residuals last."""
        curvature: Floats = self.grams()[0] if grams is None else grams.sum(axis=0)
        diagonal = np.arange(len(self.precisions))
        curvature[diagonal, diagonal] *= 1 + _JITTER
        curvature[diagonal, diagonal] += self.precisions
        return curvature

    def at(self, parameters: Floats) -> Network:
        """The network with other parameters."""
        values = self.network.compiled()[1]
        coordinates = self.coordinates
        values[coordinates.moved] = coordinates.centres + coordinates.units * parameters
        return self.network.with_values(values)

    def draws(self, count: int, scale: float, rng: np.random.Generator) -> list[Network]:
        """From the normal approximation to the posterior, with its width times `scale`."""
        curvature = self.curvature()[:-1, :-1]
        sizes = np.sqrt(curvature.diagonal())
        strengths, directions = np.linalg.eigh(curvature / np.outer(sizes, sizes))
        root = directions / np.sqrt(strengths.clip(_JITTER)) / sizes[:, None]
        changes = root @ rng.normal(0, scale, (len(root), count))
        return [self.at(self.parameters + change) for change in changes.T]

    def optimism(self, starts_share: float = 1.0) -> float:
        """How many times larger the error is on rows that are left out of the fit.

        A run in use has `starts_share` times as many starts to a row as these rows have.
        """
        grams = self._folds
        floor = self.observations * (LEAST_NOISE / self.loss.noise.max()) ** 2
        held_out = held_out_squares(grams, self.precisions)
        held_out += starts_share * self._cost_of_starting(grams)
        ratio = (held_out + floor) / (grams[:, -1, -1].sum() + floor)
        return math.sqrt(max(ratio, 1.0)) if ratio < math.inf else math.inf

    def on_inputs(self, inputs: Floats) -> "LeastSquares | None":
        """The same network and noise, in a run on other inputs. None if it diverges."""
        rows = self.rows._replace(inputs=inputs)
        trace = self.network.run(rows)
        return replace(self, rows=rows, trace=trace) if np.abs(trace).max() < WILD else None

    def doubts(self, others: Sequence["LeastSquares | None"]) -> list[float]:
        """The variance that doubt about the parameters gives to each run `on_inputs`.

        Its unit is the noise's variance over the observations. So on the training inputs it is
        about the number of parameters.
        """
        curvature = self.curvature(self._folds)[:-1, :-1]
        with np.errstate(all="ignore"):
            doubts = [
                np.linalg.solve(curvature, other.grams()[0, :-1, :-1]).trace() if other else -1.0
                for other in others
            ]
        return [float(doubt) if doubt >= 0 else math.inf for doubt in doubts]

    @cached_property
    def _folds(self) -> Floats:
        return self.grams(int(self.rows.segments[:, FOLD].max()) + 1)

    def _cost_of_starting(self, grams: Floats) -> float:
        """The squared error that is added if first states are told from the first rows alone.

        So they are in use. A fit to all rows could also use a slow state to trace a disturbance.
        """
        starts = slice(self.coordinates.n_free, -1)
        # The filter sees through errors that linger, and so learns more from these rows.
        states = self.trace[:: 1 + len(self.trace) // _SAMPLE, self.network.states]
        units = self.coordinates.units[starts.start :][: self.network.n_states]
        whitening = np.linalg.inv(covariance_root(states / units))
        prior = np.kron(np.eye(len(self.network.starts)), whitening.T @ whitening)
        prior *= (self.loss.row_fraction / _PRIOR_WIDTH) ** 2
        curvature = grams[-1, starts, starts]
        curvature = curvature + prior + np.diag(_JITTER * curvature.diagonal())
        offsets = (self.network.starts - states.mean(axis=0)) / units
        pull = grams[-1, starts, -1] - prior @ offsets.ravel()
        step = np.linalg.solve(curvature, pull)
        return float(step @ grams[:-1, starts, starts].sum(axis=0) @ step)

    def standardised(self) -> Network:
        """The network with each state's mean at 0, and its standard deviation at 1."""
        network = self.network
        states = np.ascontiguousarray(self.trace[:, network.states].T)
        spreads = states.std(axis=1)
        spreads[spreads < _LEAST_SPREAD] = 1.0
        scaled = network.in_basis(np.diag(spreads), states.mean(axis=1))
        # Rounding must not touch the weights that are exact.
        return replace(scaled, weights=np.where(network.free, scaled.weights, network.weights))


def work_of(network: Network, n_rows: int, jacobians: int, passes: int) -> float:
    """The cost of runs with and without derivatives. An evaluation is about a million operations.

    Budgets are counted in these, so that a seed gives the same model on any machine's load.
    """
    size = network.n_parameters + network.n_states
    n_sums = len(network.weights)
    run = 20 * n_sums + 4 * network.n_parameters
    derivatives = 20 * n_sums + size * (40 + network.n_outputs * (2 * network.n_states + size / 4))
    solving = (size + network.starts.size) ** 3 / 3
    return (n_rows * (passes * run + jacobians * derivatives) + jacobians * 1.3 * solving) / 1e6 + 1


def _prior(network: Network, trace: Floats) -> tuple[Floats, Floats]:
    """The centre and width of every number's prior, in the order of `Network.compiled`.

    A slow state's weights are small, and its own is near 1. So its prior is on how it changes.
    """
    sample = trace[:: 1 + len(trace) // _SAMPLE]
    states = sample[:, network.states]
    changes = sample[:, : network.errors.stop] @ network.weights[network.updates].T - states
    sizes = np.sqrt(np.mean(states**2, axis=0))
    sizes[sizes < _LEAST_SPREAD] = 1.0
    rates = np.sqrt(np.mean(changes**2, axis=0)) / sizes
    rates = np.where(rates > _LEAST_SPREAD, np.minimum(rates, 1.0), 1.0)
    centres = np.zeros(network.weights.shape)
    centres[network.updates, network.states] = np.diag(1 - rates)
    widths = np.full(network.weights.shape, _PRIOR_WIDTH)
    widths[network.updates] *= (rates * sizes)[:, None]
    widths[:, network.states] /= sizes
    widths[:, network.units] /= sample[:, network.units].std(axis=0).clip(_LEAST_UNIT_SPREAD)
    widths[:, network.errors] = _PRIOR_WIDTH / sample[:, network.errors].std(axis=0).clip(
        LEAST_NOISE
    )
    links = network.links
    others = _PRIOR_WIDTH * np.append(np.ones(len(network.shapes)), [sizes] * len(network.starts))
    return np.append(centres[links], np.zeros(len(others))), np.append(widths[links], others)
