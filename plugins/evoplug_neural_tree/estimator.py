"""The scikit-learn estimator."""

import warnings
from collections.abc import Sequence
from functools import cache
from itertools import islice
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_array, check_is_fitted, check_X_y, validate_data

import evoplug as ep
from evoplug.errors import require_choice, require_count, require_positive
from evoplug.estimators import RandomState, require_numbers, seed_from, warn_interrupted
from evoplug_neural_tree import recipes
from evoplug_neural_tree.priors import TreePrior
from evoplug_neural_tree.problem import TreeProblem
from evoplug_neural_tree.scaling import RangeScaling
from evoplug_neural_tree.space import TreeSpace
from evoplug_neural_tree.tree import Floats

PAPER_BUDGET = 1_000_000
_FEWEST_GENERATIONS = 10
_FLOATS = (np.float64, np.float32)


class NeuralTreeRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Regression by one evolved neural tree, as in Zhang and Cho (2001).

    Inputs and target are scaled to [0.01, 0.99] on the training data, and predictions come back in
    the target's units. The root is a sigmoid, so they stay within about 1% of the training range.

    Parameters
    ----------
    method
        ``"emcmc"``, the single chain ``"mcmc"``, or the plain evolutionary algorithm ``"ea"``.
    max_evaluations, max_time
        Budgets in passes over the data and in seconds, checked between generations. The first
        is 1,000,000 by default. A fit that `max_time` cuts short does not repeat exactly.
    random_state
        An integer or a NumPy generator. None draws a fresh seed, which is kept as `seed_`.
    population_size
        The number of parents, each with two offspring a generation. ``"mcmc"`` has one.
    max_branches, min_depth, max_depth, mean_depth
        The limits on trees and their prior; see `TreePrior`. ``"ea"`` has no prior.
    noise
        The residuals' standard deviation in scaled units. Lower values give larger trees.
    progress
        Whether to show the search's progress on standard error.

    Attributes
    ----------
    tree_, n_nodes_
        The best tree ever scored, which works in scaled units, and its size.
    train_mse_
        Its mean squared error on the training data, in the target's units.
    n_evaluations_, seed_, logbook_
        The evaluations spent, the seed and the search's history.
    """

    def __init__(
        self,
        method: str = "emcmc",
        *,
        max_evaluations: float | None = None,
        max_time: float | None = None,
        random_state: RandomState = None,
        population_size: int = 50,
        max_branches: int = 3,
        min_depth: int = 3,
        max_depth: int = 7,
        mean_depth: float = 5.0,
        noise: float = 0.05,
        progress: bool = False,
    ) -> None:
        self.method = method
        self.max_evaluations = max_evaluations
        self.max_time = max_time
        self.random_state = random_state
        self.population_size = population_size
        self.max_branches = max_branches
        self.min_depth = min_depth
        self.max_depth = max_depth
        self.mean_depth = mean_depth
        self.noise = noise
        self.progress = progress

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Evolve a tree. Ctrl-C ends the search with a warning, and keeps the best tree so far."""
        for name in ("max_evaluations", "max_time"):
            if getattr(self, name) is not None:
                require_positive(name, getattr(self, name))
        algorithm = self._algorithm()
        require_numbers(X=X, y=y)
        inputs, targets = check_X_y(X, y, dtype=_FLOATS, ensure_min_samples=2, estimator=self)
        targets = check_array(targets, dtype=_FLOATS, ensure_2d=False, input_name="y")
        x_scaling, y_scaling = RangeScaling.fit(inputs), RangeScaling.fit(targets)
        space = self._space(inputs.shape[1])
        problem = TreeProblem(x_scaling.apply(inputs), y_scaling.apply(targets), space, self.noise)
        if self.max_time is not None:
            _compile_kernels()
        result = ep.run(
            problem,
            algorithm,
            seed=seed_from(self.random_state),
            evaluations=self.max_evaluations or PAPER_BUDGET,
            seconds=self.max_time,
            progress=bool(self.progress),
        )
        # Attributes change only from here, so that a refused fit leaves an earlier one whole.
        validate_data(self, X, skip_check_array=True)
        self.x_scaling_, self.y_scaling_ = x_scaling, y_scaling
        self.tree_ = result.best.genome
        self.n_nodes_ = len(self.tree_)
        scaled_mse = problem.squared_error(self.tree_) / problem.n_rows
        self.train_mse_ = float(scaled_mse * y_scaling.unit**2)
        self.n_evaluations_, self.seed_ = result.state.evaluations, result.state.seed
        self.logbook_ = result.logbook
        if result.stopped_by == "interrupt":
            warn_interrupted()
        elif result.state.generation < _FEWEST_GENERATIONS:
            warnings.warn(
                f"The budget ended after {result.state.generation} generation(s), so the tree is "
                f"little better than a random one. Raise max_evaluations or max_time, or make "
                f"generations cheaper with a lower max_depth or population_size.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def predict(self, X: ArrayLike) -> Floats:
        """Predictions in the target's units."""
        check_is_fitted(self)
        require_numbers(X=X)
        inputs = validate_data(self, X, dtype=_FLOATS, reset=False)
        return self.y_scaling_.invert(self.tree_.predict(self.x_scaling_.apply(inputs)))

    def describe(self, input_names: Sequence[str] | None = None) -> str:
        """The whole model as text: how inputs are scaled, the tree, and how it is scaled back."""
        check_is_fitted(self)
        unnamed = [f"x{column}" for column in range(self.n_features_in_)]
        names = getattr(self, "feature_names_in_", unnamed) if input_names is None else input_names
        if len(names) != len(unnamed):
            raise ValueError(f"Give {len(unnamed)} input names, one a column, not {len(names)}.")
        scaling, lines = self.x_scaling_, []
        for column in sorted({label for label in self.tree_.labels.tolist() if label >= 0}):
            name, unit = names[column], scaling.unit[column]
            shifted = f" + ({name} {_signed(-scaling.centre[column])}) / {unit:.6g}" if unit else ""
            lines.append(f"[{name}] = 0.5{shifted}")
        centre, unit = self.y_scaling_.centre, self.y_scaling_.unit
        lines.append(f"prediction = {centre:.15g} + {unit:.6g} * (tree - 0.5)")
        lines.append("tree = " + self.tree_.format([f"[{name}]" for name in names]))
        return "\n".join(lines)

    def _algorithm(self) -> ep.Algorithm:
        require_choice("method", self.method, ("emcmc", "mcmc", "ea"))
        if self.method == "mcmc":
            return recipes.mcmc()
        require_count("population_size", self.population_size, least=2)
        return (recipes.ea if self.method == "ea" else recipes.emcmc)(self.population_size)

    def _space(self, n_inputs: int) -> TreeSpace:
        limits = n_inputs, self.max_branches, self.min_depth, self.max_depth
        if self.method == "ea":
            return TreeSpace(*limits)
        return TreePrior(*limits, mean_depth=self.mean_depth)


@cache
def _compile_kernels() -> None:
    """Evolve tiny trees for a generation, so that compiling does not use up `max_time`."""
    problem = TreeProblem([[0.0]], [0.0], TreeSpace(1, min_depth=1, max_depth=2))
    list(islice(ep.iterate(problem, recipes.emcmc(10), seed=0), 2))


def _signed(value: float) -> str:
    return f"{'-' if value < 0 else '+'} {abs(value):.15g}"
