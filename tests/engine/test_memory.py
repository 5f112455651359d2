"""Parts with memory: their state is the run's, wherever the run goes."""

import math
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from typing import NamedTuple

import numpy as np
import pytest

import evoplug as ep
from evoplug import testing
from evoplug_vector import Box, FunctionProblem, Gaussian, OneFifth
from toys import Bowl, Nudge, Shift, genomes, strategy, summary


class Count(NamedTuple):
    generations: int
    seen: int


class Counting:
    def init_state(self, problem):
        return Count(0, 0)

    def update_state(self, state, result):
        assert result.generation == state.generations + 1
        return Count(result.generation, state.seen + len(result.offspring))


class Stride(Counting):
    genome_type, arity, reversible = float, 1, True

    def propose(self, parents, problem, rng, state):
        return ep.Proposal((parents[0] + rng.normal() / (1 + state.generations),))


class Alternate(Counting):
    def __call__(self, delta, log_ratio, rng, state):
        return state.generations % 2 == 0


class Drift(Counting):
    def refine(self, individuals, problem, seeds, state):
        moved = [each.genome + state.generations for each in individuals]
        return [
            ep.Refined(x, score, 1) for x, score in zip(moved, problem.score(moved), strict=True)
        ]


class Growing(Counting, ep.Brood):
    def mate(self, population, arities, select, rng, state):
        return super().mate(population[: 1 + state.generations], arities, select, rng)


class Rotating(Counting):
    def survive(self, population, offspring, places, select, rng, state):
        return np.roll(offspring, state.generations)[: len(population)].tolist()


def remembering():
    step = ep.Step(Growing(8), [Stride(), Nudge()], Alternate(), Rotating(), Drift())
    return ep.Algorithm(4, [step])


def whole(state):
    return summary(state), [dict(each.part_states) for each in (state, *state.islands)]


def test_each_slot_learns_from_its_own_offspring():
    result = ep.run(Bowl(), remembering(), seed=0, generations=5)
    strides = sum(result.logbook.chapters["Stride"].select("uses"))
    assert 0 < strides < 40
    slots = dict.fromkeys(["mating", "acceptance", "refiner", "survival"], Count(5, 40))
    assert result.state.part_states == slots | {"Stride": Count(5, strides)}


def test_the_state_decides():
    step = ep.Step("disjoint", [Shift(100.0)], Alternate(), "in_place", Drift())
    algorithm = ep.Algorithm(1, [step])
    algorithm.toolbox.register("sample", lambda problem, rng: 0.0)
    assert genomes(ep.run(Bowl(), algorithm, seed=0, generations=4).state) == [200 + 0 + 1 + 2 + 3]


@pytest.mark.parametrize("islands", [False, True])
def test_a_checkpoint_and_workers_change_nothing(islands, tmp_path):
    algorithm = ep.Islands(remembering(), 2, every=2) if islands else remembering()
    unbroken = ep.run(Bowl(), algorithm, seed=3, generations=6)
    ep.run(Bowl(), algorithm, seed=3, generations=2, checkpoint=tmp_path / "run")
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        resumed = ep.run(Bowl(), algorithm, generations=6, checkpoint=tmp_path / "run", n_jobs=pool)
    assert whole(resumed.state) == whole(unbroken.state)


def test_an_exact_algorithm_freezes_the_state_after_warm_up():
    algorithm = ep.Algorithm(2, [ep.Step.metropolis([Stride()])], exact=True, warmup=3)
    state = ep.run(Bowl(), algorithm, seed=0, generations=10).state
    assert state.part_states["Stride"].generations == 3


def test_half_a_declaration_is_refused():
    @dataclass(frozen=True)
    class Forgetful(Nudge):
        def init_state(self, problem):
            return 0

    class Deaf(Counting, Nudge):
        pass

    with pytest.raises(ep.CompositionError, match="update_state"):
        strategy(operators=[Forgetful()])
    with pytest.raises(ep.CompositionError, match="state=state"):
        ep.run(Bowl(), strategy(operators=[Deaf()]), generations=1)


def test_the_one_fifth_rule_converges_linearly_where_a_fixed_step_stalls():
    """A (1+1) strategy on the sphere gains about 0.2 / n in log distance for each step at best."""
    problem = FunctionProblem(lambda x: x @ x, Box(-1, 1, size=10))
    adaptive, fixed = (
        ep.run(
            problem,
            ep.Algorithm(1, [ep.Step("disjoint", [operator], "greedy", "in_place")]),
            seed=0,
            generations=2000,
        )
        for operator in (OneFifth(), Gaussian(0.02))
    )
    assert 0.1 < -math.log(-adaptive.best.score) / 2 / (2000 / 10) < 0.22
    assert -fixed.best.score > 1e-4
    successes = np.array(adaptive.logbook.chapters["vector.one_fifth"].select("benefit")) > 0
    assert successes.mean() == pytest.approx(1 / 5, abs=0.05)
    testing.check_operator("vector.one_fifth", problem)
