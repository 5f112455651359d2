"""Tells a table whose rows follow one another in time from one that is merely sorted."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from evoplug.jobs.dataset import Dataset
from evoplug.numerics.arrays import Floats
from evoplug.tables.table import name_key

# Such a name only decides the split. The column is still an input.
_SEQUENCE_NAME = re.compile(
    r"(year|cycle|run|trial|step|batch|lot|shot|frame|tick|iter(ation)?|seq(uence)?|order|period"
    r"|obs(ervation)?|count(er)?|sample|record|row|index|id)(no\.?|nr\.?|num|number|id|index|#)?"
)
_FEWEST_ROWS = 10
_ROWS_EXAMINED = 20_000
_SERIAL_CORRELATION = 0.7
_FAINT_CORRELATION = 0.15
_SLOW_INPUT = 0.93  # It keeps half its correlation for ten rows.
_SLOW_LAGS = range(8, 16)
_LASTING_SHARE = 0.75  # Of the correlation with the previous row, which a drift keeps that long.
_PARTS = 5
_ROWS_A_BLOCK = 5
_ROWS_A_KNOT = 14
_TARGETS_KNOTS = 40
_INPUTS_KNOTS = 6  # An input that follows the sort key does so simply.
# Shares of a column's spread. A smooth curve leaves less, and a random walk over twice as much.
_LEAST_RESIDUAL = 0.005
_TARGETS_LEAST_RESIDUAL = 0.03
_SAME_ORDER = 0.99  # The rank correlation with the sorted target of an input that determines it.


def sequence_of(data: Dataset) -> Floats | None:
    """Each row's place in time, if the rows were evidently taken one after another."""
    if data.times is not None:
        return data.times
    places = np.arange(len(data), dtype=np.float64)
    for name, column in data.numeric_inputs.items():
        if _SEQUENCE_NAME.fullmatch(name_key(str(name))) and not column.hasnans:
            values = np.asarray(column, np.float64)
            if _is_sorted(values) and _arranging(data):  # They may be numbered after sorting.
                rest = replace(data, inputs=data.inputs.drop(columns=name))
                return values if follow_one_another(rest) else None
            if _is_sorted(values) or (column.is_unique and follow_one_another(data, values)):
                return values
    return places if follow_one_another(data) else None


