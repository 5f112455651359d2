"""Runs that stop, are killed, and carry on."""

import math
import multiprocessing
import os
import random
import shutil
import signal
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from deap import tools
from hypothesis import given
from hypothesis import strategies as st

import evoplug as ep
from evoplug.atomic import FileBusyError
from evoplug.engine import history
from evoplug.engine.checkpoints import file as checkpoint_file
from evoplug.saving.archive import ArchiveError, read_archive, write_archive
from evoplug_standard import Annealing
from toys import Blend, Bowl, Line, Nudge, Peak, adaptive, strategy, summary

TESTS = Path(__file__).parents[1]
SCHEDULERS = ["fixed", "igel_kreutz", "igel_kreutz_1999", "probability_matching"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.ckpt"


@given(
    st.integers(0, 2**70),
    st.integers(0, 12),
    st.sampled_from([*SCHEDULERS, "adaptive_pursuit", "ucb"]),
    st.sampled_from([ep.Comma(elite=1), ep.Plus(tools.selRoulette), ep.InPlace()]),
    st.booleans(),
)
def test_a_resumed_run_is_the_unbroken_run(tmp_path_factory, seed, cut, scheduler, survival, apart):
    path = tmp_path_factory.mktemp("resume") / "run.ckpt"
    problem = Peak(lambda x: math.nan if x < -1 else -round(abs(x - 3), 1))
    algorithm = adaptive(scheduler=scheduler, survival=survival, refiner=None)
    algorithm = ep.Islands(algorithm, 3, every=4) if apart else algorithm
    ep.run(problem, algorithm, seed=seed, generations=cut, keep=3, checkpoint=path)
    resumed = ep.run(problem, algorithm, generations=13, checkpoint=path)
    unbroken = ep.run(problem, algorithm, seed=seed, generations=13, keep=3)
    assert summary(resumed.state) == summary(unbroken.state)


def test_seven_generations_and_thirteen_more_in_a_new_process(path, python):
    ep.run(Bowl(), adaptive(), seed=0, generations=7, checkpoint=path)
    code = """
        import evoplug as ep
        from toys import Bowl, adaptive, summary
        seen = []
        result = ep.run(
            Bowl(), adaptive(), seed=0, generations=20, checkpoint="run.ckpt", hooks=[seen.append]
        )
        print(seen[0].generation, summary(result.state))
        """
    unbroken = ep.run(Bowl(), adaptive(), seed=0, generations=20)
    assert python(code, PYTHONPATH=str(TESTS)).stdout == f"7 {summary(unbroken.state)}\n"


def test_a_thinned_history_resumes(path, monkeypatch):
    monkeypatch.setattr(history, "MAX_ROWS", 70)
    ep.run(Bowl(), adaptive(), seed=0, generations=143, checkpoint=path)
    resumed = ep.run(Bowl(), adaptive(), generations=300, checkpoint=path)
    assert resumed.logbook == ep.run(Bowl(), adaptive(), seed=0, generations=300).logbook


def run_until_killed(path, delay, in_a_write, generation):
    def die(*_):
        os.kill(os.getpid(), signal.SIGKILL)

    def arm(state):
        if state.generation == generation + 1:
            if in_a_write:
                os.fsync = die
            else:
                signal.signal(signal.SIGALRM, die)
                signal.setitimer(signal.ITIMER_REAL, delay)

    checkpoint_file._WORK_FOR_EACH_WRITE = checkpoint_file._SHARE_AT_RISK = 0
    ep.run(Bowl(), adaptive(), seed=0, generations=10**6, checkpoint=path, hooks=[arm])


@pytest.mark.skipif(os.name != "posix", reason="forks and sends signals")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_twenty_kills_each_resume_to_the_unbroken_run(path):
    chance, generation = random.Random(0), 0
    for kill in range(20):
        arguments = path, chance.uniform(1e-4, 0.02), kill % 4 == 0, generation
        child = multiprocessing.get_context("fork").Process(target=run_until_killed, args=arguments)
        child.start()
        child.join()
        assert child.exitcode == -signal.SIGKILL
        saved = ep.run(Bowl(), adaptive(), generations=0, checkpoint=path).state
        assert saved.generation > generation
        generation = saved.generation
        unbroken = ep.run(Bowl(), adaptive(), seed=0, generations=generation)
        assert summary(saved) == summary(unbroken.state)
    assert len(list(path.parent.glob(".*.partial"))) >= 5


@pytest.mark.parametrize("fault", [KeyboardInterrupt, ZeroDivisionError])
def test_the_last_whole_generation_is_saved_however_a_run_ends(fault, path):
    def shape(x):
        if len(problem.scored) > 6 + 30 * 12:
            raise fault
        return -((x - 3) ** 2)

    problem = Peak(shape)
    try:
        assert (
            ep.run(problem, strategy(), generations=99, checkpoint=path).stopped_by == "interrupt"
        )
    except ZeroDivisionError:
        assert fault is ZeroDivisionError
    assert ep.run(Peak(), strategy(), generations=0, checkpoint=path).state.generation == 30


def test_writes_take_a_small_share_of_a_fast_run(path, monkeypatch):
    def write(*_, **__):
        writes.append(clock[0])
        clock[0] += 10

    def tick(_):
        clock[0] += 1

    clock, writes = [0.0], []
    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])
    monkeypatch.setattr(checkpoint_file, "write_archive", write)
    ep.run(Bowl(), strategy(), generations=1000, checkpoint=path, hooks=[tick])
    assert 4 <= len(writes) <= 7


