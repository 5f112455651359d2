"""Fits and shows a model in features, which stand for a table's categories and gaps.

- NaN, None, `pd.NA` and blank text are missing. Booleans count as 0 and 1.
- Beside the effect of a category of over 8 levels, common levels keep their own features. In
  training, a row's effect comes from other rows' targets alone.
- A new level that differs from just one known level in case or surrounding spaces is that level. If
  training had missing levels, they form one more level.
- Text holds identifiers if over 90% of the rows differ, and no value comes 5 times.
- A missing number is estimated by a linear model. The interval widens by as much as its possible
  values would move the prediction, and the row weighs less in training. If being missing shifts the
  target, the formula gets a term such as ``isnan(load)``.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np

from evoplug.categories import Encoding, FeatureName, Levels, encode
from evoplug.numerics.arrays import Bools, Floats
from evoplug_neural_tree.formula.inspection import FormulaMixin
from evoplug_neural_tree.formula.language.expression import Factor, Term
from evoplug_neural_tree.formula.model import FittedFormula, FormulaFront
from evoplug_neural_tree.model import expressions
from evoplug_neural_tree.model.inspection import Names
from evoplug_neural_tree.preparation import Examples

_FEWEST_COMPLETE = 30
_LEAST_COMPLETE_SHARE = 0.2


@dataclass(frozen=True)
class EncodedExamples:
    """`filled` has features for inputs, and less weight on the rows that had gaps.

    `has_gap` marks the rows in which a number was estimated. A dynamic model has no `encoding`.
    """

    encoding: Encoding | None
    filled: Examples
    has_gap: Bools

    @classmethod
    def of(cls, examples: Examples, levels: Sequence[Levels] | None) -> Self:
        if examples.feedback is not None:
            return cls(None, examples, np.zeros(len(examples.X), np.bool_))
        cells, targets = cast(tuple[Floats, Floats], (examples.X, examples.Y))  # Or singles.
        encoding, features, trust = encode(cells, levels, targets, examples.weights)
        X = encoding.filling.filled(features)
        filled = replace(examples, X=X, weights=examples.weights * trust)
        return cls(encoding, filled, np.asarray(np.isnan(features).any(axis=1)))

    def names(self, columns: Sequence[str]) -> list[str]:
        return self.encoding.names(columns) if self.encoding else list(columns)

    @property
    def for_formulas(self) -> Examples:
        """An exact law does not hold for estimated inputs, so complete rows if there are enough."""
        enough = max(_FEWEST_COMPLETE, _LEAST_COMPLETE_SHARE * len(self.has_gap))
        return self.filled.without(self.has_gap & (np.count_nonzero(~self.has_gap) >= enough))

    def with_gap_terms(self, fronts: list[FormulaFront]) -> list[FormulaFront]:
        """Formulas from complete rows, plus what each telling gap adds in the other rows."""
        features = self.encoding.features if self.encoding else ()
        marks = [place for place, feature in enumerate(features) if feature.kind == "missing"]
        if not marks or self.for_formulas is self.filled:
            return fronts
        rows = self.filled.without(~self.has_gap)
        X = np.asarray(rows.X, float)
        roots = np.sqrt(rows.weights)

        def extended(formula: FittedFormula, y: Floats) -> FittedFormula:
            misses = np.nan_to_num(y - formula.predict(X), posinf=0, neginf=0)
            shifts = np.linalg.lstsq(X[:, marks] * roots[:, None], misses * roots)[0]
            pairs = zip(marks, shifts.tolist(), strict=True)
            terms = [Term((Factor(at),), float(f"{shift:.3g}"), True) for at, shift in pairs]
            return replace(formula, terms=(*formula.terms, *(t for t in terms if t.coefficient)))

        return [
            replace(front, front=tuple(extended(formula, y) for formula in front.front))
            for front, y in zip(fronts, rows.Y.T, strict=True)
        ]


class EncodedMixin(FormulaMixin):
    """Trees and formulas read the features of `encoding_`, or the columns if that is None."""

    takes_categories = True
    encoding_: Encoding | None

    @property
    def feature_importances_(self) -> Floats:
        shares = super().feature_importances_
        return self.encoding_.by_column(shares) if self.encoding_ else shares

    @property
    def relevance_(self) -> dict[str, float]:
        shares = super().feature_importances_.tolist()
        return dict(zip(map(str, self._names(None)), shares, strict=True))

    def to_latex(self, input_names: Names = None, digits: int | None = 4) -> Any:
        """The formula in LaTeX, and after it the effects of any category with many levels."""
        formulas = super().to_latex(input_names, digits)
        if self._are_features(input_names):  # A picture has no room for the effects.
            return formulas
        latex = expressions.Latex([], digits)
        definitions = "".join(
            rf",\quad {latex.name(name)} = {latex.spelt_out(name)}"
            for name in self._derived(input_names, "effect")
        )
        if isinstance(formulas, list):
            return [formula + definitions for formula in formulas]
        return formulas + definitions

    def to_sympy(self, input_names: Names = None) -> Any:
        """The formula for SymPy. A symbol such as ``(alloy == 'brass')`` stands for 1 or 0."""
        formulas = super().to_sympy(input_names)
        if not (derived := self._derived(input_names, "level", "effect")):
            return formulas
        import sympy

        sums = {}
        for name in derived:
            marks = [sympy.Symbol(f"({name.source} == {level!r})") for level in name.values]
            values = [sympy.Float(value, 17) for value in (name.base, *name.values.values())]
            effect = sympy.Add(*map(sympy.Mul, values, [1, *marks]))
            sums[sympy.Symbol(name)] = marks[0] if name.kind == "level" else effect
        with sympy.evaluate(False):
            if isinstance(formulas, list):
                return [formula.xreplace(sums) for formula in formulas]
            return formulas.xreplace(sums)

    def describe(self, input_names: Names = None, target_names: Names = None) -> str:
        """Each target's formula, and what else there is to know about it."""
        lines = [super().describe(input_names, target_names)]
        if self.encoding_:
            lines += self.encoding_.notes(self._columns(input_names))
        return "\n".join(lines)

    def _columns(self, given: Names) -> list[str]:
        return super()._names(given)

    def _names(self, given: Names) -> list[str]:
        if given is not None and self._are_features(given):
            return list(given)
        columns = self._columns(given)
        return self.encoding_.names(columns) if self.encoding_ else columns

    def _are_features(self, given: Names) -> bool:
        """Whether these name the features already, as `_names` does, and not the columns."""
        encoding = getattr(self, "encoding_", None)
        if given is None or not encoding or len(given) != len(encoding.features):
            return False
        return len(given) != self.n_features_in_ or any(isinstance(n, FeatureName) for n in given)

    def _derived(self, given: Names, *kinds: str) -> list[FeatureName]:
        names = self._names(given)
        return [name for name in names if isinstance(name, FeatureName) and name.kind in kinds]
