"""The estimator's predictions, whose intervals widen for what a row does not say."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from sklearn.utils.validation import check_array

from evoplug.categories import DRAWS, UNSEEN_WIDENING, checked_cells, flags_as_gaps
from evoplug.errors import require_between
from evoplug.estimators import require_numbers
from evoplug.flags import FlagSetting
from evoplug.numerics.arrays import Floats
from evoplug.numerics.scaling import Table
from evoplug_neural_tree.encoded import EncodedMixin
from evoplug_neural_tree.formula.model import FittedFormula
from evoplug_neural_tree.model.committee import ROWS_AT_ONCE, Committee
from evoplug_neural_tree.preparation import Examples

_MATCHED = 0.9  # The coverage at which widths are compared.
_REACH = float(special.ndtri((1 + _MATCHED) / 2))
_ROWS_EXAMINED = 1000
_NOISE_SHARES = np.linspace(1, 0.2, 41)


class PredictionMixin(EncodedMixin):
    """The committees' noise was fitted on rows with gaps too, and so holds some of their doubt.

    `noise_shares_` has the share of each target's noise variance that a complete row keeps.
    """

    flags: FlagSetting
    input_flags_: Floats
    noise_shares_: Floats

    def predict(self, X: ArrayLike) -> Floats:
        """The mean of the target for each row. A missing input is estimated from the others."""
        return self._means(self._features(self._cells(X))).reshape(-1, *self.target_shape_)

    def predict_interval(self, X: ArrayLike, coverage: float = 0.9) -> Floats:
        """Central intervals for new measurements, with their two ends along the last axis.

        They are wider in a row with a missing input, or with a level that training did not have.
        """
        require_between("coverage", coverage, 0, 1 - 1e-12)
        cells = self._cells(X)
        features = self._features(cells)
        ends = self._ends(features, coverage)
        if (stretches := self._stretches(cells, features)) is not None:
            means = self._means(features).clip(*ends)  # A very skewed mean may lie beyond them.
            has_floor = [bool(committee.floor) for committee in self.committees_] or [False]
            limits = np.where(has_floor & (ends[0] >= 0), 0.0, -np.inf)
            stretched = np.maximum(means + stretches * (ends - means), limits)
            ends = np.where(stretches == 1, ends, stretched)
        return np.moveaxis(ends, 0, -1).reshape(-1, *self.target_shape_, 2)

    def log_density(self, X: ArrayLike, y: ArrayLike) -> Floats:
        """The log density of each row's targets, which count as independent given the inputs."""
        cells = self._cells(X)
        features = self._features(cells)
        shape = len(cells), len(self.target_names_)
        require_numbers(y=y)
        targets = check_array(y, ensure_2d=False, input_name="y")
        if targets.reshape(len(targets), -1).shape != shape:
            raise ValueError(f"y must have shape {shape}, but has {targets.shape}.")
        names = list(map(str, getattr(y, "columns", [])))
        if set(names) == set(self.target_names_) and names != self.target_names_:
            raise ValueError(f"y's columns must be in the order {self.target_names_}, as in fit.")
        columns = np.asarray(targets, float).reshape(shape)
        if (stretches := self._stretches(cells, features)) is None:
            return self._log_density(features, columns)
        means = self._means(features)
        shrunk = np.where(stretches == 1, columns, means + (columns - means) / stretches)
        return np.asarray(self._log_density(features, shrunk) - np.log(stretches).sum(axis=1))

    def _cells(self, X: ArrayLike) -> Floats:
        cells = checked_cells(self, X, stacklevel=3)
        names = [f"x{column}" for column in range(cells.shape[1])]
        names = getattr(self, "feature_names_in_", names)
        return flags_as_gaps(cells, self.input_flags_, self.encoding_, self.flags, names, 3)

    def _features(self, cells: Floats) -> Floats:
        return self.encoding_.filled(cells) if self.encoding_ else cells

    def _means(self, features: Table) -> Floats:
        """Rows x targets."""
        if self.predicts_by_formula_:
            return self._by_formula(features, lambda formula, X, _: formula.predict(X))
        scaled = self._in_batches(features, lambda committee, X, _: committee.predict(X))
        return self._unscaled(scaled)

    def _ends(self, features: Table, coverage: float) -> Floats:
        """Ends x rows x targets."""
        if self.predicts_by_formula_:
            return self._by_formula(features, lambda f, X, _: f.interval(X, coverage), 2)
        scaled = self._in_batches(
            features, lambda c, X, at: self._narrowed(c, at[1]).interval(X, coverage), 2
        )
        return self._unscaled(scaled)

    def _log_density(self, features: Table, columns: Floats) -> Floats:
        if self.predicts_by_formula_:
            logs = self._by_formula(features, lambda f, X, at: f.log_density(X, columns[at]))
            return np.asarray(logs.sum(axis=1))
        unit = np.where(self.y_scaling_.unit > 0, self.y_scaling_.unit, 1.0)
        scaled = self.y_scaling_.middle + (columns - self.y_scaling_.centre) / unit
        logs = self._in_batches(
            features, lambda c, X, at: self._narrowed(c, at[1]).log_density(X, scaled[at])
        )
        return np.asarray(logs.sum(axis=1) - np.log(unit).sum())

    def _narrowed(self, committee: Committee, target: int) -> Committee:
        """With the noise of a complete row."""
        if (share := float(self.noise_shares_[target])) == 1:
            return committee
        noise = replace(committee.noise, stretch=committee.noise.stretch * share**0.5)
        return replace(committee, noise=noise)

    def _stretches(self, cells: Floats, features: Floats) -> Floats | None:
        """Rows x targets: the factors on a complete row's width, or None if all are 1."""
        if not (self.encoding_ and self.encoding_.unknown(cells).any()):
            return None
        is_unseen = self.encoding_.unseen(cells).any(axis=1, keepdims=True)
        widths = np.sqrt(1 + self._doubts(cells, features))
        return np.asarray(np.where(is_unseen, UNSEEN_WIDENING, 1.0) * widths)

    def _doubts(self, cells: Floats, features: Table) -> Floats:
        """How far each row's unknown cells could move its targets: variances over the noise's."""
        assert self.encoding_
        doubts = np.zeros((len(cells), len(self.target_names_)))
        rows = np.flatnonzero(self.encoding_.unknown(cells).any(axis=1))
        for first in range(0, len(rows), ROWS_AT_ONCE):
            some = rows[first : first + ROWS_AT_ONCE]
            possible = np.vstack([self.encoding_.filled(cells[some], k) for k in range(DRAWS)])
            outcomes = self._means(possible).reshape(DRAWS, len(some), -1)
            low, high = self._ends(features[some], _MATCHED)
            with np.errstate(all="ignore"):  # A formula need not be finite at every draw.
                moves = (outcomes - self._means(features[some])) * 2 * _REACH / (high - low)
                is_finite = np.isfinite(moves**2)
                squares = np.where(is_finite, moves**2, 0.0).sum(axis=0)
            doubts[some] = squares / np.maximum(is_finite.sum(axis=0), 1)
        return doubts

    def _measured_noise_shares(self, cells: Table, filled: Examples) -> Floats:
        """Those at which the training rows' own doubts explain the rest of the fitted noise."""
        self.noise_shares_ = np.ones(len(self.target_names_))
        if self.predicts_by_formula_ or not (self.encoding_ and np.isnan(cells).any()):
            return self.noise_shares_
        rows = slice(None, None, 1 + len(cells) // _ROWS_EXAMINED)
        doubts = self._doubts(np.asarray(cells[rows], float), filled.X[rows])
        inside = 2 * special.ndtr(_REACH / np.sqrt(_NOISE_SHARES + doubts[:, :, None])) - 1
        coverages = np.average(inside, axis=0, weights=filled.weights[rows])
        return np.asarray(_NOISE_SHARES[np.abs(coverages - _MATCHED).argmin(axis=1)])

    def _unscaled(self, scaled: Floats) -> Floats:
        """In the targets' units, where rounding must not move a value off its floor or below it."""
        values = self.y_scaling_.invert(scaled)
        for target, committee in enumerate(self.committees_):
            if committee.floor:
                above = scaled[..., target] - committee.floor.zero
                own = values[..., target]
                own[(above == 0) | ((above > 0) & (own < 0))] = 0.0
        return values

    def _in_batches(
        self, inputs: Table, compute: Callable[[Committee, Floats, Any], Floats], *shape: int
    ) -> Floats:
        """`compute` gets a target's committee, some scaled rows, and where in `y` those are."""
        results = np.empty((*shape, len(inputs), len(self.committees_)))
        for first in range(0, len(inputs), ROWS_AT_ONCE):
            rows = slice(first, first + ROWS_AT_ONCE)
            scaled = self.x_scaling_.apply(inputs[rows], "F")
            for target, committee in enumerate(self.committees_):
                results[..., rows, target] = compute(committee, scaled, (rows, target))
        return self._without_gaps(results, inputs)

    def _by_formula(
        self, inputs: Table, compute: Callable[[FittedFormula, Floats, Any], Floats], *shape: int
    ) -> Floats:
        """As `_in_batches`, in the data's own units."""
        results = np.empty((*shape, len(inputs), len(self.formulas_)))
        for first in range(0, len(inputs), ROWS_AT_ONCE):
            rows = slice(first, first + ROWS_AT_ONCE)
            X = np.asarray(inputs[rows], float)
            for target, formula in enumerate(self._chosen()):
                results[..., rows, target] = compute(formula, X, (rows, target))
        return self._without_gaps(results, inputs)

    def _without_gaps(self, results: Floats, inputs: Table) -> Floats:
        """A model with no encoding cannot fill them."""
        if not self.encoding_ and np.isnan(np.einsum("ij->", inputs)):
            results[..., np.isnan(inputs).any(axis=1), :] = np.nan
        return results
