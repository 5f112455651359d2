"""Score tests: how much of the residual a new term would explain, once all else is refitted.

A term is a product of whole powers of `atoms`, which are lines of values such as the inputs.
"""

import math

from evoplug.jit import helper, kernel
from evoplug.numerics.arrays import Floats, Ints
from evoplug.numerics.fast_math import dot
from evoplug_neural_tree.formula.kernels.functions import add_multiple, multiply, sine

# The first lines of a tangent space. An orthonormal basis of the Jacobian follows them.
RESIDUAL, SENSITIVITY, BASIS = range(3)
# The columns of a test's results.
MERIT, SHARE, COEFFICIENT, SIZE, FREQUENCY, PHASE = range(6)
RESULTS = 6
WORK_LINES = 5

_COLLINEAR = 1e-11  # What is left of a squared length, as a share, when nothing new is in it.
_CLIMBING_STEPS = 6
_HIGHEST_POWER = 5
_POWER_COST = 0.5
_FREQUENCY_STEP = 0.45  # Radians for each standard deviation. A peak is about 1 wide.


@kernel
def orthonormalise(space: Floats) -> int:
    """Turn the derivatives in `space` into a basis, and take what it explains off the residual.

    Returns how many lines are then in use, or 0 if the residual is not finite.
    """
    length = space.shape[1]
    if not dot(space, RESIDUAL, space, RESIDUAL, length) < math.inf:
        return 0
    kept = BASIS
    for line in range(BASIS, len(space)):
        before = dot(space, line, space, line, length)
        for other in range(BASIS, kept):
            add_multiple(space[line], -dot(space, line, space, other, length), space[other])
        after = dot(space, line, space, line, length)
        if _COLLINEAR * before < after < math.inf:
            scale = 1 / math.sqrt(after)
            for row in range(length):
                space[kept, row] = scale * space[line, row]
            add_multiple(space[RESIDUAL], -dot(space, RESIDUAL, space, kept, length), space[kept])
            kept += 1
    return kept


@kernel
def _product_of(atoms: Floats, exponents: Ints, product: Floats) -> None:
    for row in range(len(product)):
        product[row] = 1.0
    for atom in range(len(atoms)):
        for _ in range(abs(exponents[atom])):
            if exponents[atom] > 0:
                multiply(product, atoms[atom])
            else:
                for row in range(len(product)):
                    product[row] /= atoms[atom, row]


@kernel
def _explained(space: Floats, lines: Floats, line: int) -> tuple[float, float]:
    """The squared error that a line would remove, and its coefficient."""
    length = space.shape[1]
    whole = dot(lines, line, lines, line, length)
    new = whole
    for other in range(BASIS, len(space)):
        along = dot(lines, line, space, other, length)
        new -= along * along
    if not _COLLINEAR * whole < new < math.inf:
        return 0.0, 0.0
    overlap = dot(lines, line, space, RESIDUAL, length)
    return overlap * overlap / new, overlap / new


@helper
def _merit(share: float, rows_counted: float, exponents: Ints, costs: Floats) -> float:
    merit = -0.5 * rows_counted * math.log(max(1 - share, 1e-9))
    for atom in range(len(costs)):
        if exponents[atom]:
            merit -= costs[atom] + _POWER_COST * (abs(exponents[atom]) - 1)
    return merit


