"""Existing DEAP toolboxes on the engine."""

import math
import multiprocessing
import os
import pickle
import random
import re
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import joblib
import numpy as np
import pytest
from deap import algorithms, creator, tools
from hypothesis import given
from hypothesis import strategies as st

import evoplug as ep
from deap_toolboxes import PROGRAMS, PSET, onemax, regression, strategies, two_objectives
from evoplug.engine.parallel.global_random import SeededBatches
from toys import summary

TESTS = Path(__file__).parents[1]
each_program = pytest.mark.parametrize("program", PROGRAMS, ids=lambda made: made.__name__)


def run(toolbox, islands=False, generations=8, **arguments):
    problem, algorithm = ep.from_deap(toolbox, 21)
    algorithm = ep.Islands(algorithm, 2, every=3) if islands else algorithm
    return ep.run(problem, algorithm, seed=0, generations=generations, keep=3, **arguments)


@pytest.fixture(scope="module")
def spawned():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as executor:
        yield executor


@each_program
@pytest.mark.parametrize("islands", [False, True])
def test_a_seed_fixes_a_program_anywhere(program, islands, spawned):
    def untouched():
        return pickle.dumps((random.getstate(), np.random.get_state())), dict(vars(creator))

    expected = summary(run(program(), islands).state)
    random.gauss(0, 1), np.random.normal()  # Each now holds a second draw back.
    before = untouched()
    assert summary(run(program(), islands, n_jobs=spawned).state) == expected
    with joblib.parallel_config(backend="threading"):
        assert summary(run(program(), islands, n_jobs=3).state) == expected
    assert untouched() == before


def test_a_run_in_one_thread_does_not_hold_up_a_run_in_another():
    """The first run waits for the second between its generations, where it needs no generator."""

    class Waiting:
        def __enter__(self):
            return self.show

        def __exit__(self, *_):
            pass

        def show(self, state, seconds, is_last):
            if threading.current_thread() is caller and state.generation == 1:
                others.append(other_thread.submit(run, onemax()).result(timeout=20))

    caller, others = threading.current_thread(), []
    expected = summary(run(onemax()).state)
    display = mock.patch.object(sys.modules[ep.run.__module__], "progress_display")
    with ThreadPoolExecutor(1) as other_thread, display as progress_display:
        other_thread.submit(int).result()
        progress_display.return_value = Waiting()
        first = run(onemax())
    assert [summary(result.state) for result in (first, *others)] == [expected] * 2


def test_a_program_runs_without_the_name_of_deaps_metaclass(monkeypatch, tmp_path):
    expected = summary(run(onemax()).state)
    monkeypatch.delattr(creator, "MetaCreator")
    run(onemax(), generations=3, checkpoint=tmp_path / "run.ckpt")
    assert summary(run(onemax(), checkpoint=tmp_path / "run.ckpt").state) == expected


def test_each_program_resumes_in_a_new_process(tmp_path, python):
    for program in PROGRAMS:
        run(program(), generations=3, checkpoint=tmp_path / program.__name__)
    code = """
        from deap_programs.test_deap_programs import PROGRAMS, run, summary
        for program in PROGRAMS:
            seen = []
            state = run(program(), checkpoint=program.__name__, hooks=[seen.append]).state
            print(seen[0].generation, summary(state))
        """
    folders = os.pathsep.join([str(TESTS), str(Path(__file__).parent)])
    resumed = python(code, PYTHONPATH=folders).stdout.splitlines()
    assert resumed == [f"3 {summary(run(program()).state)}" for program in PROGRAMS]


@pytest.mark.parametrize("program", [p for p in PROGRAMS if "noisy" not in p.__name__])
def test_every_state_keeps_individuals_with_their_true_fitness(program):
    toolbox, states = program(), []
    result = run(toolbox, generations=15, hooks=[states.append])
    assert result.best.score > states[0].best.score
    for member in {member for state in states for member in state.population}:
        assert type(member.genome) is type(toolbox.individual())
        assert member.genome.fitness.values == tuple(map(float, toolbox.evaluate(member.genome)))


def test_it_minimises_when_the_weight_is_negative():
    best = run(strategies(), generations=60).best
    assert best.score == -2 * best.genome.fitness.values[0] > -0.5


def test_nsga2_finds_the_front():
    front = np.array([member.genome for member in run(two_objectives(), generations=60).front])
    assert len(front) > 15
    assert np.abs(front[:, 0] - front[:, 1]).mean() < 0.2
    assert np.ptp(front) > 0.9


