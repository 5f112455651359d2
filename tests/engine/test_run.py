"""Running, stopping, seeding and resuming."""

import dataclasses
import io
import math
import pickle
import random
import sys
import time
from itertools import islice, pairwise

import numpy as np
import pytest
from deap import tools

import evoplug as ep
from toys import Blend, Halve, Nudge, Peak, genomes, strategy


def test_finds_the_peak():
    result = ep.run(Peak(), strategy(), seed=0, generations=60)
    assert result.best.genome == pytest.approx(3, abs=0.02)
    assert (result.stopped_by, result.state.generation) == ("generations", 60)
    assert isinstance(result.logbook, tools.Logbook)
    assert isinstance(result.hall_of_fame, tools.HallOfFame)


def test_stops_in_the_generation_that_spends_the_evaluations():
    problem = Peak()
    result = ep.run(problem, strategy(refiner=Halve()), seed=0, evaluations=100)
    assert result.stopped_by == "evaluations"
    assert result.logbook.select("evaluations") == [6, 30, 54, 78, 102]
    assert len(problem.scored) == 102


def test_stops_at_the_target():
    result = ep.run(Peak(), strategy(), seed=0, target=-0.01, generations=1000)
    *earlier, last = result.logbook.select("best")
    assert result.stopped_by == "target"
    assert max(earlier) < -0.01 <= last


def test_stops_on_stagnation():
    result = ep.run(Peak(lambda x: min(x, 2)), strategy(), seed=0, stagnation=7)
    best = result.logbook.select("best")
    assert result.stopped_by == "stagnation"
    assert best[-9] < best[-8] == best[-1] == 2


def test_stops_on_seconds():
    result = ep.run(Peak(), strategy(), seed=0, seconds=0.05, hooks=[lambda _: time.sleep(0.02)])
    assert result.stopped_by == "seconds"
    assert result.state.generation <= 2


def test_operators_with_no_move_do_not_hang_a_budget():
    class Stuck(Nudge):
        def propose(self, parents, problem, rng):
            return None

    algorithm = strategy(size=1, mating="disjoint", operators=[Stuck()])
    assert ep.run(Peak(), algorithm, evaluations=100).stopped_by == "idle"


def test_ctrl_c_returns_the_last_whole_generation():
    def interrupt_in_generation_four(x):
        if len(problem.scored) > 6 + 3 * 12:
            raise KeyboardInterrupt
        return -((x - 3) ** 2)

    problem = Peak(interrupt_in_generation_four)
    result = ep.run(problem, strategy(), seed=0, generations=100)
    assert result.stopped_by == "interrupt"
    assert result.logbook == ep.run(Peak(), strategy(), seed=0, generations=3).logbook


def test_hooks_see_every_state_and_only_true_stops():
    seen, log = [], io.StringIO()
    hooks = [lambda _: log.write("text"), lambda s: np.int64(s.generation) == 4, seen.append]
    result = ep.run(Peak(), strategy(), seed=0, generations=9, hooks=hooks)
    assert result.stopped_by == "hook"
    assert [state.generation for state in seen] == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "never end"),
        ({"generations": -1}, "generations must"),
        ({"generations": 2.5}, "generations must"),
        ({"evaluations": 0}, "evaluations must"),
        ({"seconds": math.nan}, "seconds must"),
        ({"target": math.nan}, "target must"),
        ({"stagnation": 0}, "stagnation must"),
        ({"generations": 1, "seed": -1}, "seed must"),
        ({"generations": 1, "keep": 0}, "keep must"),
        ({"generations": 1, "hooks": print}, "hooks must be a list"),
    ],
)
def test_impossible_settings_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        ep.run(Peak(), strategy(), **arguments)


@pytest.mark.parametrize("seed", [0, 7, 2**80])
def test_one_seed_fixes_a_run_and_spares_the_global_generators(seed):
    algorithm = strategy(acceptance="metropolis", scheduler="ucb")
    before = random.getstate(), pickle.dumps(np.random.get_state())
    first, second, other = (
        ep.run(Peak(), algorithm, seed=s, generations=10) for s in (seed, seed, seed + 1)
    )
    assert genomes(first.state) == genomes(second.state) != genomes(other.state)
    assert first.logbook.chapters == second.logbook.chapters
    assert (random.getstate(), pickle.dumps(np.random.get_state())) == before


def test_an_unseeded_run_can_be_repeated():
    first, other = (ep.run(Peak(), strategy(), generations=3) for _ in range(2))
    again = ep.run(Peak(), strategy(), seed=first.state.seed, generations=3)
    assert genomes(first.state) == genomes(again.state) != genomes(other.state)


