"""Exact transition matrices, found by taking the engine down every path of its random draws."""

import math
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

import evoplug as ep
from evoplug.engine.evolution import Evolution
from evoplug.engine.exact.tempering import Tempering
from words import Resize, SwapTails, Table


class Oracle:
    """Stands in for a generator. Each run of `paths` makes the next of all possible choices."""

    def __init__(self, bit_generator):
        self.bit_generator = bit_generator

    def paths(self, run):
        self.pending = [()]
        while self.pending:
            self.script, self.taken, self.probability = self.pending.pop(), (), 1.0
            yield run(), self.probability

    def pick(self, chances):
        if len(self.taken) < len(self.script):
            choice = self.script[len(self.taken)]
        else:
            choice, *others = [option for option, chance in enumerate(chances) if chance > 0]
            self.pending += [(*self.taken, other) for other in others]
        self.taken += (choice,)
        self.probability *= chances[choice]
        return choice

    def integers(self, count):
        return self.pick([1 / count] * count)

    def shuffle(self, items):
        for last in range(1, len(items)):
            other = self.integers(last + 1)
            items[last], items[other] = items[other], items[last]

    def random(self, count=None):
        return Uniform(self) if count is None else np.array([Uniform(self) for _ in range(count)])


@dataclass
class Uniform:
    """A draw that is known only as far as comparisons have narrowed it."""

    oracle: Oracle
    low: float = 0.0
    high: float = 1.0

    def __rmul__(self, factor):
        return Uniform(self.oracle, factor * self.low, factor * self.high)

    def __lt__(self, bound):
        bound = min(max(bound, self.low), self.high)
        chance = (bound - self.low) / (self.high - self.low)
        below = self.oracle.pick([chance, 1 - chance]) == 0
        self.low, self.high = (self.low, bound) if below else (bound, self.high)
        return below


@pytest.fixture
def flows(monkeypatch):
    """``target[a] * P[a, b]`` over whole populations, for one generation after warm-up."""

    def find(problem, operators, betas, size=None):
        step, size = ep.Step.metropolis(*[operators] * bool(operators)), size or len(betas)
        algorithm = ep.Algorithm(size, [step], exact=True, warmup=0, ladder=ep.Ladder(betas))
        first = next(ep.iterate(problem, algorithm, seed=0))
        monkeypatch.setattr(np.random, "Generator", Oracle)
        evolution = Evolution(problem, algorithm, seed=0)
        targets = [problem.target(beta) for beta in np.repeat(betas, size // len(betas))]
        states = {words: n for n, words in enumerate(product(*targets))}
        flow = np.zeros((len(states), len(states)))
        for words, row in states.items():
            mass = math.prod(target[word] for target, word in zip(targets, words, strict=True))
            state = replace(first, population=(*map(ep.Individual, words, problem.score(words)),))
            for after, chance in evolution.rng.paths(lambda s=state: evolution.next_state(s)):
                flow[row, states[tuple(each.genome for each in after.population)]] += mass * chance
        assert flow.sum() == pytest.approx(1, abs=1e-12)
        return flow

    return find


def imbalance(flow):
    return np.abs(flow - flow.T).sum()


def drift(flow):
    return np.abs(flow.sum(axis=0) - flow.sum(axis=1)).sum()


@pytest.mark.parametrize("hastings", [True, False])
@pytest.mark.parametrize(("move", "longest"), [(Resize, 2), (SwapTails, 3)])
def test_tempered_moves_balance_only_with_their_ratio(flows, monkeypatch, move, longest, hastings):
    monkeypatch.setattr(Tempering, "finish", lambda self, population: (population, []))
    error = imbalance(flows(Table(longest), [move(hastings)], [1, 0.3]))
    assert error < 1e-13 if hastings else error > 1e-4


class PriorForgotten(Table):
    def log_prior(self, word):
        return 0.0


@pytest.mark.parametrize("problem", [Table, PriorForgotten])
def test_an_exchange_balances_only_if_the_prior_is_not_tempered(flows, problem):
    error = imbalance(flows(problem(), [], [1, 0.3]))
    assert error < 1e-13 if problem is Table else error > 1e-4


@pytest.mark.parametrize(("betas", "size"), [([1, 0.4, 0], 3), ([1, 0.2], 4)])
def test_a_round_of_exchanges_keeps_the_target(flows, monkeypatch, betas, size):
    monkeypatch.setattr(Oracle, "shuffle", lambda self, items: None)  # Nothing is mated.
    flow = flows(Table(), [], betas, size)
    assert drift(flow) < 1e-13
    assert np.trace(flow) < 0.95


@pytest.mark.parametrize("hastings", [True, False])
def test_a_whole_generation_keeps_the_target_and_reaches_every_state(flows, hastings):
    flow = flows(Table(), [Resize(hastings), SwapTails(hastings)], [1, 0.3])
    assert connected_components(flow > 0, connection="strong")[0] == 1
    assert drift(flow) < 1e-13 if hastings else drift(flow) > 1e-4
