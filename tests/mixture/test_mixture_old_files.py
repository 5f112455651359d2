"""Models and checkpoints that the first release wrote."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import evoplug as ep
from evoplug_mixture import MixtureRegressor
from evoplug_mixture.auto.candidates import CrossValidation

pytestmark = pytest.mark.filterwarnings("ignore::evoplug.SamplingWarning")

FIXTURES = Path(__file__).parents[1] / "fixtures" / "mixture"
PREDICTED = json.loads((FIXTURES / "predictions.json").read_text())
SETTINGS = {"auto": {}, "evolve": {"generations": 4}, "posterior": {"draws": 6, "sweeps": 1}}

ROW = np.arange(60)
X = (ROW * 37 % 60)[:, None] / 8
Y = abs(X[:, 0] - 4) + (ROW * ROW * 7 % 31) / 64
NEW = np.array([[1.0], [4.0], [9.0]])


@pytest.mark.parametrize("method", SETTINGS)
def test_a_saved_model_predicts_as_it_did(method):
    regressor = ep.load(FIXTURES / f"{method}_regressor.evoplug")
    density = ep.load(FIXTURES / f"{method}_density.evoplug")
    then = PREDICTED[method]
    np.testing.assert_allclose(regressor.predict(NEW), then["mean"])
    np.testing.assert_allclose(regressor.predict_interval(NEW), then["interval"])
    np.testing.assert_allclose(density.score_samples(np.c_[X, Y][:3]), then["log_density"])


@pytest.mark.parametrize("state", ["finished", "unfinished"])
@pytest.mark.parametrize("method", SETTINGS)
def test_a_checkpoint_resumes_to_the_components_of_that_release(
    method, state, tmp_path, monkeypatch
):
    def counted(validation, spec):
        fitted.append(spec)
        return fit_path(validation, spec)

    fitted = []
    fit_path = CrossValidation.fit_path
    monkeypatch.setattr(CrossValidation, "fit_path", counted)
    path = shutil.copy(FIXTURES / f"{method}_{state}.ckpt", tmp_path)
    model = MixtureRegressor(method, max_components=3, checkpoint=path, **SETTINGS[method])
    assert model.fit(X, Y).seed_ == 0
    assert len(fitted) == (7 if (method, state) == ("auto", "unfinished") else 0)
    then = ep.load(FIXTURES / f"{method}_regressor.evoplug").mixture_
    np.testing.assert_allclose(np.sort(model.mixture_.means, 0), np.sort(then.means, 0), rtol=1e-6)
