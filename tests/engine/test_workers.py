"""Scoring and refining on threads, processes, executors and a Dask cluster."""

import math
import multiprocessing
import os
import random
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import count, islice
from pathlib import Path
from types import SimpleNamespace

import joblib
import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evoplug as ep
from evoplug.engine.parallel.threads import stop_if_cancelled
from toys import Bowl, Peak, adaptive, strategy, summary


class Witnessed(Bowl):
    """Leaves a file for each process that scores, and a line in it for each time it arrives."""

    def __init__(self, folder, pause=0.0):
        super().__init__()
        self.folder, self.pause = folder, pause

    def __setstate__(self, state):
        vars(self).update(state)
        with open(self.folder / f"{os.getpid()}.arrived", "a") as log:
            log.write("arrived\n")

    def score(self, genomes):
        (self.folder / f"{os.getpid()}.scored").touch()
        time.sleep(self.pause * len(genomes))
        return super().score(genomes)


def strangers(folder):
    return {int(path.stem) for path in folder.glob("*.scored")} - {os.getpid()}


def alive(pids):
    def running(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return list(filter(running, pids))


def outcome(problem, algorithm=None, **arguments):
    arguments = {"seed": 0, "generations": 6, "keep": 3} | arguments
    return summary(ep.run(problem, algorithm or adaptive(), **arguments).state)


@pytest.mark.parametrize(("backend", "n_jobs"), [("loky", 4), ("multiprocessing", 2)])
def test_processes_change_nothing_and_leave_nothing(backend, n_jobs, tmp_path):
    before = random.getstate(), np.random.get_state()[1].tolist()
    with joblib.parallel_config(backend=backend):
        assert outcome(Witnessed(tmp_path), n_jobs=n_jobs) == outcome(Bowl())
    assert strangers(tmp_path)
    assert not alive(strangers(tmp_path))
    assert before == (random.getstate(), np.random.get_state()[1].tolist())


@given(st.integers(0, 2**70), st.integers(2, 20))
def test_any_number_of_threads_gives_one_result(seed, n_jobs):
    with joblib.parallel_config(backend="threading"):
        assert outcome(Bowl(), seed=seed, n_jobs=n_jobs) == outcome(Bowl(), seed=seed)


def test_an_executor_gets_the_data_once_and_stays_open(tmp_path):
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as executor:
        assert outcome(Witnessed(tmp_path), n_jobs=executor) == outcome(Bowl())
        assert executor.submit(abs, -1).result() == 1
    assert {path.read_text() for path in tmp_path.glob("*.arrived")} == {"arrived\n"}


def test_messages_do_not_carry_the_data():
    class Metered(ThreadPoolExecutor):
        def submit(self, function, *arguments):
            sizes.append(sum(len(part) for part in arguments if isinstance(part, bytes)))
            return super().submit(function, *arguments)

    sizes = []
    with Metered(2) as executor:
        outcome(Bowl(np.zeros(10_000)), n_jobs=executor)
    assert [size > 80_000 for size in sizes[:2]] == [True, True]
    assert max(sizes[2:]) < 2_000


def test_a_small_job_starts_no_workers(python):
    python(
        """
        import itertools, sys, time, evoplug as ep, toys
        time.perf_counter = itertools.count(step=0.001).__next__  # A batch takes a millisecond.
        ep.run(toys.Bowl(), toys.strategy(), generations=200, n_jobs=2)
        assert not {"joblib", "dask", "numba", "sklearn", "pandas"} & set(sys.modules)
        """,
        PYTHONPATH=str(Path(__file__).parents[1]),
    )


def test_a_slow_job_moves_to_workers_which_end_with_the_stream(tmp_path):
    states = ep.iterate(Witnessed(tmp_path, pause=0.005), adaptive(), seed=0, n_jobs=2)
    state = next(s for s in islice(states, 500) if strangers(tmp_path))
    del states
    assert not alive(strangers(tmp_path))
    assert summary(state) == outcome(Bowl(), generations=state.generation, keep=1)


def test_a_problem_can_ask_for_threads():
    problem = Peak(lambda x: names.add(threading.current_thread().name) or x)
    problem.prefers_threads, names = True, set()
    ep.run(problem, strategy(), generations=2, n_jobs=2)
    assert any(name.startswith("evoplug") for name in names)
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("evoplug")]


