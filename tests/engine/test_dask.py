"""The same runs on a Dask cluster of processes."""

import operator
import os
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import joblib
import pytest
from test_workers import Failing, Witnessed, outcome, strangers

import evoplug as ep
from deap_toolboxes import noisy, onemax, regression
from toys import Bowl, adaptive

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def small_cluster(n_workers):
    """Its scheduler and workers are threads of this process."""
    return distributed.LocalCluster(
        n_workers=n_workers,
        threads_per_worker=1,
        processes=False,
        host="127.0.0.1",
        protocol="tcp",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    )


def copies_held():
    from evoplug.engine.parallel import transport

    return len(transport._received)


def test_a_cluster_changes_nothing_and_gets_the_data_once(client, tmp_path):
    with joblib.parallel_config(backend="dask"):
        assert outcome(Witnessed(tmp_path), n_jobs=-1) == outcome(Bowl())
    assert strangers(tmp_path)  # Which workers get the jobs is Dask's choice.
    assert strangers(tmp_path) <= set(client.run(os.getpid).values())
    assert [path.read_text() for path in tmp_path.glob("*.arrived")] == ["arrived\n"] * 2
    assert set(client.run(copies_held).values()) == {0}


@pytest.mark.parametrize("program", [noisy, regression])
def test_a_deap_program_and_its_islands(program, client):
    problem, algorithm = ep.from_deap(program(), 20)
    assert outcome(problem, algorithm, n_jobs=client) == outcome(problem, algorithm)
    islands = ep.Islands(algorithm, 3, every=2)
    assert outcome(problem, islands, n_jobs=client.get_executor()) == outcome(problem, islands)


def test_a_cluster_inside_this_process_takes_no_draw_from_a_seeded_job():
    """Dask's threads draw from `random` whenever they send a message."""
    slow = onemax(evaluate=lambda bits: (time.sleep(0.002) or sum(bits) + random.random(),))
    problem, algorithm = ep.from_deap(slow, 10)
    islands = ep.Islands(algorithm, 4, every=2)
    expected = outcome(problem, islands)
    with small_cluster(n_workers=2) as cluster, distributed.Client(cluster) as client:
        for n_jobs in 1, client, client.get_executor():
            assert outcome(problem, islands, n_jobs=n_jobs) == expected


def test_dask_has_its_own_generator_only_during_a_run_that_seeds_the_global_one(client):
    def modules_are_untouched():
        import random

        import dask.sizeof

        return dask.sizeof.random is random

    def look(_state=None):
        seen.add((modules_are_untouched(), all(client.run(modules_are_untouched).values())))

    seen = set()
    outcome(Bowl(), n_jobs=client, hooks=[look])
    assert seen == {(True, True)}
    outcome(*ep.from_deap(noisy(), 20), n_jobs=client, hooks=[look])
    assert (False, False) in seen
    seen.clear()
    look()
    assert seen == {(True, True)}


def test_an_executor_keeps_to_its_workers(client, tmp_path):
    address, pid = client.run(os.getpid).popitem()
    executor = client.get_executor(workers=[address])
    assert outcome(Witnessed(tmp_path), n_jobs=executor) == outcome(Bowl())
    assert {path.name for path in tmp_path.iterdir()} == {f"{pid}.scored", f"{pid}.arrived"}


@pytest.mark.parametrize("through", ["executor", "executor with other private names", "joblib"])
def test_resources_and_retries_are_kept(through, tmp_path):
    def fails_once(folder, item):
        if not (mark := folder / str(item)).exists():
            mark.touch()
            raise OSError("try again")
        return distributed.get_worker().name

    options = {"resources": {"GPU": 1}, "retries": 1}
    with small_cluster(n_workers=2) as cluster, distributed.Client(cluster) as client:
        client.sync(cluster.workers[1].set_resources, GPU=1)
        executor = client.get_executor(**options)
        n_jobs = {"executor": executor, "joblib": -1}.get(
            through, SimpleNamespace(submit=executor.submit, _max_workers=1)
        )
        with joblib.parallel_config("dask", **options), ep.Workers(tmp_path, n_jobs) as workers:
            assert workers.map(fails_once, range(8)) == [1] * 8


def test_a_cluster_that_starts_empty_is_used_in_full():
    def chunk_lengths(shared, items):
        return [len(items)] * len(items)

    with (
        small_cluster(n_workers=0) as cluster,
        distributed.Client(cluster) as client,
        ep.Workers(None, client) as workers,
        ThreadPoolExecutor(1) as caller,
    ):
        first_batch = caller.submit(workers.map_batches, chunk_lengths, range(40))
        while not (client.futures or first_batch.done()):
            time.sleep(0.01)
        cluster.scale(3)
        assert first_batch.result() == [1] * 40
        client.wait_for_workers(3)
        assert workers.size == 3
        assert workers.map_batches(chunk_lengths, range(30)) == [10] * 30


def test_an_error_brings_its_genome(client, tmp_path):
    with pytest.raises(ZeroDivisionError) as caught:
        outcome(Failing(tmp_path), generations=99, n_jobs=client)
    assert caught.value.genome > 2


class Fatal(Witnessed):
    """Kills the first worker that meets a genome near the optimum."""

    def score(self, genomes):
        if max(genomes) > 2:
            try:
                (self.folder / "killed").touch(exist_ok=False)
            except FileExistsError:
                pass
            else:
                os.kill(os.getpid(), signal.SIGKILL)
        return super().score(genomes)


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
def test_a_lost_worker_changes_nothing(client, tmp_path):
    survived = outcome(Fatal(tmp_path), adaptive(), generations=30, n_jobs=client)
    client.wait_for_workers(2, timeout=120)
    assert (tmp_path / "killed").exists()
    assert survived == outcome(Bowl(), generations=30)


def test_one_refused_job_brings_the_data_to_every_worker_that_lacks_it(client):
    def lose_the_data():
        from evoplug.engine.parallel import transport

        transport._received.clear()

    with ep.Workers(10, client) as workers:
        assert workers.map(operator.add, [1]) == [11]
        client.run(lose_the_data)
        assert workers.map(operator.add, [2]) == [12]
        assert list(client.run(copies_held).values()) == [1, 1]
