"""Keeps cells that are no measurements out of a fit, and out of its predictions."""

import warnings
from collections.abc import Sequence

import numpy as np

from evoplug.flags import Flag, FlagSetting, FlagWarning, describe_flags, find_flags, flagged_cells
from evoplug.numerics.arrays import Bools, Floats
from evoplug.numerics.scaling import Table
from evoplug_neural_tree.gross_errors import gross_errors
from evoplug_neural_tree.preparation import Examples

_FEWEST_ROWS = 2
_CELLS_NAMED = 3
_CALLER = 4  # The user's line, above this module's two functions and the estimator's method.


def screened(
    examples: Examples, names: Sequence[str], setting: FlagSetting
) -> tuple[Examples, Floats]:
    """The rows that hold neither a flag nor a gross error, with a warning that names those.

    Also gives the (input, value) pairs that are to count as flags in prediction.
    """
    if examples.feedback is not None and isinstance(setting, str) and setting == "auto":
        setting = []  # Narx has judged the record by its own setting, and left gaps.
    flags = find_flags([*examples.X.T, *examples.Y.T], names, setting)
    sound = _without_gross_errors(_without_flags(examples, flags), names)
    return sound, _input_flags(sound.X, flags, setting)


def flagged_rows(X: Table, input_flags: Floats, names: Sequence[str]) -> Bools:
    """The rows for which nothing can be predicted, with a warning if there are any."""
    is_flagged = np.zeros(len(X), np.bool_)
    met = []
    for position, value in input_flags.tolist():
        column = int(position)
        cells = flagged_cells(X[:, column : column + 1], [Flag(0, names[column], value, 0)])[:, 0]
        is_flagged |= cells
        if count := int(cells.sum()):
            met.append(Flag(column, names[column], value, count))
    if met:
        message = f"{'; '.join(map(str, met))}. That is a logger's flag, so those rows give NaN."
        warnings.warn(message, FlagWarning, stacklevel=_CALLER)
    return is_flagged


def _without_flags(examples: Examples, flags: list[Flag]) -> Examples:
    if not flags:
        return examples
    is_flagged = np.asarray(flagged_cells(np.hstack([examples.X, examples.Y]), flags).any(axis=1))
    if (left := len(is_flagged) - is_flagged.sum()) < _FEWEST_ROWS:
        raise ValueError(
            f"{describe_flags(flags)} That leaves {left} row(s). Drop the column, or pass flags=[] "
            f"if these are measurements."
        )
    warnings.warn(
        f"{describe_flags(flags)} Pass flags=[] if these are measurements.",
        FlagWarning,
        stacklevel=_CALLER,
    )
    return examples.without(is_flagged)


def _without_gross_errors(examples: Examples, names: Sequence[str]) -> Examples:
    cells = gross_errors(examples.X, examples.Y)
    if not cells.any():
        return examples
    named = [
        f"{names[column]!r} is {[*examples.X[row], *examples.Y[row]][column]:g} in row "
        f"{examples.positions[row]}"
        for row, column in np.argwhere(cells)[:_CELLS_NAMED].tolist()
    ]
    warnings.warn(
        f"{cells.sum()} cell(s) are out of all proportion to their columns, so their rows have no "
        f"weight in the fit: {'; '.join(named)}. wild_rows_ lists the rows.",
        stacklevel=_CALLER,
    )
    return examples.without(np.asarray(cells.any(axis=1)))


def _input_flags(X: Table, flags: list[Flag], setting: FlagSetting) -> Floats:
    """A flag that was met in one column also counts in any other whose range it is outside."""
    is_stated = not isinstance(setting, str)
    values = {flag.value for flag in flags} if isinstance(setting, str) else set(setting)
    pairs = {(flag.column, flag.value) for flag in flags if flag.column < X.shape[1]}
    for value in filter(np.isfinite, values):
        is_outside = (value < X.min(axis=0)) | (value > X.max(axis=0))
        pairs |= {(column, value) for column in np.flatnonzero(is_outside | is_stated).tolist()}
    return np.array(sorted(pairs), np.float64).reshape(-1, 2)
