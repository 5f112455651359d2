"""Looks at a record before a fit: for a logger's flags, and for whether a line explains it."""

import warnings
from dataclasses import replace

import numpy as np

from evoplug.narx.stepwise import has_curvature
from evoplug.numerics.arrays import Floats
from evoplug.series.linear.line import Line
from evoplug.series.records import Record
from evoplug.series.residuals import autocorrelation

_SPANS_TO_A_FLAG = 20
_FEWEST_ROWS = 50


def without_flags(record: Record, names: list[str]) -> Record:
    """The record with a gap for each value, such as -999, that is far beyond all the others.

    If both an input and an output go that far, it is an event and its response, and they stay.
    """
    values = record.values
    if len(values) < _FEWEST_ROWS or np.isnan(values).all(axis=0).any():
        return record
    # NaN sorts last.
    ranked = np.sort(values, axis=0)
    counts = (~np.isnan(values)).sum(axis=0)
    places = np.outer([0.03, 0.97], counts - 1).round().astype(int)
    low, high = np.take_along_axis(ranked, places, axis=0)
    reach = np.where(high > low, _SPANS_TO_A_FLAG * (high - low), np.inf)
    flags = (values < low - reach) | (values > high + reach)
    in_outputs, in_inputs = (part.any() for part in np.hsplit(flags, [record.n_outputs]))
    if in_outputs == in_inputs:
        return record
    row, signal = np.argwhere(flags)[0]
    warnings.warn(
        f"{flags.sum()} value(s) far beyond all others were taken for gaps, the first being "
        f"{names[signal]} = {values[row, signal]:g} in row {row}. Mark such values with NaN.",
        stacklevel=3,
    )
    return replace(record, values=np.where(flags, np.nan, values))


def line_suffices(line: Line, X: Floats, Y: Floats) -> bool:
    """Whether its one-step errors are white, and no product of regressors lowers them.

    The noise then drives the plant. A free-run fit would take its slow wandering for structure,
    while a one-step fit is the most likely model.
    """
    pairs = zip(Y.T, (Y - line.predict(X)).T, strict=True)
    return len(X) >= _FEWEST_ROWS and all(
        autocorrelation(errors, "").passes and not has_curvature(X, y) for y, errors in pairs
    )