class Wider(Line):
    pass


def other_space():
    problem = Bowl()
    problem.representation = Wider()
    return problem


def other_toolbox():
    algorithm = adaptive()
    algorithm.toolbox.register("select", tools.selTournament, tournsize=2)
    return algorithm


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"problem": Bowl((2.0, 4.000001))}, "other data"),
        ({"problem": other_space()}, "representation"),
        ({"algorithm": adaptive(size=5)}, "algorithm"),
        ({"algorithm": adaptive(operators=[Nudge(0.31), Blend()])}, "algorithm"),
        ({"algorithm": adaptive(acceptance=Annealing(cooling=0.9))}, "algorithm"),
        ({"algorithm": adaptive(scheduler="ucb")}, "algorithm"),
        ({"algorithm": other_toolbox()}, "algorithm"),
        ({"algorithm": ep.Islands(adaptive())}, "algorithm"),
        ({"seed": 1}, "seed 0"),
        ({"keep": 2}, "keep=1"),
    ],
)
def test_another_runs_checkpoint_is_refused_and_left_intact(change, cause, path):
    arguments = {"problem": Bowl(), "algorithm": adaptive(), "seed": 0, "checkpoint": path}
    ep.run(**arguments, generations=3)
    before = path.read_bytes()
    with pytest.raises(ep.CheckpointError, match=cause):
        ep.run(**arguments | change, generations=5)
    assert path.read_bytes() == before


def test_other_data_is_noticed_even_if_the_first_genomes_score_alike(path):
    def problem(peak):
        return Peak(lambda x: -abs(x - peak) if x > 2.5 else -9.0)

    algorithm = strategy(operators=[Nudge(2.0)])
    first = ep.run(problem(3), algorithm, seed=0, generations=9, checkpoint=path).logbook[0]
    assert first["best"] == -9
    with pytest.raises(ep.CheckpointError, match="other data"):
        ep.run(problem(4), algorithm, generations=20, checkpoint=path)


def test_a_genome_that_cannot_be_saved_is_refused_at_once(path):
    problem = Peak(lambda genome: 0.0)
    problem.representation = type("Sets", (), {"sample": lambda self, rng: {1}})()
    algorithm = strategy(operators=[type("Any", (Nudge,), {"genome_type": set})()])
    with pytest.raises(ArchiveError, match="encode and decode"):
        ep.run(problem, algorithm, generations=5, checkpoint=path)
    assert len(problem.scored) == 6
    assert not list(path.parent.iterdir())


class Noisy(Bowl):
    def score(self, genomes):
        return super().score(genomes) + np.random.default_rng().normal(size=len(genomes))


