"""The compiled pass over rows that serves EM, densities and responsibilities.

A component's log density is linear in a row's features (1, x and the products of x), and its
sufficient statistics are weighted sums of the same features. So each block of rows takes two
matrix products with a softmax between, and no array of all rows by all components is made.

Covariances come as (m, d, d), or as (m, d, 1) if diagonal. Within the pass components come last, as
in `conditional_covariance`. Means and features are taken about a common centre, since squaring far
from it would lose precision.
"""

import math

import numpy as np

from evoplug.jit import LOG2_E, exp2, helper, kernel
from evoplug.numerics.arrays import Floats, Indices
from evoplug_mixture.kernels.conditional_covariance import inverted, unsweep
from evoplug_mixture.kernels.products import TILE_FEATURES, fill_statistics, fill_table

# How many of its own standard deviations a component may lie from the centre. Rounding costs a
# log density about 1e-16 of this squared.
MAX_SEPARATION = 1e7

_BLOCK = 192  # Rows whose features and log densities stay in the processor's cache together.
_LINE = 8  # Numbers in a line of that cache.
_LEAST_WEIGHT = 1e-300  # Keeps the log of an empty component's weight finite.
_LOG_2_PI = math.log(2 * math.pi)
_NEGLIGIBLE = -150.0  # Responsibilities under 2 to this power would only be slow subnormals.
_TOO_FAR = (
    f"A component lies over {MAX_SEPARATION:g} of its standard deviations from the mixture's mean, "
    f"where densities lose their precision. Widen it, or model it apart."
)


