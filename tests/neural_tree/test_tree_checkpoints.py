"""Checkpoints that the first release wrote for each method, on the data kept beside them."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import evoplug as ep
from evoplug import datasets
from evoplug_neural_tree import NeuralTreeRegressor

FIXTURES = Path(__file__).parents[1] / "fixtures"
X, y, u, z = np.load(FIXTURES / "tree_checkpoint_data.npz").values()

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning", "ignore::evoplug.SamplingWarning"
)


def copied(name, tmp_path):
    return shutil.copy(FIXTURES / f"{name}-1.ckpt", tmp_path)


def committee(path, **settings):
    usual = {"random_state": 0, "n_members": 3, "max_evaluations": 6000, "checkpoint": path}
    return NeuralTreeRegressor(**usual | settings)


def saved_history(path):
    from evoplug.saving.archive import read_archive

    return read_archive(path, kind="checkpoint", version=2).content["content"]["state"]["history"]


@pytest.mark.parametrize(
    ("name", "fitted"),
    [
        ("tree_auto", lambda tree: tree.fit(X, y)),
        ("narx", lambda tree: ep.Narx(tree, 3).fit(datasets.laser()[:300]).estimator_),
        ("narx_free_run", lambda tree: ep.Narx(tree, 1, 1).fit(z, u).estimator_),
    ],
)
def test_the_default_learner_carries_on_from_its_population(name, fitted, tmp_path):
    path = copied(name, tmp_path)
    medians = saved_history(path)["rows"][:, -1]
    logbook = fitted(committee(path)).logbook_
    assert logbook.select("median")[: len(medians)] == medians.tolist()
    assert logbook[len(medians)]["median"] > 0.8 * medians[-1] > 0
    assert fitted(committee(path)).logbook_ == logbook


@pytest.mark.parametrize(
    ("targets", "settings", "reason"),
    [(y[::-1], {}, "other data"), (y, {"n_members": 4}, "a population of 3")],
)
def test_it_does_not_carry_on_from_other_work(targets, settings, reason, tmp_path):
    path = Path(copied("tree_auto", tmp_path))
    before = path.read_bytes()
    with pytest.raises(ep.CheckpointError, match=reason):
        committee(path, **settings).fit(X, targets)
    assert path.read_bytes() == before


def test_a_checkpoint_of_this_release_needs_its_own_algorithm(tmp_path):
    committee(tmp_path / "new", max_evaluations=3000).fit(X, y)
    with pytest.raises(ep.CheckpointError, match="another algorithm"):
        committee(tmp_path / "new", algorithm={"acceptance": "greedy"}).fit(X, y)


def test_the_papers_method_resumes(tmp_path):
    path = copied("tree_emcmc", tmp_path)
    bests = saved_history(path)["rows"][:, 3].tolist()
    settings = {"population_size": 4, "max_depth": 3, "max_evaluations": 6000}
    model = NeuralTreeRegressor("emcmc", random_state=0, checkpoint=path, **settings).fit(X, y)
    assert model.logbook_.select("best")[: len(bests)] == bests
    assert len(model.logbook_) > len(bests)


def test_the_sampler_resumes(tmp_path):
    path = copied("tree_posterior", tmp_path)
    model = NeuralTreeRegressor("posterior", random_state=0, max_evaluations=30_000)
    assert model.set_params(checkpoint=path).fit(X, y).score(X, y) > 0.8


def with_spikes(targets):
    """The first release left these two rows out, and so scaled the columns otherwise."""
    return targets + 40 * targets.std() * np.isin(np.arange(len(targets)), [3, 40])


def test_the_default_learner_carries_on_where_the_rows_are_now_prepared_otherwise(tmp_path):
    path = copied("tree_auto_spikes", tmp_path)
    medians = saved_history(path)["rows"][:, -1].tolist()
    with pytest.raises(ep.CheckpointError, match="other data"):
        committee(path).fit(X, with_spikes(-y))
    model = committee(path, max_evaluations=12_000).fit(X, with_spikes(y))
    later = saved_history(path)["rows"][:, -1].tolist()
    assert later[: len(medians)] == medians != later
    assert np.median(np.abs(model.predict(X) - y)) < y.std()


def test_the_samplers_chains_carry_on_where_the_rows_are_now_prepared_otherwise(tmp_path):
    path = Path(copied("tree_posterior_spikes", tmp_path))
    before = path.read_bytes()
    model = NeuralTreeRegressor("posterior", random_state=0, max_evaluations=30_000)
    model.set_params(checkpoint=path)
    with pytest.raises(ep.CheckpointError, match="other data"):
        model.fit(X, with_spikes(-y))
    first = model.fit(X, with_spikes(y)).predict(X)
    assert np.corrcoef(first, y)[0, 1] > 0.8
    assert model.fit(X, with_spikes(y)).predict(X).tolist() == first.tolist()
    assert path.read_bytes() == before
