"""What a codec reads from a file, checked as it is read."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

# These describe the run and not the model. A file must not hold code, or say where to write.
_UNSAVED_SETTINGS = frozenset({"algorithm", "checkpoint", "n_jobs", "progress"})


@dataclass(frozen=True)
class Fields:
    """The values that a codec's `encode` gave, and the `version` of the codec that gave them.

    A file may hold anything, so each method says what it expects, and raises if that is not so.

    Examples
    --------
    >>> Fields({"slope": np.ones(2)}).array("slope", np.float64, None)
    array([1., 1.])
    """

    values: Mapping[str, Any]
    version: int = 1

    def get(self, name: str, *kinds: type | None) -> Any:
        """A value of one of these types; None among them allows None."""
        return _checked(name, self.values[name], kinds)

    def list(self, name: str, *kinds: type | None, length: int | None = None) -> list[Any]:
        """A list of values of these types."""
        items = self.get(name, list)
        if length not in (None, len(items)):
            raise ValueError(f"{name} has {len(items)} entries and not {length}")
        return [_checked(name, item, kinds) for item in items]

    def array(self, name: str, dtype: DTypeLike, *shape: int | None) -> NDArray[Any]:
        """A finite array of this type and shape, in which None allows any length."""
        array: NDArray[Any] = self.get(name, np.ndarray)
        fits = array.ndim == len(shape) and all(
            wanted in (None, size) for wanted, size in zip(shape, array.shape, strict=True)
        )
        if array.dtype != dtype or not fits or not np.isfinite(array).all():
            raise ValueError(f"{name} is not a finite {np.dtype(dtype)} array of shape {shape}")
        return array

    def estimator(self, kind: type) -> Any:
        """A `kind` with the settings and input columns that `estimator_fields` gave."""
        settings = self.get("settings", dict)
        defaults = kind().get_params(deep=False)
        for name, value in settings.items():
            if name not in defaults or name in _UNSAVED_SETTINGS:
                raise ValueError(f"this release's {kind.__name__} has no setting {name!r}")
            if isinstance(value, np.ndarray) and isinstance(defaults[name], bool | str):
                raise TypeError(f"the setting {name} holds an array")
        estimator = kind(**settings)
        estimator.n_features_in_ = n_inputs = self.get("n_inputs", int)
        if n_inputs < 1:
            raise ValueError("the model has no inputs")
        if self.get("input_names", list, None) is not None:
            names = self.list("input_names", str, length=n_inputs)
            estimator.feature_names_in_ = np.array(names, object)
        return estimator


def estimator_fields(estimator: Any) -> dict[str, Any]:
    """What any fitted scikit-learn `estimator` has to save: its settings and input columns.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> estimator_fields(Ridge().fit([[0], [1]], [0, 1]))["n_inputs"]
    1
    """
    if not hasattr(estimator, "n_features_in_"):
        raise ValueError(f"This {type(estimator).__name__} is not fitted. Fit it, then save it.")
    settings = estimator.get_params(deep=False)
    if isinstance(settings.get("random_state"), np.random.Generator | np.random.RandomState):
        settings["random_state"] = getattr(estimator, "seed_", None)
    if isinstance(settings.get("flags"), np.ndarray):
        settings["flags"] = settings["flags"].tolist()
    names = getattr(estimator, "feature_names_in_", None)
    return {
        "settings": {name: settings[name] for name in settings if name not in _UNSAVED_SETTINGS},
        "n_inputs": int(estimator.n_features_in_),
        "input_names": None if names is None else list(map(str, names)),
    }


def _checked(name: str, value: Any, kinds: tuple[type | None, ...]) -> Any:
    if not isinstance(value, tuple(kind or type(None) for kind in kinds)):
        raise TypeError(f"{name} holds a {type(value).__name__}")
    return value
