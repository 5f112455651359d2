"""The two matrix products of a pass over rows, whose matrices are small and have rows last.

BLAS spends much of its time on copying matrices so small. These loops work on tiles of four
features by three components, whose twelve numbers stay in the processor's registers. Components
that fill no tile are taken one at a time.
"""

import numpy as np

from evoplug.jit import helper, summing
from evoplug.numerics.arrays import Floats

Three = tuple[float, float, float]

TILE_FEATURES = 4
_TILE_COMPONENTS = 3

# Outside these bounds BLAS is quicker.
_FEWEST_ROWS = 32
_MOST_FEATURES = 160


@helper
def fill_table(coefficients: Floats, features: Floats, table: Floats) -> None:
    """Set `table` to ``coefficients.T @ features``. The features must fill whole tiles."""
    size, m = coefficients.shape
    n = features.shape[1]
    if n < _FEWEST_ROWS or size > _MOST_FEATURES:
        np.dot(coefficients.T, features, table)
        return
    tiled = m - m % _TILE_COMPONENTS
    for i in range(0, tiled, _TILE_COMPONENTS):
        for lane in range(n):
            table[i, lane] = table[i + 1, lane] = table[i + 2, lane] = 0.0
        for f in range(0, size, TILE_FEATURES):
            a = _three(coefficients, f, i)
            b = _three(coefficients, f + 1, i)
            c = _three(coefficients, f + 2, i)
            d = _three(coefficients, f + 3, i)
            for lane in range(n):
                sums = table[i, lane], table[i + 1, lane], table[i + 2, lane]
                sums = _plus_multiple(sums, features[f, lane], a)
                sums = _plus_multiple(sums, features[f + 1, lane], b)
                sums = _plus_multiple(sums, features[f + 2, lane], c)
                sums = _plus_multiple(sums, features[f + 3, lane], d)
                table[i, lane], table[i + 1, lane], table[i + 2, lane] = sums
    for i in range(tiled, m):
        for lane in range(n):
            table[i, lane] = 0.0
        for f in range(0, size, TILE_FEATURES):
            w, x = coefficients[f, i], coefficients[f + 1, i]
            y, z = coefficients[f + 2, i], coefficients[f + 3, i]
            for lane in range(n):
                total = table[i, lane] + w * features[f, lane] + x * features[f + 1, lane]
                table[i, lane] = total + y * features[f + 2, lane] + z * features[f + 3, lane]


@helper
def fill_statistics(features: Floats, table: Floats, statistics: Floats) -> None:
    """Set `statistics` to ``features @ table.T``."""
    size, m = statistics.shape
    if features.shape[1] < _FEWEST_ROWS or size > _MOST_FEATURES:
        np.dot(features, table.T, statistics)
        return
    tiled = m - m % _TILE_COMPONENTS
    for f in range(0, size, TILE_FEATURES):
        for i in range(0, tiled, _TILE_COMPONENTS):
            sums = _tile_sums(features, f, table, i)
            for feature in range(TILE_FEATURES):
                for component in range(_TILE_COMPONENTS):
                    statistics[f + feature, i + component] = sums[feature][component]
        for i in range(tiled, m):
            column = _column_sums(features, f, table, i)
            for feature in range(TILE_FEATURES):
                statistics[f + feature, i] = column[feature]


@helper
def _three(matrix: Floats, row: int, column: int) -> Three:
    return matrix[row, column], matrix[row, column + 1], matrix[row, column + 2]


@summing
def _column_sums(features: Floats, f: int, table: Floats, i: int) -> tuple[float, ...]:
    a = b = c = d = 0.0
    for lane in range(features.shape[1]):
        a += features[f, lane] * table[i, lane]
        b += features[f + 1, lane] * table[i, lane]
        c += features[f + 2, lane] * table[i, lane]
        d += features[f + 3, lane] * table[i, lane]
    return a, b, c, d


@summing
def _tile_sums(
    features: Floats, f: int, table: Floats, i: int
) -> tuple[Three, Three, Three, Three]:
    # In this order the loop needs 16 registers, which is all that AVX2 has.
    a = b = c = d = 0.0, 0.0, 0.0
    for lane in range(features.shape[1]):
        shares = table[i, lane], table[i + 1, lane], table[i + 2, lane]
        a = _plus_multiple(a, features[f, lane], shares)
        b = _plus_multiple(b, features[f + 1, lane], shares)
        c = _plus_multiple(c, features[f + 2, lane], shares)
        d = _plus_multiple(d, features[f + 3, lane], shares)
    return a, b, c, d


@summing
def _plus_multiple(totals: Three, factor: float, x: Three) -> Three:
    return totals[0] + factor * x[0], totals[1] + factor * x[1], totals[2] + factor * x[2]
