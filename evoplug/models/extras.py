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
    """`draw(ax=)` draws on Matplotlib axes of `size` inches. `plot_picture` finds it by `name`."""

    name: str
    caption: str
    draw: Callable[..., object]
    size: tuple[float, float] = HALF_PAGE


class Front(NamedTuple):
    """The smaller models that `pick` offers, as ``{nodes: training RMSE}``.

    `shown` is the size of the one in the formula. The whole model combines `n_members` such
    models, and has the mean squared training error `train_mse`.
    """

    rmse: dict[int, float]
    shown: int
    n_members: int
    train_mse: float


class PosteriorSummary(NamedTuple):
    """The probability of each size, counted in `unit`, and perhaps that each input is used."""

    unit: str
    sizes: dict[int, float]
    diagnostics: "Diagnostics"
    inclusion: Floats | None = None


class Part(NamedTuple):
    """A fitted model, and what its inputs are called."""

    model: Model
    input_names: list[str]


@runtime_checkable
class HasIntervals(Protocol):
    """For a regressor."""

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Floats:
        """Central intervals for new measurements, with their two ends along a last axis."""


@runtime_checkable
class HasDescription(Protocol):
    def describe(self) -> str:
        """The fitted model, as it is to be printed."""


@runtime_checkable
class HasFormula(Protocol):
    """Writes itself out, in the inputs' own names unless it is given others."""

    def to_text(self, input_names: Sequence[str] | None = None) -> Any: ...

    def to_latex(self, input_names: Sequence[str] | None = None) -> Any: ...

    def to_sympy(self, input_names: Sequence[str] | None = None) -> Any: ...


@runtime_checkable
class HasFront(Protocol):
    """Offers smaller models, which trade accuracy for size."""

    def size_front(self) -> Front: ...

    def pick(self, nodes: int | None = None) -> Any:
        """A fitted model of the same kind: the best within `nodes`, or else the one shown."""


@runtime_checkable
class HasPictures(Protocol):
    def report_pictures(self, rows: "pd.DataFrame | None" = None) -> Iterable[Picture]:
        """Pictures for the report and the notebook. `rows` are data that they may show."""


@runtime_checkable
class HasPosterior(Protocol):
    def posterior_summary(self) -> PosteriorSummary | None:
        """None unless this fit sampled a posterior."""


@runtime_checkable
class HasRelevance(Protocol):
    @property
    def feature_importances_(self) -> ArrayLike:
        """Each input's share, which is not negative."""


@runtime_checkable
class HasSearchHistory(Protocol):
    @property
    def logbook_(self) -> Any:
        """The `logbook` of a result of `evoplug.run`, or None."""


@runtime_checkable
class HasCoefficients(Protocol):
    """A linear model, which is printed from these if it has no description."""

    @property
    def coef_(self) -> ArrayLike: ...

    @property
    def intercept_(self) -> ArrayLike: ...


@runtime_checkable
class HasInputCount(Protocol):
    @property
    def n_features_in_(self) -> int: ...


@runtime_checkable
class HasInputNames(Protocol):
    @property
    def feature_names_in_(self) -> Iterable[str]: ...


@runtime_checkable
class HasTargetNames(Protocol):
    @property
    def target_names_(self) -> list[str]: ...


@runtime_checkable
class Renamable(Protocol):
    """For a regressor that was fitted on arrays, as in a `Narx`. `RenamingMixin` supplies it."""

    def with_names(self, input_names: Sequence[str], target_names: Sequence[str]) -> Any:
        """A copy that describes and draws itself in these names."""


class RenamingMixin:
    """Makes an estimator `Renamable`, if it keeps its names where scikit-learn does."""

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
    """For a dynamic model that reads only these earlier rows of each output and each input."""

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
class HasOutputRange(Protocol):
    @property
    def output_range_(self) -> tuple[Floats, Floats]:
        """Each output's least value in training, and each one's greatest."""


@runtime_checkable
class HasLinearBaseline(Protocol):
    def linear_baseline(self) -> DynamicModel:
        """The linear model, fitted on the same rows, that this one should beat."""
