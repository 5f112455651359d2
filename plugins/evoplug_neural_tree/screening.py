"""Keeps cells that are no measurements out of a fit."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evoplug.categories import Levels, gross_cells, numbers_only
from evoplug.flags import (
    FlagSetting,
    FlagWarning,
    describe_left_out,
    find_flags,
    flagged_cells,
    flags_to_remember,
    too_few_rows,
)
from evoplug.gross_errors import describe_gross_errors
from evoplug.numerics.arrays import Floats
from evoplug_neural_tree.preparation import Examples

_FEWEST_ROWS = 2
_CALLER = 3  # The user's line, above this module's function and the estimator's method.


def screened(
    examples: Examples, levels: Sequence[Levels] | None, names: Sequence[str], setting: FlagSetting
) -> tuple[Examples, Floats]:
    """With NaN for a flag in an input, and no row with a flagged target or a gross error.

    Also gives the (input, value) pairs that are to count as flags in prediction.
    """
    if examples.feedback is not None and isinstance(setting, str) and setting == "auto":
        setting = []  # Narx has judged the record by its own setting, and left gaps.
    flags = find_flags([*numbers_only(examples.X, levels).T, *examples.Y.T], names, setting)
    if flags:
        is_flag = flagged_cells(np.hstack([examples.X, examples.Y]), flags)
        in_inputs, in_targets = np.hsplit(is_flag, [examples.X.shape[1]])
        examples = replace(examples, X=np.where(in_inputs, np.nan, examples.X))
        examples = examples.without(np.asarray(in_targets.any(axis=1)))
    if examples.feedback is not None:  # A free run cannot pass through a gap.
        examples = examples.without(np.asarray(np.isnan(examples.X).any(axis=1)))
    informative = int(np.count_nonzero(~np.isnan(examples.X).all(axis=1)))
    if informative < _FEWEST_ROWS and flags:
        raise too_few_rows(flags, informative)
    if not informative:
        raise ValueError("Every cell of X is missing, so there is nothing to predict from.")
    if flags:
        warnings.warn(describe_left_out(flags), FlagWarning, stacklevel=_CALLER)
    if (errors := gross_cells(examples.X, examples.Y, levels)).any():
        table = np.hstack([examples.X, examples.Y])
        message = describe_gross_errors(table, errors, names, examples.positions)
        warnings.warn(f"{message} wild_rows_ lists the rows.", stacklevel=_CALLER)
        examples = examples.without(np.asarray(errors.any(axis=1)))
    return examples, flags_to_remember(examples.X, flags, setting)
