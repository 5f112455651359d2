"""A model's own scores, which need no baseline."""

import warnings
from collections.abc import Sequence

import numpy as np

from evoplug.models import fits_free_run
from evoplug.narx.dynamics import Dynamics
from evoplug.numerics.arrays import Floats, Ints
from evoplug.series.linear.line import Line

_ROWS_IF_COMPILED = 20_000
_ROWS_IF_STEPPED = 200  # Any other regressor is called for each row.


class SimulationWarning(UserWarning):
    """A fitted model cannot simulate its own training record.

    Examples
    --------
    >>> import warnings
    >>> from sklearn.dummy import DummyRegressor
    >>> u, y = np.random.default_rng(0).normal(size=(2, 200))
    >>> with warnings.catch_warnings(action="error", category=SimulationWarning):
    ...     ep.Narx(DummyRegressor(strategy="constant", constant=9), 1, 1).fit(y, u)
    Traceback (most recent call last):
    evoplug...SimulationWarning: The model cannot simulate its own training record...
    """


def warn_unless_it_simulates(
    dynamics: Dynamics, X: Floats, Y: Floats, ages: Ints, stability: Sequence[str]
) -> None:
    """Run the longest training stretch. Without inputs, only divergence is a failure."""
    is_compiled = fits_free_run(dynamics.estimators[0]) or Line.of(dynamics.estimators)
    first = int(ages.argmax() - ages.max())
    length = min(int(ages.max()) + 1, _ROWS_IF_COMPILED if is_compiled else _ROWS_IF_STEPPED)
    rows = slice(first, first + length)
    run = dynamics.plain_run(X[rows])
    has_inputs = len(dynamics.lags.by_signal) > dynamics.lags.n_outputs
    if (is_wild := dynamics.is_wild(run, Y[rows])).any():
        failure = f"it diverges after {is_wild.argmax():,} steps"
    else:
        spreads = np.where(np.ptp(Y, axis=0) > 0, Y.std(axis=0), np.inf)
        ratio = float(np.sqrt(np.mean(((run - Y[rows]) / spreads) ** 2)))
        if ratio < 1 or not has_inputs:
            return
        failure = f"its error is {ratio:.2g} times that of the mean"
    if "unstable" in stability:
        cure = "The plant is unstable, so any error grows. Trust only short runs."
    elif has_inputs:
        cure = "Trust only predictions a few steps ahead, or try other lags, inputs or estimators."
    else:
        cure = "Trust only short forecasts, or try other lags or estimators."
    warnings.warn(
        f"The model cannot simulate its own training record: in free run {failure}. {cure}",
        SimulationWarning,
        stacklevel=3,
    )
