"""Linear models straight from the data: dead times, and a predictor-based subspace method."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from evoplug.numerics.arrays import Floats, Indices, Ints
from evoplug_state_space.network import Network, covariance_root
from evoplug_state_space.search.data import Windows

_RIDGE = 1e-10  # For each row. It only keeps exactly collinear regressors apart.
_LONGEST_DELAY = 100
_DELAY_LAGS = 3  # Of each signal, in the small model by which delays are compared.
_DELAY_ROWS = 2000
_CLEARLY_WORSE = 0.02  # In the logarithm of the squared error.
_DENSE_STATES = 4  # Up to here all states are connected, and beyond it only pairs of poles.
_LARGEST_POLE = 0.9999


class Regression(NamedTuple):
    """Rows without a gap: their outputs, inputs and past, with the latest lag first."""

    outputs: Floats
    inputs: Floats
    past: Floats
    positions: Indices


def lagged(windows: Windows, delays: Ints, n_lags: int, stride: int = 1) -> Regression:
    """Missing outputs among the lags are interpolated, or few rows might be left."""
    rows = windows.rows(delays)
    signals = np.hstack([rows.targets, rows.inputs])
    order = np.arange(len(signals))
    for column in signals.T:
        if (known := ~np.isnan(column)).any():
            column[~known] = np.interp(order[~known], order[known], column[known])
    ages = order - windows.firsts[windows.firsts.searchsorted(order, "right") - 1]
    positions = np.flatnonzero(ages >= n_lags)[::stride]
    signals = np.nan_to_num(signals)
    past = signals[positions[:, None] - np.arange(1, n_lags + 1)]
    outputs, inputs = np.hsplit(signals[positions], [rows.targets.shape[1]])
    return Regression(
        outputs, inputs, past.reshape(len(past), n_lags * signals.shape[1]), positions
    )


def estimate_delays(windows: Windows) -> Ints:
    """For each input in turn, the least delay at which a small model predicts about its best."""
    n_inputs = windows.data.inputs.shape[1]
    n_outputs = windows.targets.shape[1]
    delays = np.zeros(n_inputs, np.int32)
    longest = min(_LONGEST_DELAY, len(windows) // (8 * len(windows.spans)))
    table = lagged(windows, delays, longest + _DELAY_LAGS, 1 + len(windows) // _DELAY_ROWS)
    if len(table.outputs) < 4 * (_DELAY_LAGS + 1) * (n_inputs + n_outputs):
        return delays
    past = table.past.reshape(len(table.past), -1, n_outputs + n_inputs)
    own = past[:, :_DELAY_LAGS, :n_outputs].reshape(len(past), -1)
    inputs = np.concatenate([table.inputs[:, None], past[:, :, n_outputs:]], axis=1)

    def read(signal: int, delay: int) -> Floats:
        return inputs[:, delay : delay + _DELAY_LAGS + 1, signal]

    for signal in range(n_inputs):
        others = [read(other, delays[other]) for other in range(n_inputs) if other != signal]
        basis = linalg.orth(np.hstack([np.ones((len(own), 1)), own, *others]))
        left = table.outputs - basis @ (basis.T @ table.outputs)
        lags = inputs[:, :, signal] - basis @ (basis.T @ inputs[:, :, signal])
        misfits = np.empty(longest + 1)
        for delay in range(longest + 1):
            X = lags[:, delay : delay + _DELAY_LAGS + 1]
            errors = left - X @ _regress(X, left)
            misfits[delay] = np.log(np.mean(errors**2, axis=0) + _RIDGE).sum()
        # The window of lags may begin before the response does, so its latest good place is taken.
        best = delay = int(misfits.argmin())
        while delay < longest and misfits[delay + 1] < misfits[best] + _CLEARLY_WORSE:
            delay += 1
        is_delayed = misfits[best] + _CLEARLY_WORSE < misfits[0]
        delays[signal] = max(delay - 1, 0) if is_delayed else 0
    return delays


class Subspace:
    """The combinations of `n_lags` rows' past that best predict the future, in order of worth.

    A row of the `windows` stands for `stride` rows of the model. Its inputs are already delayed.
    """

    def __init__(self, windows: Windows, delays: Ints, n_lags: int, stride: int) -> None:
        self.delays = delays
        self.stride = stride
        self.table = table = lagged(windows, 0 * delays, n_lags)
        past = table.past - table.past.mean(axis=0)
        width = past.shape[1]
        X = np.hstack([past, table.inputs - table.inputs.mean(axis=0)])
        markov = _regress(X, table.outputs)[:width].T
        step = width // n_lags
        # The past's share in the prediction of each later row, and then the same once the
        # predictions themselves stand in for the outputs in between.
        futures: list[Floats] = []
        for ahead in range(n_lags):
            share = np.pad(markov[:, ahead * step :], [(0, 0), (0, ahead * step)])
            for lag, earlier in enumerate(reversed(futures)):
                share += markov[:, lag * step : lag * step + len(markov)] @ earlier
            futures.append(share)
        future = np.vstack(futures)
        strengths, directions = np.linalg.eigh(future @ (past.T @ past / len(past)) @ future.T)
        kept = np.flatnonzero(strengths > 1e-15 * strengths[-1])[::-1]
        self.states = past @ (future.T @ (directions[:, kept] / np.sqrt(strengths[kept])))

    def network(self, order: int, n_slots: int) -> Network | None:
        """A stable model of this order, or None if the past has too few directions."""
        follows = np.flatnonzero(np.diff(self.table.positions) == 1)
        if order > self.states.shape[1] or len(follows) <= order:
            return None
        states = self.states[:, :order]
        X = np.hstack([states, self.table.inputs, np.ones((len(states), 1))])
        A, B, _ = np.hsplit(_regress(X[follows], states[follows + 1]).T, [order, -1])
        C, D, _ = np.hsplit(_regress(X, self.table.outputs).T, [order, -1])
        A, basis = _stable_blocks(A, states, self.stride)
        B = np.linalg.pinv(basis) @ B / self.stride
        return Network.linear(A, B, C @ basis, D, self.delays, n_slots)


def _stable_blocks(A: Floats, states: Floats, stride: int) -> tuple[Floats, Floats]:
    """A step of which `stride` make `A`, with poles inside the unit circle, and its basis.

    A large one is made block diagonal, which leaves it few weights. Neighbouring real poles share
    a block, so that a fit can turn them into a complex pair.
    """
    poles, vectors = np.linalg.eig(A)
    sizes = np.abs(poles).clip(1e-12)
    angles = np.angle(poles) / stride
    signs = np.sign(poles.real) if stride == 1 else 1.0  # A negative pole has no real root.
    turns = np.where(poles.imag == 0, signs, np.exp(1j * angles))
    poles = turns * np.minimum(np.minimum(sizes, 1 / sizes) ** (1 / stride), _LARGEST_POLE)
    A = (vectors * poles @ np.linalg.pinv(vectors)).real
    if len(A) <= _DENSE_STATES:
        return A, np.eye(len(A))
    real = sorted(np.flatnonzero(poles.imag == 0), key=lambda place: -poles[place].real)
    spans = [vectors[:, real[first : first + 2]].real for first in range(0, len(real), 2)]
    spans += [np.column_stack([v.real, v.imag]) for v in vectors.T[poles.imag > 0]]
    modes = np.linalg.pinv(np.hstack(spans)) @ states.T
    # Within a block the states are made uncorrelated, and of unit size.
    edges = np.cumsum([span.shape[1] for span in spans])[:-1]
    roots = [covariance_root(block.T) for block in np.split(modes, edges)]
    basis = np.hstack(spans) @ linalg.block_diag(*roots)
    inside = linalg.block_diag(*(np.ones_like(root) for root in roots))
    return inside * (np.linalg.pinv(basis) @ A @ basis), basis


def _regress(X: Floats, Y: Floats) -> Floats:
    return np.asarray(np.linalg.solve(X.T @ X + _RIDGE * len(X) * np.eye(X.shape[1]), X.T @ Y))
