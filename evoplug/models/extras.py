"""What a model may offer beyond its kind. The core uses an extra only if all of it is there."""

import copy
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from evoplug.models.protocols import DynamicModel, Model
from evoplug.numerics.arrays import Floats

if TYPE_CHECKING:
    import pandas as pd

    from evoplug.sampling.diagnostics import Diagnostics

HALF_PAGE = (4.6, 3.0)


class Picture(NamedTuple):
    """`draw(ax=)` draws on Matplotlib axes of `size` inches, above the `caption`.

    `plot_picture` finds it by `name`. One over 41 inches tall is left out of a report.
    `evoplug.plots.canvas` has the report's colours, and ``labelled(ax, x, y)``, which labels axes
    so that a column's name stays text.
    """

    name: str
    caption: str
    draw: Callable[..., object]
    size: tuple[float, float] = HALF_PAGE


class Front(NamedTuple):
    """The smaller models that `pick` offers, with `rmse` as ``{nodes: training RMSE}``.

    `shown` is the size of the one in the formula. The whole model combines `n_members` such models,
    and has the mean squared training error `train_mse`.

    Examples
    --------
    >>> front = Front({3: 0.5, 7: 0.2}, shown=7, n_members=1, train_mse=0.04)
    """

    rmse: dict[int, float]
    shown: int
    n_members: int
    train_mse: float


class PosteriorSummary(NamedTuple):
    """A posterior, as a report shows it.

    `sizes` has the probability of each size, counted in `unit`, and `inclusion` may have that of
    each input's being used. `diagnostics` are those of an `evoplug.Posterior`.

    Examples
    --------
    >>> summary = PosteriorSummary("terms", {2: 0.9, 3: 0.1}, {"converged": True})
    >>> max(summary.sizes, key=summary.sizes.get)
    2
    """

    unit: str
    sizes: dict[int, float]
    diagnostics: "Diagnostics"
    inclusion: Floats | None = None


class Part(NamedTuple):
    """A fitted `model` inside another, and its `input_names` there.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> ep.Narx(Ridge(), y_lags=2).fit(np.sin(np.arange(30.0))).named_parts()
    [Part(model=Ridge(), input_names=['y[t-1]', 'y[t-2]'])]
    """

    model: Model
    input_names: list[str]


@runtime_checkable
class HasIntervals(Protocol):
    """For a regressor. The commands write its intervals, and test their coverage."""

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Floats:
        """Central intervals for new measurements, with their two ends along a last axis."""


@runtime_checkable
class HasDescription(Protocol):
    """Says how the commands and the report print it."""

    def describe(self) -> str:
        """The fitted model, as it is to be printed."""


@runtime_checkable
class HasFormula(Protocol):
    """Has `to_text`, `to_latex` and `to_sympy`, which may be given other names for the inputs."""

    def to_text(self, input_names: Sequence[str] | None = None) -> Any: ...

    def to_latex(self, input_names: Sequence[str] | None = None) -> Any: ...

    def to_sympy(self, input_names: Sequence[str] | None = None) -> Any: ...


@runtime_checkable
class HasFront(Protocol):
    """Offers smaller models, for ``show --nodes``, a plot, and the score `formula alone`."""

    def size_front(self) -> Front: ...

    def pick(self, nodes: int | None = None) -> Any:
        """A fitted model of the same kind: the best within `nodes`, or else the one shown."""


@runtime_checkable
class HasPictures(Protocol):
    """Draws pictures of its own."""

    def report_pictures(self, rows: "pd.DataFrame | None" = None) -> Iterable[Picture]:
        """Pictures for the report and the notebook. `rows` are data that they may show."""


@runtime_checkable
class HasPosterior(Protocol):
    """Gets a section of the report on its posterior."""

    def posterior_summary(self) -> PosteriorSummary | None:
        """None unless this fit sampled a posterior."""


@runtime_checkable
class HasRelevance(Protocol):
    """Gets a plot of each input's share."""

    @property
    def feature_importances_(self) -> ArrayLike:
        """Each input's share, which is not negative."""


