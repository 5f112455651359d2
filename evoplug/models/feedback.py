"""The contract of a regressor that can be fitted, and run, on its own outputs."""

from typing import Any, NamedTuple, Protocol, TypeGuard, runtime_checkable

import numpy as np

from evoplug.errors import EvoplugError
from evoplug.models.protocols import Regressor
from evoplug.numerics.arrays import Bools, Floats, Ints


class Feedback(NamedTuple):
    """Which regressors are earlier outputs, in a table whose rows are in time order.

    Each row of `loops` is ``(column, lag, output)``. `ages` counts, for each row, the rows before
    it in its unbroken stretch. In free run a row takes that column from the model's own output
    `lag` rows back if ``lag <= age``, and otherwise from the table. A fit is to restart from the
    table every `horizon` rows, or never if that is None.

    `line` may hold a linear model that is known to simulate well, for a fit to fall back on. It has
    a row of slopes for each column, and then one of intercepts. `names` may say how each column
    will be written, so that a formula can be kept short enough to read.

    Examples
    --------
    >>> feedback = Feedback(loops=np.array([[0, 1, 0]]), ages=np.arange(100))  # Column 0 is y[t-1].
    """

    loops: Ints
    ages: Ints
    horizon: int | None = None
    line: Floats | None = None
    names: tuple[str, ...] = ()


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


@runtime_checkable
class HasOptimism(Protocol):
    """Spares `Narx` the refits by which it would otherwise size its intervals."""

    @property
    def optimism_(self) -> Floats | float:
        """How many times larger each target's errors will be on new rows than in training."""


@runtime_checkable
class FreeRunRegressor(Regressor, HasOptimism, Protocol):
    """Fits the error of its free run. It never writes to an array that it is given."""

    @property
    def fits_feedback(self) -> bool:
        """Whether the present settings allow that. It is asked before the fit."""

    @property
    def n_members_(self) -> int:
        """How many values `member` can take."""

    def fit(self, X: Any, y: Any, *, feedback: Feedback | None = None) -> Any: ...

    def simulate(
        self, X: Floats, loops: Ints, shocks: Floats | None = None, member: int | None = None
    ) -> Floats:
        """A free run with `shocks` added at each step, by one `member` or else by all.

        Each member is fed only its own outputs, and the members' trajectories are then combined.
        `X`, `shocks` and the result are paths x rows x columns.
        """


def fits_free_run(estimator: object) -> TypeGuard[FreeRunRegressor]:
    """Whether the estimator, fitted or not, declares itself a `FreeRunRegressor`.

    Examples
    --------
    >>> fits_free_run(ep.registry.create("model", "neural-tree"))
    True
    """
    return bool(getattr(estimator, "fits_feedback", False))


def ages_since(opens: Bools) -> Ints:
    """Each row's age, where `opens` marks the first row of each stretch.

    Examples
    --------
    >>> ages_since(np.array([True, False, False, True])).tolist()
    [0, 1, 2, 0]
    """
    positions = np.arange(len(opens), dtype=np.int32)
    return np.asarray(positions - np.maximum.accumulate(positions * opens))


def with_past_outputs(X: Floats, loops: Ints, earlier: Floats) -> Floats:
    """`X` with its first fed-back values taken from the end of an `earlier` run, to run in pieces.

    Both are paths x rows x columns, and `loops` is as in `Feedback`.

    Examples
    --------
    >>> with_past_outputs(np.zeros((1, 2, 1)), np.array([[0, 1, 0]]), np.ones((1, 5, 1))).ravel()
    array([1., 0.])
    """
    tables = X.copy()
    for column, lag, output in loops.tolist():
        tables[:, :lag, column] = earlier[:, -lag:, output][:, : X.shape[1]]
    return tables
