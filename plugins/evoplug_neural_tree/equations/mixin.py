"""The estimator's own equations, and its members'."""

import math
from collections.abc import Sequence

from sklearn.utils.validation import check_is_fitted

from evoplug.categories import Encoding
from evoplug.control import RegressorTools
from evoplug.equations import (
    Equations,
    Expression,
    Members,
    any_of,
    is_missing,
    maximum,
    scaled,
    symbol,
    unscaled,
    where,
)
from evoplug.equations.encoding import can_fill, filled, levels_of, without_flags
from evoplug.models import input_names
from evoplug.numerics.arrays import Floats, Ints
from evoplug.numerics.scaling import Scaling
from evoplug_neural_tree.equations.committees import combined_runs, member_outputs, prediction
from evoplug_neural_tree.equations.trees import formula_value
from evoplug_neural_tree.formula.model import FormulaFront
from evoplug_neural_tree.model.committee import Committee
from evoplug_neural_tree.model.simulate import run_off_bounds


class EquationsMixin(RegressorTools):
    """Describes whatever makes the predictions: the formulas, or the whole committees."""

    committees_: list[Committee]
    encoding_: Encoding | None
    formulas_: Sequence[FormulaFront]
    input_flags_: Floats
    predicts_by_formula_: bool
    target_names_: list[str]
    x_scaling_: Scaling
    y_scaling_: Scaling

    def equations(self) -> Equations:
        """What `predict` computes, as `evoplug.equations.Equations`."""
        check_is_fitted(self)
        inputs = list(map(symbol, input_names(self)))
        cells = without_flags(inputs, self.input_flags_)
        features = filled(self.encoding_, cells) if self.encoding_ else cells
        if self.predicts_by_formula_:
            outputs = [formula_value(front.chosen.terms, features) for front in self.formulas_]
        else:
            outputs = self._committee_outputs(features)
        if not (takes_gaps := can_fill(self.encoding_)):  # A comparison would hide a NaN.
            has_gap = any_of(map(is_missing, features)).named("has gap")
            outputs = [where(has_gap, math.nan, own) for own in outputs]
        named = dict(zip(self.target_names_, outputs, strict=True))
        return Equations(inputs, named, levels=levels_of(self.encoding_), takes_gaps=takes_gaps)

    def member_equations(self, loops: Ints) -> Members | None:
        """What `simulate` runs. `evoplug.Narx` calls this."""
        if self.predicts_by_formula_ or len(self.committees_[0].ensemble.fitted_trees) == 1:
            return None
        ensembles = [committee.ensemble for committee in self.committees_]
        inputs = list(map(symbol, input_names(self)))
        row = _scaled_row(inputs, self.x_scaling_)
        each = []
        by_target = [member_outputs(ensemble, row, "tree") for ensemble in ensembles]
        for number, outputs in enumerate(zip(*by_target, strict=True)):
            values = unscaled(outputs, self.y_scaling_)
            each.append(Equations(inputs, _numbered(values, f"member {number + 1}")))
        given = [symbol("output") for _ in range(len(each) * len(ensembles))]
        bounds = self.y_scaling_.invert(run_off_bounds(ensembles, loops).T).T
        combined = [
            combined_runs(given[target :: len(ensembles)], *ends)
            for target, ends in enumerate(bounds)
        ]
        return Members(each, Equations(given, _numbered(combined, "committee")))

    def _committee_outputs(self, features: Sequence[Expression]) -> list[Expression]:
        row = _scaled_row(features, self.x_scaling_)
        means = [prediction(committee, row).named("mean") for committee in self.committees_]
        outputs = unscaled(means, self.y_scaling_)
        for target, committee in enumerate(self.committees_):
            if committee.floor:  # Rounding must not move a value off its floor, or below it.
                zero = committee.floor.zero
                above = where(means[target] == zero, 0.0, maximum(outputs[target], 0.0))
                outputs[target] = where(means[target] < zero, outputs[target], above)
        return outputs


def _scaled_row(values: Sequence[Expression], scaling: Scaling) -> list[Expression]:
    return [value.named("scaled") for value in scaled(values, scaling)]


def _numbered(values: Sequence[Expression], name: str) -> dict[str, Expression]:
    return {str(place): value.named(name) for place, value in enumerate(values)}
