"""Each kind of regressor's exported forms give what it predicts."""

import ast
import math
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from exported import as_library, as_module, assert_same, c_predictions
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, QuantileTransformer, StandardScaler

import evoplug as ep
from evoplug.categories import read_new_cells
from evoplug.equations import EquationsError, equations_of
from evoplug.equations.encoding import MOST_FILLED
from evoplug.export import source_code, to_casadi
from evoplug_mixture import MixtureRegressor
from evoplug_neural_tree import Activation, NeuralTreeRegressor
from evoplug_neural_tree.model.steps import Steps

pytestmark = pytest.mark.filterwarnings("ignore")
SAVED = Path(__file__).parents[1] / "saved_models"
SMALL = {"n_members": 4, "max_evaluations": 1500, "find_laws": False, "random_state": 0}
REGRESSORS = {
    "committee": NeuralTreeRegressor(**SMALL),
    "formula": NeuralTreeRegressor("formula", max_evaluations=3000, random_state=0),
    "emcmc": NeuralTreeRegressor("emcmc", max_evaluations=1000, random_state=0),
    "mixture": MixtureRegressor(method="evolve", max_components=3, generations=2, random_state=0),
    "diagonal": MixtureRegressor(
        method="evolve", covariance="diag", max_components=3, generations=2, random_state=0
    ),
    "pipeline": make_pipeline(StandardScaler(), PolynomialFeatures(), Ridge()),
}


def assert_all_agree(model, X, folder, cells=None):
    cells = np.asarray(X, float) if cells is None else cells
    expected = model.predict(X)
    assert_same(equations_of(model).predict(cells), expected)
    assert_same(as_module(model).predict(X), expected)
    assert_same(c_predictions(as_library(model, folder), cells, expected[0].size), expected)
    whole = (cells != -1).all(axis=1) & ~np.isnan(cells).any(axis=1)
    assert_same(np.array(to_casadi(model)(cells[whole].T)).T, expected[whole])


@pytest.mark.parametrize("kind", REGRESSORS)
def test_inside_and_far_outside_the_training_range(kind, rng, tmp_path):
    X = rng.uniform(0, 1, (150, 2))
    y = (3 * X[:, 0] + np.sin(3 * X[:, 1]) + 0.1 * rng.normal(size=150)).clip(0.05)
    model = REGRESSORS[kind].fit(X, y)
    # Some of these are just below 0, where a positive target's floor may hold.
    new = np.vstack([X[:20], rng.uniform(-0.3, 0.1, (150, 2)), rng.uniform(-5, 5, (50, 2))])
    assert_all_agree(model, new, tmp_path)
    if kind == "committee":
        assert (model.predict(new) == 0).any()
        assert (model.predict(new) < 0).any()


@pytest.mark.parametrize("kind", ["committee", "mixture"])
def test_categories_gaps_flags_and_two_targets(kind, rng, tmp_path):
    X = pd.DataFrame(rng.normal(size=(150, 2)), columns=["a", "b"])
    X["alloy */"] = rng.choice(["brass", 'tin "2"', "zinc\\"], 150)
    y = pd.DataFrame({"p": X["a"] + (X["alloy */"] == "brass"), "q": X["b"] ** 2})
    y += 0.1 * rng.normal(size=y.shape)
    X.loc[::9, "a"] = np.nan
    X.loc[::11, "alloy */"] = None
    X.loc[5::13, "b"] = -999
    model = REGRESSORS[kind].fit(X, y)
    new = X[:40].copy()
    new.loc[3, "alloy */"] = "gold"
    cells = read_new_cells(new, model.encoding_.levels)
    cells[cells == -999] = np.nan
    assert_all_agree(model, new, tmp_path, cells)


@pytest.mark.parametrize("name", ["tree", "tree_emcmc", "mixture_regressor", "ridge"])
def test_a_model_of_the_first_release(name, rng, tmp_path):
    model = ep.load(SAVED / f"{name}-0.1.evoplug")
    assert_all_agree(model, rng.normal(0, 2, (40, model.n_features_in_)), tmp_path)


