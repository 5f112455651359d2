"""What each slot of the loop expects, and the values that pass between slots.

Components and genomes are never modified. Scores are logs, and higher is better.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from evoplug.engine.individual import Chain, Individual, Scored

Score = float | tuple[float, ...] | Scored

Select = Callable[[Sequence[Individual], int], list[int]]
"""A step's DEAP selector, seeded: ``select(individuals, k)`` gives the positions of k of them."""


@dataclass(slots=True)
class Proposal:
    """An operator's offer: ``children[i]`` would replace ``parents[i]``.

    `log_ratio` is ``log q(parents | children) - log q(children | parents)``, Jacobian included.
    """

    children: Sequence[Any]
    log_ratio: float = 0.0


class Refined(NamedTuple):
    """A refiner's `genome` and `score` for one individual, with the `evaluations` that it took.

    For a `Candidate`, a `genome` of None gives up, and the proposal is rejected.

    Examples
    --------
    >>> given_up = ep.Refined(None, -np.inf, evaluations=3)
    """

    genome: Any
    score: Score
    evaluations: int


class Tuned(NamedTuple):
    """An exact refiner's `genome`, `score` and `evaluations`, with what it has learnt.

    `tuning` is plain values, such as step sizes, and comes back as the `Chain`'s next time. After
    warm-up it is ignored, and so frozen.

    Examples
    --------
    >>> moved = ep.Tuned(np.zeros(2), -1.0, evaluations=10, tuning={"step": 0.3})
    """

    genome: Any
    score: float
    evaluations: int
    tuning: Any


@dataclass(slots=True)
class Outcome:
    """What one use of an `operator` achieved for its `evaluations`, measured after refinement.

    `benefit` is the best child's gain over the best parent, and `lead` its gain over the best of
    the population. Both are 0 for a loss, a rejection, or a gain that is not finite. In an exact
    algorithm both are 1 for any `accepted` proposal.

    `share` is the part of a gain that is the operator's own. A child of several parents mostly
    combines what other operators found, so it is the fewest parents that any of the step's
    operators needs, over this one's. In a step with a refiner it is 1.

    Examples
    --------
    >>> outcome = ep.Outcome(operator=0, accepted=True, benefit=2.0, lead=0.0, evaluations=1)
    """

    operator: int
    accepted: bool
    benefit: float
    lead: float
    evaluations: int
    share: float = 1.0


class StepResult(NamedTuple):
    """What a step did in one generation, from which a part with memory learns.

    `population` is the survivors. An operator gets only the `outcomes` of its own uses, and the
    `offspring` that those left.

    Examples
    --------
    >>> def update_state(scale, result: ep.StepResult):
    ...     return scale if any(outcome.benefit for outcome in result.outcomes) else scale / 2
    >>> loss = ep.Outcome(operator=0, accepted=False, benefit=0.0, lead=0.0, evaluations=1)
    >>> update_state(1.0, ep.StepResult(1, population=[], offspring=[], outcomes=[loss]))
    0.5
    """

    generation: int
    population: Sequence[Individual]
    offspring: Sequence[Individual]
    outcomes: Sequence[Outcome]


class Stateful(Protocol):
    """A mating, operator, acceptance rule, refiner or survival with memory.

    The engine keeps its state in `State.part_states` and in checkpoints, and passes it to the
    part's usual method as the keyword `state`, on workers too. Each island has its own. An exact
    algorithm freezes it after warm-up.
    """

    def init_state(self, problem: Any) -> Any:
        """The first state: plain values, arrays, named tuples or dataclasses."""

    def update_state(self, state: Any, result: StepResult) -> Any:
        """The state after one generation. `state` itself must stay as it is."""


class Representation(Protocol):
    """A kind of genome.

    An optimiser calls only `sample`, a `Ladder` `log_prior`, and checkpoints the other two. If
    first genomes are too plain for some operators, an optional ``sample_grown(rng)`` gives the
    conformance checks one like those that a search meets later.
    """

    def sample(self, rng: np.random.Generator) -> Any:
        """Draw a genome for the first population."""

    def log_prior(self, genome: Any) -> float:
        """The genome's log prior, which may be ``-inf``."""

    def encode(self, genome: Any) -> Mapping[str, NDArray[Any]]:
        """The genome as plain arrays."""

    def decode(self, arrays: Mapping[str, NDArray[Any]]) -> Any:
        """The inverse of `encode`."""


class Problem(Protocol):
    """What to search, and how good each genome is. These members are optional:

    prefers_threads
        True if scoring and refining release the interpreter's lock, so `n_jobs` means threads.
    uses_global_random
        True to have `random` and `numpy.random` seeded while genomes are drawn, varied, scored
        and refined, and then put back.
    fingerprint
        The data and settings that a checkpoint must match, in place of scoring genomes again.
    log_prior(genome)
        The part of the score that a `Ladder` leaves untempered, in place of the representation's.
    record_scores(individuals)
        Called with all that is newly scored, in the process that holds the population.
    restore_scores(individuals)
        Called with all that a checkpoint gives back, to redo what `record_scores` did to them.
    with_score(function)
        A copy whose `score` is `function`. Refiners get it when the toolbox's score is replaced.
    adopt(genomes)
        The population of an earlier release's checkpoint, made fit for this problem. It is called
        if the search has changed since, and raises `ValueError` for genomes from other data.
    """

    @property
    def representation(self) -> Representation: ...

    def score(self, genomes: Sequence[Any]) -> Sequence[Score] | NDArray[np.float64]:
        """A score for each genome, which depends on no other. It includes any prior.

        NaN ranks worst. A tuple holds several objectives, and a `Scored` adds constraints and
        side results.
        """


