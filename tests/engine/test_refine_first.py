"""Steps that refine a child before judging it, and copies of an algorithm with other parts."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evoplug as ep
from evoplug.experiments import ExperimentError, load_algorithm
from evoplug_standard import Greedy, Metropolis
from toys import (
    Blend,
    Bowl,
    Halve,
    Nudge,
    Peak,
    Shift,
    adaptive,
    genomes,
    strategy,
    summary,
    tallies,
)


def chain(operators, size=1, **slots):
    usual = {"survival": "in_place", "refiner": Halve(), "refine_first": True}
    algorithm = ep.Algorithm(size, [ep.Step("disjoint", operators, **usual | slots)])
    algorithm.toolbox.register("sample", lambda problem, rng: 0.0)
    return algorithm


class Recording(Halve):
    def __init__(self):
        self.seen = []

    def refine(self, individuals, problem, seeds):
        self.seen += individuals
        return super().refine(individuals, problem, seeds)


@pytest.mark.parametrize(("refine_first", "end"), [(True, 1.0), (False, 1.5)])
def test_the_rule_sees_the_refined_child(refine_first, end):
    """From 0, the child at -1 is worse, but better once refined to 1."""
    algorithm = chain([Shift(-1)], acceptance="greedy", refine_first=refine_first)
    result = ep.run(Peak(), algorithm, seed=0, generations=1)
    assert genomes(result.state) == [end]
    assert tallies(result, "accepted")["shift -1"].sum() == refine_first


def test_an_unrefined_child_is_not_scored_and_a_rejected_parent_is_not_refined():
    problem = Peak()
    result = ep.run(problem, chain([Shift(-9)], acceptance="greedy"), seed=0, generations=2)
    assert problem.scored == [0.0, -3.0, -3.0]
    assert (genomes(result.state), result.state.evaluations) == ([0.0], 3)


def test_a_refiner_that_gives_up_is_a_rejection_under_any_rule():
    class GivesUp:
        refine_first = True

        def refine(self, individuals, problem, seeds):
            return [ep.Refined(None, -math.inf, 7) for _ in individuals]

    algorithm = chain([Shift(1)], acceptance="always", refiner=GivesUp(), refine_first=None)
    state = ep.run(Peak(), algorithm, seed=0, generations=2).state
    assert (genomes(state), state.evaluations) == ([0.0], 15)


@given(st.integers(0, 1000))
def test_the_bar_foretells_the_decision(seed):
    refiner = Recording()
    algorithm = chain([Shift(-3.5)], acceptance="metropolis", refiner=refiner)
    state = ep.run(Peak(), algorithm, seed=seed, generations=1).state
    (candidate,) = refiner.seen
    assert candidate.parent.genome == 0
    assert (genomes(state) == [-0.25]) == (candidate.bar <= -(3.25**2))


def test_the_bar_accepts_as_often_as_the_metropolis_rule():
    algorithm = chain([Shift(-3.5)], size=4000, acceptance="metropolis")
    moved = np.mean(np.array(genomes(ep.run(Peak(), algorithm, seed=0, generations=1).state)) < 0)
    assert moved == pytest.approx(math.exp(9 - 3.25**2), abs=0.025)


def test_a_subclass_that_decides_otherwise_does_not_inherit_the_bar():
    class Never(Metropolis):
        def __call__(self, delta, log_ratio, rng):
            return False

    refiner = Recording()
    algorithm = chain([Shift(1)], acceptance=Never(), refiner=refiner)
    assert genomes(ep.run(Peak(), algorithm, seed=0, generations=1).state) == [0.0]
    assert refiner.seen[0].bar == -math.inf


def test_siblings_are_judged_together_and_get_no_bar():
    refiner = Recording()
    algorithm = chain([Blend()], size=2, acceptance="greedy", refiner=refiner)
    assert genomes(ep.run(Peak(), algorithm, seed=0, generations=1).state) == [1.5, 1.5]
    assert [candidate.bar for candidate in refiner.seen] == [-math.inf] * 2


def test_a_replaced_score_judges_the_refined_child():
    algorithm = chain([Shift(-1)], acceptance="greedy")
    algorithm.toolbox.register("score", lambda genomes, problem: [-abs(x) for x in genomes])
    assert genomes(ep.run(Peak(), algorithm, seed=0, generations=3).state) == [0.0]


def test_it_resumes_exactly_and_not_from_the_other_order(tmp_path):
    algorithm = strategy(refiner=Halve(), refine_first=True, acceptance="annealing")
    ep.run(Bowl(), algorithm, seed=2, generations=3, checkpoint=tmp_path / "run")
    resumed = ep.run(Bowl(), algorithm, generations=8, checkpoint=tmp_path / "run")
    assert summary(resumed.state) == summary(ep.run(Bowl(), algorithm, seed=2, generations=8).state)
    other = algorithm.replace(refine_first=False)
    with pytest.raises(ep.CheckpointError, match="another algorithm"):
        ep.run(Bowl(), other, generations=9, checkpoint=tmp_path / "run")


def test_it_needs_a_refiner_and_is_no_sampler():
    with pytest.raises(ep.CompositionError, match="needs a refiner"):
        chain([Nudge()], refiner=None)
    with pytest.raises(ep.CompositionError, match="refine_first"):
        chain([Nudge()]).replace(exact=True)


def test_replace_gives_the_algorithm_that_one_would_have_written():
    original = adaptive()
    changed = original.replace(size=4, acceptance="greedy", extra_operators=[Shift(1.0)])
    written = adaptive(size=4, acceptance="greedy", operators=[Nudge(), Blend(), Shift(1.0)])
    runs = [ep.run(Bowl(), each, seed=0, generations=5).state for each in (changed, written)]
    assert summary(runs[0]) == summary(runs[1])
    assert (original.size, original.steps[0].acceptance) == (6, "annealing")


def test_replace_keeps_what_was_registered_unless_its_slot_changes():
    algorithm = chain([Shift(1)])
    algorithm.toolbox.register("accept", lambda delta, log_ratio, rng: False)
    ends = [
        genomes(ep.run(Peak(), algorithm.replace(**changes), seed=0, generations=1).state)
        for changes in ({"scheduler": "ucb"}, {"acceptance": "greedy"})
    ]
    assert ends == [[0.0], [2.0]]


@pytest.mark.parametrize("header", ["", "[algorithm]\n"])
def test_a_file_changes_only_what_it_names(header, tmp_path):
    text = 'acceptance = "greedy"\nextra_operators = [{ name = "vector.nudge", decades = 1 }]'
    (tmp_path / "search.toml").write_text(header + text)
    changed = adaptive().replace(**load_algorithm(tmp_path / "search.toml"))
    assert changed.parts[0].acceptance == Greedy()
    assert changed.operator_names == ("Nudge", "Blend", "vector.nudge")
    assert changed.steps[0].scheduler == "igel_kreutz"


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "changes nothing"), ('accept = "x"', "acceptance"), ('acceptance = "gredy"', "greedy")],
)
def test_a_mistake_in_the_file_is_named(text, message, tmp_path):
    (tmp_path / "search.toml").write_text(text)
    with pytest.raises(ExperimentError, match=f"search.toml.*{message}"):
        load_algorithm(tmp_path / "search.toml")