def test_a_noisy_problem_is_known_by_its_data(path):
    ep.run(Noisy(), strategy(), generations=3, checkpoint=path)
    assert ep.run(Noisy(), strategy(), generations=0, checkpoint=path).state.generation == 3
    with pytest.raises(ep.CheckpointError, match="other data"):
        ep.run(Noisy((2.0, 5.0)), strategy(), generations=5, checkpoint=path)


def test_a_declared_fingerprint_decides_without_scoring(path):
    def problem(fingerprint):
        made = Peak()
        made.fingerprint = fingerprint
        return made

    ep.run(problem(np.arange(3)), strategy(), generations=3, checkpoint=path)
    ep.run(same := problem(np.arange(3)), strategy(), generations=3, checkpoint=path)
    assert not same.scored
    with pytest.raises(ep.CheckpointError, match="other data"):
        ep.run(problem(np.arange(4)), strategy(), generations=3, checkpoint=path)


@given(st.data())
def test_a_damaged_file_gets_a_plain_error_or_is_unharmed(tmp_path_factory, data):
    path = tmp_path_factory.mktemp("damage") / "run.ckpt"
    expected = summary(ep.run(Bowl(), adaptive(), seed=0, generations=2, checkpoint=path).state)
    content = bytearray(path.read_bytes())
    position = data.draw(st.integers(0, len(content) - 1))
    content[position] ^= 0xFF
    path.write_bytes(content := content[: data.draw(st.sampled_from([position, None]))])
    try:
        found = summary(ep.run(Bowl(), adaptive(), generations=2, checkpoint=path).state)
    except ArchiveError:
        assert path.read_bytes() == content
    else:
        assert found == expected


@pytest.mark.parametrize(
    "change",
    [
        {"population": [99]},
        {"generation": "7"},
        {"hall_of_fame": []},
        {"scheduler_states": ({"(record)": "Popen"},)},
    ],
)
def test_a_file_with_senseless_content_is_called_damaged(change, path):
    ep.run(Bowl(), adaptive(), generations=2, checkpoint=path)
    whole = read_archive(path, kind="checkpoint", version=checkpoint_file.VERSION).content
    whole["content"]["state"] |= change
    write_archive(path, whole, kind="checkpoint", version=checkpoint_file.VERSION)
    with pytest.raises(ArchiveError, match="damaged"):
        ep.run(Bowl(), adaptive(), generations=5, checkpoint=path)


@dataclass(frozen=True, slots=True)
class Count:
    updates: int


class Counting:
    def init(self, names):
        return None

    def rates(self, state):
        return [0.5, 0.5]

    def update(self, state, outcomes):
        return Count(state.updates + 1 if state else 1)


def test_a_schedulers_own_dataclass_is_restored(path):
    for generations in (2, 5):
        result = ep.run(
            Bowl(), strategy(scheduler=Counting()), generations=generations, checkpoint=path
        )
    assert result.state.scheduler_states == (Count(5),)


def test_a_checkpoint_of_version_one_still_opens(path):
    shutil.copy(TESTS / "fixtures" / "version_1.ckpt", path)
    saved = ep.run(Bowl(), adaptive(), generations=7, checkpoint=path)
    assert (saved.state.seed, saved.state.evaluations, len(saved.logbook)) == (5, 174, 8)
    assert saved.best.score == pytest.approx(Bowl().score([saved.best.genome])[0])
    assert ep.run(Bowl(), adaptive(), generations=20, checkpoint=path).best.score > saved.best.score


def test_a_reader_that_holds_the_file_does_not_end_the_run(path, monkeypatch):
    """As on Windows. The write at the end finds the file free."""
    write, writes = checkpoint_file.write_archive, []

    def busy_at_first(*arguments, **keywords):
        writes.append(arguments)
        if len(writes) == 1:
            raise FileBusyError
        write(*arguments, **keywords)

    monkeypatch.setattr(checkpoint_file, "write_archive", busy_at_first)
    ep.run(Bowl(), adaptive(), seed=0, generations=5, checkpoint=path)
    assert ep.run(Bowl(), adaptive(), generations=0, checkpoint=path).state.generation == 5
