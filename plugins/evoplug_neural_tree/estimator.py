"""The scikit-learn estimator."""

import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_array, check_X_y, validate_data

import evoplug as ep
from evoplug.cloning import SharedExecutorMixin
from evoplug.display import Displayed
from evoplug.errors import require_between, require_choice, require_count, require_positive
from evoplug.estimators import (
    FLOATS,
    AlgorithmSetting,
    RandomState,
    checked_inputs,
    checked_weights,
    require_numbers,
    seed_from,
)
from evoplug.flags import FlagSetting
from evoplug.narx import Feedback
from evoplug.numerics.arrays import Floats
from evoplug.numerics.scaling import Table
from evoplug_neural_tree.auto.recipe import ACTIVATIONS
from evoplug_neural_tree.auto.search import MAX_MEMBERS
from evoplug_neural_tree.formula.inspection import FormulaMixin
from evoplug_neural_tree.formula.language.expression import FUNCTIONS
from evoplug_neural_tree.formula.model import FittedFormula, FormulaFront
from evoplug_neural_tree.formulas import FORMULA_SETTINGS, formulas_beside, train_formulas
from evoplug_neural_tree.model.committee import ROWS_AT_ONCE, Committee
from evoplug_neural_tree.preparation import Examples, Units
from evoplug_neural_tree.screening import flagged_rows, screened
from evoplug_neural_tree.training import Trained, train
from evoplug_neural_tree.warm_up import compile_kernels
from evoplug_neural_tree.zhang_cho.fit import PAPER_METHODS, PAPER_SETTINGS

_FEWEST_GENERATIONS = 10


