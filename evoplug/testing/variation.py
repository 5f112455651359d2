"""Checks on the parts that make new genomes: operators and refiners."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import cycle
from numbers import Integral, Real
from typing import Any

import numpy as np

from evoplug.engine.individual import Candidate, Chain, Individual
from evoplug.engine.parts.exactness import is_exact, tempers
from evoplug.engine.parts.protocols import (
    ExactRefiner,
    Operator,
    Problem,
    Proposal,
    Refined,
    Refiner,
    Tuned,
)
from evoplug.engine.parts.slots import is_strategy
from evoplug.errors import require_count
from evoplug.testing.genomes import Inspector, Validity, close
from evoplug.testing.hastings import CHAINS, check_proposal_ratio
from evoplug.testing.strategies import check_strategy
from evoplug.testing.support import first_state, repeated, require, resolve

_LINEAGE = 20  # Children become parents this many times, as faults often wait at a space's edge.


def check_operator(
    operator: Operator | str,
    problem: Problem | str,
    *,
    valid: Validity | None = None,
    trials: int = 200,
    chains: int = CHAINS,
    seed: int = 0,
) -> None:
    """Parents stay unchanged, children are valid over 20 generations, and seeds repeat.

    `operator` makes `trials` proposals on `problem`, drawn from `seed`. A genome is valid if its
    log prior is finite and `valid`, if given, is true of it. If first genomes are too plain for the
    operator, give the representation a ``sample_grown(rng)``, from which half the trials start.

    An operator that claims to be `reversible` must also pass `check_proposal_ratio`, with so many
    `chains`. A strategy gets `check_strategy` instead.
    """
    require_count("trials", trials)
    if is_strategy(part := resolve("operator", operator)):
        return check_strategy(part, problem, valid=valid, seed=seed)
    part = resolve("operator", part, "genome_type", "arity", "reversible", "propose")
    require(
        isinstance(part.arity, Integral) and int(part.arity) > 0,
        part,
        f"must have an arity of 1 or more, not {part.arity!r}.",
    )
    task = resolve("problem", problem, "representation")
    inspector = Inspector(task.representation, valid)
    rng = np.random.default_rng(seed)

    def view(proposal: Proposal | None) -> Any:
        return proposal and (inspector.snapshot(proposal.children), proposal.log_ratio)

    space = task.representation
    sources = cycle([space.sample, getattr(space, "sample_grown", space.sample)])
    proposed = 0
    for trial in range(trials):
        if trial % _LINEAGE == 0:
            draw = next(sources)
            parents = tuple(draw(rng) for _ in range(part.arity))
        propose = partial(_checked_proposal, part, parents, task, inspector)
        if proposal := repeated(part, propose, int(rng.integers(2**63)), view):
            parents = (*proposal.children, *parents[len(proposal.children) :])
            proposed += 1
    require(
        proposed,
        part,
        f"proposed nothing in {trials} trials, so nothing was checked. Use a problem whose "
        f"samples it can move.",
    )
    if part.reversible:
        check_proposal_ratio(part, task, chains=chains, seed=seed)


def _checked_proposal(
    operator: Operator,
    parents: Sequence[Any],
    problem: Problem,
    inspector: Inspector,
    rng: np.random.Generator,
) -> Proposal | None:
    _require_type(parents, operator, "is given")
    before = inspector.snapshot(parents)
    proposal = operator.propose(parents, problem, rng, **first_state(operator, problem))
    inspector.require_unchanged(parents, before, operator)
    if proposal is None:
        return None
    require(
        isinstance(proposal, Proposal)
        and isinstance(proposal.children, tuple | list)
        and 0 < len(proposal.children) <= len(parents),
        operator,
        f"must return None or ep.Proposal((child, ...)) with at most one child for each parent, "
        f"but returned {proposal!r:.200}.",
    )
    require(
        isinstance(proposal.log_ratio, Real) and float(proposal.log_ratio) < math.inf,
        operator,
        f"must give a log_ratio that is a number below infinity, not {proposal.log_ratio!r}.",
    )
    _require_type(proposal.children, operator, "made")
    for child in proposal.children:
        inspector.require_valid(child, operator)
    return proposal


def check_refiner(
    refiner: Refiner | ExactRefiner | str,
    problem: Problem | str,
    *,
    valid: Validity | None = None,
    trials: int = 8,
    seed: int = 0,
) -> None:
    """Results are valid, carry their true scores, and depend only on an individual and its seed.

    `refiner` gets `trials` genomes of `problem`, drawn from `seed`. `valid` is as for
    `check_operator`. An exact refiner is given chains at several temperatures, some of them warming
    up, but its exactness is not tested.

    Examples
    --------
    >>> class Halve:  # It forgets to score the new genome.
    ...     def refine(self, individuals, problem, seeds):
    ...         return [ep.Refined(one.genome / 2, one.score, 1) for one in individuals]
    >>> check_refiner(Halve(), ep.registry.create("problem", "vector.sphere", size=3))
    Traceback (most recent call last):
    evoplug...ConformanceError: Halve reported the score ... for a genome that the problem ...
    """
    require_count("trials", trials)
    part = resolve("refiner", refiner, "refine")
    task = resolve("problem", problem, "representation", "score")
    inspector = Inspector(task.representation, valid)
    rng = np.random.default_rng(seed)
    genomes = [task.representation.sample(rng) for _ in range(trials)]
    _require_type(genomes, part, "is given")
    individuals = list(map(Individual, genomes, task.score(genomes)))
    if is_exact(part):
        individuals = [
            Chain(old.genome, old.score, 0.5 ** (number * tempers(part)), number % 2 == 1)
            for number, old in enumerate(individuals)
        ]
    elif getattr(part, "refine_first", False):
        individuals = [Candidate(old.genome, -math.inf, old, -math.inf) for old in individuals]
    kinds = (Refined, Tuned) if is_exact(part) else Refined
    seeds = rng.integers(2**63, size=trials).tolist()
    before = inspector.snapshot(genomes)

    def refine(batch: slice) -> Sequence[Refined]:
        results: Sequence[Refined] = part.refine(
            individuals[batch], task, seeds[batch], **first_state(part, task)
        )
        inspector.require_unchanged([individual.genome for individual in individuals], before, part)
        require(
            len(results) == len(seeds[batch]) and all(isinstance(r, kinds) for r in results),
            part,
            f"must return one ep.Refined for each individual, but returned {results!r:.200}.",
        )
        _require_type([result.genome for result in _viable(results)], part, "made")
        return results

    def view(results: Sequence[Refined]) -> Any:
        return [(inspector.snapshot([r.genome]), r.evaluations) for r in _viable(results)]

    results = repeated(part, lambda _: refine(slice(None)), seed, view)
    require(_viable(results), part, "gave up on every individual, so nothing was checked.")
    for position, result in enumerate(results):
        if result.genome is None and isinstance(individuals[position], Candidate):
            continue
        inspector.require_valid(result.genome, part)
        true_score = task.score([result.genome])[0]
        require(
            close(result.score, true_score),
            part,
            f"reported the score {result.score} for a genome that the problem scores "
            f"{true_score}. Report the refined genome's score, with any prior.",
        )
        require(
            isinstance(result.evaluations, Integral) and int(result.evaluations) >= 0,
            part,
            f"must report a whole number of evaluations, not {result.evaluations!r}.",
        )
        require(
            view(refine(slice(position, position + 1))) == view([result]),
            part,
            "refines an individual differently alone and in a batch, so results would depend on "
            "the number of workers. Use each individual's own seed.",
        )


def _viable(results: Sequence[Refined]) -> list[Refined]:
    return [result for result in results if result.genome is not None]


def _require_type(genomes: Sequence[Any], part: object, verb: str) -> None:
    needed = getattr(part, "genome_type", object)
    for genome in genomes:
        require(
            isinstance(genome, needed),
            part,
            f"has the genome_type {needed}, but {verb} a {type(genome).__name__}.",
        )