@kernel
def scan(
    weights: Floats, means: Floats, covariances: Floats, centre: Floats,
    X: Floats, row_weights: Floats, order: Indices, bounds: Indices,
    log_density: Floats, log_shares: Floats, counts: Floats, sums: Floats, squares: Floats,
) -> None:  # fmt: skip
    """Fill the log densities, log responsibilities and three statistics, unless they are empty.

    ``order[bounds[p]:bounds[p + 1]]`` are rows with the same values missing.
    """
    m, d, width = covariances.shape
    _check_separation(weights, means, covariances)
    inverses, whole_log_dets = inverted(covariances)
    swept = np.empty((d, width, m))
    scratch = np.empty((d + 1, m))
    columns = np.empty(d, np.intp)
    offsets = np.empty((d, m))
    log_weights = np.empty(m)
    log_dets = np.empty(m)
    for i in range(m):
        log_weights[i] = math.log(max(weights[i], _LEAST_WEIGHT))
    most_features = 1 + d + (d if width == 1 else d * (d + 1) // 2) + TILE_FEATURES
    feature_buffer = _aligned(most_features * _BLOCK)
    table_buffer = _aligned(m * _BLOCK)
    peaks = _aligned(_BLOCK)
    totals = _aligned(_BLOCK)
    linear_buffer = np.empty((3, most_features, m))
    moments = np.empty((1 + d, 1 + d if width > 1 else 0, len(counts)))
    gathered = np.zeros((1 + d, 1 + d if width > 1 else 2, len(counts)))

    for pattern in range(len(bounds) - 1):
        seen = _observed_first(X, order[bounds[pattern]], columns)
        size = 1 + seen + (seen if width == 1 else seen * (seen + 1) // 2)
        size += -size % TILE_FEATURES  # The padding stays 0.
        coefficients = linear_buffer[0][:size]
        statistics = linear_buffer[1][:size]
        block_statistics = linear_buffer[2][:size]
        for i in range(m):
            log_dets[i] = whole_log_dets[i]
            for a in range(d):
                offsets[a, i] = means[i, columns[a]] - centre[columns[a]]
        unsweep(inverses, columns, seen, swept, log_dets, scratch)
        _expand_exponent(offsets, swept, seen, coefficients)
        for i in range(m):
            coefficients[0, i] += log_weights[i] - 0.5 * (log_dets[i] + seen * _LOG_2_PI)

        for start in range(bounds[pattern], bounds[pattern + 1], _BLOCK):
            rows = order[start : min(start + _BLOCK, bounds[pattern + 1])]
            n = len(rows)
            features = feature_buffer[: size * n].reshape(size, n)
            table = table_buffer[: m * n].reshape(m, n)
            _load_features(X, centre, rows, columns, seen, width == 1, features)
            fill_table(coefficients, features, table)
            for lane in range(n if len(log_shares) else 0):
                for i in range(m):
                    log_shares[rows[lane], i] = table[i, lane]
            _exponentiate(table, peaks, totals)
            for lane in range(n if len(log_density) else 0):
                row = rows[lane]
                log_total = math.log(totals[lane])
                log_density[row] = peaks[lane] + log_total
                # Not by the log density, whose rounding far from the data exceeds the differences.
                for i in range(m if len(log_shares) else 0):
                    log_shares[row, i] = (log_shares[row, i] - peaks[lane]) - log_total
            if len(counts):
                # Scaling the features normalises the table at less cost than scaling it would.
                for lane in range(n):
                    totals[lane] = row_weights[rows[lane]] / totals[lane]
                for feature in range(size):
                    for lane in range(n):
                        features[feature, lane] *= totals[lane]
                is_first = start == bounds[pattern]
                fill_statistics(features, table, statistics if is_first else block_statistics)
                for feature in range(0 if is_first else size):
                    for i in range(m):
                        statistics[feature, i] += block_statistics[feature, i]
        if len(counts) and width == 1:
            _gather_diagonal(statistics, offsets, swept, columns, seen, gathered)
        elif len(counts):
            _complete(statistics, offsets, swept, seen, scratch, moments)
            _gather_full(moments, columns, gathered)
    _add_gathered(gathered, counts, sums, squares)


@helper
def _aligned(count: int) -> Floats:
    """Space that starts on a cache line, since a vector that straddles two loads slowly."""
    space = np.empty(count + _LINE)
    first = -(np.intp(space.ctypes.data) // space.itemsize) % _LINE
    return space[first : first + count]


@helper
def _check_separation(weights: Floats, means: Floats, covariances: Floats) -> None:
    m, d, width = covariances.shape
    for a in range(d):
        middle = 0.0
        for i in range(m):
            middle += weights[i] * means[i, a]
        for i in range(m):
            if (means[i, a] - middle) ** 2 > MAX_SEPARATION**2 * covariances[i, a, a % width]:
                raise ValueError(_TOO_FAR)


@helper
def _observed_first(X: Floats, row: int, columns: Indices) -> int:
    """Put a row's observed columns ahead of its missing ones, and count the former."""
    seen = 0
    back = len(columns)
    for column in range(len(columns)):
        if math.isnan(X[row, column]):
            back -= 1
            columns[back] = column
        else:
            columns[seen] = column
            seen += 1
    return seen


@helper
def _expand_exponent(offsets: Floats, swept: Floats, seen: int, coefficients: Floats) -> None:
    """Write each ``-(x - mean)' precision (x - mean) / 2`` as coefficients of the features."""
    _, width, m = swept.shape
    for feature in range(len(coefficients)):
        for i in range(m):
            coefficients[feature, i] = 0.0
    feature = 1 + seen
    for a in range(seen):
        for b in range(a, a + 1 if width == 1 else seen):
            share = 0.5 if a == b else 1.0
            cell = 0 if width == 1 else b
            for i in range(m):
                coefficients[feature, i] = term = share * swept[a, cell, i]
                coefficients[1 + a, i] -= term * offsets[b, i]
            for i in range(m):
                coefficients[1 + b, i] -= share * swept[a, cell, i] * offsets[a, i]
            feature += 1
        for i in range(m):
            coefficients[0, i] -= 0.5 * coefficients[1 + a, i] * offsets[a, i]


@helper
def _load_features(
    X: Floats,
    centre: Floats,
    rows: Indices,
    columns: Indices,
    seen: int,
    diagonal: bool,
    features: Floats,
) -> None:
    for lane in range(len(rows)):
        features[0, lane] = 1.0
    for a in range(seen):
        column = columns[a]
        middle = centre[column]
        for lane in range(len(rows)):  # An unsigned index needs no test for counting from the end.
            features[1 + a, lane] = X[np.uintp(rows[lane]), column] - middle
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
        peaks[lane] = -np.inf
        totals[lane] = 0.0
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
def _gather_diagonal(
    statistics: Floats,
    offsets: Floats,
    swept: Floats,
    columns: Indices,
    seen: int,
    gathered: Floats,
) -> None:
    """Add one pattern's count, and each column's sums of x and of its square."""
    m = statistics.shape[1]
    for i in range(m):
        gathered[0, 0, i] += statistics[0, i]
    for a in range(seen):
        for i in range(m):
            gathered[1 + columns[a], 0, i] += statistics[1 + a, i]
            gathered[1 + columns[a], 1, i] += statistics[1 + seen + a, i]
    for a in range(seen, len(columns)):
        for i in range(m):
            count = statistics[0, i]
            mean = offsets[a, i]
            gathered[1 + columns[a], 0, i] += count * mean
            gathered[1 + columns[a], 1, i] += count * (mean**2 + swept[a, 0, i])


@helper
def _complete(
    statistics: Floats, offsets: Floats, swept: Floats, seen: int, line: Floats, moments: Floats
) -> None:
    """The expected moments of (1, observed, missing), as a lower triangle.

    A missing value is linear in the first two, plus noise. `line` is space for its coefficients.
    """
    d, m = offsets.shape
    feature = 0
    for a in range(1 + seen):
        for b in range(a, 1 + seen):
            for i in range(m):
                moments[b, a, i] = statistics[feature, i]
            feature += 1
    for a in range(seen, d):
        for i in range(m):
            line[0, i] = offsets[a, i]
        for b in range(seen):
            for i in range(m):
                line[1 + b, i] = swept[b, a, i]
                line[0, i] -= swept[b, a, i] * offsets[b, i]
        for b in range(2 + a):
            for i in range(m):
                moments[1 + a, b, i] = statistics[0, i] * swept[b - 1, a, i] if b > seen else 0.0
            for c in range(1 + seen):
                first = max(b, c)
                second = min(b, c)
                for i in range(m):
                    moments[1 + a, b, i] += line[c, i] * moments[first, second, i]


@helper
def _gather_full(moments: Floats, columns: Indices, gathered: Floats) -> None:
    """Add `moments` to the lower triangle of `gathered`, which is in the columns' own order."""
    for a in range(len(moments)):
        for b in range(a + 1):
            row = 1 + columns[a - 1] if a else 0
            column = 1 + columns[b - 1] if b else 0
            first = max(row, column)
            second = min(row, column)
            for i in range(moments.shape[2]):
                gathered[first, second, i] += moments[a, b, i]


@helper
def _add_gathered(gathered: Floats, counts: Floats, sums: Floats, squares: Floats) -> None:
    m, d, width = squares.shape
    for i in range(m):
        counts[i] += gathered[0, 0, i]
        for a in range(d):
            sums[i, a] += gathered[1 + a, 0, i]
            for b in range(width):
                squares[i, a, b] += gathered[1 + max(a, b), 1 + min(a, b), i]
