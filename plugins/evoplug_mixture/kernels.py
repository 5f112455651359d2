"""The compiled pass over rows that serves EM, densities and responsibilities.

A component's log density is linear in a row's features (1, x and the products of x), and its
sufficient statistics are weighted sums of the same features. So each block of rows takes two
matrix products with a softmax between, and no array of all rows by all components is made.

Covariances come as (m, d, d), or as (m, d, 1) if diagonal. Means and features are taken about a
common centre, since squaring far from it would lose precision.
"""

import math

import numpy as np

from evoplug.jit import LOG2_E, exp2, helper, kernel
from evoplug_mixture.mixture import Floats, Ints

_BLOCK = 128
_LOG_2_PI = math.log(2 * math.pi)
_NEGLIGIBLE = (
    -150.0
)  # Responsibilities under 2 to this power would only make slow subnormal numbers.


@kernel
def scan(
    log_weights: Floats, means: Floats, covariances: Floats, centre: Floats,
    X: Floats, row_weights: Floats, order: Ints, bounds: Ints,
    log_density: Floats, log_joint: Floats, counts: Floats, sums: Floats, squares: Floats,
) -> None:  # fmt: skip
    """Fill `log_density`; and `log_joint` and the three statistics, unless they are empty.

    ``order[bounds[p]:bounds[p + 1]]`` are rows with the same values missing.
    """
    m, d = means.shape
    diagonal = covariances.shape[2] == 1
    inverses, log_dets = np.empty(covariances.shape), np.empty(m)
    for i in range(m):
        log_dets[i] = _invert(covariances, i, inverses)
    swept, columns = np.empty(covariances.shape), np.empty(d, np.intp)
    most = 1 + d + (d if diagonal else d * (d + 1) // 2) + 3
    feature_room, table_room = np.empty(most * _BLOCK), np.empty(m * _BLOCK)
    peaks, totals = np.empty(_BLOCK), np.empty(_BLOCK)

    for pattern in range(len(bounds) - 1):
        seen = _observed_first(X, order[bounds[pattern]], columns)
        size = 1 + seen + (seen if diagonal else seen * (seen + 1) // 2)
        size += -size % 4  # Matrix products run faster on whole vectors. The padding stays 0.
        coefficients = np.zeros((m, size))
        statistics, block_statistics = np.zeros((m, size)), np.empty((m, size))
        for i in range(m):
            log_det = log_dets[i] + _unsweep(inverses, i, columns, seen, swept)
            coefficients[i, 0] = log_weights[i] - 0.5 * (log_det + seen * _LOG_2_PI)
            _expand_exponent(means, swept, i, columns, seen, coefficients)

        for start in range(bounds[pattern], bounds[pattern + 1], _BLOCK):
            rows = order[start : min(start + _BLOCK, bounds[pattern + 1])]
            n = len(rows)
            features = feature_room[: size * n].reshape(size, n)
            table = table_room[: m * n].reshape(m, n)
            _load_features(X, centre, rows, columns, seen, diagonal, features)
            np.dot(coefficients, features, table)
            if len(log_joint):
                for lane in range(n):
                    for i in range(m):
                        log_joint[rows[lane], i] = table[i, lane]
            _exponentiate(table, peaks, totals)
            for lane in range(n):
                log_density[rows[lane]] = peaks[lane] + math.log(totals[lane])
            if len(counts):
                # Scaling the features normalises the table at less cost than scaling it would.
                for lane in range(n):
                    totals[lane] = row_weights[rows[lane]] / totals[lane]
                for feature in range(size):
                    for lane in range(n):
                        features[feature, lane] *= totals[lane]
                np.dot(table, features.T, block_statistics)
                for i in range(m):
                    for feature in range(size):
                        statistics[i, feature] += block_statistics[i, feature]
        if len(counts):
            _add_completed(statistics, means, swept, columns, seen, counts, sums, squares)


@kernel
def regress(covariances: Floats, row: Floats, swept: Floats) -> None:
    """Condition on the columns observed in ``row[0]``. See `_unsweep` for what `swept` gets."""
    inverses, columns = np.empty(covariances.shape), np.empty(row.shape[1], np.intp)
    seen = _observed_first(row, 0, columns)
    for i in range(len(covariances)):
        _invert(covariances, i, inverses)
        _unsweep(inverses, i, columns, seen, swept)


@helper
def _observed_first(X: Floats, row: int, columns: Ints) -> int:
    """Put a row's observed columns ahead of its missing ones, and count the former."""
    seen, back = 0, len(columns)
    for column in range(len(columns)):
        if math.isnan(X[row, column]):
            back -= 1
            columns[back] = column
        else:
            columns[seen] = column
            seen += 1
    return seen


@helper
def _pivot(matrices: Floats, i: int, k: int) -> float:
    """Sweep column `k` of matrix `i` in, or out again if it is in. Returns the pivot."""
    d, diagonal = matrices.shape[1], matrices.shape[2] == 1
    pivot: float = matrices[i, k, 0 if diagonal else k]
    if not diagonal:
        inverse = 1.0 / pivot
        for a in range(d):
            if a != k:
                # The matrix must stay exactly symmetric, or errors grow with its condition squared.
                for b in range(d):
                    matrices[i, a, b] -= (matrices[i, k, a] * matrices[i, k, b]) * inverse
        for a in range(d):
            matrices[i, a, k] = matrices[i, k, a] = matrices[i, k, a] / abs(pivot)
    matrices[i, k, 0 if diagonal else k] = -1.0 / pivot
    return pivot


@helper
def _copy(source: Floats, i: int, target: Floats) -> None:
    for a in range(source.shape[1]):
        for b in range(source.shape[2]):
            target[i, a, b] = source[i, a, b]


@helper
def _invert(covariances: Floats, i: int, inverses: Floats) -> float:
    """Write minus the inverse of covariance `i`, and return its log determinant."""
    _copy(covariances, i, inverses)
    for a in range(covariances.shape[2]):
        for b in range(a):
            inverses[i, a, b] = inverses[i, b, a]
    log_det = 0.0
    for k in range(covariances.shape[1]):
        pivot = _pivot(inverses, i, k)
        if not pivot > 0:
            raise ValueError("A covariance matrix of the mixture is not positive definite.")
        log_det += math.log(pivot)
    return log_det


@helper
def _unsweep(inverses: Floats, i: int, columns: Ints, seen: int, swept: Floats) -> float:
    """Sweep the missing columns out, and return the change in the log determinant.

    That leaves minus the observed columns' precision, the slopes of the missing ones on them, and
    the missing ones' conditional covariance, each in its own block.
    """
    _copy(inverses, i, swept)
    change = 0.0
    for position in range(seen, len(columns)):
        change += math.log(-_pivot(swept, i, columns[position]))
    return change


@helper
def _expand_exponent(
    means: Floats, swept: Floats, i: int, columns: Ints, seen: int, coefficients: Floats
) -> None:
    """Add component i's ``-(x - mean)' precision (x - mean) / 2`` as coefficients of features."""
    diagonal, feature = swept.shape[2] == 1, 1 + seen
    for a in range(seen):
        for b in range(a, a + 1 if diagonal else seen):
            term = swept[i, columns[a], 0 if diagonal else columns[b]] * (0.5 if a == b else 1.0)
            mean_a, mean_b = means[i, columns[a]], means[i, columns[b]]
            coefficients[i, 0] += term * mean_a * mean_b
            coefficients[i, 1 + a] -= term * mean_b
            coefficients[i, 1 + b] -= term * mean_a
            coefficients[i, feature] = term
            feature += 1


@helper
def _load_features(
    X: Floats,
    centre: Floats,
    rows: Ints,
    columns: Ints,
    seen: int,
    diagonal: bool,
    features: Floats,
) -> None:
    for lane in range(len(rows)):
        features[0, lane] = 1.0
        for a in range(seen):
            features[1 + a, lane] = X[rows[lane], columns[a]] - centre[columns[a]]
    feature = 1 + seen
    for a in range(seen):
        for b in range(a, a + 1 if diagonal else seen):
            for lane in range(len(rows)):
                features[feature, lane] = features[1 + a, lane] * features[1 + b, lane]
            feature += 1
    for padding in range(feature, len(features)):
        for lane in range(len(rows)):
            features[padding, lane] = 0.0


@helper
def _exponentiate(table: Floats, peaks: Floats, totals: Floats) -> None:
    """Replace each column by exp(value - its peak), and record the peaks and the columns' sums."""
    m, n = table.shape
    for lane in range(n):
        peaks[lane], totals[lane] = -np.inf, 0.0
    for i in range(m):
        for lane in range(n):
            # Adding 0 stops this compiling to a masked store, which AMD processors run slowly.
            peaks[lane] = (table[i, lane] if table[i, lane] > peaks[lane] else peaks[lane]) + 0.0
    for i in range(m):
        for lane in range(n):
            below = (table[i, lane] - peaks[lane]) * LOG2_E
            table[i, lane] = _NEGLIGIBLE if below < _NEGLIGIBLE else below
        for lane in range(n):  # Short loops overlap better in the processor than one long one.
            table[i, lane] = exp2(table[i, lane])
        for lane in range(n):
            totals[lane] += table[i, lane]


@helper
def _add_completed(
    statistics: Floats, means: Floats, swept: Floats, columns: Ints, seen: int,
    counts: Floats, sums: Floats, squares: Floats,
) -> None:  # fmt: skip
    """Add one pattern's statistics, with each missing value replaced by its expectation."""
    d, diagonal = len(columns), swept.shape[2] == 1
    # Moments of (1, observed, missing). A missing value is linear in the first two, plus noise.
    moments, line = np.empty((1 + d, 1 + d)), np.empty(1 + seen)
    for i in range(len(statistics)):
        counts[i] += statistics[i, 0]
        if diagonal:
            for a in range(d):
                k = columns[a]
                if a < seen:
                    sums[i, k] += statistics[i, 1 + a]
                    squares[i, k, 0] += statistics[i, 1 + seen + a]
                else:
                    sums[i, k] += statistics[i, 0] * means[i, k]
                    squares[i, k, 0] += statistics[i, 0] * (means[i, k] ** 2 + swept[i, k, 0])
            continue
        feature = 0
        for a in range(1 + seen):
            for b in range(a, 1 + seen):
                moments[a, b] = moments[b, a] = statistics[i, feature]
                feature += 1
        for a in range(seen, d):
            k = columns[a]
            line[0] = means[i, k]
            for b in range(seen):
                line[1 + b] = swept[i, k, columns[b]]
                line[0] -= line[1 + b] * means[i, columns[b]]
            for b in range(2 + a):
                total = statistics[i, 0] * swept[i, k, columns[b - 1]] if b > seen else 0.0
                for c in range(1 + seen):
                    total += line[c] * moments[b, c]
                moments[1 + a, b] = moments[b, 1 + a] = total
        for a in range(d):
            sums[i, columns[a]] += moments[0, 1 + a]
            for b in range(d):
                squares[i, columns[a], columns[b]] += moments[1 + a, 1 + b]
