"""The mixture estimators with method="posterior"."""

import os

import numpy as np
import pandas as pd
import pytest
from scipy import integrate

import evoplug as ep
from evoplug_mixture import Mixture, MixtureDensity, MixtureRegressor
from sampling_targets import GALAXY_TABLE

pytestmark = pytest.mark.filterwarnings("ignore::evoplug.SamplingWarning")

TWO = Mixture([0.3, 0.7], [[100], [160]], [[25], [64]])
X = TWO.sample(150, 0)


@pytest.fixture(autouse=True)
def _short_warm_up(monkeypatch, request):
    if "galaxy" not in request.node.name:
        monkeypatch.setattr("evoplug_mixture.posterior.fit._WARMUP", 30)


def brief(kind=MixtureDensity, **settings):
    return kind("posterior", **{"draws": 30, "sweeps": 10, "random_state": 0} | settings)


def test_two_groups_are_found_and_described():
    model = brief(draws=200, sweeps=60).fit(X)
    assert model.diagnostics_["converged"]
    assert list(model.component_posterior_) == list(range(1, 31))
    assert sum(model.component_posterior_.values()) == pytest.approx(1)
    assert (model.n_components_, model.component_posterior_[1]) == (2, 0)
    assert np.array_equal(model.predict(X), X[:, 0] < 125)
    grid = np.linspace(-300, 600, 3000)
    assert integrate.trapezoid(np.exp(model.score_samples(grid[:, None])), grid) == pytest.approx(
        1, abs=1e-3
    )
    fresh = TWO.sample(2000, 1)
    assert model.score(fresh) > TWO.log_density(fresh).mean() - 0.04
    assert f"2  {model.component_posterior_[2]:.3f}" in model.describe()
    assert "n_components: R-hat" in model.describe()


def test_a_short_run_says_that_it_has_not_converged():
    with pytest.warns(ep.SamplingWarning, match="Not converged"):
        assert "Not converged" in brief().fit(X).describe()


def test_the_regressor_follows_both_branches_of_a_fork(rng):
    x = rng.uniform(-1, 1, (600, 1))
    y = rng.choice([-1, 1], 600) * (3 + x[:, 0]) + rng.normal(0, 0.1, 600)
    model = brief(MixtureRegressor).fit(x[:200], y[:200])
    low, high = model.predict_interval(x[200:], 0.8).T
    assert np.mean((low < y[200:]) & (y[200:] < high)) == pytest.approx(0.8, abs=0.07)
    assert model.predict_quantiles([[0.5]], [0.25, 0.75])[0] == pytest.approx([-3.5, 3.5], abs=0.3)


def test_ties_attract_no_spike(rng):
    model = brief(sweeps=50).fit(rng.normal(0, 2, (300, 1)).round())
    on, between = model.score_samples([[0], [0.5]])
    assert abs(on - between) < 0.3


def test_order_weights_workers_and_a_resume_change_nothing(tmp_path):
    weights, path = np.arange(len(X)) % 3, tmp_path / "fit.ckpt"
    weighted = brief().fit(X, sample_weight=weights)
    brief(draws=9, checkpoint=path).fit(X, sample_weight=weights)
    resumed = brief(checkpoint=path, n_jobs=2, random_state=None).fit(X, sample_weight=weights)
    assert resumed.mixture_ == weighted.mixture_
    repeated = brief().fit(X.repeat(weights, axis=0)[::-1])
    np.testing.assert_allclose(repeated.score_samples(X), weighted.score_samples(X))


def test_the_prior_and_the_sizes_can_be_set():
    assert brief(n_components=3).fit(X).component_posterior_ == {3: 1.0}
    model = brief(prior={"fewest": 2, "mean_spread": 2}, max_components=4).fit(X)
    assert list(model.component_posterior_) == [2, 3, 4]
    assert brief(covariance="diag").fit(X.reshape(-1, 2)).mixture_.is_diagonal


@pytest.mark.parametrize("rows", [[[0.0], [1.0]], [[0.0, 5.0], [1.0, 5.0], [3.0, 5.0]], X * [1, 2]])
def test_awkward_tables_get_a_finite_density(rows):
    assert np.isfinite(brief(sweeps=100).fit(rows).score_samples(rows)).all()


def test_a_saved_posterior_lacks_only_its_draws(tmp_path):
    model = brief(prior={"most": 9}).fit(X)
    ep.save(model, tmp_path / "model.evoplug")
    np.testing.assert_equal(
        vars(ep.load(tmp_path / "model.evoplug")), vars(model) | {"posterior_": None}
    )


@pytest.mark.parametrize(
    ("settings", "data", "message"),
    [
        ({"prior": {"mots": 3}}, {}, "Did you mean 'most'"),
        ({"prior": {"shape": -1}}, {}, "shape must be"),
        ({"prior": 3}, {}, "prior must be"),
        ({"sweeps": 0}, {}, "sweeps must be"),
        ({"draws": 1}, {}, "draws must be"),
        ({"criterion": "smooth"}, {}, "is for method='evolve'"),
        ({}, {"sample_weight": np.full(len(X), 0.5)}, "whole numbers"),
        ({}, {"sample_weight": np.full(len(X), 1e9)}, "above the limit"),
        ({}, {"X": np.vstack([X, [np.nan]])}, "complete rows"),
        ({}, {"X": X.reshape(6, 25)}, "from 1 to 20"),
    ],
)
def test_bad_input_is_named(settings, data, message):
    with pytest.raises(ValueError, match=message):
        brief(**settings).fit(**{"X": X} | data)


@pytest.mark.skipif("EVOPLUG_DATA" not in os.environ, reason="needs EVOPLUG_DATA")
def test_the_galaxy_data_give_richardson_and_greens_table():
    galaxy = pd.read_csv(os.path.join(os.environ["EVOPLUG_DATA"], "galaxy.csv"))
    found = MixtureDensity("posterior", random_state=0).fit(galaxy).component_posterior_
    assert {k: found[k] for k in GALAXY_TABLE} == pytest.approx(GALAXY_TABLE, abs=0.02)
