"""A statistical check that an operator's `log_ratio` is its true Hastings term.

Many short Metropolis-Hastings chains start from the prior and target it. If the term is true, a
chain is as likely to run backward as forward. So any statistic that changes sign when a chain is
reversed has a random sign, and Hoeffding's inequality bounds its sum over independent chains.
That needs no burn-in, and no assumption about mixing or about the statistic's distribution.
"""

import math
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evoplug.engine.parts.protocols import Operator, Problem, Representation
from evoplug.errors import require_count
from evoplug.numerics.arrays import Floats
from evoplug.testing.support import first_state, hoeffding_limit, require, resolve

CHAINS = 2000
_STEPS = 8
_LEADING_ENTRIES = 4
_MOST_FEATURES = 40
_FEWEST_MOVED = 200


def check_proposal_ratio(
    operator: Operator | str, problem: Problem | str, *, chains: int = CHAINS, seed: int = 0
) -> None:
    """With the likelihood off, Metropolis-Hastings by `operator` keeps to the prior of `problem`.

    It starts `chains` of 8 steps from the prior, so the representation's `sample` must draw from
    its `log_prior`. All parents move together, as under `Disjoint` mating. Under a true ratio such
    a chain is as likely to run backward as forward. The two directions are compared on the accepted
    ratios, and on the sizes, means and some entries of the encoded arrays.

    By Hoeffding's inequality, a true ratio fails for fewer than one `seed` in a million. The check
    catches a missing, inverted or doubled term, forgotten odds of birth and death, clipping at a
    bound, a move that only goes one way round, and one that ties a parent to its partner. A ratio
    that is off by a fifth can pass. More chains, up to 100,000, and small genomes find less.

    Examples
    --------
    >>> problem = ep.registry.create("problem", "vector.sphere", size=2)
    >>> check_proposal_ratio("vector.nudge", problem, chains=200)
    """
    require_count("chains", chains, least=_FEWEST_MOVED, most=100_000)
    part = resolve("operator", operator, "arity", "propose")
    task = resolve("problem", problem, "representation")
    space = resolve("representation", task.representation, "sample", "log_prior", "encode")
    rng = np.random.default_rng(seed)
    walks = [_walk(part, task, space, rng) for _ in range(chains)]
    moved = [(path, claimed) for path, claimed in walks if len(path) > 1]
    require(
        len(moved) >= _FEWEST_MOVED,
        part,
        f"moved only {len(moved)} of {chains} chains, too few to check its log_ratio. Check "
        f"that ratio, or pass more chains or a smaller problem.",
    )
    paths, claims = zip(*moved, strict=True)
    # Clipped so that no few chains drown the rest, and rounded so that noise has no sign.
    claimed = np.clip(claims, -3, 3).round(9)
    deviations = {"the accepted log_ratio": _deviations(claimed.sum(), claimed @ claimed)}
    deviations |= _circulations(paths)
    worst = max(deviations, key=deviations.__getitem__)
    limit = hoeffding_limit(len(deviations))
    require(
        deviations[worst] <= limit,
        part,
        f"does not recover the prior: chains drift in {worst} by {deviations[worst]:.1f} standard "
        f"deviations, where {limit:.1f} are allowed. Its log_ratio must be "
        f"log q(parents | children) - log q(children | parents), with any Jacobian, and sample() "
        f"must draw from log_prior(). If it only optimises, set reversible = False.",
    )


def _walk(
    operator: Operator, problem: Problem, space: Representation, rng: np.random.Generator
) -> tuple[list[dict[str, float]], float]:
    """The features of each state that one chain visits, and the sum of the accepted ratios."""
    parents = tuple(space.sample(rng) for _ in range(operator.arity))
    priors = list(map(space.log_prior, parents))
    path = [_features(parents, priors, space)]
    claimed = 0.0
    state = first_state(operator, problem)
    for _ in range(_STEPS):
        if (proposal := operator.propose(parents, problem, rng, **state)) is None:
            continue
        count = len(proposal.children)
        proposed = list(map(space.log_prior, proposal.children))
        if sum(proposed) - sum(priors[:count]) + proposal.log_ratio > -rng.standard_exponential():
            parents = (*proposal.children, *parents[count:])
            priors = proposed + priors[count:]
            path.append(_features(parents, priors, space))
            claimed += proposal.log_ratio
    return path, claimed


def _features(
    parents: Sequence[Any], priors: Sequence[float], space: Representation
) -> dict[str, float]:
    """Numbers that sum up a state of any representation."""
    features = {}
    for number, (parent, prior) in enumerate(zip(parents, priors, strict=True), 1):
        features[f"parent {number}'s log prior"] = prior
        for name, array in space.encode(parent).items():
            label = f"parent {number}'s {name}"
            values = np.ravel(array)
            features[f"{label} (size)"] = values.size
            if values.size and values.dtype.kind in "biuf":
                values = values.astype(np.float64)
                features[f"{label} (mean)"] = values.sum() / values.size
                features[f"{label} (mean square)"] = values @ values / values.size
                features[f"{label}[-1]"] = values.item(-1)
                for index, value in enumerate(values[:-1][:_LEADING_ENTRIES].tolist()):
                    features[f"{label}[{index}]"] = value
    return features


def _circulations(paths: Sequence[list[dict[str, float]]]) -> dict[str, float]:
    """For each pair of features, how far the chains' turning in their plane lies from none.

    Paired with a constant, that is a feature's drift. Other pairs catch a move that goes round in
    circles, or ties one parent to another, while each feature alone keeps its distribution.
    """
    states = list(chain(*paths))
    columns = {}
    for name in sorted({name for state in states for name in state}):
        ranks = _centred_ranks(np.array([state.get(name, math.nan) for state in states]))
        if ranks.any():
            columns[name] = ranks
    views: dict[str, NDArray[Any]] = {"": np.ones(len(states))}
    for name, ranks in list(columns.items())[:: len(columns) // _MOST_FEATURES + 1]:
        views[name] = ranks
        views[f"the spread of {name}"] = ranks * ranks - ranks.var()
        views[f"the extremes of {name}"] = np.isin(ranks, [ranks.min(), ranks.max()])  # Clipping.
    names = list(views)
    table = np.column_stack(list(views.values()))
    total, squares = np.zeros((2, len(names), len(names)))
    for rows in np.split(table, np.cumsum([len(path) for path in paths[:-1]])):
        forward = rows[:-1].T @ rows[1:]
        turning = (forward - forward.T).round(9)
        total += turning
        squares += turning * turning
    deviations = _deviations(total, squares)
    return {
        " against ".join(filter(None, (names[i], names[j]))): deviations[i, j]
        for i, j in zip(*np.triu_indices(len(names), 1), strict=True)
    }


def _centred_ranks(values: Floats) -> Floats:
    """Ranks between -1 and 1, shared by values that differ only by rounding."""
    mantissas, exponents = np.frexp(values)
    coarse = np.ldexp(mantissas.round(9), exponents)
    _, classes, counts = np.unique(coarse, return_inverse=True, return_counts=True)
    ranks: Floats = (2 * counts.cumsum() - counts)[classes] / len(values) - 1
    return ranks


def _deviations(total: Any, squares: Any) -> Any:
    return np.abs(total) / np.sqrt(np.maximum(squares, 1e-300))