class Mating(Protocol):
    """Chooses parents. With a `selector` attribute it is handed that selector as `select`.

    ``exact = True`` vouches that its groups share no member and depend on no genome or score.
    """

    @property
    def keeps_siblings(self) -> bool:
        """Whether all children of a proposal are kept, or only the first."""

    def count(self, size: int) -> int:
        """How many operators to draw for a population of `size`."""

    def mate(
        self,
        population: Sequence[Individual],
        arities: Sequence[int],
        select: Select,
        rng: np.random.Generator,
    ) -> Sequence[Sequence[int]]:
        """The parents' positions for each drawn operator in turn. It may stop early."""


class Operator(Protocol):
    """Varies genomes. An optional `name` labels it in the history.

    If it has a `target_acceptance`, an exact algorithm passes `propose` a keyword `scale` by which
    to multiply its step, and tunes that for each temperature during warm-up.
    """

    @property
    def genome_type(self) -> type: ...

    @property
    def arity(self) -> int:
        """The number of parents."""

    @property
    def reversible(self) -> bool:
        """Whether the `log_ratio` of its proposals is their true Hastings term."""

    def propose(
        self, parents: Sequence[Any], problem: Any, rng: np.random.Generator
    ) -> Proposal | None:
        """Make new genomes from `parents`, or return None if the move is impossible.

        That counts as a use, and costs no evaluation.
        """


class Strategy(Protocol):
    """Makes a whole generation from a state of its own, as CMA-ES does. See `Step.strategies`.

    A state is plain values, arrays, individuals, named tuples or dataclasses, and is never
    modified. An optional `name` labels the strategy, and `genome_type` is checked before the run.
    """

    def init_state(self, problem: Any) -> Any:
        """The first state."""

    def ask(
        self, state: Any, population: Sequence[Individual], problem: Any, rng: np.random.Generator
    ) -> tuple[Any, Any]:
        """Any number of genomes to score, and the state that `tell` is to get.

        With no genomes it passes: the population stays, and `tell` is not called.
        """

    def tell(self, state: Any, offspring: Sequence[Individual]) -> Any:
        """The next state. `offspring` are the genomes that were asked for, scored, in order."""


class Acceptance(Protocol):
    """Keeps or rejects a proposal.

    A rule that changes with time also has ``at(generation)``, which returns the rule to use then.
    One that accepts whatever reaches a threshold may have ``bar(log_ratio, rng)``, which draws the
    least `delta` that passes. A step that refines first then decides by that.
    ``exact = True`` vouches that it is in detailed balance with ``exp(delta + log_ratio)``.
    """

    def __call__(self, delta: float, log_ratio: float, rng: np.random.Generator) -> bool:
        """`delta` is the children's total score less that of the parents they would replace."""


class Refiner(Protocol):
    """Improves offspring by local search. An optional `genome_type` is checked before the run.

    With ``refine_first = True`` its step refines each child before judging it, unless the step says
    otherwise. It is then given `Candidate`s.
    """

    def refine(
        self, individuals: Sequence[Individual], problem: Any, seeds: Sequence[int]
    ) -> Sequence[Refined]:
        """One result for each individual, which depends only on it and on its own seed."""


class ExactRefiner(Protocol):
    """Moves each chain by any number of steps that preserve its tempered target.

    With ``tempers = False`` it holds only at ``beta = 1``, and a `Ladder` is refused.
    """

    @property
    def exact(self) -> bool:
        """True. While a chain is `warming_up` the refiner may do as it likes, even optimise."""

    def refine(
        self, individuals: Sequence[Chain], problem: Any, seeds: Sequence[int]
    ) -> Sequence[Refined | Tuned]:
        """As for `Refiner`. The scores that it returns are not tempered."""


class Survival(Protocol):
    """Forms the next population. With a `selector` attribute it is handed that as `select`.

    An optional ``check(size, offspring)`` may refuse those two counts before the run.
    With ``resizes = True`` it may return more or fewer than it was given.
    ``exact = True`` vouches that a parent's only offspring always takes its place.
    """

    def survive(
        self,
        population: Sequence[Individual],
        offspring: Sequence[Individual],
        places: Sequence[int],
        select: Select,
        rng: np.random.Generator,
    ) -> Sequence[Individual]:
        """``offspring[i]`` descends from ``population[places[i]]``."""


class Scheduler(Protocol):
    """Sets operator rates. What it learns lives in a value that it returns and never modifies.

    Operators are drawn independently from `rates`, unless it also has
    ``choose(state, count, rng)``, which returns their positions.
    """

    def init(self, names: Sequence[str]) -> Any:
        """The first state, for operators with these names."""

    def rates(self, state: Any) -> Sequence[float]:
        """Each operator's probability."""

    def update(self, state: Any, outcomes: Sequence[Outcome]) -> Any:
        """The state after one generation's outcomes."""
