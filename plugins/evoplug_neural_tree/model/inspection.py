"""The estimator's methods for reading a model: its front, one tree from it, and formulas."""

import copy
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from evoplug.errors import require_count
from evoplug.models import Front, Picture, PosteriorSummary, RenamingMixin
from evoplug.numerics.arrays import Floats, Indices
from evoplug.numerics.scaling import Scaling
from evoplug_neural_tree.genome.tree import NeuralTree
from evoplug_neural_tree.genome.units import Unit
from evoplug_neural_tree.kernels.labels import BIAS
from evoplug_neural_tree.model import expressions
from evoplug_neural_tree.model.committee import Committee
from evoplug_neural_tree.model.drawing import draw
from evoplug_neural_tree.model.draws import Draws
from evoplug_neural_tree.model.pictures import tree_picture

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

Names = Sequence[str] | None


class Tradeoff(NamedTuple):
    """A tree on the front. `rmse` is on the training rows, at the horizon that was fitted."""

    nodes: int
    rmse: float


class InspectionMixin(RenamingMixin):
    """With several targets, trees, fronts, formulas and a posterior's summaries come in lists."""

    committees_: list[Committee]
    x_scaling_: Scaling
    y_scaling_: Scaling
    target_names_: list[str]
    target_shape_: tuple[int, ...]
    n_features_in_: int
    train_mse_: float
    wild_rows_: Indices

    @property
    def tree_(self) -> Any:
        return self._for_each(self._shown)

    @property
    def n_nodes_(self) -> int:
        return sum(len(self._shown(target)) for target in range(len(self.committees_)))

    @property
    def front_(self) -> Any:
        return self._for_each(
            lambda target: [
                Tradeoff(len(fitted_tree.tree), error * float(self.y_scaling_.unit[target]))
                for fitted_tree, error in self.committees_[target].front
            ]
        )

    @property
    def feature_importances_(self) -> Floats:
        return np.asarray(np.mean([committee.relevance for committee in self.committees_], axis=0))

    @property
    def diagnostics_(self) -> Any:
        return self._for_each(lambda target: self._draws(target).diagnostics)

    @property
    def size_posterior_(self) -> Any:
        return self._for_each(lambda target: self._draws(target).sizes)

    @property
    def inclusion_probabilities_(self) -> Any:
        return self._for_each(lambda target: self._draws(target).inclusion)

    def _draws(self, target: int) -> Draws:
        if not isinstance(draws := self.committees_[target], Draws):
            raise AttributeError("Only a model fitted with method='posterior' has this.")
        return draws

    def size_front(self) -> Front:
        """`front_` for reports, which show none for several targets."""
        rmse = dict(self.front_) if len(self.committees_) == 1 else {}
        n_members = len(self.committees_[0].ensemble.fitted_trees)
        return Front(rmse, self.n_nodes_, n_members, self.train_mse_)

    def posterior_summary(self) -> PosteriorSummary | None:
        """For reports, which show none for several targets."""
        draws = self.committees_[0]
        if len(self.committees_) > 1 or not isinstance(draws, Draws):
            return None
        return PosteriorSummary("nodes", draws.sizes, draws.diagnostics, draws.inclusion)

    def report_pictures(self, rows: "pd.DataFrame | None" = None) -> list[Picture]:
        """The first target's `tree_`."""
        return [tree_picture(self._shown(0), self.plot_tree)]

    def pick(self, nodes: int | None = None) -> Self:
        """A model that predicts with one tree: `tree_`, or the front's largest within `nodes`.

        Its formula is equal to its predictions.
        """
        check_is_fitted(self)
        if nodes is not None:
            smallest = max(
                len(committee.front[0].fitted_tree.tree) for committee in self.committees_
            )
            require_count("nodes", nodes, least=smallest)
        picked = copy.copy(self)
        picked.committees_ = [
            committee.alone(_largest_within(committee, nodes)) for committee in self.committees_
        ]
        errors = [committee.front[committee.best].error for committee in picked.committees_]
        picked.train_mse_ = float(np.mean((errors * self.y_scaling_.unit) ** 2))
        return picked

    def to_text(self, input_names: Names = None, digits: int | None = None) -> Any:
        """`tree_` as a Python expression in the data's units, exact unless `digits` is given.

        A column whose name cannot be a variable is written ``X['its name']``.

        It holds only for rows that have every input, and known levels.
        """
        names = self._names(input_names)
        taken = map(expressions.Text(names, None).function, self._activations() - {"identity"})
        return self._formulas(expressions.Python(names, digits, taken).write)

    def to_latex(self, input_names: Names = None, digits: int | None = 4) -> Any:
        return self._formulas(expressions.Latex(self._names(input_names), digits).write)

    def to_sympy(self, input_names: Names = None) -> Any:
        from evoplug_neural_tree.model.symbolic import as_sympy  # SymPy is optional, and slow.

        names = self._names(input_names)
        return self._formulas(lambda terms: as_sympy(terms, names))

    def describe(self, input_names: Names = None, target_names: Names = None) -> str:
        """Each target's formula to six digits, with a line for each term."""
        text = expressions.Text(self._names(input_names), 6)
        lines = []
        used = self._activations()
        for target, name in enumerate(target_names or self.target_names_):
            terms = text.write(self._formula(target), between="\n    ")
            lines.append(f"{text.name(name)} = {terms}")
        lines += [
            f"{name}(z) = {rule}" for name, rule in expressions.DEFINITIONS.items() if name in used
        ]
        if len(self.wild_rows_):
            lines.append(f"{len(self.wild_rows_)} training row(s) bent no tree: see wild_rows_.")
        notes = (
            committee.notes(list(map(text.name, text.names))) for committee in self.committees_
        )
        lines += dict.fromkeys(line for some in notes for line in some)
        return "\n".join(lines)

    def plot_tree(
        self, ax: "Axes | None" = None, input_names: Names = None, target: int = 0
    ) -> "Axes":
        """Draw one target's `tree_`, whose weights are in scaled units."""
        names = self._names(input_names)
        require_count("target", target, least=0, most=len(self.committees_) - 1)
        names += [
            f"asinh {names[column]}" for column in self.committees_[target].ensemble.warps.sources
        ]
        return draw(self._shown(target), names, self.target_names_[target], ax)

    def _shown(self, target: int) -> NeuralTree:
        committee = self.committees_[target]
        return committee.front[committee.best].fitted_tree.tree

    def _activations(self) -> set[str]:
        shown = map(self._shown, range(len(self.committees_)))
        labels = {label for tree in shown for label in tree.labels.tolist()}
        return {Unit.of_label(label).activation for label in labels if label < BIAS}

    def _formula(self, target: int) -> expressions.Sum:
        tree = self._shown(target)
        committee = self.committees_[target]
        scalings = self.x_scaling_, committee.ensemble.warps, self.y_scaling_
        return expressions.formula_of(tree, *scalings, target, committee.link)

    def _formulas(self, write: Callable[[expressions.Sum], Any]) -> Any:
        return self._for_each(lambda target: write(self._formula(target)))

    def _for_each(self, of_target: Callable[[int], Any]) -> Any:
        values = list(map(of_target, range(len(self.target_names_))))
        return values if len(values) > 1 else values[0]

    def _names(self, given: Names) -> list[str]:
        check_is_fitted(self)
        unnamed = [f"x{column}" for column in range(self.n_features_in_)]
        names = list(
            map(str, getattr(self, "feature_names_in_", unnamed) if given is None else given)
        )
        if len(set(names)) != len(unnamed) or len(names) != len(unnamed):
            raise ValueError(
                f"Give {len(unnamed)} different input names, one a column, not {names}."
            )
        return names


def _largest_within(committee: Committee, nodes: int | None) -> int:
    if nodes is None:
        return committee.best
    return sum(len(point.fitted_tree.tree) <= nodes for point in committee.front) - 1