def test_steps_and_generations_draw_from_different_streams():
    draws = []

    class Recording(Nudge):
        def propose(self, parents, problem, rng):
            draws.extend(rng.random(9))

    step = ep.Step("disjoint", [Recording()], survival="in_place")
    ep.run(Peak(), ep.Algorithm(1, [step, step]), seed=0, generations=20)
    assert len(set(draws)) == 9 * 2 * 20


@pytest.mark.parametrize("scheduler", ep.registry.names("scheduler"))
def test_the_state_is_all_that_a_run_needs_to_carry_on(scheduler):
    def algorithm():
        mating = ep.Brood(12, tools.selRoulette)
        return strategy(mating=mating, acceptance="annealing", scheduler=scheduler)

    unbroken = ep.run(Peak(), algorithm(), seed=1, generations=20, keep=3)
    saved = pickle.dumps(ep.run(Peak(), algorithm(), seed=1, generations=7, keep=3).state)
    resumed = ep.run(Peak(), algorithm(), start=pickle.loads(saved), generations=20)
    assert genomes(resumed.state) == genomes(unbroken.state)
    assert resumed.logbook == unbroken.logbook
    assert resumed.logbook.chapters == unbroken.logbook.chapters
    assert [i.genome for i in resumed.hall_of_fame] == [i.genome for i in unbroken.hall_of_fame]


def test_a_state_of_another_run_is_refused():
    state = ep.run(Peak(), strategy(), seed=1, generations=1).state
    with pytest.raises(ep.CompositionError, match="another algorithm"):
        ep.iterate(Peak(), strategy(operators=[Blend()]), start=state)
    with pytest.raises(ValueError, match="Leave seed out"):
        ep.iterate(Peak(), strategy(), seed=2, start=state)
    with pytest.raises(ValueError, match="Leave keep out"):
        ep.iterate(Peak(), strategy(), keep=2, start=state)
    with pytest.raises(ValueError, match=r"result\.state"):
        ep.iterate(Peak(), strategy(), start=ep.run(Peak(), strategy(), generations=0))


def test_later_generations_leave_earlier_states_alone():
    algorithm = strategy(scheduler="igel_kreutz", survival=ep.Plus(tools.selNSGA2))
    states = islice(ep.iterate(Peak(), algorithm, seed=0, keep=3), 80)
    pairs = [(state, pickle.dumps(state)) for state in states]
    assert all(pickle.dumps(state) == then for state, then in pairs)


def test_the_hall_holds_the_best_distinct_genomes_ever_scored():
    problem = Peak()
    result = ep.run(problem, strategy(acceptance="metropolis"), seed=0, generations=30, keep=5)
    expected = sorted(set(problem.scored), key=problem.shape, reverse=True)[:5]
    assert [individual.genome for individual in result.hall_of_fame] == expected
    assert all(a <= b for a, b in pairwise(result.logbook.select("best")))


def test_the_hall_tells_array_genomes_apart():
    class Bits:
        genome_type, arity = np.ndarray, 1
        representation = property(lambda self: self)

        def sample(self, rng):
            return rng.integers(2, size=3)

        def score(self, genomes):
            return np.sum(genomes, axis=1)

        def propose(self, parents, problem, rng):
            return ep.Proposal((self.sample(rng),))

    result = ep.run(Bits(), strategy(operators=[Bits()]), seed=0, generations=10, keep=4)
    found = {tuple(individual.genome) for individual in result.hall_of_fame}
    assert found == {(1, 1, 1), (0, 1, 1), (1, 0, 1), (1, 1, 0)}


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("stream", "progress", "shown"),
    [
        (Terminal, None, "━"),
        (Terminal, False, ""),
        (io.StringIO, None, ""),
        (io.StringIO, True, "100%"),
    ],
)
def test_progress_goes_to_terminals_unless_told(monkeypatch, capsys, stream, progress, shown):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", stream())
    ep.run(Peak(), strategy(), seed=0, generations=20, progress=progress)
    assert shown in sys.stderr.getvalue()
    assert bool(sys.stderr.getvalue()) == bool(shown)
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(("last", "lead"), [(3, "done"), (20, "100%")])
def test_plain_progress_closes_with_the_last_generation(capsys, last, lead):
    hooks = [lambda state: state.generation == last]
    ep.run(Peak(), strategy(), seed=0, generations=20, hooks=hooks, progress=True)
    *earlier, closing = capsys.readouterr().err.splitlines()
    assert closing.startswith(f"{lead} generation {last},")
    assert not any(f"generation {last}," in line for line in earlier)


def test_a_later_state_is_whole_and_frozen():
    state = ep.run(Peak(), strategy(), seed=0, generations=2).state
    assert type(state) is ep.State
    assert dataclasses.replace(state).history is state.history  # This reads every field.
    with pytest.raises(dataclasses.FrozenInstanceError):
        state.generation = 0
