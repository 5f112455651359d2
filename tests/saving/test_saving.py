"""Saved models come back whole, and a bad file gives one plain error."""

import contextlib
import copy
import json
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from sklearn import linear_model, neighbors

import evoplug as ep
from evoplug.saving import read_saved, save
from evoplug.saving.archive import ArchiveError, read_archive, write_archive
from evoplug_mixture import MixtureDensity, MixtureRegressor
from evoplug_neural_tree import NeuralTreeRegressor

# Files written by past releases. They are never written again: add new ones beside them.
RELEASED = sorted((Path(__file__).parents[1] / "saved_models").glob("*.evoplug"))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.evoplug"


@pytest.fixture
def table(rng):
    X = pd.DataFrame({"débit (m³/h)": rng.uniform(-2, 2, 80), "=1+1": 3.0})
    return X, (X.iloc[:, 0] ** 2 + rng.normal(0, 0.1, 80)).rename("<script>")


@pytest.mark.parametrize(
    ("model", "answer"),
    [
        (MixtureDensity(max_components=4, random_state=0), "score_samples"),
        (MixtureRegressor(max_components=4, random_state=0), "predict_interval"),
        (MixtureRegressor("evolve", generations=3, random_state=0), "predict"),
    ],
)
def test_a_mixture_comes_back_with_every_attribute(model, answer, table, path):
    X, y = table
    ep.save(model.fit(X, y), path)
    loaded = ep.load(path)
    np.testing.assert_equal(vars(loaded), vars(model))
    assert np.array_equal(getattr(loaded, answer)(X), getattr(model, answer)(X))
    assert (loaded.describe(), str(loaded.logbook_)) == (model.describe(), str(model.logbook_))
    with pytest.raises(ValueError, match="feature names"):
        loaded.predict(X.iloc[:, ::-1])


def test_a_generator_is_saved_as_the_seed_that_repeats_the_fit(table, path, rng):
    X, y = table
    model = MixtureRegressor(n_components=2, random_state=rng).fit(X, y.to_frame())
    ep.save(model, path)
    assert np.array_equal(ep.load(path).predict(X), model.predict(X))
    assert ep.load(path).fit(X, y.to_frame()).mixture_ == model.mixture_


@pytest.mark.parametrize("name", ["LinearRegression", "Ridge", "Lasso", "ElasticNet"])
@pytest.mark.parametrize(("dtype", "targets"), [("f8", ()), ("f4", (1,)), ("f8", (2,))])
def test_linear_models_predict_the_same(name, dtype, targets, path, rng):
    X, y = rng.normal(0, 9, (20, 3)).astype(dtype), rng.normal(0, 9, (20, *targets))
    model = getattr(linear_model, name)().fit(X, y)
    ep.save(model, path)
    assert type(ep.load(path)) is type(model)
    assert np.array_equal(ep.load(path).predict(X), model.predict(X))


def test_what_cannot_be_saved_is_named_and_nothing_is_written(table, path):
    class Mine(linear_model.Ridge):
        pass

    for model in (neighbors.KNeighborsRegressor(), Mine()):
        with pytest.raises(ArchiveError, match=f"{type(model).__name__} cannot be saved"):
            ep.save(model.fit(*table), path)
    with pytest.raises(ValueError, match="not fitted"):
        ep.save(MixtureDensity(), path)
    assert not path.exists()


@dataclass
class Wrapper:
    inner: object


class WrapperCodec:
    type, version = Wrapper, 2

    def encode(self, model):
        return {"inner": model.inner}

    def decode(self, fields):
        return Wrapper(fields.get("inner", object))


def test_a_third_partys_model_is_saved_and_its_absence_is_named(table, path, monkeypatch):
    hook = ep.hookimpl(lambda: {"acme.wrapper": WrapperCodec, "acme.broken": "no_such:Codec"})
    ep.registry.register(SimpleNamespace(evoplug_codecs=hook), "acme")
    ridge = linear_model.Ridge().fit(*table)
    try:
        save(Wrapper([(Wrapper(ridge),)]), path, about={"@codec": "mixture"})
        model, about = read_saved(path)
        monkeypatch.setattr(WrapperCodec, "version", 1)
        with pytest.raises(ArchiveError, match=r"version 2 of 'acme.wrapper'.* Upgrade"):
            ep.load(path)
    finally:
        ep.registry.unregister("acme")
    assert np.array_equal(model.inner[0][0].inner.coef_, ridge.coef_)
    assert about == {"@codec": "mixture"}
    with pytest.raises(ep.PluginError, match=r"plugin 'acme'.* not installed"):
        ep.load(path)


@pytest.mark.parametrize(
    ("method", "budget"), [("auto", {"n_members": 3}), ("emcmc", {"max_evaluations": 300_000})]
)
def test_a_loaded_tree_has_its_reported_error_and_refuses_swapped_columns(
    method, budget, table, path
):
    X, y = table
    ep.save(NeuralTreeRegressor(method, **budget, random_state=0).fit(X, y), path)
    loaded = ep.load(path)
    for model in (loaded, loaded.pick()):
        assert np.mean((model.predict(X) - y) ** 2) == pytest.approx(model.train_mse_)
    with pytest.raises(ValueError, match="feature names"):
        loaded.predict(X.iloc[:, ::-1])


