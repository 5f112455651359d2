"""What users pass to `Narx`: flags, several recordings, scikit-learn's habits, and Ctrl-C."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.metrics import make_scorer, r2_score
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_score,
    cross_validate,
)

import evoplug as ep
from evoplug.flags import FlagError, FlagWarning
from evoplug_mixture import MixtureRegressor
from evoplug_neural_tree import NeuralTreeRegressor

pytestmark = pytest.mark.filterwarnings("ignore:The budget ended")
U = np.random.default_rng(0).uniform(-1, 1, 300)
Y = lfilter([0, 1, 0.3], [1, -1.2, 0.5], U)
COEFFICIENTS = [1.2, -0.5, 1, 0.3]


def linear(**settings):
    return ep.Narx(LinearRegression(), 2, 2, **settings)


def with_cells(signal, rows, value):
    changed = signal.copy()
    changed[rows] = value
    return changed


@pytest.mark.parametrize("length", [1, 40, 200])
@pytest.mark.parametrize("name", ["y", "u"])
def test_a_loggers_flags_are_named_and_are_gaps(name, length):
    record = {"y": Y, "u": U}
    record[name] = with_cells(record[name], slice(50, 50 + length), -999)
    with pytest.warns(FlagWarning, match=f"'{name}' is -999 in {length} row"):
        model = linear().fit(**record)
    assert model.estimator_.coef_ == pytest.approx(COEFFICIENTS, 0.01 if name == "u" else None)


@pytest.mark.parametrize(("flags", "value"), [("auto", -9999), ([0.25], 0.25)])
def test_a_flag_is_no_measurement_later_either(flags, value, tmp_path):
    ep.save(linear(flags=flags).fit(Y, U), tmp_path / "model")
    model, y = ep.load(tmp_path / "model"), with_cells(Y, 100, value)
    with pytest.warns(FlagWarning, match=str(value)):
        predicted, report = model.predict(y, U), model.validate(y, U)
    assert np.flatnonzero(np.isnan(predicted)).tolist() == [0, 1, 101, 102]
    assert report.score("one-step").rmse < 1e-9
    for start, u in ((y[:101], U), (Y[:2], with_cells(U, slice(9, 19), value))):
        with pytest.warns(FlagWarning), pytest.raises(ValueError, match="cannot cross a gap"):
            model.simulate(start, u)


@pytest.mark.filterwarnings("error")
def test_doses_and_readings_near_a_flag_are_data(rng):
    dose = 0.02 * rng.normal(size=300)
    dose[40::60] = 8
    y = 995 + lfilter([0, 1], [1, -0.9], dose)
    model = ep.Narx(LinearRegression(), 1, 1).fit(y, dose)
    assert model.estimator_.coef_ == pytest.approx([0.9, 1])
    assert model.simulate([999.0], np.zeros(2))[1] == pytest.approx(998.6)


def test_a_value_that_could_be_either_is_asked_about():
    u = np.tile([0.0, 0, 100, 0, 999, 0, 0], 20)
    y = lfilter([0, 1], [1, -0.5], u)
    with pytest.raises(FlagError, match=r"flags=\[\]"):
        linear().fit(y, u)
    assert linear(flags=[]).fit(y, u).score(y, u) == pytest.approx(1)


@pytest.mark.parametrize(
    "estimator", [NeuralTreeRegressor(max_evaluations=500), MixtureRegressor(max_components=1)]
)
def test_a_flag_is_named_once(estimator):
    with pytest.warns(FlagWarning) as caught:
        ep.Narx(estimator, 1, 1, horizon=1).fit(with_cells(Y, 50, -999), U)
    assert [warning.category for warning in caught].count(FlagWarning) == 1


def test_one_absurd_cell_spoils_neither_lags_nor_baseline_nor_intervals(rng):
    y = with_cells(Y + 0.02 * rng.normal(size=300), 120, 3.1e7)
    learner = NeuralTreeRegressor(max_evaluations=2000, n_members=2, random_state=0)
    with pytest.warns(UserWarning, match="out of all proportion"):
        model = ep.Narx(learner, "auto", "auto").fit(y, U)
    for predictor in (model, model.linear_baseline()):
        assert predictor.simulate(Y[:40], U) == pytest.approx(Y, abs=0.05)
    assert np.diff(model.simulate_interval(Y[:40], U)).max() < 0.2


def test_several_recordings_are_simulated_each_on_its_own():
    model = linear().fit(Y + 0.01 * U[::-1], U)
    starts, inputs = [Y[:2], pd.Series(Y[100:105])], [U[:50], pd.Series(U[100:130])]
    for method in (model.simulate, model.simulate_interval):
        both = method(starts, inputs)
        assert [len(own) for own in both] == [50, 30]
        assert all(map(np.array_equal, both, map(method, starts, inputs)))
    assert isinstance(model.simulate(starts, inputs)[1], pd.Series)
    with pytest.raises(ValueError, match="list of 2 recordings"):
        model.simulate(starts[:1], inputs)


@pytest.mark.parametrize("scoring", ["r2", make_scorer(r2_score), ["r2", "explained_variance"]])
def test_a_scorer_that_would_score_the_inputs_is_refused(scoring):
    with pytest.raises(ValueError, match="Leave `scoring` unset"):
        cross_validate(linear(), Y, U, scoring=scoring, cv=TimeSeriesSplit(3))


@pytest.mark.parametrize("scoring", [None, lambda model, y, u: model.score(y, u)])
def test_a_grid_search_finds_the_lags(scoring):
    search = GridSearchCV(linear(), {"u_lags": [1, 2]}, cv=TimeSeriesSplit(3), scoring=scoring)
    assert search.fit(Y, U).best_params_ == {"u_lags": 2}


@pytest.mark.parametrize("form", [np.asarray, pd.Series])
@pytest.mark.parametrize("folds", [KFold(3, shuffle=True), ShuffleSplit(3)])
def test_shuffled_folds_are_refused(folds, form):
    with pytest.raises(ValueError, match=r"shuffled|runs backwards"):
        cross_val_score(linear(), form(Y), form(U), cv=folds)


def test_no_lag_reaches_across_a_fold_that_was_cut_out():
    fits = cross_validate(linear(), Y, U, cv=KFold(3), return_estimator=True)["estimator"]
    assert fits[1].estimator_.coef_ == pytest.approx(COEFFICIENTS)
    shuffled = KFold(3, shuffle=True)
    scores = cross_val_score(linear(), np.split(Y, 6), np.split(U, 6), cv=shuffled)
    assert scores == pytest.approx(1)


@pytest.mark.parametrize("hold", [1, 5])
def test_arguments_in_scikit_learns_order_are_refused(hold, rng):
    X = rng.normal(size=(300, 2)).repeat(hold, axis=0)[:300]
    y = lfilter([0, 1], [1, -0.7], X.sum(axis=1)) + 0.05 * rng.normal(size=300)
    with pytest.raises(ValueError, match=r"outputs first: fit\(y, u\)"):
        linear().fit(X, y)
    two_outputs = np.column_stack([y, lfilter([0, 1], [1, 0.5], X[:, 0])])
    assert linear().fit(two_outputs, X[:, 0]).output_names_ == ["y0", "y1"]


class Interrupted(Ridge):
    def fit(self, X, y):
        if self.fit_intercept:
            super().fit(X, y)
        raise KeyboardInterrupt


def test_ctrl_c_leaves_a_model_if_the_estimator_kept_one():
    kept = ep.Narx(Interrupted(1e-9), 2, 2)
    lost = clone(kept).set_params(estimator__fit_intercept=False)
    for model in (kept, lost):
        with pytest.raises(KeyboardInterrupt):
            model.fit(Y, U)
    assert kept.simulate(Y[:2], U) == pytest.approx(Y, abs=1e-6)
    with pytest.raises(NotFittedError):
        lost.predict(Y, U)
