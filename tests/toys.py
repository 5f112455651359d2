"""Small problems and operators, written as a user would write them."""

from dataclasses import dataclass

import numpy as np

import evoplug as ep


class Line:
    def sample(self, rng):
        return rng.normal()


class Peak:
    """Scores a float by `shape`, by default highest at 3, and counts its own calls."""

    representation = Line()

    def __init__(self, shape=lambda x: -((x - 3) ** 2)):
        self.shape, self.scored = shape, []

    def score(self, genomes):
        self.scored += genomes
        return [self.shape(x) for x in genomes]


@dataclass(frozen=True)
class Nudge:
    scale: float = 0.3
    genome_type, arity, reversible = float, 1, True

    def propose(self, parents, problem, rng):
        return ep.Proposal((parents[0] + self.scale * rng.normal(),))


@dataclass(frozen=True)
class Shift:
    by: float
    genome_type, arity, reversible = float, 1, False

    @property
    def name(self):
        return f"shift {self.by:+g}"

    def propose(self, parents, problem, rng):
        return ep.Proposal((parents[0] + self.by,))


class Blend:
    genome_type, arity, reversible = float, 2, False

    def propose(self, parents, problem, rng):
        first, second = parents
        return ep.Proposal((0.75 * first + 0.25 * second, 0.25 * first + 0.75 * second))


class Halve:
    """A refiner that halves the distance to 3, for one evaluation."""

    def refine(self, individuals, problem, seeds):
        genomes = [(individual.genome + 3) / 2 for individual in individuals]
        return [ep.Refined(x, s, 1) for x, s in zip(genomes, problem.score(genomes), strict=True)]


def strategy(size=6, **slots):
    step = ep.Step(**{"mating": ep.Brood(12), "operators": [Nudge(), Blend()], **slots})
    return ep.Algorithm(size, [step])


def genomes(state):
    return [individual.genome for individual in state.population]


def tallies(result, field):
    return {name: np.array(page.select(field)) for name, page in result.logbook.chapters.items()}


class Bowl:
    """Scores a float by its squared distance from `data`, and keeps no count."""

    representation = Line()

    def __init__(self, data=(2.0, 4.0)):
        self.data = np.array(data)

    def score(self, genomes):
        return [-float(np.square(self.data - x).sum()) for x in genomes]


class Wander:
    """A refiner that takes a random step if that helps."""

    def refine(self, individuals, problem, seeds):
        refined = []
        for individual, seed in zip(individuals, seeds, strict=True):
            trial = individual.genome + np.random.default_rng(seed).normal(scale=0.01)
            pairs = (problem.score([trial])[0], trial), (individual.score, individual.genome)
            refined.append(ep.Refined(*reversed(max(pairs)), 1))
        return refined


def adaptive(**slots):
    """A strategy that uses every part of the state."""
    defaults = {"acceptance": "annealing", "refiner": Wander(), "scheduler": "igel_kreutz"}
    return strategy(**defaults | slots)


def summary(state):
    """All that a state holds, in a form that compares and prints exactly."""
    return (
        (state.seed, state.generation, state.evaluations, state.nans, state.improved_at),
        [(str(member.genome), member.score) for member in (*state.population, *state.hall_of_fame)],
        state.scheduler_states,
        list(state.history),
        [summary(island) for island in state.islands],
    )
