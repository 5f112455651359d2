"""Chooses the features for a training table."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evoplug.categories.cells import Levels
from evoplug.categories.encoding import NO_TABLE, Encoding, Feature
from evoplug.categories.filling import Filling
from evoplug.categories.pilot import Pilot, level_effects
from evoplug.numerics.arrays import Floats, Indices

_FEW_LEVELS = 8
_MOST_WITHOUT_A_TARGET = 50
# Among many levels, one with so many rows and such a share may also differ in more than its mean:
_COMMON_ROWS = 30
_COMMON_SHARE = 0.04
_LEAST_STEP = 0.8  # Of the mean step between the effects of a few levels.
_FOLDS = 10


class Encoded(NamedTuple):
    """An encoding, and the `features` on which to train, which still have NaN for a missing number.

    A row's effects come from other rows' targets alone, as a new row's will. Its `trust` is 1 if it
    is complete, and less by as much as its gaps make its target less certain.
    """

    encoding: Encoding
    features: Floats
    trust: Floats


def encode(
    cells: Floats,
    levels: Sequence[Levels] | None,
    Y: Floats | None = None,
    weights: Floats | None = None,
    is_joint: bool = False,
) -> Encoded:
    """Fit an encoding to what `read_cells` gave.

    Parameters
    ----------
    cells, levels
        The training table. None stands for numbers in every column.
    Y
        The targets, as columns. With them, a category of more than 8 levels is read as each level's
        effect, and a gap that shifts the target gets a feature. Without them, a category may have
        50 levels.
    weights
        One for each row.
    is_joint
        Whether the features are for a joint density with the targets. That needs few columns, so
        any category of more than 2 levels is read as effects alone, which are spread out until the
        levels can be told apart. It also takes NaN, as `Encoding.known` gives it, so a category's
        gaps are no level of their own.

    Examples
    --------
    >>> cells, levels = read_cells([["brass", 1.0], ["steel", 2.0], ["brass", None]])
    >>> encode(cells, levels).encoding.names(["alloy", "load"])
    ["alloy == 'steel'", 'load']
    """
    levels = [None] * cells.shape[1] if levels is None else levels
    weights = np.ones(len(cells)) if weights is None else weights
    shares = [_shares(column, own, weights) for column, own in zip(cells.T, levels, strict=True)]
    most_marked = 2 if is_joint else _FEW_LEVELS
    many = [column for column, own in enumerate(levels) if len(own or ()) > most_marked]
    features = []
    for column, own in enumerate(levels):
        if own is None:
            features.append(Feature(column, "number"))
        elif own and not (is_joint and column in many):
            has_gaps = not is_joint and bool(np.isnan(cells[:, column]).any())
            marked = _marked(column, shares[column], len(cells), has_gaps, Y is not None)
            features += [_indicator(column, level, shares[column], has_gaps) for level in marked]
    if not features and not many:
        raise ValueError("Every input holds identifiers, so there is nothing to predict from.")
    trust = np.ones(len(cells))
    is_plain = all(own is None for own in levels)
    values = cells if is_plain else _stacked([f.of(cells) for f in features], len(cells))
    if Y is not None and (many or np.isnan(cells).any()):
        filled = _filling(values, features, weights).filled(values)
        added, trust = _from_targets(cells, filled, levels, many, Y, weights)
        if is_joint:
            added = [_spread_out(feature, column, cells) for feature, column in added]
        else:  # There a category's gaps are 0 in all its indicators, or have their own effect.
            added = [
                pair for pair in added if pair[0].kind == "effect" or not levels[pair[0].column]
            ]
        pairs = sorted([*added, *zip(features, values.T, strict=True)], key=_order)
        features = [feature for feature, _ in pairs]
        values = _stacked([column for _, column in pairs], len(cells))
    encoding = Encoding(levels, shares, features, _filling(values, features, weights))
    return Encoded(encoding, values, trust)


def _stacked(columns: list[Floats], n_rows: int) -> Floats:
    return np.column_stack([np.empty((n_rows, 0)), *columns])


def _order(pair: tuple[Feature, Floats]) -> tuple[int, bool]:
    return pair[0].column, pair[0].kind in ("level", "missing")


def _filling(values: Floats, features: Sequence[Feature], weights: Floats) -> Filling:
    is_number = np.array([feature.kind == "number" for feature in features], np.bool_)
    rows = values if weights.all() else values[weights > 0]
    return Filling.fit(rows, is_number)


def _shares(codes: Floats, levels: Levels, weights: Floats) -> Floats:
    if not levels:
        return NO_TABLE
    masses = np.bincount(_groups(codes, len(levels)), weights, len(levels) + 1)[:-1]
    return np.asarray(masses / (masses.sum() or 1.0))


def _groups(codes: Floats, n_levels: int) -> Indices:
    """A missing cell counts as one more level."""
    return np.asarray(np.nan_to_num(codes, nan=n_levels), np.intp)


def _marked(column: int, shares: Floats, n_rows: int, has_gaps: bool, has_target: bool) -> Indices:
    """The levels that get an indicator."""
    if len(shares) == 2 and not has_gaps:
        return np.array([1])
    if len(shares) > _FEW_LEVELS and has_target:
        return np.flatnonzero(shares >= max(_COMMON_SHARE, _COMMON_ROWS / n_rows))
    if len(shares) > _MOST_WITHOUT_A_TARGET:
        raise ValueError(
            f"Input {column + 1} has {len(shares):,} levels, and here a category may have "
            f"{_MOST_WITHOUT_A_TARGET}. Merge the rare ones, or leave the column out."
        )
    return np.arange(len(shares))


def _indicator(column: int, level: int, shares: Floats, has_gaps: bool) -> Feature:
    """If training had missing cells they are 0 in every indicator, and else an average level."""
    table = np.zeros(len(shares) + 2)
    table[[level, -2, -1]] = 1.0, 0.0 if has_gaps else shares[level], shares[level]
    return Feature(column, "level", table)


def _spread_out(feature: Feature, trained: Floats, cells: Floats) -> tuple[Feature, Floats]:
    """Two of a few levels may have the same mean effect, and yet differ in their slopes."""
    effects = feature.table[:-2]
    if not 0 < len(effects) <= _FEW_LEVELS:
        return feature, trained
    order = effects.argsort(kind="stable")
    steps = np.diff(effects[order])
    places = np.append(0, np.maximum(steps, _LEAST_STEP * steps.mean() or 1.0).cumsum())
    table = feature.table.copy()
    table[order] = places - places.mean() + effects.mean()
    spread = feature._replace(table=table)
    return spread, spread.of(cells)


def _from_targets(
    cells: Floats, filled: Floats, levels: Sequence[Levels], many: list[int], Y: Floats,
    weights: Floats,
) -> tuple[list[tuple[Feature, Floats]], Floats]:  # fmt: skip
    """The effects and the telling gaps, each with its training values, and the rows' trust."""
    gaps = np.isnan(cells)
    sizes = [len(levels[column] or ()) for column in many]
    groups = [_groups(cells[:, column], size) for column, size in zip(many, sizes, strict=True)]
    folds = _folds(np.hstack([cells, Y])) if many else np.empty(0, np.intp)
    added = []
    pilots = []
    for target in np.asarray(Y, np.float64).T:
        own_weights = np.where(np.isnan(target), 0.0, weights / weights.max())
        y, unit = _standardised(target, own_weights)
        pilots.append(pilot := Pilot.fit(filled, gaps, groups, y, own_weights))
        measured = groups, unit * pilot.residuals, own_weights * pilot.trust
        trained = _cross_fitted(*measured, folds)
        for place, effects in enumerate(level_effects(*measured)):
            table = np.pad(effects, (0, sizes[place] + 2 - len(effects)))
            added.append((Feature(many[place], "effect", table), trained[place]))
    for column in np.flatnonzero(np.any([pilot.telling for pilot in pilots], axis=0)).tolist():
        added.append((Feature(column, "missing"), gaps[:, column].astype(np.float64)))
    return added, np.mean([pilot.trust for pilot in pilots], axis=0)


def _standardised(target: Floats, weights: Floats) -> tuple[Floats, float]:
    known = target[weights > 0]
    span = float(np.ptp(known)) or 1.0
    unit = float((known / span).std()) * span or 1.0
    return np.where(weights > 0, (target - known.mean()) / unit, 0.0), unit


def _folds(table: Floats) -> Indices:
    """Copies of a row share a fold, or each would give the other's target away."""
    from pandas import DataFrame
    from pandas.util import hash_pandas_object

    hashes = hash_pandas_object(DataFrame(table), index=False).to_numpy()
    return np.asarray(np.unique(hashes, return_inverse=True)[1] % _FOLDS)


def _cross_fitted(
    groups: Sequence[Indices], residuals: Floats, weights: Floats, folds: Indices
) -> Floats:
    """Categories x rows: the effect of each row's level, as the other folds show it."""
    values = np.zeros((len(groups), len(residuals)))
    for fold in np.unique(folds):
        held = folds == fold
        if weights[~held].any():
            effects = level_effects(groups, residuals, weights * ~held)
            values[:, held] = [own[g[held]] for own, g in zip(effects, groups, strict=True)]
    return values
