"""Richardson and Green's reversible jumps, and the compiled sweep that they are part of.

A move up and its inverse are equally likely at every size, and a move past a bound is rejected, so
those probabilities cancel. The size's prior is uniform, and cancels too.
"""

import math

import numpy as np

from evoplug.jit import helper, kernel
from evoplug.numerics.arrays import Floats
from evoplug_mixture.kernels import gibbs
from evoplug_mixture.kernels.gibbs import Components, Constants

Normal = tuple[float, float, float]  # A weight, a mean and a variance.

_ROWS_FOR_A_BIRTH = 50  # More rows make a birth rarer and a sweep dearer, so it is tried more.


@kernel
def sweep(
    columns: Floats,
    state: Components,
    size: int,
    prior: Constants,
    count: int,
    rng: np.random.Generator,
) -> float:
    """Make `count` sweeps in place, and return the log likelihood. Spare weights become 0.

    Each draws the rows' owners afresh, so a split need not deal them out.
    """
    log_likelihood = 0.0
    first = min(size, 0)  # A literal 0 would compile its callee twice.
    for done in range(count + 1):
        log_likelihood = gibbs.allocate(columns, state, size, rng)
        if done == count:
            break
        gibbs.draw_components(columns, state, first, size, prior, rng)
        gibbs.draw_weights_and_rates(state, size, prior, rng)
        for _ in range(1 + len(state.owners) // _ROWS_FOR_A_BIRTH):
            size = birth_or_death(columns, state, size, prior, rng)
        if len(columns) == 1:
            size = split_or_merge(columns, state, size, prior, rng)
    for j in range(size, prior.most):
        state.weights[j] = 0.0
    return log_likelihood


@helper
def birth_or_death(
    columns: Floats, state: Components, size: int, prior: Constants, rng: np.random.Generator
) -> int:
    """Offer to add an empty component from the prior, or to remove one. Return the new size."""
    weights = state.weights
    counts = state.counts
    empty = 0
    victim = 0
    for j in range(size):
        if counts[j] == 0:
            empty += 1
            victim = j if rng.random() * empty < 1 else victim
    if rng.random() < 0.5:
        weight = -math.expm1(-rng.standard_exponential() / size)  # Beta(1, size).
        odds = log_birth_odds(size, empty, weight, len(state.owners), prior.concentration)
        if size == prior.most or not odds > -rng.standard_exponential():
            return size
        weights[size] = weight / (1 - weight)
        counts[size] = 0
        gibbs.draw_components(columns, state, size, size + 1, prior, rng)
        size += 1
    else:
        if size == prior.fewest or not empty:
            return size
        odds = log_birth_odds(
            size - 1, empty - 1, weights[victim], len(state.owners), prior.concentration
        )
        if not odds < rng.standard_exponential():
            return size
        size = _remove(state, size, victim)
    gibbs.normalise(weights, size)
    return size


@helper
def log_birth_odds(size: int, empty: int, weight: float, n_rows: int, delta: float) -> float:
    """For a birth among `size` components, of which `empty` have no row."""
    target = (
        (delta - 1) * math.log(weight)
        + (n_rows + size * (delta - 1)) * math.log1p(-weight)
        + _log_growth(size, delta)
    )
    return target + log_birth_hastings(size, empty)


@helper
def log_birth_hastings(size: int, empty: int) -> float:
    """The Jacobian, (1 - weight) ** (size - 1), cancels all but `size` of the weight's density."""
    return -math.log(size * (empty + 1))


@helper
def _log_growth(size: int, delta: float) -> float:
    """The change in the Dirichlet's constant, and in the orderings of the components."""
    dirichlet = math.lgamma((size + 1) * delta) - math.lgamma(size * delta) - math.lgamma(delta)
    return dirichlet + math.log(size + 1)


@helper
def split_or_merge(
    columns: Floats, state: Components, size: int, prior: Constants, rng: np.random.Generator
) -> int:
    """In one dimension, offer to split a component or to merge two neighbours."""
    splitting = rng.random() < 0.5
    if size == (prior.most if splitting else prior.fewest):
        return size
    first = second = int(rng.random() * (size if splitting else size - 1))
    if splitting:
        whole = _normal(state, first)
        lower, upper = split(whole, _beta_2_2(rng), _beta_2_2(rng), rng.random())
        for j in range(size):
            if j != first and lower[1] <= state.means[j, 0] <= upper[1]:
                return size
    else:
        second = _ranked(state.means, size, first + 1)
        first = _ranked(state.means, size, first)
        lower = _normal(state, first)
        upper = _normal(state, second)
        whole = merged(lower, upper)
    odds = log_split_odds(
        size if splitting else size - 1, whole, lower, upper, state.rates[0], prior
    )
    peak = _log_peak(whole)
    low_peak = _log_peak(lower)
    high_peak = _log_peak(upper)
    for i in range(len(state.owners)):  # With the choice between the two halves summed out.
        if state.owners[i] == first or state.owners[i] == second:
            x = columns[0, i]
            low = low_peak - _fall(x, lower)
            high = high_peak - _fall(x, upper)
            odds += max(low, high) + math.log1p(math.exp(-abs(low - high))) - peak + _fall(x, whole)
    if not (odds if splitting else -odds) > -rng.standard_exponential():
        return size
    _put(state, first, lower if splitting else whole)
    if splitting:
        _put(state, size, upper)
        return size + 1
    return _remove(state, size, second)


@helper
def split(whole: Normal, u1: float, u2: float, u3: float) -> tuple[Normal, Normal]:
    """Two components with the weight, mean and variance of one."""
    weight, mean, variance = whole
    reach = u2 * math.sqrt(variance)
    within = (1 - u2 * u2) * variance
    balance = math.sqrt((1 - u1) / u1)
    return (
        (u1 * weight, mean - reach * balance, u3 * within / u1),
        ((1 - u1) * weight, mean + reach / balance, (1 - u3) * within / (1 - u1)),
    )


@helper
def merged(lower: Normal, upper: Normal) -> Normal:
    weight = lower[0] + upper[0]
    gap = upper[1] - lower[1]
    share = upper[0] / weight
    variance = (1 - share) * lower[2] + share * upper[2] + share * (1 - share) * gap * gap
    return weight, lower[1] + share * gap, variance


@helper
def log_split_odds(
    size: int, whole: Normal, lower: Normal, upper: Normal, rate: float, prior: Constants
) -> float:
    """For a split among `size` components, leaving out the rows."""
    halves = _log_prior(lower, rate, prior) + _log_prior(upper, rate, prior)
    target = _log_growth(size, prior.concentration) + halves - _log_prior(whole, rate, prior)
    return target + log_split_hastings(whole, lower, upper)


@helper
def log_split_hastings(whole: Normal, lower: Normal, upper: Normal) -> float:
    """The Jacobian over the densities of u1 and u2, which are Beta(2, 2). u3 is uniform."""
    u1 = lower[0] / whole[0]
    gap = upper[1] - lower[1]
    u2 = gap * math.sqrt(u1 * (1 - u1) / whole[2])
    u3 = u1 * lower[2] / (u1 * lower[2] + (1 - u1) * upper[2])
    jacobian = (
        whole[0] * gap * lower[2] / whole[2] * upper[2] / (u2 * (1 - u2 * u2) * u3 * (1 - u3))
    )
    return math.log(jacobian / (36 * u1 * (1 - u1) * u2 * (1 - u2)))


@helper
def _log_prior(component: Normal, rate: float, prior: Constants) -> float:
    weight, mean, variance = component
    shape = prior.freedom / 2
    spread = prior.mean_spread
    return (
        (prior.concentration - 1) * math.log(weight)
        - (0.5 * (mean / spread) ** 2 + math.log(math.sqrt(2 * math.pi) * spread))
        + (shape * math.log(rate / variance) - rate / variance)
        - (math.lgamma(shape) + math.log(variance))
    )


@helper
def _beta_2_2(rng: np.random.Generator) -> float:
    a = rng.random()
    b = rng.random()
    c = rng.random()
    return max(min(a, b), min(max(a, b), c))  # The median of three.


@helper
def _log_peak(component: Normal) -> float:
    return math.log(component[0] / math.sqrt(component[2]))


@helper
def _fall(x: float, component: Normal) -> float:
    return 0.5 * (x - component[1]) ** 2 / component[2]


@helper
def _normal(state: Components, j: int) -> Normal:
    return state.weights[j], state.means[j, 0], 1 / state.precisions[j, 0, 0]


@helper
def _put(state: Components, j: int, component: Normal) -> None:
    state.weights[j] = component[0]
    state.means[j, 0] = component[1]
    state.precisions[j, 0, 0] = 1 / component[2]


@helper
def _ranked(means: Floats, size: int, rank: int) -> int:
    """The component with `rank` means below its own."""
    for j in range(size):
        below = 0
        for other in range(size):
            below += (means[other, 0], other) < (means[j, 0], j)
        if below == rank:
            return j
    return 0


@helper
def _remove(state: Components, size: int, j: int) -> int:
    """Move the last component into the place of the `j`th, and return the new size."""
    weights, means, precisions, _, owners, counts = state
    last = size - 1
    weights[j] = weights[last]
    counts[j] = counts[last]
    for a in range(means.shape[1]):
        means[j, a] = means[last, a]
        for b in range(means.shape[1]):
            precisions[j, a, b] = precisions[last, a, b]
    for i in range(len(owners)):
        if owners[i] == last:
            owners[i] = j
    return last
