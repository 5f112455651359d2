"""Running a regressor on its own outputs."""

from collections import deque
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from evoplug.models import fits_free_run
from evoplug.numerics.arrays import Floats, Ints

Predict = Callable[[Floats], Floats]
"""Maps rows x regressors to rows x outputs."""

WILD = 1e30  # Beyond any plant, and still finite in float32.


def defensive_copy(values: Floats, estimator: object) -> Floats:
    """A copy for an estimator that might work in place, as ``StandardScaler(copy=False)`` does."""
    return values if fits_free_run(estimator) else values.copy("K")


def free_run(
    predict: Predict, X: Floats, loops: Ints, shocks: Floats, earlier: Floats | None = None
) -> Floats:
    """Paths x rows x outputs over one stretch, with `shocks` of that shape added at each step.

    The paths carry on from their `earlier` rows, if any. One that runs wild is not finite again.
    """
    n_paths, n_rows, n_outputs = shocks.shape
    columns, lags, outputs = loops.T
    known = 0 if earlier is None else earlier.shape[1]
    longest = int(lags.max())
    paths = np.full((n_paths, known + n_rows, n_outputs), np.nan)
    paths[:, :known] = 0.0 if earlier is None else earlier
    rows = np.empty((n_paths, X.shape[1]))
    for now in range(known, known + n_rows):
        rows[:] = X[now - known]
        fed = slice(None) if now >= longest else lags <= now
        rows[:, columns[fed]] = paths[:, now - lags[fed], outputs[fed]]
        paths[:, now] = where_known(predict, rows, n_outputs) + shocks[:, now - known]
    return paths[:, known:]


def steps_ahead(
    predict: Predict, X: Floats, loops: Ints, steps: int, n_outputs: int, shocks: Floats | None
) -> Floats:
    """Each row's outputs as predicted from `steps` rows before, with `shocks` added at each step.

    A row of `X` that has NaN outside the fed-back columns gives NaN.
    """

    def step(rows: Floats) -> Floats:
        outputs = where_known(predict, rows, n_outputs)
        return outputs if shocks is None else outputs + shocks

    if steps == 1 or not len(loops):
        return step(X)
    recent = deque([step(X)], maxlen=int(loops[:, 1].max()))
    rows = X.copy("K")
    blanks = np.flatnonzero(np.isnan(X).all(axis=1))
    for _ in range(steps - 1):
        for column, lag, output in loops.tolist():
            if lag <= len(recent):
                rows[lag:, column] = recent[-lag][:-lag, output]
        rows[blanks] = np.nan
        recent.append(step(rows))
    return recent[-1]


def where_known(predict: Predict, rows: Floats, n_outputs: int) -> Floats:
    """Predictions; NaN for rows with a missing value, and infinity for those with a wild one."""
    squares = np.einsum("ij,ij->i", rows, rows)
    known = squares < WILD**2
    if len(rows) and known.all():
        return predict(rows)
    outputs = np.full((len(rows), n_outputs), np.nan)
    outputs[squares >= WILD**2] = np.inf
    if known.any():
        chosen = as_index(known)
        outputs[chosen] = predict(rows[chosen])
    return outputs


def as_index(mask: NDArray[np.bool_]) -> slice | NDArray[np.bool_]:
    """A slice if the marked rows are together, which spares a copy of them."""
    first = int(mask.argmax())
    together = slice(first, first + np.count_nonzero(mask))
    return together if mask[together].all() else mask
