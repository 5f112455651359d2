"""A formula short enough to read that comes close to another model's predictions.

Fitted to a committee and not to the noisy target, it keeps much of the committee's accuracy.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from evoplug.numerics.arrays import Floats
from evoplug_neural_tree.formula.finishing import conventional, with_fewest_digits
from evoplug_neural_tree.formula.kernels.codes import ABS, ABSOLUTE, EXP, LOG, TANH
from evoplug_neural_tree.formula.language.algebra import simplified
from evoplug_neural_tree.formula.language.expression import Factor, Program, Sum, Term
from evoplug_neural_tree.formula.language.printing import as_python, is_readable
from evoplug_neural_tree.formula.origins import about, origins_of
from evoplug_neural_tree.formula.search.data import FormulaData

_ROWS = 800
_MADE_UP = 8  # Rows for each real one.
_MOST_INPUTS = 20
_MOST_CURVED = 8  # Inputs, the most relevant, that may enter through a function.
_FAR_FROM_ZERO = 30  # Standard deviations.
_MOST_FACTORS = 3
_JITTER = 0.3  # Of the difference between two rows.
_NUMBER_LENGTH = 9  # Characters, with a sign and a product's star.
_LEAST_GAIN = 0.002  # Of the noise's variance, for a term to be worth its place.
_OUTDONE = 0.5  # A term goes if it is worth less than this share of the newest.
_COLLINEAR = 1e-7
_MOST_ADDED = 30
_STEPS = 6


def rows_to_match(X: Floats) -> Floats:
    """Some of the rows, which are in random order, and made-up rows near them if they are few.

    Those keep the inputs' correlations, and take only values that each input has had.
    """
    if len(X) >= _ROWS:
        return X[:_ROWS]
    rng = np.random.default_rng(0)
    count = min(_ROWS - len(X), _MADE_UP * len(X))
    own, first, second = X[rng.integers(len(X), size=(3, count))]
    moved = own + _JITTER * (first - second)
    for column, values in zip(moved.T, X.T, strict=True):
        levels = np.unique(values)
        column[:] = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, column)]
    return np.vstack([X, moved])


def _curves(column: int, values: Floats) -> Iterator[Factor]:
    def line(slope: float, offset: float = 0.0) -> Sum:
        return simplified((Term((), offset), Term((Factor(column),), slope)))

    low, *centres, high = np.quantile(values, [0, 0.15, 0.35, 0.5, 0.65, 0.85, 1]).tolist()
    spread = float(values.std())
    if low > 0.1 * centres[2] > 0:  # Nearer to 0, a new row could leave their domain.
        yield from (Factor(LOG, line(1.0)), Factor(column, (), -1.0))
    if low >= 0:
        yield Factor(column, (), 0.5)
        yield from (Factor(EXP, line(-rate / spread)) for rate in (1.0, 4.0))
    for centre in dict.fromkeys(centres):
        yield Factor(TANH, line(1.5 / spread, -1.5 * centre / spread))
        if low < centre < high:
            yield Factor(ABS, line(1.0, -centre))


def summaries(
    X: Floats, predictions: Floats, relevance: Floats, noise: float, names: Sequence[str]
) -> list[Sum]:
    """Ever longer formulas, up to a readable length. `noise` is the model's own typical error.

    Each adds the term that removes most error for its length: an input or a curve in one input,
    perhaps times an input or an earlier term.
    """
    origins = origins_of(X, _FAR_FROM_ZERO)
    X = X - origins
    data = FormulaData.of(X, predictions, np.ones(len(X)))
    varying = [int(column) for column in np.argsort(-relevance) if np.ptp(X[:, column]) > 0]
    inputs = [Factor(column) for column in varying[:_MOST_INPUTS]]
    # Any function of an input with two values, such as a category's, is a line.
    graded = [column for column in varying[:_MOST_INPUTS] if len(np.unique(X[:, column])) > 2]
    curves = [curve for c in graded[:_MOST_CURVED] for curve in _curves(c, X[:, c])]
    formulas: dict[int, Sum] = {}
    failures = 0

    def write(terms: Sum) -> str:
        return as_python(about(terms, origins), names, 3)

    for terms in _forward_selection(data, inputs, curves, noise, write):
        program = Program(conventional(simplified(terms, data.positive)))
        fitted = data.fit(program, ABSOLUTE, _STEPS, 0.5).values.tolist()
        allowed = _LEAST_GAIN * len(X) * noise**2
        rounded = with_fewest_digits(program.with_values(fitted), ABSOLUTE, data, allowed)
        rounded = about(rounded, origins)
        if not formulas or is_readable(rounded, names):
            formulas = {count: old for count, old in formulas.items() if count < len(rounded)}
            formulas[len(rounded)] = rounded
        elif (failures := failures + 1) > 1:
            break
    return list(formulas.values())


def _forward_selection(
    data: FormulaData, inputs: list[Factor], curves: list[Factor], noise: float,
    write: Callable[[Sum], str],
) -> Iterator[Sum]:  # fmt: skip
    n_rows = len(data.y)
    factors = inputs + curves
    yield (Term((), float(data.y.mean())),)
    if not (factors and np.ptp(data.y) > 0):
        return
    table = np.array([data.predictions(Program((Term((f,)),))) for f in factors])
    sizes = np.abs(table).max(axis=1)
    table = np.nan_to_num(table / sizes[:, None]).T
    squares = table**2
    lengths = np.array([len(write((Term((factor,), 1.0, True),))) + 1 for factor in factors])
    stems: list[tuple[int, ...]] = [(), *((place,) for place in range(len(inputs[:_MOST_CURVED])))]
    chosen: list[tuple[int, ...]] = [()]
    explained: dict[tuple[int, ...], Floats] = {}  # Of each candidate's squared length.
    basis = np.full((n_rows, 1), n_rows**-0.5)
    for _ in range(_MOST_ADDED):
        residuals = data.y - basis @ (basis.T @ data.y)
        offers = []
        for stem in stems:
            line = table[:, stem].prod(axis=1)
            fresh = basis[:, -1:] if stem in explained else basis
            explained[stem] = explained.get(stem, 0.0) + (((fresh.T * line) @ table) ** 2).sum(
                axis=0
            )
            whole = line**2 @ squares
            new = whole - explained[stem]
            gains = ((line * residuals) @ table) ** 2 / np.where(
                new > _COLLINEAR * whole, new, np.inf
            )
            merits = gains / (_NUMBER_LENGTH + lengths + lengths[list(stem)].sum())
            best = int(merits.argmax())
            offers.append((merits[best], gains[best], (*stem, best)))
        _, gain, places = max(offers)
        if not gain > _LEAST_GAIN * n_rows * noise**2:
            return
        chosen.append(places)
        if len(places) < _MOST_FACTORS and places not in stems:
            stems.append(places)
        design = np.column_stack([table[:, term].prod(axis=1) for term in chosen])
        basis, coefficients, losses = _least_squares(design, data.y)
        while len(chosen) > 2 and losses[weakest := 1 + int(losses[1:].argmin())] < _OUTDONE * gain:
            del chosen[weakest]
            design = np.delete(design, weakest, axis=1)
            basis, coefficients, losses = _least_squares(design, data.y)
            explained.clear()
        yield tuple(
            Term(tuple(factors[place] for place in term), float(value / sizes[list(term)].prod()))
            for term, value in zip(chosen, coefficients, strict=True)
        )


def _least_squares(design: Floats, y: Floats) -> tuple[Floats, Floats, Floats]:
    """An orthonormal basis, the coefficients, and the squared error that each one's loss adds."""
    basis, triangle = np.linalg.qr(design)
    inverse = np.linalg.inv(triangle)
    coefficients = inverse @ (basis.T @ y)
    return basis, coefficients, coefficients**2 / (inverse**2).sum(axis=1)