def test_a_narx_that_uses_a_plugin_loads_in_a_new_process(table, path, python):
    path.with_name("acme.py").write_text(
        "import math, evoplug as ep, evoplug_neural_tree as trees\n"
        "sine = trees.Activation(lambda z: math.sin(z), lambda z: math.cos(z), 'sin')\n"
        "evoplug_activations = ep.hookimpl(lambda: {'acme.sine': lambda: sine})\n"
    )
    u = table[0].assign(**{"=1+1": table[1]})
    u.assign(y=np.sin(3 * u.iloc[:, 0].shift(fill_value=0))).to_csv(path.with_name("log.csv"))
    start = """
        import acme, evoplug as ep, pandas as pd, pytest
        u = pd.read_csv("log.csv", index_col=0)
        y = u.pop("y")
    """
    fitted = python(f"""{start}
        from evoplug_neural_tree import NeuralTreeRegressor
        ep.registry.register(acme, "acme")
        tree = NeuralTreeRegressor(activations=["acme.sine"], n_members=2, random_state=0)
        model = ep.Narx(tree, 1, 1, horizon=1).fit(y, u)
        ep.save(model, {path.name!r})
        print(model.simulate(y[:1], u).tolist(), model.simulate_interval(y[:1], u).tolist())
    """)
    loaded = python(f"""{start}
        ep.registry.register(acme, "acme")
        model = ep.load({path.name!r})
        print(model.simulate(y[:1], u).tolist(), model.simulate_interval(y[:1], u).tolist())
        squares = (model.predict(y, u) - y) ** 2
        assert squares.mean() == pytest.approx(model.estimator_.train_mse_)
        with pytest.raises(ValueError, match="in that order"):
            model.predict(y, u.iloc[:, ::-1])
    """)
    assert loaded.stdout == fitted.stdout
    with pytest.raises(ep.PluginError, match=r"plugin 'acme'.* not installed"):
        ep.load(path)


def recorded_answer(model, file):
    """What a released file's record asks of `model`, and what it must answer."""
    record = json.loads(file.with_suffix(".json").read_text("utf-8"))
    X, method = pd.DataFrame(record["X"]), getattr(model, record["method"])
    if "y_start" in record:
        return method(record["y_start"], X.to_numpy()), record["answer"]
    return method(X if hasattr(model, "feature_names_in_") else X.to_numpy()), record["answer"]


@pytest.mark.parametrize("file", RELEASED, ids=lambda file: file.stem)
def test_files_of_past_releases_give_their_recorded_answers(file):
    answer, recorded = recorded_answer(ep.load(file), file)
    if file.stem == "narx-0.1":
        # Its two members now run apart, so their scatter widens the intervals that were recorded.
        assert ((answer - recorded) * [-1, 1] >= 0).all()
        np.testing.assert_allclose(answer, recorded, atol=0.01)
        np.testing.assert_allclose(answer.mean(axis=1), np.mean(recorded, axis=1), atol=0.001)
    else:
        np.testing.assert_allclose(answer, recorded, rtol=1e-9)


def test_a_released_narx_predicts_as_it_did_and_keeps_its_baseline(path):
    model = ep.load(RELEASED[0].with_name("narx-0.1.evoplug"))
    y, u = [0.5, 0.7, -0.7, -0.8], [[0.55, -0.44], [-0.92, -1.17], [-1.84, 1.74], [-1.93, -0.5]]
    y, u = np.array(y), np.array(u)
    ep.save(model, path)
    for twin in (model, ep.load(path)):
        released = [0.6804411007654374, -0.6578836215712549, -0.8592172848150514]
        np.testing.assert_allclose(twin.predict(y, u)[1:], released, rtol=1e-9)
        assert twin.linear_baseline().history_ == 1


def places(node):
    """Every (container, key) in a file's content, but for all but one of a long list's items."""
    keys = list(node) if isinstance(node, dict) else range(min(len(node), 1))
    for key in keys:
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


JUNK = st.one_of(
    st.sampled_from([None, True, 0, -1, 3, 10**30, np.nan, "", "mixture", "os:system", [], {}]),
    hnp.arrays(st.sampled_from(["f8", "i8", "?"]), hnp.array_shapes(min_side=0, max_side=3)),
)


@settings(max_examples=300)
@given(st.sampled_from(RELEASED), st.data())
def test_a_changed_field_gives_a_plain_error_or_a_model_that_answers(tmp_path_factory, file, data):
    content = read_archive(file, kind="model").content
    everywhere = list(places(content))
    arrays = [(node, key) for node, key in everywhere if isinstance(node[key], np.ndarray)]
    node, key = data.draw(st.sampled_from(everywhere) | st.sampled_from(arrays))
    change = data.draw(st.sampled_from(["delete", "replace", "entry"]))
    if change == "delete":
        del node[key]
    elif change == "entry" and isinstance(array := node[key], np.ndarray) and array.size:
        array.flat[data.draw(st.integers(0, array.size - 1))] = data.draw(
            hnp.from_dtype(array.dtype)
        )
    else:
        node[key] = copy.deepcopy(data.draw(JUNK))
    path = tmp_path_factory.getbasetemp() / "changed.evoplug"
    write_archive(path, content, kind="model")
    with np.errstate(all="ignore"):
        try:
            model = ep.load(path)
        except (ArchiveError, ep.PluginError):
            return
        with contextlib.suppress(ep.DivergenceError):
            found, recorded = recorded_answer(model, file)
            assert len(found) == len(recorded)
