"""Conventions that the estimators of all plugins share."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evoplug.engine.algorithm import Algorithm
from evoplug.errors import require_count

RandomState = int | np.random.RandomState | np.random.Generator | None

AlgorithmSetting = Algorithm | Mapping[str, Any] | None
"""A whole algorithm, changes for `Algorithm.replace` to make in the default, or the default."""

FLOATS = np.float64, np.float32


def seed_from(random_state: RandomState) -> int:
    """The seed of a fit. None gives a fresh one, and leaves NumPy's global generator alone."""
    if random_state is None:
        random_state = np.random.default_rng()
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(7))
    require_count("random_state", random_state, least=0)
    return int(random_state)


def chosen_algorithm(given: AlgorithmSetting, default: Algorithm) -> Algorithm:
    """The search that an estimator's `algorithm` setting asks for, as a copy that it may change."""
    if isinstance(given, Algorithm):
        return given.replace()
    if given is not None and not isinstance(given, Mapping):
        raise ValueError(
            f"algorithm must be an ep.Algorithm, or a dict of changes to the default such as "
            f"{{'acceptance': 'greedy'}}, but is {given!r:.80}."
        )
    return default.replace(**given) if given else default


def require_numbers(**tables: Any) -> None:
    """Refuse dates, durations and masked values, which convert to misleading numbers."""
    for name, table in tables.items():
        if np.ma.isMaskedArray(table) and np.ma.is_masked(table):
            raise ValueError(f"{name} has masked values. Drop those rows, or fill them.")
        whole = {name: getattr(table, "dtype", None)}
        columns = getattr(getattr(table, "dtypes", None), "items", whole.items)()
        for column, dtype in columns:
            if getattr(dtype, "kind", None) in ("m", "M"):
                raise ValueError(
                    f"{column!r} holds dates or durations. Convert it to numbers in a unit of "
                    f"your choice, or drop it."
                )


def checked_inputs(estimator: Any, X: ArrayLike, allow_nan: bool = False) -> NDArray[Any]:
    """A fitted estimator's inputs as floats, refused as scikit-learn would refuse them."""
    # Its checks take longer than predicting a hundred rows, so a plainly sound array skips them.
    if (
        type(X) is np.ndarray
        and X.dtype == np.float64
        and X.shape[1:] == (getattr(estimator, "n_features_in_", None),)
        and not hasattr(estimator, "feature_names_in_")
        and len(X)
        and np.isfinite(np.einsum("ij->", X))
    ):
        return X
    from sklearn.utils.validation import check_is_fitted, validate_data

    check_is_fitted(estimator)
    require_numbers(X=X)
    finite = "allow-nan" if allow_nan else True
    return np.asarray(
        validate_data(estimator, X, reset=False, dtype=FLOATS, ensure_all_finite=finite)
    )


def checked_weights(sample_weight: ArrayLike | None, n_rows: int) -> NDArray[np.float64]:
    """One weight a row, by default 1."""
    if sample_weight is None:
        return np.ones(n_rows)
    weights = np.array(sample_weight, np.float64)
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight must have one value for each of the {n_rows} rows, but has shape "
            f"{weights.shape}."
        )
    if not (weights.min() >= 0 and 0 < weights.sum() < np.inf):
        raise ValueError("Sample weights must be finite, not negative, and not all zero.")
    return weights