def test_it_searches_as_deaps_own_loop_does():
    ours, theirs = [], []
    for seed in range(25):
        toolbox = onemax()
        state = ep.run(*ep.from_deap(toolbox, 30), seed=seed, generations=8).state
        ours.append((np.mean([member.score for member in state.population]), state.evaluations))
        random.seed(seed)
        population = [toolbox.individual() for _ in range(30)]
        _, log = algorithms.eaSimple(population, toolbox, 0.5, 0.2, 8, verbose=False)
        theirs.append((np.mean(list(map(sum, population))), sum(log.select("nevals"))))
    assert np.mean(ours, axis=0) == pytest.approx(np.mean(theirs, axis=0), rel=0.05)


def test_acceptance_rules_and_adaptive_rates_apply():
    pair = ep.from_deap(onemax(), 20, acceptance="greedy", scheduler="probability_matching")
    mutate = ep.run(*pair, seed=0, generations=20).logbook.chapters["mutate"]
    assert 0 < sum(mutate.select("accepted")) < sum(mutate.select("uses"))
    assert len(set(mutate.select("rate"))) > 5


def test_nan_ranks_worst_and_is_counted():
    result = run(onemax(evaluate=lambda bits: (math.nan if bits[0] else sum(bits),)))
    assert result.state.nans > 0
    assert result.best.genome[0] == 0


@given(st.lists(st.booleans(), min_size=1), st.integers(0, 9))
def test_a_seeded_batch_is_its_items_one_by_one(draws, cut):
    def function(items):
        return [item and random.random() for item in items]

    seeded, batches = [(item, seed) for seed, item in enumerate(draws)], SeededBatches()
    found = [x for part in (seeded[:cut], seeded[cut:]) if part for x in batches(function, part)]
    assert found == [item and random.Random(seed).random() for item, seed in seeded]


def test_an_error_in_evaluate_brings_the_individual(spawned):
    with pytest.raises(ZeroDivisionError) as caught:
        run(onemax(evaluate=lambda bits: (1 / any(bits[:3]),)), n_jobs=spawned)
    assert type(caught.value.genome) is creator.Listed
    assert caught.value.genome[:3] == [0, 0, 0]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"evaluate": None}, "register.'evaluate'"),
        ({"mate": None, "mutate": None}, "Nothing would vary"),
        ({"individual": list}, "has no fitness"),
        ({"evaluate": lambda bits: (1, 2)}, "each of the weights"),
        ({"mutate": list}, "tuple of 1"),
        ({"select": lambda pool, k: list(map(creator.Listed, pool))}, "not copies"),
    ],
)
def test_a_toolbox_that_does_not_fit_is_explained(changes, words):
    with pytest.raises(ep.EvoplugError, match=words):
        run(onemax(**changes))


@pytest.mark.parametrize(
    "changes", [{"evaluate": lambda bits: (-sum(bits),)}, {"mate": tools.cxOnePoint}]
)
def test_another_programs_checkpoint_is_refused(changes, tmp_path):
    run(onemax(), checkpoint=tmp_path / "run")
    with pytest.raises(ep.CheckpointError):
        run(onemax(**changes), checkpoint=tmp_path / "run")


def test_a_hidden_primitive_set_can_be_named(tmp_path):
    toolbox, grow = regression(), regression().individual
    toolbox.register("individual", lambda: grow())
    with pytest.raises(ep.CheckpointError, match="psets="):
        run(toolbox, checkpoint=tmp_path / "run")
    ep.run(*ep.from_deap(toolbox, 9, psets=[PSET]), generations=1, checkpoint=tmp_path / "run")


SCRIPT = """
import multiprocessing, random
from concurrent.futures import ProcessPoolExecutor
from deap import base, creator, tools
import evoplug as ep

if __name__ == "__main__":
    creator.create("Cost", base.Fitness, weights=(-1.0,))
    creator.create("Tour", list, fitness=creator.Cost)
    own = creator.Tour
    toolbox = base.Toolbox()
    toolbox.register("individual", lambda: creator.Tour(random.sample(range(9), 9)))
    toolbox.register("evaluate", lambda tour: (sum(a * b for a, b in enumerate(tour)),))
    toolbox.register("mate", tools.cxOrdered)
    toolbox.register("select", tools.selTournament, tournsize=2)
    problem, algorithm = ep.from_deap(toolbox, 10)
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as executor:
        here, there = (
            ep.run(problem, ep.Islands(algorithm), seed=0, generations=12, n_jobs=n_jobs)
            for n_jobs in (1, executor)
        )
    assert here.logbook == there.logbook
    assert type(there.best.genome) is creator.Tour is own
"""


def test_spawned_workers_get_classes_made_under_the_main_guard(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize(
    ("name", "success"),
    [
        ("onemax", r"(?s)fixed rates: 100 ones.*: 100 ones"),
        ("symbolic_regression", r"error: \S+e-3"),
    ],
)
def test_an_example(name, success, tmp_path):
    command = [sys.executable, TESTS.parent / "examples" / f"deap_{name}.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert re.search(success, done.stdout), done.stderr