@runtime_checkable
class HasSearchHistory(Protocol):
    """Gets plots of its search."""

    @property
    def logbook_(self) -> Any:
        """The `logbook` of a result of `evoplug.run`, or None."""


@runtime_checkable
class HasCoefficients(Protocol):
    """A linear model, which is printed from `coef_` and `intercept_` if it has no description."""

    @property
    def coef_(self) -> ArrayLike: ...

    @property
    def intercept_(self) -> ArrayLike: ...


@runtime_checkable
class HasInputCount(Protocol):
    """Has `n_features_in_`, as scikit-learn's estimators do."""

    @property
    def n_features_in_(self) -> int: ...


@runtime_checkable
class HasInputNames(Protocol):
    """Has `feature_names_in_`, which label its inputs and are matched to a file's columns."""

    @property
    def feature_names_in_(self) -> Iterable[str]: ...


@runtime_checkable
class HasTargetNames(Protocol):
    """Has `target_names_`, which label its outputs."""

    @property
    def target_names_(self) -> list[str]: ...


@runtime_checkable
class Renamable(Protocol):
    """For a regressor that was fitted on arrays, as in a `Narx`. `RenamingMixin` supplies it."""

    def with_names(self, input_names: Sequence[str], target_names: Sequence[str]) -> Any:
        """A copy that describes and draws itself in these names."""


class RenamingMixin:
    """Makes an estimator `Renamable`, if it keeps its names where scikit-learn does.

    Examples
    --------
    >>> RenamingMixin().with_names(["y[t-1]"], ["y[t]"]).target_names_
    ['y[t]']
    """

    feature_names_in_: Any
    target_names_: list[str]

    def with_names(self, input_names: Sequence[str], target_names: Sequence[str]) -> Self:
        """A copy that describes and draws itself in these names."""
        renamed = copy.copy(self)
        renamed.feature_names_in_ = np.array(input_names, object)
        renamed.target_names_ = list(target_names)
        return renamed


@runtime_checkable
class HasParts(Protocol):
    """Is made of other models. All are described, and the first one's extras are reported."""

    def named_parts(self) -> list[Part]: ...


@runtime_checkable
class HasDynamicIntervals(Protocol):
    """For a dynamic model: intervals around each result, with their ends along a last axis."""

    def predict_interval(
        self, y: Any, u: Any = None, steps: int = 1, coverage: float = 0.9
    ) -> Any: ...

    def simulate_interval(self, y_start: Any, u: Any, coverage: float = 0.9) -> Floats: ...

    def forecast_interval(
        self, y: Any, horizon: int, u: Any = None, coverage: float = 0.9
    ) -> Floats: ...


@runtime_checkable
class HasLags(Protocol):
    """For a dynamic model that reads only the earlier rows in `y_lags_` and `u_lags_`.

    Without it, any row within `history_` is taken to matter, and so are the present inputs.
    """

    @property
    def y_lags_(self) -> list[list[int]]: ...

    @property
    def u_lags_(self) -> list[list[int]]: ...


@runtime_checkable
class HasSeasons(Protocol):
    """For a dynamic model that follows trends and seasons through all the rows that it is given.

    It steps over missing outputs, and is given every earlier row and not only `history_`.
    """

    @property
    def periods_(self) -> list[int]:
        """The rows in each of its seasons, of which it may have none."""


@runtime_checkable
class NeedsInputs(Protocol):
    """For a kind of dynamic model. Given no input, `identify` tries it only if `kinds` names it."""

    @property
    def needs_inputs(self) -> bool:
        """It is read before a fit, and may be a class attribute."""


@runtime_checkable
class HasOutputRange(Protocol):
    """For a dynamic model. Without it, `far_outside` looks only at the inputs."""

    @property
    def output_range_(self) -> tuple[Floats, Floats]:
        """Each output's least value in training, and each one's greatest."""


@runtime_checkable
class HasLinearBaseline(Protocol):
    """For a dynamic model. Without it, a `TunedLinear` is fitted on the same rows."""

    def linear_baseline(self) -> DynamicModel:
        """The linear model, fitted on the same rows, that this one should beat."""