def follow_one_another(data: Dataset, times: Floats | None = None) -> bool:
    """Whether neighbouring rows are alike, other than through sorting by an input or the target.

    The rows are taken in the order of `times`, if those are given.
    """
    if len(data) < _FEWEST_ROWS:
        return False
    if times is None:
        values = _within_levels(data)
    else:
        values = data.columns.select_dtypes("number").to_numpy(np.float64)
        values = values[np.argsort(times, kind="stable")]
    keys = [] if times is not None else _sort_keys(values)
    examined = pd.DataFrame(values[:: 1 + len(values) // _ROWS_EXAMINED])
    columns = examined.fillna(examined.median()).fillna(0).to_numpy().T
    if keys:
        return _wanders_beside_keys(columns, keys, has_target=data.target is not None)
    if data.target is None:
        return any(map(_is_serial, columns))
    *inputs, target = columns
    if _is_serial(target) or _is_serial(_residual(target, columns[:-1].T)):
        return True
    # An input that changes slowly tells a model where the row lies, and then a little is enough.
    is_slow = any(_correlation(column, 1) > _SLOW_INPUT for column in inputs)
    return is_slow and _correlation(target, 1) > max(_FAINT_CORRELATION, _by_chance(target))


def _within_levels(data: Dataset) -> Floats:
    """The numbers, less their means in each level of a category by which the rows are arranged.

    Neighbours that are alike only through their level form no series. A first column then numbers
    the blocks of rows, and so counts as a sort key.
    """
    numbers = data.columns.select_dtypes("number")
    arranging = _arranging(data)
    if arranging:
        # From the first, or rounding would leave steps in a column that the level fixes.
        numbers = numbers - numbers.groupby(arranging).transform("first")
        numbers = numbers - numbers.groupby(arranging).transform("mean")
    blocks = [codes for codes in arranging if _is_sorted(codes)]
    finest = [np.sum(blocks, axis=0)] if blocks else []
    return np.column_stack([*finest, numbers.to_numpy(np.float64)])


def _arranging(data: Dataset) -> list[Any]:
    """The codes of each category that is sorted, or whose levels come in long blocks."""
    columns = data.inputs.select_dtypes("category").items()
    coded = [pd.factorize(column.ffill().bfill())[0] for _, column in columns]
    most = len(data) / _ROWS_A_BLOCK
    return [c for c in coded if _is_sorted(c) or 0 < np.count_nonzero(np.diff(c)) < most]


def _is_sorted(values: Floats) -> bool:
    steps = np.diff(values)
    return bool(steps.any() and ((steps >= 0).all() or (steps <= 0).all()))


def _sort_keys(values: Floats) -> list[int]:
    """The columns by which the rows are sorted: the first, then the one within its ties, and on."""
    steps = np.diff(values, axis=0)
    keys: list[int] = []
    while len(steps) >= _FEWEST_ROWS:
        rises, falls = (steps > 0).sum(axis=0), (steps < 0).sum(axis=0)
        changes = np.where(np.minimum(rises, falls) == 0, rises + falls, 0)
        if not changes.any():
            break
        keys.append(int(changes.argmax()))
        steps = steps[steps[:, keys[-1]] == 0]
    return keys


def _wanders_beside_keys(columns: Floats, keys: list[int], has_target: bool) -> bool:
    """Whether a column drifts in a way that no smooth function of the sort keys explains."""
    target = len(columns) - 1 if has_target else None
    inputs = [place for place in range(len(columns)) if place not in keys and place != target]
    if len(keys) > 1 and not inputs:  # A nested sweep, whose keys may act together in any way.
        return False
    stiff = np.column_stack([_spline_basis(columns[key], _INPUTS_KNOTS) for key in keys])
    stiff = np.column_stack([stiff, columns[keys].prod(axis=0), np.arange(columns.shape[1])])
    supple = np.column_stack([_spline_basis(columns[key], _TARGETS_KNOTS) for key in keys])
    if target in keys:
        agreement = pd.DataFrame(columns.T).rank().corr().abs().to_numpy()[-1]
        inputs = [place for place in inputs if not agreement[place] > _SAME_ORDER]
    if any(_wanders(columns[place], stiff if has_target else supple) for place in inputs):
        return True
    if target is None or target in keys or len(keys) > 1:
        return False
    basis = np.column_stack([supple, columns[inputs].T])
    return _wanders(columns[target], basis, _TARGETS_LEAST_RESIDUAL)


def _spline_basis(key: Floats, most_knots: int) -> Floats:
    from scipy.interpolate import BSpline  # Slow to import, and few tables are sorted.

    count = int(np.clip(len(key) // _ROWS_A_KNOT, 2, most_knots))
    knots = np.unique(np.quantile(key, np.linspace(0, 1, count)))
    if len(knots) < 2:
        return np.reshape(key, (-1, 1))
    return np.asarray(BSpline.design_matrix(key, np.pad(knots, 3, "edge"), 3).toarray())


def _residual(column: Floats, basis: Floats, least: float = _LEAST_RESIDUAL) -> Floats:
    """What least squares leaves; zeros if that is under a `least` share, or rows are too few."""
    centred = column - column.mean()
    if 2 * basis.shape[1] > len(basis):
        return np.zeros(len(column))
    design = basis - basis.mean(axis=0)
    design /= np.where(design.any(axis=0), design.std(axis=0), 1)
    residual = centred - design @ np.linalg.lstsq(design, centred)[0]
    is_left = np.median(np.abs(residual)) > least * centred.std()
    return np.asarray(residual * is_left)


def _wanders(column: Floats, basis: Floats, least: float = _LEAST_RESIDUAL) -> bool:
    """In most parts of the table, since a spline rings round a sharp step or peak."""
    parts = np.array_split(_residual(column, basis, least), _PARTS)
    correlation = np.median([_correlation(part, 1) for part in parts])
    return bool(correlation > max(_FAINT_CORRELATION, _by_chance(column)))


def _is_serial(column: Floats) -> bool:
    """Whether it is close to its previous value, or shows a slow drift under its noise."""
    ranks = pd.Series(column).rank().to_numpy()  # One absurd cell must not hide the order.
    near = _correlation(ranks, 1)
    if max(near, _correlation(column, 1)) > _SERIAL_CORRELATION:
        return True
    slow = float(np.mean([_correlation(ranks, lag) for lag in _SLOW_LAGS]))
    return near > max(_FAINT_CORRELATION, _by_chance(ranks)) and slow > _LASTING_SHARE * near


def _by_chance(column: Floats) -> float:
    """Three standard errors of a correlation."""
    return float(3 / np.sqrt(len(column)))


def _correlation(column: Floats, lag: int) -> float:
    centred = column - column.mean()
    early, late = centred[:-lag], centred[lag:]
    scale = np.sqrt((early @ early) * (late @ late))
    return float(early @ late / scale) if scale else 0.0