def test_what_cannot_be_sent_runs_here_unless_workers_were_named(tmp_path):
    problem = Witnessed(tmp_path, pause=0.005)
    problem.lock = threading.Lock()
    with pytest.warns(RuntimeWarning, match="without workers.*lock"):
        assert outcome(problem, n_jobs=2, generations=3) == outcome(Bowl(), generations=3)
    with joblib.parallel_config(backend="loky"), pytest.raises(ValueError, match="cannot be sent"):
        outcome(problem, n_jobs=2)


def test_workers_that_prove_slower_are_seldom_tried(monkeypatch):
    """On this clock an item takes 5 ms here, and a batch on the threads loses 50 ms."""

    def job(shared, items):
        is_here = threading.current_thread() is caller
        now[0] += len(items) * (0.005 if is_here else 0.025)
        return [is_here] * len(items)

    now, caller = [0.0], threading.current_thread()
    clock = SimpleNamespace(perf_counter=lambda: now[0])
    monkeypatch.setattr("evoplug.engine.parallel.workers.time", clock)
    monkeypatch.setattr(time, "thread_time", partial(next, count(step=0.001)))
    with ep.Workers(None, 2, threads=True) as workers:
        spread = [not any(workers.map_batches(job, [0, 1])) for _ in range(500)]
    assert 2 <= sum(spread) <= 10


def test_a_joblib_backend_that_cannot_be_used_is_named():
    class Elsewhere(joblib.ParallelBackendBase):
        def effective_n_jobs(self, n_jobs):
            return 500

    with joblib.parallel_config(Elsewhere()), pytest.warns(RuntimeWarning, match="Elsewhere"):
        assert outcome(Bowl(), n_jobs=-1) == outcome(Bowl())


def test_without_joblibs_copy_of_loky_a_run_has_no_workers(monkeypatch, tmp_path):
    monkeypatch.delitem(sys.modules, "evoplug.engine.parallel.processes", raising=False)
    monkeypatch.setitem(sys.modules, "joblib.externals.loky.backend.context", None)
    with pytest.warns(RuntimeWarning, match="without workers.*loky"):
        assert outcome(Witnessed(tmp_path, pause=0.005), n_jobs=2) == outcome(Bowl())


def test_processes_end_without_psutil_or_pgrep(python):
    done = python(
        """
        import os, sys
        sys.modules["psutil"] = None
        import joblib, evoplug as ep
        with joblib.parallel_config("loky"), ep.Workers(None, 2) as workers:
            print(*workers.map(lambda shared, item: os.getpid(), range(8)))
        """,
        PATH="",
    )
    assert done.stdout.split()
    assert not alive(map(int, done.stdout.split()))


def test_threads_take_no_new_item_after_an_error():
    def fail_or_outlast(shared, item):
        begun.append(item)
        if item == 0:
            assert other_has_begun.wait(60)
            raise ZeroDivisionError
        other_has_begun.set()
        with suppress(KeyboardInterrupt):
            while True:
                stop_if_cancelled()
                time.sleep(0.001)

    begun, other_has_begun = [], threading.Event()
    with pytest.raises(ZeroDivisionError), ep.Workers(None, 2, threads=True) as workers:
        workers.map(fail_or_outlast, range(160))
    assert len(begun) <= 3  # The thread that failed may have begun another chunk.
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("evoplug")]


class StubbornError(Exception):
    def __init__(self, first, second):
        super().__init__(f"{first} and {second}")
        self.lock = threading.Lock()


class Failing(Witnessed):
    def score(self, genomes):
        scores = super().score(genomes)
        for genome in genomes:
            self.check(genome)
        return scores

    def check(self, genome):
        if genome > 2:
            raise self.error()

    def error(self):
        return ZeroDivisionError("too far")


