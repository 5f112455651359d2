"""The same runs on a Dask cluster of processes."""

import operator
import os
import signal

import joblib
import pytest
from test_workers import Failing, Witnessed, outcome, strangers

import evoplug as ep
from deap_toolboxes import noisy, regression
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


def parcels_held():
    from evoplug.engine.parallel import transport as parcels

    return len(parcels._received)


def test_a_cluster_changes_nothing_and_gets_the_data_once(client, tmp_path):
    with joblib.parallel_config(backend="dask"):
        assert outcome(Witnessed(tmp_path), n_jobs=-1) == outcome(Bowl())
    assert strangers(tmp_path)  # Which workers get the jobs is Dask's choice.
    assert strangers(tmp_path) <= set(client.run(os.getpid).values())
    assert [path.read_text() for path in tmp_path.glob("*.arrived")] == ["arrived\n"] * 2
    assert set(client.run(parcels_held).values()) == {0}


@pytest.mark.parametrize("program", [noisy, regression])
def test_a_deap_program_and_its_islands(program, client):
    problem, algorithm = ep.from_deap(program(), 20)
    assert outcome(problem, algorithm, n_jobs=client) == outcome(problem, algorithm)
    islands = ep.Islands(algorithm, 3, every=2)
    assert outcome(problem, islands, n_jobs=client.get_executor()) == outcome(problem, islands)


def test_dask_takes_no_draw_from_the_global_generators(client):
    """One taken in the middle of a DEAP program's generation would change its result."""

    def global_state():
        import random

        return random.getstate()

    outcome(Bowl(), generations=0, n_jobs=client)
    before = global_state(), client.run(global_state)
    outcome(Bowl(), ep.Islands(adaptive(), 3, every=1), n_jobs=client)
    assert (global_state(), client.run(global_state)) == before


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
    found = outcome(Fatal(tmp_path), adaptive(), generations=30, n_jobs=client)
    client.wait_for_workers(2, timeout=120)
    assert (tmp_path / "killed").exists()
    assert found == outcome(Bowl(), generations=30)


def test_one_refused_job_brings_the_data_to_every_worker_that_lacks_it(client):
    def lose_the_data():
        from evoplug.engine.parallel import transport as parcels

        parcels._received.clear()

    with ep.Workers(10, client) as workers:
        assert workers.map(operator.add, [1]) == [11]
        client.run(lose_the_data)
        assert workers.map(operator.add, [2]) == [12]
        assert list(client.run(parcels_held).values()) == [1, 1]
