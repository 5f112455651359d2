"""Keeps cells that are no measurements out of a fit, and out of its predictions."""

import warnings
from collections.abc import Sequence

import numpy as np

from evoplug.flags import (
    Flag,
    FlagSetting,
    FlagWarning,
    describe_left_out,
    find_flags,
    flagged_cells,
    flags_met,
    flags_to_remember,
    too_few_rows,
)
from evoplug.gross_errors import describe_gross_errors, gross_errors
from evoplug.numerics.arrays import Bools, Floats
from evoplug.numerics.scaling import Table
from evoplug_neural_tree.preparation import Examples

_FEWEST_ROWS = 2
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
    return sound, flags_to_remember(sound.X, flags, setting)


def flagged_rows(X: Table, input_flags: Floats, names: Sequence[str]) -> Bools:
    """The rows for which nothing can be predicted, with a warning if there are any."""
    if met := flags_met(X, input_flags, names):
        message = f"{'; '.join(map(str, met))}. That is a logger's flag, so those rows give NaN."
        warnings.warn(message, FlagWarning, stacklevel=_CALLER)
    return np.asarray(flagged_cells(X, met).any(axis=1))


def _without_flags(examples: Examples, flags: list[Flag]) -> Examples:
    if not flags:
        return examples
    is_flagged = np.asarray(flagged_cells(np.hstack([examples.X, examples.Y]), flags).any(axis=1))
    if (left := len(is_flagged) - is_flagged.sum()) < _FEWEST_ROWS:
        raise too_few_rows(flags, int(left))
    warnings.warn(describe_left_out(flags), FlagWarning, stacklevel=_CALLER)
    return examples.without(is_flagged)


def _without_gross_errors(examples: Examples, names: Sequence[str]) -> Examples:
    cells = gross_errors(examples.X, examples.Y)
    if not cells.any():
        return examples
    table = np.hstack([examples.X, examples.Y])
    message = describe_gross_errors(table, cells, names, examples.positions)
    warnings.warn(f"{message} wild_rows_ lists the rows.", stacklevel=_CALLER)
    return examples.without(np.asarray(cells.any(axis=1)))
