"""Compiled Gibbs updates of a mixture of fixed size.

Arrays have room for the largest mixture, and their first `size` entries are in use.
"""

import math
from typing import NamedTuple

import numpy as np

from evoplug.jit import LOG2_E, exp2, helper
from evoplug.numerics.arrays import Floats, Indices
from evoplug.numerics.linear_algebra import factorise

_BLOCK = 128  # Rows whose odds stay in the processor's cache together.
_LEAST_POWER = -999.0  # The least that `exp2` takes.
_LARGEST_PRODUCT = 1e290  # One more factor cannot overflow from here.
_TINY = 1e-200  # A gamma draw of small shape can underflow.


class Constants(NamedTuple):
    """A `MixturePrior` in a form that compiles."""

    fewest: int
    most: int
    full: bool
    concentration: float
    mean_spread: float
    freedom: float
    rate_shape: float
    rate_rate: float


class Components(NamedTuple):
    """A mixture, the component that each row belongs to, and how many rows each one has."""

    weights: Floats
    means: Floats
    precisions: Floats
    rates: Floats
    owners: Indices
    counts: Indices


@helper
def _divide_by_transpose(factors: Floats, at: int, vectors: Floats, which: int) -> None:
    """Back substitution with a factor from `factorise`, whose diagonal is inverted."""
    for row in range(factors.shape[1] - 1, -1, -1):
        for later in range(row + 1, factors.shape[1]):
            vectors[which, row] -= factors[at, later, row] * vectors[which, later]
        vectors[which, row] *= factors[at, row, row]


@helper
def allocate(columns: Floats, state: Components, size: int, rng: np.random.Generator) -> float:
    """Draw each row's component, and return the log likelihood with those summed out.

    The inner loops run along a block of rows, so that they vectorise.
    """
    weights, means, precisions, _, owners, counts = state
    d, n = columns.shape
    factors = np.empty((size, d, d))
    peaks = np.empty(size)
    zeros = np.zeros(d)
    odds = np.empty((size, _BLOCK))
    top = np.empty(_BLOCK)
    reach = np.empty(_BLOCK)
    distance = np.empty(_BLOCK)
    for j in range(size):
        counts[j] = 0
        peaks[j] = math.log(weights[j]) + factorise(precisions[j], zeros, 0.0, factors[j])
        for c in range(d):
            factors[j, c, c] = 1 / factors[j, c, c]
    total = -0.5 * n * d * math.log(2 * math.pi)
    for start in range(0, n, _BLOCK):
        lanes = range(min(_BLOCK, n - start))
        for i in lanes:
            top[i] = -math.inf
            reach[i] = 0.0
        for j in range(size):
            for i in lanes:
                odds[j, i] = peaks[j]
            for c in range(d):
                for i in lanes:
                    distance[i] = 0.0
                for later in range(c, d):
                    factor = factors[j, later, c]
                    mean = means[j, later]
                    if factor != 0:
                        for i in lanes:  # Unsigned, or the loop would not vectorise.
                            distance[i] += factor * (columns[later, np.uint64(start + i)] - mean)
                for i in lanes:
                    odds[j, i] -= 0.5 * distance[i] * distance[i]
            for i in lanes:
                top[i] = max(top[i], odds[j, i])
        for j in range(size):
            for i in lanes:
                power = LOG2_E * (odds[j, i] - top[i])
                reach[i] += exp2(max(power, _LEAST_POWER))
                odds[j, i] = reach[i]
        product = 1.0  # Of numbers from 1 to `size`, so one log serves many rows.
        for i in lanes:
            total = total + top[i]
            product = product * reach[i]
            if product > _LARGEST_PRODUCT:
                total = total + math.log(product)
                product = 1.0
            point = reach[i] * rng.random()
            owner = 0
            for j in range(size - 1):
                owner += odds[j, i] <= point
            owners[start + i] = owner
            counts[owner] += 1
        total += math.log(product)
    return float(total)


@helper
def draw_components(
    columns: Floats,
    state: Components,
    first: int,
    size: int,
    prior: Constants,
    rng: np.random.Generator,
) -> None:
    """Draw the means and then the precisions of components `first` to `size`.

    Either `first` is 0, or they are empty and so come from the prior.
    """
    _, means, precisions, rates, owners, counts = state
    d = len(columns)
    n = 0 if first else len(owners)
    sums = np.zeros((size, d))
    matrices = np.empty((size, d, d))
    bartlett = np.empty((d, d))
    zeros = np.zeros(d)
    for i in range(n):
        for c in range(d):
            sums[owners[i], c] += columns[c, i]
    for j in range(first, size):
        for a in range(d):
            means[j, a] = 0.0
            for b in range(d):
                matrices[j, a, b] = counts[j] * precisions[j, a, b]
                means[j, a] += precisions[j, a, b] * sums[j, b]
            matrices[j, a, a] += 1 / prior.mean_spread**2
        factorise(matrices[j], zeros, 0.0, matrices[j])
        for a in range(d):
            for b in range(a):
                means[j, a] -= matrices[j, a, b] * means[j, b]
            means[j, a] *= matrices[j, a, a]
        for a in range(d):
            means[j, a] += rng.standard_normal()
        _divide_by_transpose(matrices, j, means, j)
        for a in range(d):
            for b in range(d):
                matrices[j, a, b] = 2 * rates[a] if a == b else 0.0
    for i in range(n):
        j = owners[i]
        for a in range(d):
            for b in range(0 if prior.full else a, a + 1):
                matrices[j, a, b] += (columns[a, i] - means[j, a]) * (columns[b, i] - means[j, b])
    for j in range(first, size):  # A Wishart draw, by the columns of Bartlett's factor.
        factorise(matrices[j], zeros, 0.0, matrices[j])
        for a in range(d):
            for b in range(d):
                bartlett[a, b] = rng.standard_normal() if prior.full and b > a else 0.0
            freedom = prior.freedom + counts[j] - a * prior.full
            bartlett[a, a] = math.sqrt(2 * gamma(freedom / 2, rng))
            _divide_by_transpose(matrices, j, bartlett, a)
        for a in range(d):
            for b in range(d):
                precisions[j, a, b] = 0.0
                for c in range(d):
                    precisions[j, a, b] += bartlett[c, a] * bartlett[c, b]


@helper
def draw_weights_and_rates(
    state: Components, size: int, prior: Constants, rng: np.random.Generator
) -> None:
    weights, _, precisions, rates, _, counts = state
    for j in range(size):
        weights[j] = gamma(prior.concentration + counts[j], rng)
    normalise(weights, size)
    for c in range(len(rates)):
        rate = prior.rate_rate
        for j in range(size):
            rate += precisions[j, c, c]
        rates[c] = gamma(prior.rate_shape + size * prior.freedom / 2, rng) / rate


@helper
def normalise(weights: Floats, size: int) -> None:
    total = 0.0
    for j in range(size):
        total += weights[j]
    for j in range(size):
        weights[j] /= total


@helper
def gamma(shape: float, rng: np.random.Generator) -> float:
    return max(rng.standard_gamma(shape), _TINY)