class NeuralTreeRegressor(
    Displayed,
    SharedExecutorMixin,
    FormulaMixin,
    MultiOutputMixin,  # type: ignore[misc]
    RegressorMixin,  # type: ignore[misc]
    BaseEstimator,  # type: ignore[misc]
):
    """Regression by evolved neural trees, with intervals and a readable formula.

    Parameters
    ----------
    method
        ``"auto"`` grows a committee by the evidence, ``"formula"`` finds a short, exact formula,
        and ``"posterior"`` samples trees exactly.
        ``"emcmc"``, the single chain ``"mcmc"`` and the plain evolutionary algorithm ``"ea"`` are
        those of Zhang and Cho (2001).
    algorithm
        The search in place of the method's own: an `evoplug.Algorithm` for that method's genome, or
        a dict of changes as for `Algorithm.replace`. A model file does not keep it.
    flags
        ``"auto"`` recognises values such as -999 that a logger writes in place of a measurement.
        Or list them, with ``[]`` for none. Their rows are not fitted, and are predicted as NaN.
    max_evaluations, max_time
        Budgets in passes over the data for each target, and in seconds for all. By default the
        first follows the data, or is 1,000,000 for the paper's methods. A fit that `max_time` cuts
        short does not repeat exactly.
    random_state
        An integer or a NumPy generator. None draws a fresh seed, which is kept as `seed_`.
    n_jobs, checkpoint, progress
        As for `evoplug.run`. No result depends on them.
    warm_start
        Whether another ``"auto"`` fit grows the same trees on, in the first fit's scaling.
    n_members, activations
        The size of the committee, by default 16, or 12 to fit a free run; and what its units may
        apply besides sums and products.
    find_laws
        Whether ``"auto"`` predicts by a formula if it finds one that is as good as the committee,
        and otherwise shows a short summary of the committee in place of a long tree.
    functions, units, formulas
        For ``"formula"``: the functions that it may use, ``{column: unit}`` for the inputs and the
        target, and formulas of your own to fit and to start from.
    max_depth
        The most edges between a root and a leaf: by default 7, or 2 for ``"posterior"``.
    population_size, max_branches, min_depth, mean_depth, noise
        For the paper's methods: the number of parents, the trees' limits and prior (see
        `TreePrior`), and the residuals' standard deviation in scaled units.

    Attributes
    ----------
    tree_, n_nodes_
        The best single tree, which works in scaled units, and the size of the formula shown.
    front_
        The size and training error of each tree that `pick` can choose.
    predicts_by_formula_, constants_, given_
        Whether the formula makes the predictions. If so, its fitted constants with their standard
        errors, and your own `formulas` as fitted.
    feature_importances_
        Each input's share of the change that shuffling it makes to predictions.
    train_mse_, optimism_
        The mean squared error of `predict` on the training rows, and how many times larger errors
        are expected to be on new ones.
    wild_rows_
        The training rows that bend no tree: those with a flag or a gross error, and those far out
        in the tail of Student's t noise, which still count in the mean and the intervals.
    n_evaluations_, seed_, logbook_
        The evaluations spent, the seed, and the first search's history.
    diagnostics_, size_posterior_, inclusion_probabilities_
        For ``"posterior"``: whether the runs agree, ``{nodes: probability}``, and the probability
        that a tree reads each input.
    posteriors_
        For ``"posterior"``, each target's `evoplug.Posterior`. A model file does not keep these.
    """

    def __init__(
        self,
        method: str = "auto",
        *,
        algorithm: AlgorithmSetting = None,
        flags: FlagSetting = "auto",
        max_evaluations: float | None = None,
        max_time: float | None = None,
        random_state: RandomState = None,
        n_jobs: Any = 1,
        checkpoint: Any = None,
        progress: bool = False,
        warm_start: bool = False,
        n_members: int | None = None,
        activations: Sequence[str] = ACTIVATIONS,
        find_laws: bool = True,
        functions: Sequence[str] = tuple(FUNCTIONS),
        units: Mapping[str, str] | None = None,
        formulas: Sequence[str] = (),
        max_depth: int | None = None,
        population_size: int = 50,
        max_branches: int = 3,
        min_depth: int = 3,
        mean_depth: float = 5.0,
        noise: float = 0.05,
    ) -> None:
        self.method = method
        self.algorithm = algorithm
        self.flags = flags
        self.max_evaluations = max_evaluations
        self.max_time = max_time
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.checkpoint = checkpoint
        self.progress = progress
        self.warm_start = warm_start
        self.n_members = n_members
        self.activations = activations
        self.find_laws = find_laws
        self.functions = functions
        self.units = units
        self.formulas = formulas
        self.max_depth = max_depth
        self.population_size = population_size
        self.max_branches = max_branches
        self.min_depth = min_depth
        self.mean_depth = mean_depth
        self.noise = noise

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        feedback: Feedback | None = None,
    ) -> Self:
        """After Ctrl-C the estimator holds the best model so far, and the interrupt is raised.

        `evoplug.Narx` passes `feedback`.
        """
        self._check_settings()
        require_numbers(X=X, y=y)
        inputs, targets = check_X_y(
            X, y, dtype=FLOATS, ensure_min_samples=2, multi_output=True, estimator=self
        )
        targets = check_array(targets, dtype=FLOATS, ensure_2d=False, input_name="y")
        columns = targets.reshape(len(targets), -1)
        weights = checked_weights(sample_weight, len(inputs))
        saved = ep.saved_seed(self.checkpoint) if self.random_state is None else None
        seed = seed_from(self.random_state) if saved is None else saved
        earlier = self._earlier(X, columns.shape[1])
        names = [*_input_names(X, inputs.shape[1]), *_target_names(y, targets)]
        given = Examples(inputs, columns, weights, feedback, np.arange(len(inputs)))
        given = given.without(weights == 0) if feedback is None else given
        sound, input_flags = screened(given, names, self.flags)
        if self.max_time is not None:
            compile_kernels(self.method)
            if self._looks_for_laws:
                compile_kernels("formula")
        trained, formulas, predicts_by_formula = self._trained(sound, seed, names, earlier)
        # Attributes change only from here, so that a refused fit leaves an earlier one whole.
        validate_data(self, X, skip_check_array=True)
        self.x_scaling_ = trained.units.x_scaling
        self.y_scaling_ = trained.units.y_scaling
        self.committees_ = trained.committees
        self.formulas_ = formulas
        self.predicts_by_formula_ = predicts_by_formula
        self.target_shape_ = targets.shape[1:]
        self.target_names_ = _target_names(y, targets)
        self.n_evaluations_ = trained.evaluations
        self.seed_ = seed
        self.logbook_ = trained.logbook
        unsound = np.setdiff1d(given.positions, sound.positions, assume_unique=True)
        self.wild_rows_ = np.union1d(unsound, np.array(trained.wild_rows, np.intp))
        self.input_flags_ = input_flags
        self.posteriors_ = trained.posteriors
        squares = (self._predicted(sound.X).reshape(sound.Y.shape) - sound.Y) ** 2
        self.train_mse_ = float(np.average(squares.mean(axis=1), weights=sound.weights))
        if "interrupt" in trained.stopped_by:
            raise KeyboardInterrupt
        if self.method == "posterior":
            for diagnostics in (
                self._draws(target).diagnostics for target in range(columns.shape[1])
            ):
                if not diagnostics["converged"]:
                    message = f"{diagnostics['message']} Here, raise max_evaluations."
                    warnings.warn(message, ep.SamplingWarning, stacklevel=2)
        elif self.method != "formula" and trained.generations < _FEWEST_GENERATIONS:
            cheaper = "n_members" if self.method == "auto" else "max_depth or population_size"
            warnings.warn(
                f"The budget ended after {trained.generations} generation(s), before the search "
                f"got far. Raise max_evaluations or max_time, or make generations cheaper with a "
                f"lower {cheaper}.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    @property
    def _looks_for_laws(self) -> bool:
        """Other activations are a wish for a formula in those."""
        has_usual_units = tuple(self.activations) == ACTIVATIONS
        return self.method == "auto" and bool(self.find_laws) and has_usual_units

    def _trained(
        self, examples: Examples, seed: int, names: list[str], earlier: Trained | None
    ) -> tuple[Trained, list[FormulaFront], bool]:
        """The committees, the formulas, and whether those make the predictions."""
        settings = self.get_params()
        if self.method == "formula":
            return *train_formulas(examples, settings, seed, names), True
        deadline = self.max_time and time.perf_counter() + self.max_time
        trained = train(examples, settings, seed, earlier)
        if self._looks_for_laws:
            try:
                return trained, *formulas_beside(trained, examples, settings, seed, names, deadline)
            except KeyboardInterrupt:
                trained.stopped_by.append("interrupt")
        return trained, [], False

    def predict(self, X: ArrayLike) -> Floats:
        """The mean of the target for each row, or NaN for a row with a flag."""
        return self._predicted(checked_inputs(self, X))

    def predict_interval(self, X: ArrayLike, coverage: float = 0.9) -> Floats:
        """Central intervals for new measurements, with their two ends along the last axis."""
        require_between("coverage", coverage, 0, 1 - 1e-12)
        inputs = checked_inputs(self, X)
        if self.predicts_by_formula_:
            ends = self._by_formula(inputs, lambda formula, X, _: formula.interval(X, coverage), 2)
        else:
            ends = self._unscaled(
                self._in_batches(inputs, lambda committee, X, _: committee.interval(X, coverage), 2)
            )
        return np.moveaxis(ends, 0, -1).reshape(-1, *self.target_shape_, 2)

    def log_density(self, X: ArrayLike, y: ArrayLike) -> Floats:
        """The log density of each row's targets, which count as independent given the inputs."""
        inputs = checked_inputs(self, X)
        shape = len(inputs), len(self.target_names_)
        require_numbers(y=y)
        targets = check_array(y, ensure_2d=False, input_name="y")
        if targets.reshape(len(targets), -1).shape != shape:
            raise ValueError(f"y must have shape {shape}, but has {targets.shape}.")
        names = _target_names(y, targets)
        if set(names) == set(self.target_names_) and names != self.target_names_:
            raise ValueError(f"y's columns must be in the order {self.target_names_}, as in fit.")
        if self.predicts_by_formula_:
            columns = np.asarray(targets, float).reshape(shape)
            logs = self._by_formula(inputs, lambda f, X, cells: f.log_density(X, columns[cells]))
            return np.asarray(logs.sum(axis=1))
        unit = np.where(self.y_scaling_.unit > 0, self.y_scaling_.unit, 1.0)
        scaled = self.y_scaling_.middle + (targets.reshape(shape) - self.y_scaling_.centre) / unit
        logs = self._in_batches(
            inputs, lambda committee, X, cells: committee.log_density(X, scaled[cells])
        )
        return np.asarray(logs.sum(axis=1) - np.log(unit).sum())

    def _predicted(self, inputs: Table) -> Floats:
        if self.predicts_by_formula_:
            values = self._by_formula(inputs, lambda formula, X, _: formula.predict(X))
            return values.reshape(len(inputs), *self.target_shape_)
        scaled = self._in_batches(inputs, lambda committee, X, _: committee.predict(X))
        return self._unscaled(scaled).reshape(len(inputs), *self.target_shape_)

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
        return self._without_flagged(results, inputs)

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
        return self._without_flagged(results, inputs)

    def _without_flagged(self, results: Floats, inputs: Table) -> Floats:
        if len(self.input_flags_):
            results[..., flagged_rows(inputs, self.input_flags_, self._names(None)), :] = np.nan
        return results

    def _check_settings(self) -> None:
        require_choice("method", self.method, ("auto", "formula", "posterior", *PAPER_METHODS))
        for name in ("max_evaluations", "max_time"):
            if getattr(self, name) is not None:
                require_positive(name, getattr(self, name))
        if self.n_members is not None:
            require_count("n_members", self.n_members, most=MAX_MEMBERS)
        if not isinstance(self.activations, list | tuple):
            raise ValueError(f"activations must be a list of names, but is {self.activations!r}.")
        defaults = NeuralTreeRegressor()
        unused = [] if self.method in PAPER_METHODS else list(PAPER_SETTINGS)
        unused += [] if self.method == "auto" else ["warm_start", "n_members"]
        unused += [] if self.method == "formula" else list(FORMULA_SETTINGS)
        if changed := [name for name in unused if getattr(self, name) != getattr(defaults, name)]:
            message = f"method={self.method!r} ignores {changed}, which are for other methods."
            warnings.warn(message, stacklevel=3)

    def _earlier(self, X: ArrayLike, n_targets: int) -> Trained | None:
        if self.method == "formula":
            return None
        if not (
            self.warm_start and getattr(self, "committees_", None) and self.committees_[0].bags
        ):
            return None
        validate_data(self, X, skip_check_array=True, reset=False)
        if n_targets != len(self.committees_):
            raise ValueError(f"A warm start needs the same {len(self.committees_)} target(s).")
        units = Units(self.x_scaling_, self.y_scaling_, self.committees_[0].ensemble.warps)
        return Trained(units, committees=self.committees_)


def _input_names(X: ArrayLike, count: int) -> list[str]:
    return list(map(str, getattr(X, "columns", [f"x{place}" for place in range(count)])))


def _target_names(y: ArrayLike, targets: Floats) -> list[str]:
    if targets.ndim == 1:
        return [str(getattr(y, "name", None) or "y")]
    return list(map(str, getattr(y, "columns", [f"y{place}" for place in range(targets.shape[1])])))
