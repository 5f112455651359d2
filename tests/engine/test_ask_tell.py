"""Evaluations that are made elsewhere, and exact budgets."""

import math
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import evoplug as ep
from evoplug_vector import Box, cma_es, differential_evolution, ensemble_sampler, nsga2, portfolio
from toys import Halve, Line, Peak, strategy, summary

BOX = Box(-2, 2, size=3)


def bowl(x):
    return float(x @ x)


def two_steps():
    steps = [ep.Step("brood", ["vector.gaussian"]), *differential_evolution().steps]
    return ep.Algorithm(6, steps)


CASES = [
    (differential_evolution(8), bowl),
    (cma_es(), lambda x: ep.Scored(bowl(x), 1 - x[0], {"first": x[0]})),
    (portfolio(3), bowl),
    (two_steps(), lambda x: math.nan if x[0] > 1 else bowl(x)),
    (nsga2(8), lambda x: (bowl(x), bowl(x - 1))),
    (ensemble_sampler(8, warmup=4), bowl),
]


@pytest.mark.parametrize(("algorithm", "function"), CASES)
def test_it_gives_what_run_gives_though_reopened_at_every_call(algorithm, function, tmp_path):
    def reopened():
        return ep.AskTell(BOX, algorithm, checkpoint=tmp_path / "lab", evaluations=101)

    while batch := reopened().ask():
        reopened().tell([function(x) for x in batch])
    state = reopened().state
    problem = ep.FunctionProblem(function, BOX)
    result = ep.run(problem, algorithm, seed=state.seed, evaluations=101, strict=True)
    assert state.evaluations == 101
    assert summary(state)[:2] == summary(result.state)[:2]
    assert state.logbook == result.logbook


def test_it_carries_on_in_a_new_process(tmp_path, python):
    search = ep.AskTell(BOX, cma_es(), seed=1, goal="max", checkpoint=tmp_path / "lab")
    for _ in range(4):
        search.tell(map(bowl, search.ask()))
    code = """
        import evoplug as ep
        from evoplug_vector import Box, cma_es
        search = ep.AskTell(Box(-2, 2, size=3), cma_es(), goal="max", checkpoint="lab")
        print([x.tolist() for x in search.ask()], search.best.score)
        """
    assert python(code).stdout == f"{[x.tolist() for x in search.ask()]} {search.best.score}\n"
    with pytest.raises(ep.CheckpointError):
        ep.AskTell(BOX, cma_es(), goal="min", checkpoint=tmp_path / "lab")


def test_a_bad_tell_or_an_edited_batch_changes_nothing():
    search, twin = (ep.AskTell(BOX, differential_evolution(5), seed=0) for _ in range(2))
    for _ in range(3):
        values = list(map(bowl, twin.ask()))
        search.ask()[0][:] = 99
        for bad in (values[1:], ["high"] * 5, 3.0):
            with pytest.raises(ep.ScoreError):
                search.tell(bad)
        search.tell(values)
        twin.tell(values)
    assert summary(search.state) == summary(twin.state)
    assert search.value(search.best.score) == bowl(search.best.genome)


def test_failed_evaluations_rank_worst_and_are_not_asked_for_again(tmp_path):
    search = ep.AskTell(BOX, nsga2(4), seed=0, checkpoint=tmp_path / "lab")
    failed = search.ask()
    search.tell([None] * 4)
    with pytest.raises(ep.EvoplugError, match="tell first"):
        search.best  # noqa: B018
    search = ep.AskTell(BOX, nsga2(4), checkpoint=tmp_path / "lab")
    batch = search.ask()
    assert not np.isin(batch, failed).any()
    search.tell([math.nan, (1, 2), None, (3, 4)])
    assert (search.state.nans, search.best.score) == (6, (-1, -2))
    assert (search.best.genome == batch[1]).all()


def test_a_refiner_is_refused():
    with pytest.raises(ep.CompositionError, match="refiner"):
        ep.AskTell(Line(), strategy(refiner=Halve()))
    with pytest.raises(ep.CompositionError, match="refiner"):
        ep.run(Peak(), strategy(refiner=Halve()), evaluations=50, strict=True)


@settings(max_examples=20)
@given(st.integers(6, 60), st.integers(0, 40), st.booleans())
def test_a_strict_budget_is_exact_and_resumes_without_scoring_twice(first, more, noisy):
    def problem():
        peak = Peak(lambda x: -x * x + (random.random() if noisy else 0))
        peak.uses_global_random = noisy
        return peak

    broken, whole = problem(), problem()
    state = ep.run(broken, strategy(), seed=0, evaluations=first, strict=True).state
    assert len(broken.scored) == state.evaluations == first
    state = ep.run(broken, strategy(), start=state, evaluations=first + more, strict=True).state
    unbroken = ep.run(whole, strategy(), seed=0, evaluations=first + more, strict=True).state
    assert broken.scored == whole.scored
    assert summary(state) == summary(unbroken)
    plain = ep.run(problem(), strategy(), seed=0, generations=12).state
    assert summary(ep.run(broken, strategy(), start=state, generations=12).state) == summary(plain)


def test_a_strict_budget_must_cover_the_first_population():
    with pytest.raises(ValueError, match="at least 6"):
        ep.run(Peak(), strategy(), evaluations=5, strict=True)
    with pytest.raises(ep.ScoreError, match="ran out"):
        ep.run(Peak(lambda x: math.nan), strategy(), evaluations=9, strict=True)


def test_an_operator_that_does_not_repeat_is_refused():
    class Unseeded:
        genome_type, arity = float, 1

        def propose(self, parents, problem, rng):
            return ep.Proposal((np.random.default_rng().random(),))

    search = ep.AskTell(Line(), strategy(operators=[Unseeded()]))
    search.tell(search.ask())
    with pytest.raises(ep.CompositionError, match="wrong ones"):
        search.tell(search.ask())
