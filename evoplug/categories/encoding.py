"""The fitted map from a table's columns to the features that a model reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self, get_args

import numpy as np

from evoplug.categories.cells import MAX_LEVELS, UNSEEN, Level, Levels, read_new_cells
from evoplug.categories.filling import DRAWS, Filling
from evoplug.numerics.arrays import Bools, Floats
from evoplug.saving import Fields

Kind = Literal["number", "missing", "level", "effect"]
NO_TABLE = np.empty(0)

_EFFECTS_LISTED = 24
_COMPLETE_ROWS = "A row with a missing input or a new category needs the model itself."


class Feature(NamedTuple):
    """One number that is read from the table's `column`.

    A ``"number"`` is the cell itself, and ``"missing"`` is 1 where that is NaN. The other kinds
    look a category up in `table`, which has a value for each level, then one for a missing cell,
    and last one for an unseen level. A ``"level"`` is 1 for one level, and 0 for the others. An
    ``"effect"`` is what each level adds to the target.
    """

    column: int
    kind: Kind
    table: Floats = NO_TABLE

    def of(self, cells: Floats) -> Floats:
        own = cells[:, self.column]
        if self.kind == "number":
            return own
        if self.kind == "missing":
            return np.isnan(own).astype(np.float64)
        return self.table[np.nan_to_num(own, nan=-2).astype(np.intp)]


class FeatureName(str):
    """The name of a feature that is no plain column, with what a formula needs to spell it out.

    Its value is `base`, plus the entry in `values` for the level in the column `source`.
    """

    source: str
    kind: Kind
    base: float
    values: dict[Level, float]


@dataclass(frozen=True, eq=False)
class Encoding:
    """Each column's `levels`, the `features` read from the columns, and the `filling` of gaps.

    `shares` has each level's share of the training rows. *Cells* are a table as `read_cells` gives
    it. `encode` fits an encoding.
    """

    levels: Sequence[Levels]
    shares: Sequence[Floats]
    features: Sequence[Feature]
    filling: Filling

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Encoding) or list(self.levels) != list(other.levels):
            return False
        own, others = (e.stored() | {"levels": 0} for e in (self, other))
        return all(map(np.array_equal, own.values(), others.values()))

    @cached_property
    def is_plain(self) -> bool:
        """Whether the features are just the columns."""
        kinds = [feature.kind for feature in self.features]
        return kinds == ["number"] * len(self.levels)

    @cached_property
    def is_category(self) -> Bools:
        return np.array([levels is not None for levels in self.levels])

    @cached_property
    def ranges(self) -> Floats:
        """Each column's least value in training, and each one's greatest. NaN for a category."""
        ranges = np.full((2, len(self.levels)), np.nan)
        for place, feature in enumerate(self.features):
            if feature.kind == "number":
                ranges[:, feature.column] = self.filling.low[place], self.filling.high[place]
        return ranges

    def transform(self, X: Any) -> Floats:
        """The features of a user's table, with no gap left."""
        return self.filled(np.asarray(read_new_cells(X, self.levels), np.float64))

    def with_gaps(self, cells: Floats) -> Floats:
        """The features, with NaN for a missing number."""
        if self.is_plain:
            return cells
        return np.column_stack([feature.of(cells) for feature in self.features])

    def known(self, cells: Floats) -> Floats:
        """The features, with NaN for all that an `unknown` cell leaves open."""
        if not self.is_category.any():
            return self.with_gaps(cells)
        return np.where(self.open_features(cells), np.nan, self.with_gaps(cells))

    def open_features(self, cells: Floats) -> Bools:
        """Rows x features: those that are read from an `unknown` cell, other than to say so."""
        is_open = self.unknown(cells)[:, [feature.column for feature in self.features]]
        return np.asarray(is_open & [feature.kind != "missing" for feature in self.features])

    def filled(self, cells: Floats, draw: int | None = None) -> Floats:
        """The features. A `draw` below `DRAWS` puts a possible value in each `unknown` cell."""
        if draw is not None and self.is_category.any():
            cells = cells.copy()
            is_unknown = self.unknown(cells)
            for column in np.flatnonzero(self.is_category & is_unknown.any(axis=0)).tolist():
                cells[is_unknown[:, column], column] = self._drawn_level(column, draw)
        return self.filling.filled(self.with_gaps(cells), draw)

    def unknown(self, cells: Floats) -> Bools:
        """The cells that are missing or have an unseen level."""
        return np.asarray(np.isnan(cells) | self.unseen(cells))

    def unseen(self, cells: Floats) -> Bools:
        return np.asarray((cells == UNSEEN) & self.is_category)

    def _drawn_level(self, column: int, draw: int) -> int:
        """Evenly spread over the levels, in the order of their effects if those are known."""
        shares = self.shares[column]
        first = next(feature for feature in self.features if feature.column == column)
        order = first.table[:-2].argsort(kind="stable")
        rank = np.random.default_rng(column).permutation(DRAWS)[draw]
        return int(order[shares[order].cumsum().searchsorted((rank + 0.5) / DRAWS * shares.sum())])

    def names(self, columns: Sequence[str]) -> list[str]:
        """The features' names, such as ``speed``, ``alloy == 'brass'`` and ``effect(site)``."""
        names: list[str] = []
        for column, kind, table in self.features:
            source = columns[column]
            if kind == "number":
                names.append(source)
                continue
            base = float(table[-2]) if kind == "effect" else 0.0
            pairs = zip(self.levels[column] or (), (table[:-2] - base).tolist(), strict=False)
            values = {level: value for level, value in pairs if value}
            if kind == "level":
                text = f"{source} == {next(iter(values))!r}"
            elif kind == "missing":
                text = f"isnan({source})"
            else:  # Each target has one.
                earlier = [f[:2] for f in self.features[: len(names)]].count((column, kind))
                text = f"effect{earlier + 1 if earlier else ''}({source})"
            name = FeatureName(text)
            vars(name).update(source=source, kind=kind, base=base, values=values)
            names.append(name)
        return names

    def by_column(self, values: Floats) -> Floats:
        """The totals of one value for each feature."""
        columns = [feature.column for feature in self.features]
        return np.asarray(np.bincount(columns, values, len(self.levels)), np.float64)

    def notes(self, columns: Sequence[str]) -> list[str]:
        """What a reader of a formula in the features should know."""
        lines = []
        for name, (column, kind, table) in zip(self.names(columns), self.features, strict=True):
            if kind == "effect":
                lines.append(f"{name} is {_listed_effects(self.levels[column] or (), table[:-2])}.")
        with_effects = {feature.column for feature in self.features if feature.kind == "effect"}
        for column, (name, levels) in enumerate(zip(columns, self.levels, strict=True)):
            if levels == ():
                lines.append(f"{name!r} holds identifiers, and is not used.")
            elif levels and column not in with_effects:
                lines.append(f"{name!r} has the levels {', '.join(map(repr, levels))}.")
        return [*lines, _COMPLETE_ROWS]

    def stored(self) -> dict[str, Any]:
        """The fields of an `encoding`, for a codec's `encode`.

        - `levels`, `shares`: each column's levels (null for numbers, empty for identifiers), and
          their shares of the training rows.
        - `columns`, `kinds`, `tables`: each feature's column, kind, and value for each level.
        - `means`, `slopes`, `low`, `high`, `errors`: the linear models that fill gaps.
        """
        return {
            "levels": [None if levels is None else list(levels) for levels in self.levels],
            "shares": np.concatenate(self.shares),
            "columns": [feature.column for feature in self.features],
            "kinds": [feature.kind for feature in self.features],
            "tables": np.concatenate([feature.table for feature in self.features]),
            **vars(self.filling),
        }

    @classmethod
    def from_stored(cls, stored: dict[str, Any], n_columns: int) -> Self:
        """For a codec's `decode`. Raises if the values are no encoding of so many columns."""
        fields = Fields(stored)
        levels = list(map(_checked_levels, fields.list("levels", list, None, length=n_columns)))
        counts = [len(own or ()) for own in levels]
        shares = fields.array("shares", float, sum(counts))
        columns = fields.list("columns", int)
        kinds = fields.list("kinds", str, length=len(columns))
        used = {column for column, own in enumerate(levels) if own != ()}
        if set(columns) != used or columns != sorted(columns) or (shares < 0).any():
            raise ValueError("the features do not match the columns")
        for column, kind in zip(columns, kinds, strict=True):
            if kind not in (get_args(Kind)[1:] if counts[column] else get_args(Kind)[:2]):
                raise ValueError("a feature's kind does not suit its column")
        sizes = [
            counts[column] + 2 if kind in ("level", "effect") else 0
            for column, kind in zip(columns, kinds, strict=True)
        ]
        tables = np.split(fields.array("tables", float, sum(sizes)), np.cumsum(sizes)[:-1])
        features = list(map(Feature, columns, kinds, tables))
        if any(f.kind == "level" and np.count_nonzero(f.table[:-2]) != 1 for f in features):
            raise ValueError("a level's feature does not mark one level")
        width = len(features)
        side = width if fields.get("slopes", np.ndarray).size else 0
        means, low, high = (fields.array(name, float, width) for name in ("means", "low", "high"))
        slopes = fields.array("slopes", float, side, side)
        filling = Filling(means, slopes, low, high, fields.array("errors", float, DRAWS, width))
        return cls(levels, np.split(shares, np.cumsum(counts)[:-1]), features, filling)


def _checked_levels(stored: list[Any] | None) -> Levels:
    if stored is None:
        return None
    levels = Fields({"levels": stored}).list("levels", str, bool, int, float)
    if len(set(levels)) != len(levels) or len(levels) > MAX_LEVELS:
        raise ValueError("a category's levels are repeated, or too many")
    return tuple(levels)


def _listed_effects(levels: Sequence[Level], effects: Floats) -> str:
    """From the lowest to the highest, without the middle of a long list."""
    parts = [f"{effects[at]:.4g} for {levels[at]!r}" for at in effects.argsort(kind="stable")]
    if (hidden := len(parts) - _EFFECTS_LISTED) > 1:
        half = _EFFECTS_LISTED // 2
        parts[half:-half] = [f"between those and the next for {hidden:,} more levels"]
    return ", ".join(parts)
