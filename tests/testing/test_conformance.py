"""Every built-in part passes the conformance checks, and a broken part fails each of them."""

import math
import random
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest

import evoplug as ep
from built_ins import built, built_in_names, problem_for
from evoplug import testing
from evoplug.testing import ConformanceError
from evoplug_neural_tree import EvidenceProblem, evidence_search
from evoplug_standard import Fixed, Metropolis
from evoplug_vector import Box

PROBLEM = problem_for("vector")


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (kind, name)
        for kind in ("representation", "problem", "operator", "refiner", "acceptance", "scheduler")
        for name in built_in_names(kind)
    ],
)
def test_a_built_in_part_conforms(kind, name):
    problem = [problem_for(name)] if kind in ("operator", "refiner") else []
    assert getattr(testing, f"check_{kind}")(built(kind, name), *problem) is None


@pytest.fixture(scope="module")
def grown():
    """The learner's problem, and members that have units for every move to work on."""
    X = np.random.default_rng(0).normal(size=(80, 3))
    problem = EvidenceProblem.of(X, np.tanh(2 * X[:, 0]) + X[:, 1] * X[:, 2], max_depth=4)
    state = ep.run(problem, evidence_search(4), seed=0, generations=20).state
    return problem, [individual.genome for individual in state.population]


@pytest.mark.parametrize("name", [n for n in ep.registry.names("operator") if n[:5] == "grow."])
def test_a_learners_move_conforms(name, grown):
    """From lines, and from trees that have grown."""

    class Grown(EvidenceProblem):
        def sample(self, rng):
            return members[rng.integers(len(members))]

    problem, members = grown
    testing.check_operator(name, problem)
    testing.check_operator(name, Grown(problem.data), trials=60)


def test_the_learners_refiner_conforms(grown):
    testing.check_refiner("grow.fit", grown[0])


def altered(part, *members, **changes):
    """A stand-in for `part`, with some of its members replaced."""
    return SimpleNamespace(**{name: getattr(part, name) for name in members} | changes)


def halved_in_place(genome):
    genome[0] /= 2
    return genome


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"sample": lambda rng: np.random.random(2)}, "global generator"),
        ({"sample": lambda rng: np.random.default_rng().random(2)}, "two answers"),
        ({"sample": lambda rng: rng.normal(size=2)}, "log prior is -inf"),
        ({"encode": lambda x: {"vector": x.tolist()}}, "NumPy arrays"),
        ({"encode": lambda x: {"vector": x.astype(object)}}, "no objects"),
        ({"encode": lambda x: {"vector": x.astype(np.float32)}}, "round-trip"),
        ({"decode": lambda arrays: arrays["vector"][::-1]}, "round-trip"),
        ({"decode": lambda arrays: arrays["vector"].tolist()}, "round-trip"),
    ],
)
def test_a_broken_representation_fails(changes, fault):
    space = altered(Box(0, 1, 2), "sample", "log_prior", "encode", "decode", **changes)
    with pytest.raises(ConformanceError, match=fault):
        testing.check_representation(space)


@pytest.mark.parametrize(
    ("score", "fault"),
    [
        (np.sum, "one score for each"),
        (lambda xs: [halved_in_place(x)[0] for x in xs], "changed a genome"),
        (lambda xs: [random.random() for _ in xs], "global generator"),
        (lambda xs: np.sum(xs, axis=1) / np.max(xs), "alone and in a batch"),
    ],
)
def test_a_broken_problem_fails(score, fault):
    with pytest.raises(ConformanceError, match=fault):
        testing.check_problem(altered(PROBLEM, "representation", score=score))


def operator(move, **members):
    usual = {"genome_type": np.ndarray, "arity": 1, "reversible": False}
    return SimpleNamespace(**usual | members, propose=lambda parents, _, rng: move(parents[0], rng))


CALLS = count(1)


