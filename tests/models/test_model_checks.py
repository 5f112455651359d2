"""The checks of a model pass sound ones, and fail each fault that they look for."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.neighbors import KernelDensity
from sklearn.pipeline import make_pipeline
from toy_models import Staircase, Tank

import evoplug as ep
from evoplug import models
from evoplug.testing import ConformanceError, check_density, check_dynamic_model, check_regressor
from evoplug_mixture import MixtureDensity, MixtureRegressor
from evoplug_neural_tree import NeuralTreeRegressor

pytestmark = pytest.mark.filterwarnings("ignore:The budget ended")
TREE = NeuralTreeRegressor(n_members=2, max_evaluations=600)


@pytest.mark.parametrize(
    ("check", "model"),
    [
        (check_regressor, Staircase()),
        (check_regressor, TREE),
        (check_regressor, MixtureRegressor(max_components=2)),
        (check_density, KernelDensity()),
        (check_density, MixtureDensity(max_components=2)),
        (check_dynamic_model, Tank()),
        (check_dynamic_model, ep.Narx(Ridge())),
        (check_dynamic_model, ep.Narx(TREE, 1, 1)),
    ],
)
def test_a_sound_model_passes(check, model):
    assert check(model) is None


def broken(base, **members):
    return type("Broken", (base,), members)()


def backwards(self, X, coverage):
    return self.predict(X)[:, None] + [coverage, -coverage]


@pytest.mark.parametrize(
    ("check", "model", "message"),
    [
        (check_regressor, Staircase, "is a class"),
        (check_regressor, KernelDensity(), "lacks predict"),
        (
            check_regressor,
            broken(Ridge, predict=lambda self, X: np.ones((len(X), 2))),
            "one finite",
        ),
        (check_regressor, broken(Ridge, predict=lambda self, X: np.arange(len(X))), "asked again"),
        (check_regressor, broken(Ridge, predict_interval=backwards), "lower end first"),
        (check_regressor, broken(Ridge, describe=lambda self: None), "text from describe"),
        (check_regressor, broken(Ridge, feature_importances_=[1]), "share for each input"),
        (check_regressor, broken(Ridge, with_names=lambda self, *_: self), "to a copy"),
        (
            check_regressor,
            broken(Ridge, report_pictures=lambda *_: [models.Picture("a", "", lambda ax: None)]),
            "drew nothing",
        ),
        (
            check_regressor,
            broken(Staircase, fits_feedback=True, fit=lambda s, X, y, **_: Staircase.fit(s, X, y)),
            "lacks n_members_, optimism_, simulate",
        ),
        (
            check_density,
            broken(KernelDensity, score_samples=lambda s, X: -(X["a"] ** 2)),
            "to 1.77",
        ),
        (check_dynamic_model, Ridge(), "lacks forecast, simulate"),
        (check_dynamic_model, broken(Tank, predict=lambda s, y, u, steps: y), "under 1 row"),
        (
            check_dynamic_model,
            broken(Tank, predict=lambda s, y, u, steps: Tank.predict(s, y, u)),
            "under 3 row",
        ),
        (
            check_dynamic_model,
            broken(Tank, simulate=lambda s, y, u: u[:, 0]),
            "begins with y_start",
        ),
        (
            check_dynamic_model,
            broken(Tank, forecast=lambda s, y, n, u: np.ones(n)),
            "must forecast",
        ),
    ],
)
def test_a_fault_is_named(check, model, message):
    with pytest.raises(ConformanceError, match=message):
        check(model)


def test_a_member_that_is_only_sometimes_there_counts_only_then():
    assert not models.supports(make_pipeline(Ridge()), models.Density)
    assert models.supports(make_pipeline(KernelDensity()), models.Density)
    assert not models.supports(ep.Narx(Ridge()), models.HasFront)
    assert models.supports(ep.Narx(TREE), models.HasFront)
