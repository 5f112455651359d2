"""The mixture estimators on workers and with checkpoints."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from sklearn.base import clone

import evoplug as ep
from evoplug_mixture import MixtureDensity, MixtureRegressor
from evoplug_mixture.auto import candidates
from evoplug_mixture.auto.candidates import CrossValidation

RNG = np.random.default_rng(0)
X = RNG.normal(size=(150, 2)) + 4 * RNG.integers(2, size=(150, 1))
SERIES = np.sin(np.arange(152) / 5) + RNG.normal(0, 0.05, 152)
SMALL = {"max_components": 5, "generations": 4}


def fitted(rows=X, **settings):
    model = MixtureDensity(**{"random_state": 0} | SMALL | settings).fit(rows)
    return [array.tolist() for array in model.mixture_.arrays]


@pytest.mark.parametrize("settings", [{}, {"n_components": 2}, {"method": "evolve"}])
def test_workers_do_not_change_a_density(settings, monkeypatch):
    monkeypatch.setattr(candidates, "SELECTION_ROWS", 120)
    serial = fitted(**settings)
    assert fitted(n_jobs=2, **settings) == serial
    with ThreadPoolExecutor(3) as executor:  # Its messages are pickled, as a cluster's are.
        assert fitted(n_jobs=executor, **settings) == serial


def test_processes_do_not_change_a_regression_on_a_series():
    def predictions(n_jobs):
        model = MixtureRegressor(random_state=0, validation="blocked", n_jobs=n_jobs, **SMALL)
        return model.fit(SERIES[:-1, None], SERIES[1:]).predict(X[:, :1]).tolist()

    with joblib.parallel_config(backend="loky"):
        assert predictions(2) == predictions(1)


def test_a_clone_shares_the_executor():
    with ThreadPoolExecutor(2) as executor:
        assert clone(MixtureDensity(n_jobs=executor)).n_jobs is executor


def two_threads(n_jobs):
    return fitted(n_jobs=n_jobs)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="forks")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fit_and_then_more_in_forks_and_threads():
    first = fitted(n_jobs=2)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(two_threads, [1, 2]).get(timeout=120) == [first, first]
    with ThreadPoolExecutor(2) as executor:
        assert list(executor.map(two_threads, [1, 2])) == [first, first]


def test_an_interrupted_fit_repeats_no_finished_path(tmp_path, monkeypatch):
    def counted(validation, spec):
        done.append(spec)
        if len(done) == 4:
            raise KeyboardInterrupt
        return fit_path(validation, spec)

    path, done, fit_path = tmp_path / "fit.ckpt", [], CrossValidation.fit_path
    monkeypatch.setattr(CrossValidation, "fit_path", counted)
    with pytest.raises(KeyboardInterrupt):
        fitted(checkpoint=path, random_state=None)
    resumed = fitted(checkpoint=path, random_state=None)
    assert len(done) == 10 + 1
    assert resumed == fitted(random_state=ep.saved_seed(path))


def test_an_evolved_fit_extends(tmp_path):
    settings = {"method": "evolve", "criterion": "held_out"}
    path = tmp_path / "fit.ckpt"
    fitted(checkpoint=path, **settings)
    extended = fitted(checkpoint=path, generations=9, random_state=None, **settings)
    assert extended == fitted(generations=9, **settings)


@pytest.mark.parametrize("method", ["auto", "evolve"])
def test_another_fits_checkpoint_is_refused(method, tmp_path):
    settings = {"method": method, "checkpoint": tmp_path / "fit.ckpt"}
    fitted(**settings)
    before = settings["checkpoint"].read_bytes()
    other = {"auto": "evolve", "evolve": "auto"}[method]
    changes = [{"rows": X[1:]}, {"max_components": 4}, {"random_state": 1}, {"method": other}]
    for change in changes + [{"criterion": "smooth"}] * (method == "evolve"):
        with pytest.raises(ep.CheckpointError):
            fitted(**settings | change)
    assert settings["checkpoint"].read_bytes() == before


def test_a_time_limit_ends_each_method_early():
    brief = {"max_time": 1e-9, "random_state": 0}
    assert len(MixtureDensity("evolve", **brief).fit(X).logbook_) == 1
    with pytest.warns(ep.SamplingWarning):
        sampled = MixtureDensity("posterior", sweeps=1, **brief).fit(X[:30, :1])
    assert sampled.posterior_.stopped_by == "seconds"
    clusters = RNG.normal(np.arange(300) % 20, 0.05)[:, None]
    with pytest.warns(UserWarning, match="max_time ended"):
        assert MixtureDensity(validation="shuffled", **brief).fit(clusters).members_[0][0] <= 11
    ample = MixtureDensity(validation="shuffled", max_time=1e9, random_state=0).fit(clusters)
    assert ample.n_components_ >= 20
    with pytest.raises(ValueError, match="max_time"):
        MixtureDensity(max_time=0).fit(X)


def test_progress_is_shown_only_if_asked_and_changes_nothing(capsys):
    quiet = fitted()
    assert not capsys.readouterr().err
    assert fitted(progress=True) == quiet
    assert "fitting each fold" in capsys.readouterr().err


def test_a_notebook_shows_a_fitted_mixture():
    model = MixtureDensity(random_state=0, **SMALL)
    assert "<img" not in model._repr_html_()
    assert "weight" in model.fit(X)._repr_html_()
