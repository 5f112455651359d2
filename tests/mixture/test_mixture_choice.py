"""How many components the default method chooses."""

import numpy as np
import pytest
from scipy import stats
from sklearn.mixture import GaussianMixture

import evoplug as ep
from evoplug_mixture import Mixture, MixtureDensity
from evoplug_mixture.auto import given_size
from evoplug_mixture.auto.candidates import CrossValidation
from known_mixtures import any_mixture


@pytest.mark.parametrize(
    ("n_rows", "n_columns", "seed"),
    [(20, 1, 8), (20, 1, 10), (20, 2, 8), (50, 1, 3), (50, 1, 10), (100, 1, 7), (300, 2, 9)],
)
def test_a_normal_sample_with_chance_clumps_stays_one_component(n_rows, n_columns, seed):
    """Held-out likelihood alone gives each of these samples from 2 to 33 components."""
    rng = np.random.default_rng([seed, n_rows, n_columns])
    mixing = np.eye(n_columns) + seed % 2 * 0.5 * rng.normal(size=(n_columns, n_columns))
    X = rng.normal(size=(n_rows, n_columns)) @ mixing
    assert MixtureDensity(random_state=seed).fit(X).n_components_ == 1


@pytest.mark.parametrize("seed", range(5))
def test_two_groups_of_twenty_are_told_apart(seed):
    X = np.random.default_rng(seed).normal([0, 8], 1, (20, 2)).reshape(-1, 1)
    assert MixtureDensity(random_state=seed, validation="shuffled").fit(X).n_components_ == 2


@pytest.mark.parametrize("seed", range(3))
def test_rounding_to_single_precision_does_not_change_the_size(seed):
    three = Mixture([1, 2, 3], [[0, 0], [8, 0], [0, 8]], np.ones((3, 2)))
    X = three.sample(400, seed) + 5000
    for rows in (X, X.astype(np.float32)):
        assert MixtureDensity(random_state=0).fit(rows).n_components_ == 3


def test_detail_beyond_one_fit_is_found_by_averaging_larger_ones(rng, tmp_path, monkeypatch):
    monkeypatch.setattr("evoplug_mixture.base._USUAL_COMPONENTS", 12)
    clumps = Mixture(np.ones(60), rng.normal(size=(60, 3)), np.full((60, 3), 0.01))
    X, fresh = clumps.sample(600, rng), clumps.sample(1000, rng)
    model = MixtureDensity(covariance="diag", random_state=0).fit(X)
    bounded = MixtureDensity(covariance="diag", max_components=12, random_state=0).fit(X)
    assert bounded.n_components_ <= 12 < 60 < model.n_components_
    assert model.score(fresh) > bounded.score(fresh) + 1
    assert model.score(fresh) > stats.gaussian_kde(X.T).logpdf(fresh.T).mean()
    assert model.describe().endswith(f"and {model.n_components_ - 20} lighter components")
    ep.save(model, tmp_path / "model")
    assert ep.load(tmp_path / "model").mixture_ == model.mixture_


@pytest.mark.parametrize("covariance", ["diag", "full"])
def test_a_given_size_with_ample_rows_needs_no_folds(covariance, rng, monkeypatch):
    monkeypatch.delattr(CrossValidation, "fit_path")
    truth = any_mixture(rng, 4, 3, covariance == "diag")
    X, fresh = truth.sample(5000, rng), truth.sample(5000, rng)
    model = MixtureDensity(n_components=4, random_state=0).fit(X)
    peer = GaussianMixture(4, covariance_type=covariance, n_init=2, random_state=0).fit(X)
    assert (model.n_components_, model.members_[0].covariance) == (4, covariance)
    assert model.score(fresh) > peer.score(fresh) - 0.005


def test_such_a_fit_keeps_its_seed_in_a_checkpoint_and_its_mixture_after_ctrl_c(
    rng, tmp_path, monkeypatch
):
    def interrupted(mixture, problem):
        if len(problem.trainer.rows) == len(X):
            raise KeyboardInterrupt
        return converging(mixture, problem)

    X = any_mixture(rng, 2, 2, True).sample(4000, rng)
    model = MixtureDensity(n_components=2, checkpoint=tmp_path / "fit.ckpt")
    converging = given_size._converging
    monkeypatch.setattr(given_size, "_converging", interrupted)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X)
    monkeypatch.undo()
    seed, early = model.seed_, model.score(X)
    assert model.fit(X).seed_ == seed
    assert early < model.score(X) < early + 0.02
    with pytest.raises(ep.CheckpointError):
        model.fit(X[1:])
