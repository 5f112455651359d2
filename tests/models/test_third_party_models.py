"""A third party's models and operators, through the commands."""

import json
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.signal import lfilter
from sklearn.neighbors import KernelDensity
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from toy_models import Plugin, Staircase, Tank

import evoplug as ep
from commands import command_runner, table  # noqa: F401
from evoplug import plots
from evoplug_mixture import MixtureDensity
from evoplug_neural_tree import Member, NeuralTreeRegressor


@pytest.fixture
def plant(evoplug, rng):
    flow = rng.uniform(-1, 1, 200)
    level = lfilter([0, 1], [1, -0.8], flow) + rng.normal(0, 0.02, 200)
    frame = pd.DataFrame({"flow": flow, "level": level})
    frame.to_csv("plant.csv", index=False)
    ep.registry.register(Plugin(), "toys")
    yield frame
    ep.registry.unregister("toys")


def test_a_toy_regressor_is_fitted_reported_saved_and_predicts(evoplug, plant):
    out = evoplug("fit plant.csv --target level --model staircase --out m --report r.html").out
    assert "Four stairs" in out
    assert "My stairs." in Path("r.html").read_text("utf-8")
    expected = Staircase().fit(plant[["flow"]][:160], plant["level"][:160]).predict(plant)
    np.testing.assert_allclose(table(evoplug("predict m plant.csv"))["prediction"], expected)


def test_a_toy_dynamic_model_gets_every_command(evoplug, plant):
    assert "tank" in evoplug("fit --help").out
    command = "fit plant.csv --target level --model tank --out m --report r.html --json"
    fitted = json.loads(evoplug(command).out)
    assert fitted["description"] == "A tank that keeps 0.8"
    assert json.loads(evoplug("show m --json").out) == fitted
    page = Path("r.html").read_text("utf-8")
    assert "My decay." in page
    assert "Free-run predictions" in page

    y, u = plant["level"].to_numpy(), plant["flow"].to_numpy()
    a, b = ep.load("m").gains_
    one_step = a * y[:-1] + b * u[:-1]

    def run_from(row):
        return lfilter([b], [1, -a], u[row:-1], zi=[a * y[row]])[0]

    scores = {(s["model"], s["horizon"]): s["rmse"] for s in fitted["scores"]}
    assert len(scores) == 6
    for horizon, guess in (("one-step", one_step[159:]), ("free-run", run_from(159))):
        assert scores["tank", horizon] == pytest.approx(np.sqrt(np.mean((y[160:] - guess) ** 2)))
    predicted = table(evoplug("predict m plant.csv"))
    assert list(predicted) == ["prediction", "far_outside"]
    np.testing.assert_allclose(predicted["prediction"][1:], one_step)
    np.testing.assert_allclose(
        table(evoplug("simulate m plant.csv"))["prediction"][1:], run_from(0)
    )
    plant.assign(level=plant["level"][:190]).to_csv("planned.csv", index=False)
    np.testing.assert_allclose(
        table(evoplug("forecast m planned.csv"))["prediction"], run_from(189)
    )
    refused = evoplug("fit plant.csv --target level --model tank --lags 2", status=1)
    assert "Leave --lags out" in refused.err


def test_a_run_that_is_not_finite_counts_as_divergence(evoplug, plant, monkeypatch):
    monkeypatch.setattr(Tank, "simulate", lambda self, y, u: np.append(u[:5], np.nan * u[5:]))
    out = evoplug("fit plant.csv --target level --model tank").out
    assert "Free-run: the model diverged at step 5" in out


def test_narx_is_a_kind_like_any_other(evoplug, plant):
    command = "fit plant.csv --target level --model narx --lags 1 --max-evaluations 500 --json"
    assert json.loads(evoplug(command).out)["lags"] == {"level": [1], "flow": [1]}


@pytest.mark.parametrize("lags", [0, 1])
def test_names_that_built_in_models_use_mean_nothing_on_others(lags, evoplug, plant):
    evoplug(f"fit plant.csv --target level --model lookalike --lags {lags} --report r.html")
    page = Path("r.html").read_text("utf-8")
    assert "My stairs." in page
    assert "The search" not in page


