"""The estimator's methods for reading and running a model, where it has formulas."""

import copy
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from evoplug.errors import require_count
from evoplug.models import Front, Picture, PosteriorSummary
from evoplug.numerics.arrays import Floats, Ints
from evoplug_neural_tree.formula import dynamics
from evoplug_neural_tree.formula.language import printing
from evoplug_neural_tree.formula.language.printing import READABLE
from evoplug_neural_tree.formula.model import FittedFormula, FormulaFront
from evoplug_neural_tree.genome.tree import NeuralTree
from evoplug_neural_tree.model.draws import Draws
from evoplug_neural_tree.model.inspection import InspectionMixin, Names, Tradeoff
from evoplug_neural_tree.model.pictures import formula_picture
from evoplug_neural_tree.model.simulate import FreeRunMixin

if TYPE_CHECKING:
    import pandas as pd


class GivenFormula(NamedTuple):
    """A user's formula as fitted. `log_odds` is its score less that of the chosen formula."""

    text: str
    nodes: int
    rmse: float
    log_odds: float


class FormulaMixin(InspectionMixin, FreeRunMixin):
    """`formulas_` has a front for each target, or is empty if the formulas shown are trees.

    They make the predictions if `predicts_by_formula_`, and otherwise summarise the committees.
    """

    formulas_: Sequence[FormulaFront] = ()
    predicts_by_formula_ = False

    @property
    def n_nodes_(self) -> int:
        return sum(formula.nodes for formula in self._chosen()) or super().n_nodes_

    @property
    def front_(self) -> Any:
        return self._for_each(self._tradeoffs) if self.formulas_ else super().front_

    @property
    def constants_(self) -> Any:
        self._require_formulas()
        return self._for_each(lambda target: self.formulas_[target].chosen.constants)

    @property
    def given_(self) -> Any:
        self._require_formulas()
        names = self._names(None)

        def listed(formulas: FormulaFront) -> list[GivenFormula]:
            best = formulas.chosen.score
            return [
                GivenFormula(printing.as_python(f.terms, names), f.nodes, f.rmse, f.score - best)
                for f in formulas.given
            ]

        return self._for_each(lambda target: listed(self.formulas_[target]))

    @property
    def feature_importances_(self) -> Floats:
        if not self.predicts_by_formula_:
            return super().feature_importances_
        return np.asarray(np.mean([formulas.relevance for formulas in self.formulas_], axis=0))

    @property
    def n_members_(self) -> int:
        return 1 if self.predicts_by_formula_ else super().n_members_

    @property
    def optimism_(self) -> Floats:
        if not self.predicts_by_formula_:
            return super().optimism_
        return np.array([math.sqrt(1 + 2 * len(f.root) / f.spare) for f in self._chosen()])

    @property
    def fits_feedback(self) -> bool:
        return self.method == "formula" or super().fits_feedback

    def simulate(
        self, X: Floats, loops: Ints, shocks: Floats | None = None, member: int | None = None
    ) -> Floats:
        """The compiled free run that `evoplug.Narx` calls. Each array is paths x rows x columns."""
        if not self.predicts_by_formula_:
            return super().simulate(X, loops, shocks, member)
        return dynamics.simulate([formula.terms for formula in self._chosen()], X, loops, shocks)

    def size_front(self) -> Front:
        if not self.formulas_:
            return super().size_front()
        rmse = dict(self.front_) if len(self.formulas_) == 1 else {}
        return Front(rmse, self.n_nodes_, self.n_members_, self.train_mse_)

    def posterior_summary(self) -> PosteriorSummary | None:
        return None if self.formulas_ else super().posterior_summary()

    def report_pictures(self, rows: "pd.DataFrame | None" = None) -> list[Picture]:
        """The formulas that are short enough to read, and the first target's `tree_` if any."""
        trees = super().report_pictures(rows) if self.committees_ else []
        if not self.formulas_ and max(map(len, np.atleast_1d(self.to_text()))) > 2 * READABLE:
            return trees

        def write(names: Sequence[str]) -> list[str]:
            return list(map(str, np.atleast_1d(self.to_latex(names))))

        return [*formula_picture(self.target_names_, self._names(None), write), *trees]

    def pick(self, nodes: int | None = None, *, given: int | None = None) -> Self:
        """A model whose predictions are those of one formula.

        That is the one shown, the front's largest within `nodes`, or a `given` one by its place.
        """
        check_is_fitted(self)
        if given is not None:
            if not (self.formulas_ and self.formulas_[0].given):
                raise ValueError("No formula was given. Fit with method='formula' and formulas=.")
            require_count("given", given, least=0, most=len(self.formulas_[0].given) - 1)
        if not self.formulas_:
            return super().pick(nodes)
        picked = copy.copy(self)
        if nodes is not None:
            require_count("nodes", nodes, least=max(f.front[0].nodes for f in self.formulas_))
            trees = [self._larger_trees(target) for target in range(len(self.formulas_))]
            if all(larger and larger[0].nodes <= nodes for larger in trees):
                picked.formulas_ = []
                return picked.pick(nodes)
        picked.formulas_ = [
            formulas.within(nodes) if given is None else formulas.with_given(given)
            for formulas in self.formulas_
        ]
        picked.predicts_by_formula_ = True
        picked.train_mse_ = float(np.mean(np.square([f.rmse for f in picked._chosen()])))
        return picked

    def to_text(self, input_names: Names = None, digits: int | None = None) -> Any:
        """The formula as a Python expression in the data's units, exact unless `digits` is given.

        A column whose name cannot be a variable is written ``X['its name']``.

        It holds only for rows that have every input, and known levels.
        """
        if not self.formulas_:
            return super().to_text(input_names, digits)
        names = self._names(input_names)
        return self._for_each(
            lambda target: printing.as_python(self._chosen()[target].terms, names, digits)
        )

    def to_latex(self, input_names: Names = None, digits: int | None = 4) -> Any:
        if not self.formulas_:
            return super().to_latex(input_names, digits)
        latex = printing.Latex(self._names(input_names), digits)
        return self._for_each(lambda target: latex.write(self._chosen()[target].terms))

    def to_sympy(self, input_names: Names = None) -> Any:
        if not self.formulas_:
            return super().to_sympy(input_names)
        names = self._names(input_names)
        return self._for_each(lambda target: printing.as_sympy(self._chosen()[target].terms, names))

    def describe(self, input_names: Names = None, target_names: Names = None) -> str:
        """Each target's formula, and what else there is to know about it."""
        if not self.formulas_:
            return super().describe(input_names, target_names)
        text = printing.Text(self._names(input_names))
        lines = []
        for name, formula in zip(target_names or self.target_names_, self._chosen(), strict=True):
            lines.append(f"{text.words.name(name)} = {text.write(formula.terms)}")
            lines += formula.notes() if self.predicts_by_formula_ else []
        if len(self.wild_rows_):
            lines.append(f"{len(self.wild_rows_)} training row(s) were set aside: see wild_rows_.")
        if not self.predicts_by_formula_:
            lines.append(f"This is a summary. Predictions come from {self.n_members_} trees.")
        return "\n".join(lines)

    def _chosen(self) -> list[FittedFormula]:
        return [formulas.chosen for formulas in self.formulas_]

    def _tradeoffs(self, target: int) -> list[Tradeoff]:
        formulas = [Tradeoff(f.nodes, f.rmse) for f in self.formulas_[target].front]
        return formulas + self._larger_trees(target)

    def _larger_trees(self, target: int) -> list[Tradeoff]:
        """Those that go on from the front of a summary."""
        if self.predicts_by_formula_:
            return []
        last = self.formulas_[target].front[-1]
        unit = float(self.y_scaling_.unit[target])
        front = self.committees_[target].front
        trees = [Tradeoff(len(fitted_tree.tree), error * unit) for fitted_tree, error in front]
        return [tree for tree in trees if tree.nodes > last.nodes and tree.rmse < last.rmse]

    def _require_formulas(self) -> None:
        if not self.predicts_by_formula_:
            raise AttributeError("Only a model that predicts by a formula has this.")

    def _shown(self, target: int) -> NeuralTree:
        if not self.committees_:
            raise AttributeError("A model fitted with method='formula' has no tree.")
        return super()._shown(target)

    def _draws(self, target: int) -> Draws:
        if not self.committees_:
            raise AttributeError("Only a model fitted with method='posterior' has this.")
        return super()._draws(target)