def test_a_plugins_activation_and_a_correction_by_decision_trees(rng, tmp_path):
    def elu(z):
        return z if z > 0 else math.expm1(z)

    bent = Activation(elu, lambda z: 1.0 if z > 0 else math.exp(z), "elu")
    offers = SimpleNamespace(evoplug_activations=ep.hookimpl(lambda: {"bent.elu": lambda: bent}))
    ep.registry.register(offers, "bent")
    try:
        X = rng.uniform(0, 1, (100, 2))
        model = NeuralTreeRegressor(activations=["bent.elu"], **SMALL).fit(X, np.sin(5 * X[:, 0]))
        splits = np.array([[0, 1, 2], [-1, 0, 0], [1, 3, 4], [-1, 0, 0], [-1, 0, 0]], np.int32)
        limit = model.x_scaling_.apply(X[:1])[0, 0]  # One row lies exactly on it.
        steps = Steps(splits, np.array([limit, -0.1, 0.2, 0.3, 0.4]), np.zeros(1, np.int32))
        model.committees_ = [replace(model.committees_[0], steps=steps)]
        assert "expm1" in model.export("c")
        assert_all_agree(model, np.vstack([X, 4 * X - 2]), tmp_path)
    finally:
        ep.registry.unregister("bent")


def test_a_table_too_wide_to_fill_says_so_and_gives_no_number(rng, tmp_path):
    """Only a decision tree reads the last input, and a comparison would hide its NaN."""
    X = rng.uniform(0, 1, (80, MOST_FILLED + 1))
    model = NeuralTreeRegressor(**SMALL | {"n_members": 1}).fit(X, X[:, 0])
    splits = np.array([[MOST_FILLED, 1, 2], [-1, 0, 0], [-1, 0, 0]], np.int32)
    steps = Steps(splits, np.array([0.0, -1.0, 1.0]), np.zeros(1, np.int32))
    model.committees_ = [replace(model.committees_[0], steps=steps)]
    X[1, -1] = np.nan
    assert "Every input must be known" in model.export("c")
    found = c_predictions(as_library(model, tmp_path), X[:2])
    assert_same(found, [model.predict(X)[0], np.nan])
    with pytest.raises(ValueError, match=f"'x{MOST_FILLED}' is missing in row 1"):
        as_module(model).predict(X)


def test_names_stay_text(rng, tmp_path):
    names = [
        "*/ int oops; /*", "/*/", "what??/", "ends in \\", "two\nlines\r", '"""', "'''", "double",
        "lambda", "NAN", "a b", "a_b", "A-B", "débit (m³/h)", "温度", "", "1st",
        "\u202e\0", "{{ x }}",
    ]  # fmt: skip
    X = pd.DataFrame(rng.normal(size=(50, len(names))), columns=names)
    model = LinearRegression().fit(X, rng.normal(size=50))
    assert_all_agree(model, X, tmp_path)
    assert names == as_module(model).INPUTS
    assert "温度" in source_code(model, "c")
    imports = [n for n in ast.walk(ast.parse(source_code(model, "python"))) if "Import" in str(n)]
    assert [node.names[0].name for node in imports] == ["numpy"]
    with pytest.raises(ValueError, match="letters, digits and underscores"):
        source_code(model, "c", "x(); y")


def test_the_part_in_the_way_is_named(rng):
    X = rng.normal(size=(30, 2))
    forest = ep.Narx(RandomForestRegressor(2), 1, 1).fit(*X.T)
    with pytest.raises(EquationsError, match="RandomForestRegressor is in the way"):
        forest.export("c")
    ranked = make_pipeline(QuantileTransformer(n_quantiles=5), Ridge()).fit(X, X[:, 0])
    with pytest.raises(EquationsError, match="QuantileTransformer is in the way"):
        source_code(ranked, "python")