def test_a_pipeline_does_not_silently_change_the_horizon(plant, recwarn):
    tree = NeuralTreeRegressor(n_members=2, max_evaluations=300, random_state=0)
    model = ep.Narx(make_pipeline(StandardScaler(), tree), 1, 1)
    with pytest.warns(UserWarning, match="Inside a Pipeline it is fitted one step ahead"):
        assert model.fit(plant["level"], plant["flow"]).horizon_ == 1
    recwarn.clear()
    model.set_params(horizon=1).fit(plant["level"], plant["flow"])
    assert not [warning for warning in recwarn if "Pipeline" in str(warning.message)]


def test_the_cores_plots_ask_the_plugins_for_their_pictures(plant):
    tree = NeuralTreeRegressor(n_members=2, max_evaluations=300, random_state=0)
    narx = ep.Narx(tree, 1, 1).fit(plant["level"], plant["flow"])
    ax = plots.plot_tree(narx, ax=Figure().add_subplot())
    assert "flow[t-1]" in [text.get_text() for text in ax.texts]
    assert not hasattr(narx.estimator_, "feature_names_in_")
    density = MixtureDensity(n_components=1).fit(plant)
    ax = plots.plot_mixture(density, ["level"], plant[["level"]], ax=Figure().add_subplot())
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("level", "density")
    with pytest.raises(ValueError, match="no picture named 'tree'"):
        plots.plot_tree(density)


@dataclass(frozen=True)
class Borrowed:
    """A third party's operator, which passes the work to a registered one."""

    name: str
    arity = 1
    genome_type = Member

    def propose(self, parents, problem, rng):
        return ep.registry.create("operator", self.name).propose(parents, problem, rng)


@pytest.mark.parametrize("lags", [0, 1])
def test_an_operator_in_an_algorithm_file_is_used(lags, evoplug, plant):
    operators = ep.hookimpl(lambda: {"toy.move": lambda: Borrowed("grow.unit")})
    ep.registry.register(SimpleNamespace(evoplug_operators=operators), "toys")
    Path("a.toml").write_text('[algorithm]\nextra_operators = ["toy.move"]\n')
    evoplug(
        f"fit plant.csv --target level --model sapling --lags {lags} --algorithm a.toml --out m"
    )
    model = ep.load("m")
    chapters = (model.estimator_ if lags else model).logbook_.chapters
    assert sum(chapters["toy.move"].select("uses")) > 0
    assert "grow.prune" in chapters


@pytest.mark.parametrize(
    "command", ["density --columns level", "fit --target level --model mixture"]
)
def test_a_mixture_runs_the_search_in_an_algorithm_file(command, evoplug, plant):
    Path("a.toml").write_text('operators = ["mixture.split", "mixture.merge"]\n')
    evoplug(f"{command} plant.csv --method evolve --algorithm a.toml --out m")
    operators = {name for name in ep.load("m").logbook_.chapters if name.startswith("mixture.")}
    assert operators == {"mixture.split", "mixture.merge"}


def test_a_density_is_given_the_algorithm_file(evoplug, plant):
    class Searching(KernelDensity):
        def __repr__(self):
            return f"size {self.algorithm['size']}"

        def fit(self, X):
            self.score_samples = KernelDensity().fit(X).score_samples

    models = ep.hookimpl(lambda: {"toy.density": Searching})
    ep.registry.register(SimpleNamespace(evoplug_models=models), "toys")
    Path("a.toml").write_text("size = 7\n")
    assert "size 7" in evoplug("density plant.csv --model toy --algorithm a.toml").out


def test_an_algorithm_file_is_refused_where_it_would_be_ignored_or_overwritten(evoplug, plant):
    Path("a.toml").write_text('acceptance = "greedy"\n')
    command = "fit plant.csv --target level --algorithm a.toml"
    assert "Leave --algorithm out" in evoplug(command, "--model", "ridge", status=1).err
    assert "is an input" in evoplug(command, "--out", "a.toml", "--force", status=1).err
