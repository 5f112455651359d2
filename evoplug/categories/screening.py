"""Looks for flags and gross errors in a table whose categories hold codes, which are neither."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from evoplug.categories.cells import Levels, read_new_cells
from evoplug.categories.encoding import Encoding
from evoplug.estimators import FLOATS, checked_inputs
from evoplug.flags import FlagSetting, FlagWarning, flagged_cells, flags_beyond, flags_met
from evoplug.gross_errors import gross_errors
from evoplug.numerics.arrays import Bools, Floats
from evoplug.numerics.scaling import Table


def numbers_only(table: Table, levels: Sequence[Levels] | None) -> Table:
    """With NaN in each category. `levels` are those of the first columns."""
    if not (categories := _categories(levels)):
        return table
    numbers = table.copy()
    numbers[:, categories] = np.nan
    return numbers


def gross_cells(X: Table, Y: Table, levels: Sequence[Levels] | None) -> Bools:
    """As `gross_errors`, where a rare level may account for a far target."""
    if not (categories := _categories(levels)):
        return gross_errors(X, Y)
    rarities = X.copy()
    for column in categories:
        _, places, counts = np.unique(X[:, column], return_inverse=True, return_counts=True)
        rarities[:, column] = 1 / counts[places]
    cells = gross_errors(rarities, Y)
    cells[:, categories] = False
    return cells


def checked_cells(estimator: Any, X: Any, stacklevel: int = 2) -> Floats:
    """The cells of new rows for a fitted estimator, whose `encoding_` may be None."""
    from sklearn.utils.validation import check_array, check_is_fitted, validate_data

    if not hasattr(estimator, "n_features_in_"):
        check_is_fitted(estimator)
    encoding = estimator.encoding_
    if type(X) is np.ndarray and X.dtype.kind == "f" and (not encoding or encoding.is_plain):
        return checked_inputs(estimator, X, allow_nan=True)
    table = X if hasattr(X, "shape") else np.asarray(X)
    if len(table.shape) == 2:  # Otherwise check_array has the better advice.
        validate_data(estimator, table, reset=False, skip_check_array=True)
    levels = encoding.levels if encoding else [None] * estimator.n_features_in_
    cells = read_new_cells(X, levels, stacklevel + 1)
    accepted = {"dtype": FLOATS, "ensure_all_finite": "allow-nan"}
    return np.asarray(check_array(cells, input_name="X", estimator=estimator, **accepted))


def flags_as_gaps(
    table: Floats, remembered: Floats, encoding: Encoding | None, setting: FlagSetting,
    names: Sequence[str], stacklevel: int = 2,
) -> Floats:  # fmt: skip
    """New rows with NaN for each flag, and a warning that names those.

    Flags are the `remembered` ones and, with the setting "auto", any usual one that is far outside
    its input's training range.
    """
    flags = flags_met(table, remembered, names)
    if encoding and isinstance(setting, str):
        low, high = encoding.ranges
        flags = sorted({*flags, *flags_beyond(table, low, high, names)})
    if encoding and flags:
        flags = [flag for flag in flags if flag.column not in _categories(encoding.levels)]
    if not flags:
        return table
    message = f"{'; '.join(map(str, flags))}. That is a logger's flag, and counts as missing."
    warnings.warn(message, FlagWarning, stacklevel=stacklevel + 1)
    return np.where(flagged_cells(table, flags), np.nan, table)


def _categories(levels: Sequence[Levels] | None) -> list[int]:
    return [column for column, own in enumerate(levels or ()) if own is not None]
