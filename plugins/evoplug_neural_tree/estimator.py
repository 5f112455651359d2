"""The scikit-learn estimator."""

import warnings
from collections.abc import Callable, Sequence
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
from evoplug.narx import Feedback
from evoplug.numerics.arrays import Floats
from evoplug_neural_tree.auto.recipe import ACTIVATIONS
from evoplug_neural_tree.auto.search import MAX_MEMBERS
from evoplug_neural_tree.model.committee import ROWS_AT_ONCE, Committee
from evoplug_neural_tree.model.inspection import InspectionMixin
from evoplug_neural_tree.model.simulate import FreeRunMixin
from evoplug_neural_tree.training import Trained, train
from evoplug_neural_tree.zhang_cho import fit as zhang_cho

_FEWEST_GENERATIONS = 10


class NeuralTreeRegressor(
    Displayed,
    SharedExecutorMixin,
    InspectionMixin,
    FreeRunMixin,
    MultiOutputMixin,  # type: ignore[misc]
    RegressorMixin,  # type: ignore[misc]
    BaseEstimator,  # type: ignore[misc]
):
    """Regression by evolved neural trees, with intervals and a readable formula.

    Parameters
    ----------
    method
        ``"auto"`` grows a committee by the evidence, and ``"posterior"`` samples trees exactly.
        ``"emcmc"``, the single chain ``"mcmc"`` and the plain evolutionary algorithm ``"ea"`` are
        those of Zhang and Cho (2001).
    algorithm
        The search in place of the method's own: an `evoplug.Algorithm` for that method's genome, or
        a dict of changes as for `Algorithm.replace`. A model file does not keep it.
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
    max_depth
        The most edges between a root and a leaf: by default 7, or 2 for ``"posterior"``.
    population_size, max_branches, min_depth, mean_depth, noise
        For the paper's methods: the number of parents, the trees' limits and prior (see
        `TreePrior`), and the residuals' standard deviation in scaled units.

    Attributes
    ----------
    tree_, n_nodes_
        The best single tree, which works in scaled units, and its size. Formulas are of this tree.
    front_
        The size and training error of each tree that `pick` can choose.
    feature_importances_
        Each input's share of the change that shuffling it makes to predictions.
    train_mse_, optimism_
        The mean squared error of `predict` on the training rows, and how many times larger errors
        are expected to be on new ones.
    wild_rows_
        The training rows that were taken for spikes. They widen intervals, but bend no tree.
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
        max_evaluations: float | None = None,
        max_time: float | None = None,
        random_state: RandomState = None,
        n_jobs: Any = 1,
        checkpoint: Any = None,
        progress: bool = False,
        warm_start: bool = False,
        n_members: int | None = None,
        activations: Sequence[str] = ACTIVATIONS,
        max_depth: int | None = None,
        population_size: int = 50,
        max_branches: int = 3,
        min_depth: int = 3,
        mean_depth: float = 5.0,
        noise: float = 0.05,
    ) -> None:
        self.method = method
        self.algorithm = algorithm
        self.max_evaluations = max_evaluations
        self.max_time = max_time
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.checkpoint = checkpoint
        self.progress = progress
        self.warm_start = warm_start
        self.n_members = n_members
        self.activations = activations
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
        trained = train(inputs, columns, weights, feedback, self.get_params(), seed, earlier)
        # Attributes change only from here, so that a refused fit leaves an earlier one whole.
        validate_data(self, X, skip_check_array=True)
        self.x_scaling_ = trained.x_scaling
        self.y_scaling_ = trained.y_scaling
        self.committees_ = trained.committees
        self.target_shape_ = targets.shape[1:]
        self.target_names_ = _target_names(y, targets)
        self.n_evaluations_ = trained.evaluations
        self.seed_ = seed
        self.logbook_ = trained.logbook
        self.wild_rows_ = trained.wild_rows
        self.posteriors_ = trained.posteriors
        squares = (self._predicted(inputs).reshape(columns.shape) - columns) ** 2
        self.train_mse_ = float(np.average(squares.mean(axis=1), weights=weights))
        if "interrupt" in trained.stopped_by:
            raise KeyboardInterrupt
        if self.method == "posterior":
            for verdict in (self._draws(each).diagnostics for each in range(columns.shape[1])):
                if not verdict["converged"]:
                    message = f"{verdict['message']} Here, raise max_evaluations."
                    warnings.warn(message, ep.SamplingWarning, stacklevel=2)
        elif trained.generations < _FEWEST_GENERATIONS:
            cheaper = "n_members" if self.method == "auto" else "max_depth or population_size"
            warnings.warn(
                f"The budget ended after {trained.generations} generation(s), before the search "
                f"got far. Raise max_evaluations or max_time, or make generations cheaper with a "
                f"lower {cheaper}.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def predict(self, X: ArrayLike) -> Floats:
        """The committee's predictions, in the target's units."""
        return self._predicted(checked_inputs(self, X))

    def predict_interval(self, X: ArrayLike, coverage: float = 0.9) -> Floats:
        """Central intervals for new measurements, with their two ends along the last axis."""
        require_between("coverage", coverage, 0, 1 - 1e-12)
        ends = self._in_batches(
            checked_inputs(self, X), lambda each, X, _: each.interval(X, coverage), 2
        )
        return np.moveaxis(self.y_scaling_.invert(ends), 0, -1).reshape(-1, *self.target_shape_, 2)

    def log_density(self, X: ArrayLike, y: ArrayLike) -> Floats:
        """The log density of each row's targets, which count as independent given the inputs."""
        inputs = checked_inputs(self, X)
        shape = len(inputs), len(self.committees_)
        require_numbers(y=y)
        targets = check_array(y, ensure_2d=False, input_name="y")
        if targets.reshape(len(targets), -1).shape != shape:
            raise ValueError(f"y must have shape {shape}, but has {targets.shape}.")
        names = _target_names(y, targets)
        if set(names) == set(self.target_names_) and names != self.target_names_:
            raise ValueError(f"y's columns must be in the order {self.target_names_}, as in fit.")
        unit = np.where(self.y_scaling_.unit > 0, self.y_scaling_.unit, 1.0)
        scaled = self.y_scaling_.middle + (targets.reshape(shape) - self.y_scaling_.centre) / unit
        logs = self._in_batches(inputs, lambda each, X, cells: each.log_density(X, scaled[cells]))
        return np.asarray(logs.sum(axis=1) - np.log(unit).sum())

    def _predicted(self, inputs: Floats) -> Floats:
        found = self._in_batches(inputs, lambda each, X, _: each.predict(X))
        return self.y_scaling_.invert(found).reshape(len(inputs), *self.target_shape_)

    def _in_batches(
        self, inputs: Floats, compute: Callable[[Committee, Floats, Any], Floats], *shape: int
    ) -> Floats:
        """`compute` gets a target's committee, some scaled rows, and where in `y` those are."""
        found = np.empty((*shape, len(inputs), len(self.committees_)))
        for first in range(0, len(inputs), ROWS_AT_ONCE):
            rows = slice(first, first + ROWS_AT_ONCE)
            scaled = self.x_scaling_.apply(inputs[rows], "F")
            for target, committee in enumerate(self.committees_):
                found[..., rows, target] = compute(committee, scaled, (rows, target))
        return found

    def _check_settings(self) -> None:
        require_choice("method", self.method, ("auto", "posterior", *zhang_cho.METHODS))
        for name in ("max_evaluations", "max_time"):
            if getattr(self, name) is not None:
                require_positive(name, getattr(self, name))
        if self.n_members is not None:
            require_count("n_members", self.n_members, most=MAX_MEMBERS)
        if not isinstance(self.activations, list | tuple):
            raise ValueError(f"activations must be a list of names, but is {self.activations!r}.")
        defaults = NeuralTreeRegressor()
        unused = [] if self.method in zhang_cho.METHODS else list(zhang_cho.SETTINGS)
        unused += [] if self.method == "auto" else ["warm_start", "n_members"]
        if changed := [name for name in unused if getattr(self, name) != getattr(defaults, name)]:
            message = f"method={self.method!r} ignores {changed}, which are for other methods."
            warnings.warn(message, stacklevel=3)

    def _earlier(self, X: ArrayLike, n_targets: int) -> Trained | None:
        if not (self.warm_start and hasattr(self, "committees_") and self.committees_[0].bags):
            return None
        validate_data(self, X, skip_check_array=True, reset=False)
        if n_targets != len(self.committees_):
            raise ValueError(f"A warm start needs the same {len(self.committees_)} target(s).")
        return Trained(self.x_scaling_, self.y_scaling_, self.wild_rows_, self.committees_)


def _target_names(y: ArrayLike, targets: Floats) -> list[str]:
    if targets.ndim == 1:
        return [str(getattr(y, "name", None) or "y")]
    return list(map(str, getattr(y, "columns", [f"y{place}" for place in range(targets.shape[1])])))
