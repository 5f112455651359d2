"""The three kinds of model, and how the core asks whether a model follows a protocol."""

from collections.abc import Callable
from functools import cache
from typing import Any, Protocol, TypeGuard, TypeVar, runtime_checkable

from numpy.typing import ArrayLike

Wanted = TypeVar("Wanted")

Horizon = int | str
"""How many steps ahead a prediction is, or ``"free"`` for a run on the model's own outputs."""


@runtime_checkable
class Model(Protocol):
    """Has scikit-learn's settings, as any subclass of `BaseEstimator` does."""

    def get_params(self, deep: bool = True) -> dict[str, Any]: ...

    def set_params(self, **settings: Any) -> Any: ...


@runtime_checkable
class Regressor(Model, Protocol):
    """Predicts a target from the same row's inputs. `X` is a DataFrame or a 2-D array."""

    def fit(self, X: Any, y: Any) -> Any: ...

    def predict(self, X: Any) -> ArrayLike:
        """One value for each row, or one row of them if there are several targets."""


@runtime_checkable
class Density(Model, Protocol):
    """The joint density of a table's columns."""

    def fit(self, X: Any) -> Any: ...

    def score_samples(self, X: Any) -> ArrayLike:
        """The natural logarithm of the density at each row."""


@runtime_checkable
class DynamicModel(Model, Protocol):
    """Predicts outputs `y` from their past, and from the present and past of inputs `u`.

    Both have a row for each time, NaN marks a gap, and `u` is None if there is no input. `fit` and
    `predict` also take lists of recordings, which `evoplug.series.Record` reads. Results have the
    form of `y`. A run that blows up raises `DivergenceError`, or holds values that are not finite.
    """

    def fit(self, y: Any, u: Any = None) -> Any: ...

    def predict(self, y: Any, u: Any = None, steps: int = 1) -> Any:
        """Each row from outputs at least `steps` rows old; NaN where there are too few."""

    def simulate(self, y_start: Any, u: Any) -> Any:
        """A free run that is as long as `u`, and begins with `y_start`."""

    def forecast(self, y: Any, horizon: int, u: Any = None) -> Any:
        """The `horizon` rows after `y`. `u` starts with `y`, and goes on with planned inputs."""

    @property
    def history_(self) -> int:
        """How many measured rows it takes to start."""

    @property
    def horizon_(self) -> Horizon:
        """The horizon whose error was fitted."""

    @property
    def output_names_(self) -> list[str]: ...

    @property
    def input_names_(self) -> list[str]: ...


def supports(model: object, protocol: Callable[..., Wanted]) -> TypeGuard[Wanted]:
    """Whether `model` has every member of `protocol` now.

    From Python 3.12, `isinstance` also counts a property that raises `AttributeError`, which is
    how scikit-learn says that a model lacks something. This does not.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> supports(Ridge(), Regressor), supports(Ridge(), HasIntervals)
    (True, False)
    """
    return all(hasattr(model, name) for name in members_of(protocol))


@cache
def members_of(protocol: Callable[..., object]) -> tuple[str, ...]:
    return tuple(name for name in dir(protocol) if not name.startswith("_"))
