"""The scikit-learn estimator."""

import time
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_array, check_X_y, validate_data

import evoplug as ep
from evoplug.categories import FeatureName, read_cells
from evoplug.cloning import SharedExecutorMixin
from evoplug.control import scaled_errors
from evoplug.display import Displayed
from evoplug.errors import require_choice, require_count, require_positive
from evoplug.estimators import (
    FLOATS,
    AlgorithmSetting,
    RandomState,
    checked_weights,
    require_numbers,
    seed_from,
)
from evoplug.flags import FlagSetting
from evoplug.narx import Feedback
from evoplug.numerics.arrays import Floats
from evoplug_neural_tree.auto.recipe import ACTIVATIONS
from evoplug_neural_tree.auto.search import MAX_MEMBERS
from evoplug_neural_tree.encoded import EncodedExamples
from evoplug_neural_tree.equations.mixin import EquationsMixin
from evoplug_neural_tree.formula.language.expression import FUNCTIONS
from evoplug_neural_tree.formula.model import FormulaFront
from evoplug_neural_tree.formulas import FORMULA_SETTINGS, formulas_beside, train_formulas
from evoplug_neural_tree.prediction import PredictionMixin
from evoplug_neural_tree.preparation import Examples, Units
from evoplug_neural_tree.screening import screened
from evoplug_neural_tree.training import Trained, train
from evoplug_neural_tree.warm_up import compile_kernels
from evoplug_neural_tree.zhang_cho.fit import PAPER_METHODS, PAPER_SETTINGS

_FEWEST_GENERATIONS = 10


