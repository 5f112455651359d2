"""The estimator's methods for reading a model: its front, one tree from it, and formulas."""

import copy
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from evoplug.errors import require_count
from evoplug_neural_tree import formula
from evoplug_neural_tree.committee import Committee
from evoplug_neural_tree.drawing import draw
from evoplug_neural_tree.learner.bags import Positions
from evoplug_neural_tree.sampler.draws import Draws
from evoplug_neural_tree.scaling import Scaling
from evoplug_neural_tree.tree import Floats, NeuralTree
from evoplug_neural_tree.units import BIAS, Unit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Names = Sequence[str] | None


class Tradeoff(NamedTuple):
    """A tree on the front. `rmse` is on the training rows, at the horizon that was fitted."""

    nodes: int
    rmse: float


class Readable:
    """With several targets, trees, fronts, formulas and a posterior's summaries come in lists."""

    committees_: list[Committee]
    x_scaling_: Scaling
    y_scaling_: Scaling
    target_names_: list[str]
    target_shape_: tuple[int, ...]
    n_features_in_: int
    train_mse_: float
    wild_rows_: Positions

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
                Tradeoff(len(voter.tree), error * float(self.y_scaling_.unit[target]))
                for voter, error in self.committees_[target].front
            ]
        )

    @property
    def feature_importances_(self) -> Floats:
        return np.asarray(np.mean([each.relevance for each in self.committees_], axis=0))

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

    def pick(self, nodes: int | None = None) -> Self:
        """A model that predicts with one tree: `tree_`, or the front's largest within `nodes`.

        Its formula is equal to its predictions.
        """
        check_is_fitted(self)
        if nodes is not None:
            smallest = max(len(each.front[0].voter.tree) for each in self.committees_)
            require_count("nodes", nodes, least=smallest)
        picked = copy.copy(self)
        picked.committees_ = [each.alone(_largest_within(each, nodes)) for each in self.committees_]
        errors = [each.front[each.best].error for each in picked.committees_]
        picked.train_mse_ = float(np.mean((errors * self.y_scaling_.unit) ** 2))
        return picked

    def to_text(self, input_names: Names = None, digits: int | None = None) -> Any:
        """`tree_` as a Python expression in the data's units, exact unless `digits` is given."""
        return self._formulas(formula.Text(self._names(input_names), digits).write)

    def to_latex(self, input_names: Names = None, digits: int | None = 4) -> Any:
        return self._formulas(formula.Latex(self._names(input_names), digits).write)

    def to_sympy(self, input_names: Names = None) -> Any:
        names = self._names(input_names)
        return self._formulas(lambda terms: formula.as_sympy(terms, names))

    def describe(self, input_names: Names = None, target_names: Names = None) -> str:
        """Each target's formula to six digits, with a line for each term."""
        text, lines = formula.Text(self._names(input_names), 6), []
        used: set[str] = set()
        for target, name in enumerate(target_names or self.target_names_):
            labels = set(self._shown(target).labels.tolist())
            used |= {Unit.of_label(label).activation for label in labels if label < BIAS}
            terms = text.write(self._formula(target), between="\n    ")
            lines.append(f"{text.name(name)} = {terms}")
        lines += [
            f"{name}(z) = {rule}" for name, rule in formula.DEFINITIONS.items() if name in used
        ]
        if len(self.wild_rows_):
            lines.append(
                f"{len(self.wild_rows_)} training row(s) were taken for spikes, and not fitted."
            )
        notes = (each.notes(list(map(text.name, text.names))) for each in self.committees_)
        lines += dict.fromkeys(line for some in notes for line in some)
        return "\n".join(lines)

    def plot_tree(
        self, ax: "Axes | None" = None, input_names: Names = None, target: int = 0
    ) -> "Axes":
        """Draw one target's `tree_`, whose weights are in scaled units."""
        names = self._names(input_names)
        require_count("target", target, least=0, most=len(self.committees_) - 1)
        names += [f"asinh {names[each]}" for each in self.committees_[target].panel.warps.sources]
        return draw(self._shown(target), names, self.target_names_[target], ax)

    def _shown(self, target: int) -> NeuralTree:
        committee = self.committees_[target]
        return committee.front[committee.best].voter.tree

    def _formula(self, target: int) -> formula.Sum:
        tree, warps = self._shown(target), self.committees_[target].panel.warps
        return formula.formula_of(tree, self.x_scaling_, warps, self.y_scaling_, target)

    def _formulas(self, write: Callable[[formula.Sum], Any]) -> Any:
        return self._for_each(lambda target: write(self._formula(target)))

    def _for_each(self, of_target: Callable[[int], Any]) -> Any:
        found = list(map(of_target, range(len(self.committees_))))
        return found if len(found) > 1 else found[0]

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
    return sum(len(point.voter.tree) <= nodes for point in committee.front) - 1
