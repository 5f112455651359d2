"""The tree and mixture regressors on a table with categories and gaps."""

import numpy as np
import pandas as pd
import pytest

import evoplug as ep
from evoplug.categories import CategoryWarning
from evoplug.flags import FlagWarning
from evoplug.models.queries import relevance_of
from evoplug_mixture import MixtureRegressor
from evoplug_neural_tree import NeuralTreeRegressor
from evoplug_neural_tree.model.expressions import DEFINITIONS

ALLOYS = np.array(["brass", "it's $5 {a}\\", "__import__('os')"])
ROWS = 400
FUNCTIONS = {"exp": np.exp, "sqrt": np.sqrt, "asinh": np.arcsinh, "isnan": np.isnan}


def table(rows):
    rng = np.random.default_rng(0)
    alloy = rng.integers(3, size=rows)
    site = rng.integers(30, size=rows)
    load = rng.normal(size=rows)
    X = pd.DataFrame({"load": load, "alloy": ALLOYS[alloy], "the site": [f"s{n}" for n in site]})
    y = 2 * load + np.array([0, 3, -2])[alloy] + np.sin(site) + rng.normal(0, 0.2, rows)
    return X.mask(rng.random(X.shape) < 0.1), pd.Series(y, name="wear")


X, y = table(ROWS + 1000)
COMPLETE = X[ROWS:].dropna()[:50]


@pytest.fixture(scope="module")
def tree():
    model = NeuralTreeRegressor(n_members=6, max_evaluations=2500, random_state=0)
    return model.fit(X[:ROWS], y[:ROWS])


@pytest.fixture(scope="module")
def mixture():
    return MixtureRegressor(max_components=4, random_state=0).fit(X[:ROWS], y[:ROWS])


@pytest.fixture(params=["tree", "mixture"])
def model(request):
    return request.getfixturevalue(request.param)


def widths(model, rows):
    return np.ptp(model.predict_interval(rows), axis=1)


def evaluated(text, rows):
    space = vars(np) | FUNCTIONS | {"X": rows, **rows}
    space |= {name: eval(f"lambda z: {rule}", FUNCTIONS) for name, rule in DEFINITIONS.items()}
    return np.asarray(eval(text, space))


def test_intervals_cover_rows_with_and_without_gaps(model):
    new, measured = X[ROWS:], y[ROWS:]
    low, high = model.predict_interval(new).T
    inside = (low < measured) & (measured < high)
    has_gap = new.isna().any(axis=1)
    assert 0.84 < inside[has_gap].mean() < 0.98
    assert 0.84 < inside[~has_gap].mean() < 0.99
    assert (model.predict(new) - measured)[~has_gap].std() < 0.5
    assert (high - low)[new.load.isna()].mean() > 3 * (high - low)[~has_gap].mean()


def test_an_unseen_level_is_named_and_widens_the_interval(model):
    new = COMPLETE.assign(alloy="tin")
    with pytest.warns(CategoryWarning, match="'alloy' is 'tin' in 50 row") as caught:
        model.predict(new)
    assert caught[0].filename == __file__
    with pytest.warns(CategoryWarning):
        wider = widths(model, new)
    assert (wider > 2 * widths(model, COMPLETE)).all()


def test_a_flag_that_training_did_not_have_is_a_gap(model):
    with pytest.warns(FlagWarning, match="'load' is -999"):
        flagged = model.predict_interval(COMPLETE.assign(load=-999))
    assert flagged == pytest.approx(model.predict_interval(COMPLETE.assign(load=None)))


def test_the_density_at_a_gap_agrees_with_the_interval(model):
    row = COMPLETE[:1].assign(load=np.nan)
    grid = np.linspace(*model.predict_interval(row)[0], 200)
    heights = np.exp(model.log_density(pd.concat([row] * 200), grid))
    assert np.trapezoid(heights, grid) == pytest.approx(0.9, abs=0.01)


def test_a_saved_model_predicts_and_reads_the_same(model, tmp_path):
    ep.save(model, tmp_path / "model")
    loaded = ep.load(tmp_path / "model")
    assert np.array_equal(loaded.predict_interval(X[:60]), model.predict_interval(X[:60]))
    assert loaded.describe() == model.describe()
    assert "'brass'" in loaded.describe()


@pytest.mark.parametrize("nodes", [None, 10_000])
def test_formulas_name_levels_and_evaluate_to_the_predictions(tree, nodes):
    single = tree.pick(nodes)
    rows = X[ROWS:].dropna(subset="load")[:100]
    assert evaluated(single.to_text(), rows) == pytest.approx(single.predict(rows))
    assert r"\text{the site} = \text{s7}" in single.to_latex()
    formula = single.to_sympy()
    row = COMPLETE.iloc[0]
    values = {f"({name} == {row[name]!r})": 1 for name in ("alloy", "the site")}
    values["load"] = row.load
    value = formula.xreplace({s: values.get(s.name, 0) for s in formula.free_symbols})
    assert float(value) == pytest.approx(single.predict(COMPLETE[:1])[0])


def test_relevance_is_by_column_and_by_level(tree):
    assert tree.feature_importances_.shape == (3,)
    assert tree.feature_importances_.sum() == pytest.approx(1)
    assert {"load", "alloy == 'brass'", "effect(the site)"} < set(relevance_of(tree))


def test_gaps_do_not_lift_intervals_off_a_target_that_is_often_zero(rng):
    rows = rng.normal(size=(300, 2))
    claims = np.exp(rows[:, 0] + rng.normal(size=300)) * (rng.random(300) < 0.5)
    model = NeuralTreeRegressor(n_members=4, max_evaluations=1000, random_state=0)
    model.fit(np.where(rng.random(rows.shape) < 0.2, np.nan, rows), claims)
    assert model.noise_shares_[0] < 1
    assert (model.predict_interval(rows)[:, 0] == 0).mean() > 0.8


def test_a_law_stays_exact_beside_gaps_that_tell_something(rng):
    rows = pd.DataFrame({"v": rng.uniform(1, 3, 200), "gear": rng.choice(["high", "low"], 200)})
    law = rows.v**2 - (rows.gear == "low")
    is_lost = rng.random(200) < 0.2
    model = NeuralTreeRegressor("formula", max_evaluations=3000, random_state=0)
    model.fit(rows.assign(v=rows.v.mask(is_lost)), law + 10 * is_lost)
    assert evaluated(model.to_text(), rows) == pytest.approx(law)
    assert "isnan(v)" in model.describe()
    assert [picture.name for picture in model.report_pictures()] == ["formula"]
    assert model.predict(rows.assign(v=np.nan)).mean() == pytest.approx(law.mean() + 10, abs=1)
    low, high = model.predict_interval(rows.assign(v=np.nan)).T
    assert ((low < law + 10) & (law + 10 < high)).mean() > 0.85


@pytest.mark.filterwarnings("ignore::evoplug.SamplingWarning", "ignore:.*never seen")
@pytest.mark.parametrize(
    "other",
    [
        NeuralTreeRegressor("posterior", max_evaluations=8000, random_state=0),
        NeuralTreeRegressor("emcmc", max_evaluations=30_000, population_size=10, random_state=0),
        MixtureRegressor("posterior", draws=20, sweeps=1, random_state=0),
        MixtureRegressor("evolve", generations=3, covariance="full", random_state=0),
    ],
)
def test_the_other_methods_learn_from_levels_and_gaps(other):
    other.fit(X[:150].to_numpy(), y[:150])
    assert other.score(X[ROWS:].to_numpy(), y[ROWS:]) > 0.5
    assert np.isfinite(other.predict_interval([[None, None, None]])).all()
    assert other.describe()
