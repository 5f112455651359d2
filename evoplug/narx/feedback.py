"""Running a regressor on its own outputs."""

from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evoplug.errors import EvoplugError
from evoplug.numerics.arrays import Floats, Ints

Predict = Callable[[Floats], Floats]
"""Maps rows x regressors to rows x outputs."""

WILD = 1e30  # Beyond any plant, and still finite in float32.


class Feedback(NamedTuple):
    """Which regressors are earlier outputs, in a table whose rows are in time order.

    Each row of `loops` is ``(column, lag, output)``. `ages` counts, for each row, the rows before
    it in its unbroken stretch. In free run a row takes that column from the model's own output
    `lag` rows back if ``lag <= age``, and otherwise from the table. A fit is to restart from the
    table every `horizon` rows, or never if that is None.
    """

    loops: Ints
    ages: Ints
    horizon: int | None = None


class DivergenceError(EvoplugError, ArithmeticError):
    """A model blew up on its own outputs. `step` is the position at which it did."""

    def __init__(self, step: int) -> None:
        super().__init__(step)
        self.step = step

    def __str__(self) -> str:
        return (
            f"The model diverged at step {self.step}: fed its own outputs, it left the training "
            f"range a thousand times over. Fit it on data that covers these inputs, or with a "
            f"longer horizon or fewer lags."
        )


def ages_since(opens: NDArray[np.bool_]) -> Ints:
    """Each row's age, where `opens` marks the first row of each stretch."""
    positions = np.arange(len(opens), dtype=np.int32)
    return np.asarray(positions - np.maximum.accumulate(positions * opens))


def feeds_back(estimator: Any) -> bool:
    """Whether the estimator takes ``fit(X, y, feedback=)``, and has ``simulate``."""
    return bool(getattr(estimator, "fits_feedback", False))


def lent(values: Floats, estimator: Any) -> Floats:
    """A copy for an estimator that might work in place, as ``StandardScaler(copy=False)`` does."""
    return values if feeds_back(estimator) else values.copy("K")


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


def carried_on(X: Floats, loops: Ints, earlier: Floats) -> Floats:
    """Paths x rows x regressors, with the outputs before each path taken from `earlier`'s end."""
    tables = X.copy()
    for column, lag, output in loops.tolist():
        tables[:, :lag, column] = earlier[:, -lag:, output][:, : X.shape[1]]
    return tables


def steps_ahead(
    predict: Predict, X: Floats, loops: Ints, steps: int, n_outputs: int, shocks: Floats | None
) -> Floats:
    """Each row's outputs as predicted from `steps` rows before, with `shocks` added at each step.

    A row of `X` that has NaN outside the fed-back columns gives NaN.
    """

    def step(rows: Floats) -> Floats:
        found = where_known(predict, rows, n_outputs)
        return found if shocks is None else found + shocks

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
    found = np.full((len(rows), n_outputs), np.nan)
    found[squares >= WILD**2] = np.inf
    if known.any():
        chosen = as_index(known)
        found[chosen] = predict(rows[chosen])
    return found


def as_index(mask: NDArray[np.bool_]) -> slice | NDArray[np.bool_]:
    """A slice if the marked rows are together, which spares a copy of them."""
    first = int(mask.argmax())
    together = slice(first, first + np.count_nonzero(mask))
    return together if mask[together].all() else mask