@kernel
def climb(
    space: Floats, atoms: Floats, costs: Floats, rows_counted: float, products: Ints,
    lines: Floats, results: Floats,
) -> None:  # fmt: skip
    """Improve each row of exponents in `products`, changing one exponent at a time.

    A product's merit is the log likelihood that it adds to so many rows, less its atoms' `costs`.
    `lines` is room to work in.
    """
    length = space.shape[1]
    total = dot(space, RESIDUAL, space, RESIDUAL, length) + 1e-300
    present = lines[0]
    trial = lines[1]
    for start in range(len(products)):
        exponents = products[start]
        for step in range(_CLIMBING_STEPS + 1):
            _product_of(atoms, exponents, present)
            size = math.sqrt(dot(lines, 0, lines, 0, length) / length)
            multiply(present, space[SENSITIVITY])
            removed, coefficient = _explained(space, lines, 0)
            best = _merit(removed / total, rows_counted, exponents, costs)
            if removed == 0:
                best = -math.inf
            results[start, MERIT] = best
            results[start, SHARE] = removed / total
            results[start, COEFFICIENT] = coefficient
            results[start, SIZE] = size
            if step == _CLIMBING_STEPS:
                break
            best_atom = best_change = 0
            for atom in range(len(atoms)):
                values = atoms[atom]
                for change in range(-1, 3 if step <= 1 else 2):
                    if change == 0 or abs(exponents[atom] + change) > _HIGHEST_POWER:
                        continue
                    if change == -1:
                        for row in range(length):
                            trial[row] = present[row] / values[row]
                    else:
                        for row in range(length):
                            trial[row] = present[row] * values[row]
                        if change == 2:
                            multiply(trial, values)
                    removed, _ = _explained(space, lines, 1)
                    exponents[atom] += change
                    merit = _merit(removed / total, rows_counted, exponents, costs)
                    exponents[atom] -= change
                    if removed > 0 and merit > best + 1e-9:
                        best = merit
                        best_atom = atom
                        best_change = change
            if best_change == 0:
                break
            exponents[best_atom] += best_change


@kernel
def scan(
    space: Floats, atoms: Floats, costs: Floats, rows_counted: float, products: Ints,
    frequencies: int, lines: Floats, results: Floats,
) -> None:  # fmt: skip
    """For each product p, the best ``coefficient * sin(frequency * p + phase)`` on a grid."""
    length = space.shape[1]
    total = dot(space, RESIDUAL, space, RESIDUAL, length) + 1e-300
    sines = lines[0]
    cosines = lines[1]
    turn_sines = lines[2]
    turn_cosines = lines[3]
    angles = lines[4]
    for number in range(len(products)):
        results[number, MERIT] = -math.inf
        _product_of(atoms, products[number], angles)
        mean = spread = 0.0
        for row in range(length):
            mean += angles[row] / length
        for row in range(length):
            spread += abs(angles[row] - mean) / length
        if not 1e-9 * abs(mean) < spread < math.inf:
            continue
        step = _FREQUENCY_STEP / (1.2 * spread)  # That is about the standard deviation.
        for row in range(length):
            angles[row] *= step
            sines[row] = 0.0
            cosines[row] = space[SENSITIVITY, row]
        for half in range(2):
            sine(angles, 0.5 * half, lines[2 + half])
        for multiple in range(1, frequencies + 1):
            for row in range(length):
                turned = sines[row] * turn_cosines[row] + cosines[row] * turn_sines[row]
                cosines[row] = cosines[row] * turn_cosines[row] - sines[row] * turn_sines[row]
                sines[row] = turned
            removed, of_sine, of_cosine = _explained_by_pair(space, lines)
            merit = _merit(removed / total, rows_counted, products[number], costs)
            merit -= math.log(multiple)
            if removed > 0 and merit > results[number, MERIT]:
                results[number, MERIT] = merit
                results[number, SHARE] = removed / total
                results[number, COEFFICIENT] = math.hypot(of_sine, of_cosine)
                results[number, FREQUENCY] = multiple * step
                results[number, PHASE] = math.atan2(of_cosine, of_sine)


@helper
def _explained_by_pair(space: Floats, pair: Floats) -> tuple[float, float, float]:
    length = space.shape[1]
    first = dot(pair, 0, pair, 0, length)
    second = dot(pair, 1, pair, 1, length)
    cross = dot(pair, 0, pair, 1, length)
    ridge = 1e-6 * (first + second)
    for other in range(BASIS, len(space)):
        along_first = dot(pair, 0, space, other, length)
        along_second = dot(pair, 1, space, other, length)
        first -= along_first * along_first
        second -= along_second * along_second
        cross -= along_first * along_second
    first += ridge
    second += ridge
    overlap_first = dot(pair, 0, space, RESIDUAL, length)
    overlap_second = dot(pair, 1, space, RESIDUAL, length)
    determinant = first * second - cross * cross
    of_first = (second * overlap_first - cross * overlap_second) / determinant
    of_second = (first * overlap_second - cross * overlap_first) / determinant
    return of_first * overlap_first + of_second * overlap_second, of_first, of_second
