"""Stepwise selection of a cubic polynomial's terms under BIC."""

import math
from collections.abc import Iterable
from itertools import combinations_with_replacement

import numpy as np

from evoplug.numerics.arrays import Floats
from evoplug.numerics.scaling import Scaling

MOST_ROWS = 4000
_MOST_TERMS = 30
_MOST_FACTORS = 10  # Columns that may enter products.
_LIKELY = 3  # The first columns, which are the shortest lags.

Term = tuple[int, ...]


def has_curvature(X: Floats, y: Floats) -> bool:
    """Whether any power or product of the columns of `X` improves a linear fit to `y`, by BIC.

    Examples
    --------
    >>> X = np.linspace(-1, 1, 50)[:, None]
    >>> has_curvature(X, X[:, 0] ** 2)
    True
    """
    some = slice(None, None, 1 + len(X) // MOST_ROWS)
    return any(len(term) > 1 for term in useful_terms(X[some], y[some], range(X.shape[1])))


def curved_predictions(X: Floats, y: Floats, new: Floats) -> Floats | None:
    """Predictions for the `new` rows by a sparse polynomial of `X` that is fitted to `y`.

    It gives None if it found nothing that a line lacks. So it shows in milliseconds whether a
    search for a nonlinear model is worth its time.

    Examples
    --------
    >>> X = np.linspace(-1, 1, 50)[:, None]
    >>> curved_predictions(X, X[:, 0] ** 2, np.array([[0.5]])).round(2)
    array([0.25])
    """
    some = slice(None, None, 1 + len(X) // MOST_ROWS)
    X, y = X[some], y[some]
    terms = useful_terms(X, y, range(min(X.shape[1], _LIKELY))) if len(X) > 2 else []
    if all(len(term) == 1 for term in terms):
        return None
    scaled = Scaling.to_standard(X, np.ones(len(X))).apply(np.vstack([X, new]))
    design = np.column_stack([scaled[:, term].prod(axis=1) for term in [(), *terms]])
    return np.asarray(design[len(X) :] @ np.linalg.lstsq(design[: len(X)], y)[0])


def useful_terms(
    X: Floats, y: Floats, likely: Iterable[int], most_rows: int | None = None
) -> list[Term]:
    """A column may matter only in a product, so the `likely` ones get that chance too.

    The rows count as no more than `most_rows` observations.
    """
    n_rows = min(len(y), most_rows or len(y))
    X = Scaling.to_standard(X, np.ones(len(X))).apply(X, "F")
    powers = [(column,) * power for power in (1, 2, 3) for column in range(X.shape[1])]
    first = _stepwise(X, y, powers, n_rows)
    factors = list(dict.fromkeys([*(term[0] for term in first), *likely]))[:_MOST_FACTORS]
    products = [t for size in (2, 3) for t in combinations_with_replacement(sorted(factors), size)]
    return _stepwise(X, y, list(dict.fromkeys([*powers[: X.shape[1]], *first, *products])), n_rows)


def _stepwise(X: Floats, y: Floats, terms: list[Term], n_rows: int) -> list[Term]:
    """Add or drop the term that most lowers BIC, with a further price on each column's choice."""
    design = np.column_stack([*(X[:, term].prod(axis=1) for term in terms), y])
    design -= design.mean(axis=0)
    design /= np.linalg.norm(design, axis=0) + 1e-300
    swept = design.T @ design
    uses = np.zeros((len(terms), X.shape[1]))
    for place, term in enumerate(terms):
        uses[place, term] = 1
    inside: list[int] = []
    for _ in range(4 * _MOST_TERMS):
        is_in = np.isin(np.arange(len(terms)), inside)
        counts = uses[inside].sum(axis=0)
        columns = np.where(is_in, uses @ (counts == 1), uses @ (counts == 0))
        prices = math.log(n_rows) + 2 * math.log(X.shape[1]) * columns
        pivots = swept.diagonal()[:-1]
        error = swept[-1, -1]
        allowed = is_in | (pivots > 1e-9) & (len(inside) < min(_MOST_TERMS, n_rows // 4))
        after = error - swept[-1, :-1] ** 2 / np.where(allowed, pivots, np.inf)
        change = n_rows * np.log((after.clip(0) + 1e-10) / (max(error, 0) + 1e-10))
        change = np.where(allowed, change + np.where(is_in, -prices, prices), np.inf)
        if change[best := int(change.argmin())] >= 0:
            break
        _sweep(swept, best)
        inside = [term for term in inside if term != best] if is_in[best] else [*inside, best]
    return [terms[place] for place in inside]


def _sweep(matrix: Floats, pivot: int) -> None:
    """Dempster's sweep, which takes a regressor in, or out again if it was in."""
    column = matrix[pivot].copy()
    height = matrix[pivot, pivot]
    matrix -= np.outer(column, column / height)
    matrix[pivot] = matrix[:, pivot] = column / abs(height)
    matrix[pivot, pivot] = -1 / height