class NeuralTreeRegressor(
    Displayed,
    SharedExecutorMixin,
    PredictionMixin,
    EquationsMixin,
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
        Or list them, with ``[]`` for none. In an input they count as missing, and a row
        with one in its target is not fitted.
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
    encoding_
        The `evoplug.categories.Encoding` that turns categories and missing inputs into the features
        that trees read. None in a dynamic model and in older files, which predict NaN at a gap.
    feature_importances_, relevance_
        Each input's share of the change that shuffling it makes to predictions, and each feature's
        by its name, such as ``alloy == 'brass'``.
    train_mse_, optimism_
        The mean squared error of `predict` on the training rows, and how many times larger errors
        are expected to be on new ones.
    wild_rows_
        The training rows that bend no tree: those with a flagged target or a gross error, and those
        far out in the tail of Student's t noise, which still count in the mean and the intervals.
    n_evaluations_, seed_, logbook_
        The evaluations spent, the seed, and the first search's history.
    diagnostics_, size_posterior_, inclusion_probabilities_
        For ``"posterior"``: whether the runs agree, ``{nodes: probability}``, and the probability
        that a tree reads each feature.
    posteriors_
        For ``"posterior"``, each target's `evoplug.Posterior`. A model file does not keep these.

    Notes
    -----
    **Budget.** By default ``"auto"`` may spend 50,000 to 300,000 evaluations as rows and inputs
    grow, and less on a long free run. It also ends once the evidence has stopped rising, or after
    20 + rows/2 generations, at most 400. Budgets are checked between generations, and leave out
    compilation. A fit that ends within ten generations warns.

    **Checkpoints.** Further targets add `.2` and `.3` to the file's name, and a second search for
    heavy tails adds `.tails`. A larger `max_evaluations` extends the search, if the old and the new
    budget both allow 1,000 for each member.

    **Several targets** are fitted one by one. `front_`, `tree_` and the three `to_` methods then
    give a list, and `n_nodes_` is the total.

    **Formulas of trees** use ``ramp(z)`` and ``hinge(z)``, which are (z + √(z² + c))/2 with c = 1
    and 0.01, and ``bump(z)``, which is exp(-z²). Skewed inputs are read through `asinh`, and `exp`
    surrounds it all if the target's logarithm was fitted. A formula holds for rows that have all
    their numbers and known levels.

    **Limits.** Infinite and masked values, a missing target, dates, durations, and over 1,000
    inputs are refused. A column whose range is within rounding error of its size (1e-13 of it, or
    5e-7 in float32) is constant, and is ignored. A tree has at most 200 weights beyond the linear
    model's, and a committee at most 256 members.

    The reference's page "Methods" says how each method works.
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
        """`X` may have text, categorical and boolean columns, and missing cells.

        After Ctrl-C the estimator holds the best model so far, and the interrupt is raised.

        `evoplug.Narx` passes `feedback`.

        Only the ratios of `sample_weight` count. Repeated rows are merged into one heavier row,
        unless the columns take so few values that repeats are to be expected, as with small counts.
        """
        self._check_settings()
        require_numbers(y=y)
        cells, levels = read_cells(X) if feedback is None else (X, None)
        inputs, targets = check_X_y(
            cells, y, dtype=FLOATS, ensure_all_finite="allow-nan", ensure_min_samples=2,
            multi_output=True, estimator=self,
        )  # fmt: skip
        targets = check_array(targets, dtype=FLOATS, ensure_2d=False, input_name="y")
        columns = targets.reshape(len(targets), -1)
        weights = checked_weights(sample_weight, len(inputs))
        saved = ep.saved_seed(self.checkpoint) if self.random_state is None else None
        seed = seed_from(self.random_state) if saved is None else saved
        names = [*_input_names(X, inputs.shape[1]), *_target_names(y, targets)]
        given = Examples(inputs, columns, weights, feedback, np.arange(len(inputs)))
        given = given.without(weights == 0) if feedback is None else given
        sound, input_flags = screened(given, levels, names, self.flags)
        encoded = EncodedExamples.of(sound, levels)
        earlier = self._earlier(X, encoded)
        if self.max_time is not None:
            compile_kernels(self.method)
            if self._looks_for_laws:
                compile_kernels("formula")
        trained, formulas, predicts_by_formula = self._trained(encoded, seed, names, earlier)
        # Attributes change only from here, so that a refused fit leaves an earlier one whole.
        validate_data(self, X, skip_check_array=True)
        self.encoding_ = encoded.encoding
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
        self.noise_shares_ = self._measured_noise_shares(sound.X, encoded.filled)
        squares = (self._means(encoded.filled.X) - sound.Y) ** 2
        self.train_mse_ = float(np.average(squares.mean(axis=1), weights=encoded.filled.weights))
        self.scaled_errors_ = np.empty((0, columns.shape[1]))
        if feedback is None:  # A dynamic model keeps errors of its own.
            optimism = self.optimism_
            if not self.predicts_by_formula_:
                optimism = np.array([own.usual_optimism(len(sound.X)) for own in self.committees_])
            errors = scaled_errors(self, X, columns, sound.positions)
            is_on_floor = errors == -1  # A new row can lie no farther below its interval.
            self.scaled_errors_ = np.where(is_on_floor, errors, optimism * errors)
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

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @property
    def _looks_for_laws(self) -> bool:
        """Other activations are a wish for a formula in those."""
        has_usual_units = tuple(self.activations) == ACTIVATIONS
        return self.method == "auto" and bool(self.find_laws) and has_usual_units

    def _trained(
        self, encoded: EncodedExamples, seed: int, names: list[str], earlier: Trained | None
    ) -> tuple[Trained, list[FormulaFront], bool]:
        """The committees, the formulas, and whether those make the predictions."""
        settings = self.get_params()
        targets = names[-encoded.filled.Y.shape[1] :]
        features = encoded.names(names)
        names = [*map(str, features), *targets]
        if self.method == "formula":
            if isinstance(self.units, Mapping):
                settings["units"] = _with_features(self.units, features, targets[0])
            trained, formulas = train_formulas(encoded.for_formulas, settings, seed, names)
            return trained, encoded.with_gap_terms(formulas), True
        deadline = self.max_time and time.perf_counter() + self.max_time
        trained = train(encoded.filled, settings, seed, earlier)
        if self._looks_for_laws:
            try:
                rows = encoded.for_formulas
                formulas, are_laws = formulas_beside(trained, rows, settings, seed, names, deadline)
                return trained, formulas and encoded.with_gap_terms(formulas), are_laws
            except KeyboardInterrupt:
                trained.stopped_by.append("interrupt")
        return trained, [], False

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

    def _earlier(self, X: ArrayLike, encoded: EncodedExamples) -> Trained | None:
        if self.method == "formula":
            return None
        if not (
            self.warm_start and getattr(self, "committees_", None) and self.committees_[0].bags
        ):
            return None
        validate_data(self, X, skip_check_array=True, reset=False)
        if encoded.filled.Y.shape[1] != len(self.committees_):
            raise ValueError(f"A warm start needs the same {len(self.committees_)} target(s).")
        if encoded.names(self._columns(None)) != self._names(None):
            message = "These rows have other levels or gaps than the first, so the fit starts anew."
            warnings.warn(message, stacklevel=3)
            return None
        units = Units(self.x_scaling_, self.y_scaling_, self.committees_[0].ensemble.warps)
        return Trained(units, committees=self.committees_)


def _with_features(units: Mapping[str, str], features: list[str], target: str) -> dict[str, str]:
    """An effect is in the target's unit, and an indicator has none."""
    derived = [name for name in features if isinstance(name, FeatureName)]
    own = {str(name): units.get(target, "1") if name.kind == "effect" else "1" for name in derived}
    return own | dict(units)


def _input_names(X: ArrayLike, count: int) -> list[str]:
    return list(map(str, getattr(X, "columns", [f"x{place}" for place in range(count)])))


def _target_names(y: ArrayLike, targets: Floats) -> list[str]:
    if targets.ndim == 1:
        return [str(getattr(y, "name", None) or "y")]
    return list(map(str, getattr(y, "columns", [f"y{place}" for place in range(targets.shape[1])])))