def test_an_error_on_a_worker_brings_its_genome_and_ends_the_workers(tmp_path):
    with pytest.raises(ZeroDivisionError, match="too far") as serial:
        outcome(Failing(tmp_path), generations=99)
    with joblib.parallel_config(backend="loky"), pytest.raises(ZeroDivisionError) as spread:
        outcome(Failing(tmp_path), generations=99, n_jobs=2)
    assert spread.value.genome == serial.value.genome > 2
    assert str(spread.value.genome) in spread.value.__notes__[0]
    assert "raise self.error()" in spread.value.__notes__[1]
    assert strangers(tmp_path)
    assert not alive(strangers(tmp_path))


def test_an_error_that_cannot_be_pickled_still_arrives(tmp_path):
    problem = Failing(tmp_path)
    problem.error = lambda: StubbornError(1, 2)
    with (
        ThreadPoolExecutor(2) as executor,
        pytest.raises(ep.EvoplugError, match="StubbornError: 1 and 2") as caught,
    ):
        outcome(problem, generations=99, n_jobs=executor)
    assert caught.value.genome > 2


def test_a_batch_that_fails_is_not_scored_again():
    def fails(rows):
        calls.append(rows)
        raise OSError("the queue is down")

    calls = []
    with pytest.raises(OSError, match="queue") as caught:
        outcome(ep.FunctionProblem(fails, Peak.representation, vectorised=True))
    assert calls == [caught.value.genomes]
    assert caught.value.genome is None


def test_an_error_that_would_not_recur_names_its_genome():
    def fails_once(x):
        seen.append(x)
        return math.sqrt(-1 if len(seen) == 10 else 1)

    seen = []
    with pytest.raises(ValueError, match="genome") as caught:
        outcome(Peak(fails_once))
    assert caught.value.genome == seen[9] == seen[-1]


@pytest.mark.parametrize("n_jobs", [0, 1.5, True, "2", 10**6])
def test_a_bad_count_of_workers_is_refused(n_jobs):
    with pytest.raises(ValueError, match="n_jobs"):
        outcome(Bowl(), n_jobs=n_jobs)


ENDLESS = """
import os, sys, joblib, evoplug as ep, toys

def spin(x):
    if abs(x - 3) < 0.1:
        os.write(1, b"%d\\n" % os.getpid())
        while True:
            pass
    return -abs(x - 3)

with joblib.parallel_config(backend=sys.argv[1]):
    result = ep.run(
        toys.Peak(spin), toys.strategy(), seed=0, generations=999, n_jobs=2, checkpoint=sys.argv[2]
    )
print(result.stopped_by, result.state.generation)
"""


@pytest.mark.skipif(os.name != "posix", reason="sends signals")
@pytest.mark.parametrize(
    ("backend", "sign"), [("loky", "SIGINT"), ("threading", "SIGINT"), ("loky", "SIGKILL")]
)
def test_a_signal_ends_busy_workers_and_leaves_a_checkpoint(backend, sign, tmp_path):
    path = tmp_path / "run.ckpt"
    command = [sys.executable, "-c", ENDLESS, backend, path]
    with subprocess.Popen(command, cwd=Path(__file__).parents[1], stdout=subprocess.PIPE) as child:
        try:
            worker = int(child.stdout.readline())
            child.send_signal(getattr(signal, sign))
            last_words = child.communicate(timeout=60)[0].split()[-2:]  # Workers hold the pipe too.
        finally:
            child.kill()
    deadline = time.monotonic() + 60  # A process closes its pipes before it ends.
    while alive([worker]):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    problem = Peak(lambda x: -abs(x - 3))
    saved = ep.run(problem, strategy(), generations=0, checkpoint=path).state
    assert summary(saved) == outcome(problem, strategy(), generations=saved.generation, keep=1)
    if sign == "SIGINT":
        assert last_words == [b"interrupt", b"%d" % saved.generation]