@pytest.mark.parametrize(
    ("broken", "fault"),
    [
        (operator(lambda x, rng: ep.Proposal((halved_in_place(x),))), "changed a genome"),
        (operator(lambda x, rng: ep.Proposal((x + np.array([0.01, 0, 0]),))), "invalid genome"),
        (operator(lambda x, rng: ep.Proposal((x,), random.random())), "global generator"),
        (operator(lambda x, rng: ep.Proposal((x,), next(CALLS))), "two answers"),
        (operator(lambda x, rng: ep.Proposal((x,), math.nan)), "log_ratio"),
        (operator(lambda x, rng: ep.Proposal((x.tolist(),))), "made a list"),
        (operator(lambda x, rng: ep.Proposal((x, x))), "at most one child"),
        (operator(lambda x, rng: x), "must return None or"),
        (operator(lambda x, rng: None), "proposed nothing"),
        (operator(lambda x, rng: None, genome_type=list), "is given a ndarray"),
        (operator(lambda x, rng: None, arity=0), "arity"),
        (operator(lambda x, rng: ep.Proposal((x * [0.9, 1, 1],)), reversible=True), "the prior"),
        (SimpleNamespace(arity=1), "lacks genome_type, reversible, propose"),
        (Fixed, r"Pass Fixed\(\)"),
    ],
)
def test_a_broken_operator_fails(broken, fault):
    with pytest.raises(ConformanceError, match=fault):
        testing.check_operator(broken, PROBLEM, chains=500)


def test_validity_can_be_stricter_than_the_prior():
    with pytest.raises(ConformanceError, match=r"valid\(\) refuses"):
        testing.check_operator("vector.differential", PROBLEM, valid=lambda x: x[0] < 1)


def refined(genome, evaluations=1):
    return ep.Refined(genome, PROBLEM.score([genome])[0], evaluations)


def redrawn(seed):
    return refined(PROBLEM.representation.sample(np.random.default_rng(seed)))


@pytest.mark.parametrize(
    ("refine", "fault"),
    [
        (lambda one, seed, seeds: refined(halved_in_place(one.genome)), "changed a genome"),
        (lambda one, seed, seeds: refined(one.genome + 100), "invalid genome"),
        (lambda one, seed, seeds: redrawn(seed)._replace(score=one.score), "reported the score"),
        (lambda one, seed, seeds: refined(one.genome, 0.5), "whole number"),
        (lambda one, seed, seeds: redrawn(None), "two answers"),
        (lambda one, seed, seeds: redrawn(seeds[0]), "alone and in a batch"),
        (lambda one, seed, seeds: one, "one ep.Refined"),
    ],
)
def test_a_broken_refiner_fails(refine, fault):
    def refine_all(individuals, problem, seeds):
        return [refine(*pair, seeds) for pair in zip(individuals, seeds, strict=True)]

    with pytest.raises(ConformanceError, match=fault):
        testing.check_refiner(SimpleNamespace(refine=refine_all), PROBLEM)


@pytest.mark.parametrize(
    ("rule", "fault"),
    [
        (lambda delta, log_ratio, rng: rng.random() < math.exp(delta), "OverflowError"),
        (lambda delta, log_ratio, rng: min(1.0, delta), "True or False"),
        (lambda delta, log_ratio, rng: delta <= 0, "Higher scores are better"),
        (lambda delta, log_ratio, rng: delta > -random.random(), "global generator"),
        ("greedy", "detailed balance"),
        ("metropolis_no_hastings", "detailed balance"),
        (Metropolis(temperature=1.3), "detailed balance"),
    ],
)
def test_a_broken_acceptance_rule_fails(rule, fault):
    with pytest.raises(ConformanceError, match=fault):
        testing.check_acceptance(rule, exact=True)


def barker(delta, log_ratio, rng):
    return delta + log_ratio > rng.logistic()


@pytest.mark.parametrize("rule", ["metropolis", barker])
def test_an_exact_rule_passes(rule):
    assert testing.check_acceptance(rule, exact=True) is None


def shares_of_gain(state, outcomes):
    gains = np.bincount([o.operator for o in outcomes], [o.benefit for o in outcomes], 3)
    with np.errstate(invalid="ignore"):
        return gains / gains.sum()


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"update": lambda state, outcomes: [0.99 * rate for rate in state]}, "summing to 1"),
        ({"update": lambda state, outcomes: [1.5, -0.5, 0.0]}, "none negative"),
        ({"update": shares_of_gain}, "nan"),
        ({"init": lambda _: [0.2, 0.3, 0.5], "update": lambda s, _: s.reverse()}, "changed the"),
        ({"update": lambda s, _: np.random.default_rng().dirichlet([1] * 3)}, "two answers"),
        ({"choose": lambda state, count, rng: [3] * count}, "positions from 0 to 2"),
    ],
)
def test_a_broken_scheduler_fails(changes, fault):
    with pytest.raises(ConformanceError, match=fault):
        testing.check_scheduler(altered(Fixed(), "init", "rates", "update", **changes))
