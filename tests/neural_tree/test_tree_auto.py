"""The default learner, through `NeuralTreeRegressor`."""

import math
import pickle
import re
import types

import numpy as np
import pandas as pd
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from matplotlib.mathtext import MathTextParser
from scipy import integrate
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression
from sklearn.utils.estimator_checks import parametrize_with_checks

import evoplug as ep
import plain_trees
import systems
from evoplug import datasets
from evoplug_neural_tree import (
    Activation,
    EvidenceProblem,
    NeuralTreeRegressor,
    Unit,
    evidence_search,
)
from evoplug_neural_tree.model.expressions import DEFINITIONS

pytestmark = pytest.mark.filterwarnings("ignore:The budget ended")
TABLES = systems.tables()
X, y, X_TEST, Y_TEST = TABLES["friedman1 quiet"]


def quick(**settings):
    return NeuralTreeRegressor(**{"max_evaluations": 6000, "random_state": 0} | settings)


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


def coverage(model, X, y, level=0.9):
    low, high = model.predict_interval(X, level).T
    return np.mean((low <= y) & (y <= high))


@pytest.fixture(scope="module")
def model():
    return quick(max_evaluations=40_000).fit(X, y)


@parametrize_with_checks([quick(max_evaluations=400)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_default_is_far_ahead_of_a_line_on_the_laser():
    X, y, *test = TABLES["laser 2500"]
    line = rmse(LinearRegression().fit(X, y), *test)
    assert rmse(NeuralTreeRegressor(random_state=0).fit(X, y), *test) < 0.2 * line


def test_it_nears_the_noise_and_ignores_irrelevant_inputs(model):
    assert rmse(model, X_TEST, Y_TEST) < 0.06 * Y_TEST.std()
    assert model.feature_importances_[:5].min() > 0.03
    assert model.feature_importances_[5:].sum() < 1e-3
    assert model.feature_importances_.sum() == pytest.approx(1)
    assert model.train_mse_ == pytest.approx(rmse(model, X, y) ** 2)
    assert 0.9 < model.n_evaluations_ / 40_000 < 1.1


def test_on_linear_data_it_is_as_good_as_a_line():
    X, y, *test = TABLES["linear"]
    assert rmse(quick().fit(X, y), *test) < 1.1 * rmse(LinearRegression().fit(X, y), *test)


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_intervals_cover(model, level):
    assert coverage(model, X_TEST, Y_TEST, level) == pytest.approx(level, abs=0.07)


def test_the_density_integrates_to_the_intervals(model):
    def density(value):
        return math.exp(model.log_density(X_TEST[:1], [value])[0])

    low, high = model.predict_interval(X_TEST[:1], 0.8)[0]
    assert integrate.quad(density, low, high)[0] == pytest.approx(0.8)
    assert (low + high) / 2 == pytest.approx(model.predict(X_TEST[:1])[0])


def test_intervals_widen_away_from_the_data_and_a_wild_point_is_survived(model):
    rows = np.array([0.5, 2, 10, 1e6])[:, None].repeat(10, axis=1)
    widths = np.diff(model.predict_interval(rows)).ravel()
    assert (widths[1:] > 3 * widths[:-1]).all()
    assert np.isfinite(widths).all()
    assert model.log_density(X_TEST[:1], Y_TEST[:1] + 35 * rmse(model, X, y)) > -40


def test_intervals_follow_noise_that_grows_with_an_input(rng):
    x = rng.uniform(0, 1, (4600, 1))
    y = np.sin(6 * x[:, 0]) + (0.03 + 0.4 * x[:, 0]) * rng.normal(size=4600)
    fitted = quick().fit(x[:600], y[:600])
    for part in (x[600:, 0] < 0.3, x[600:, 0] > 0.7):
        assert 0.83 < coverage(fitted, x[600:][part], y[600:][part]) < 0.97


def test_spikes_are_named_and_bend_no_tree():
    spiked = y.copy()
    spiked[[7, 300, 411]] = -999
    fitted = quick(max_evaluations=20_000).fit(X, spiked)
    assert fitted.wild_rows_.tolist() == [7, 300, 411]
    assert rmse(fitted, X_TEST, Y_TEST) < 0.08 * Y_TEST.std()
    assert "3 training row(s)" in fitted.describe()


def test_rare_events_are_not_taken_for_spikes(rng):
    X = rng.random((500, 2))
    assert not len(quick().fit(X, (X[:, 0] > 0.97).astype(float)).wild_rows_)
    assert not len(quick().fit(*datasets.laser_task()[:2]).wild_rows_)


def test_beyond_the_data_an_agreed_polynomial_goes_on(rng):
    x = rng.uniform(-1, 1, (300, 1))
    fitted = quick(activations=[]).fit(x, x[:, 0] ** 3 + 0.003 * rng.normal(size=300))
    assert fitted.predict([[2.0]]) == pytest.approx(8, rel=0.05)


def test_weights_count(rng):
    x, is_heavy = rng.normal(size=(400, 1)), np.arange(400) % 2
    fitted = quick().fit(x, x[:, 0] + is_heavy, sample_weight=(1 + 2 * is_heavy) / 1000)
    assert np.mean(fitted.predict(x) - x[:, 0]) == pytest.approx(0.75, abs=0.03)


def test_one_very_heavy_row_leaves_the_intervals_as_they_were(rng):
    X = rng.normal(size=(1300, 4))
    y = X[:, 0] + 0.3 * rng.normal(size=1300)
    fitted = quick().fit(X[:300], y[:300], sample_weight=np.append(1e4, np.ones(299)))
    assert 0.8 < coverage(fitted, X[300:], y[300:]) < 0.97


def test_the_difference_of_two_close_inputs_is_found(rng):
    a, b, noise = rng.normal(size=(3, 300))
    X = np.column_stack([a, a + 1e-4 * b])
    assert rmse(quick().fit(X, b + 0.1 * noise), X, b) < 0.03


def test_a_warm_start_takes_up_a_column_that_has_begun_to_vary(rng):
    X = rng.normal(size=(600, 2)) * (np.arange(600)[:, None] >= [0, 300])
    y = X @ [1, 2] + 0.1 * rng.normal(size=600)
    assert rmse(quick(warm_start=True).fit(X[:300], y[:300]).fit(X, y), X, y) < 0.11


def test_several_targets_are_fitted_as_each_is_alone():
    both = pd.DataFrame({"first": y, "second": X[:, 0] * X[:, 1]})
    fitted = quick().fit(X, both)
    assert fitted.predict(X_TEST)[:, 0] == pytest.approx(quick().fit(X, y).predict(X_TEST))
    assert fitted.predict(X_TEST)[:, 1] == pytest.approx(X_TEST[:, 0] * X_TEST[:, 1], abs=1e-3)
    assert fitted.predict_interval(X_TEST).shape == (len(X_TEST), 2, 2)
    assert len(fitted.to_text()) == len(fitted.front_) == 2
    with pytest.raises(ValueError, match="in the order"):
        fitted.log_density(X, both[["second", "first"]])


def test_a_warm_start_goes_on_improving():
    ratios = []
    for seed in range(7):  # A first fit can be lucky, and leave little to gain.
        fitted = quick(max_evaluations=100, warm_start=True, random_state=seed)
        errors = [rmse(fitted.fit(X, y), X_TEST, Y_TEST) for _ in range(10)]
        ratios.append(errors[-1] / errors[0])
    assert np.median(ratios) < 0.8
    with pytest.raises(ValueError, match="10 features"):
        fitted.fit(X[:, :4], y)


def test_workers_and_a_checkpoint_change_nothing(tmp_path):
    settings = {"n_members": 4, "max_evaluations": 12_000}
    plain = quick(**settings).fit(X, y).predict(X_TEST).tolist()
    assert quick(**settings, n_jobs=2).fit(X, y).predict(X_TEST).tolist() == plain
    path = tmp_path / "run"
    quick(n_members=4, max_evaluations=5000, checkpoint=path).fit(X, y)
    resumed = quick(**settings, checkpoint=path, random_state=None).fit(X, y)
    assert resumed.predict(X_TEST).tolist() == plain
    with pytest.raises(ep.CheckpointError, match="other data"):
        quick(**settings, checkpoint=path).fit(X, -y)


def test_max_time_ends_the_search_with_a_usable_model():
    with pytest.warns(ConvergenceWarning, match="n_members"):
        fitted = quick(max_evaluations=1e12, max_time=1e-9).fit(X, y)
    assert fitted.score(X_TEST, Y_TEST) > 0.6


def test_the_papers_settings_are_not_ignored_in_silence():
    with pytest.warns(UserWarning, match=r"ignores \['noise'\]"):
        quick(noise=0.1, max_evaluations=100).fit(X, y)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_members": 0}, "n_members"),
        ({"activations": "tanh"}, "list of names"),
        ({"activations": ["tan"]}, "Did you mean 'tanh'"),
        ({"max_depth": 0}, "max_depth"),
    ],
)
def test_impossible_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        quick(**settings).fit(X, y)


def test_too_many_inputs_are_refused(rng):
    with pytest.raises(ValueError, match="limit of 1,000"):
        quick().fit(rng.random((5, 1001)), np.arange(5))


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e30, 0), (1e100, 0), (1, 1e9)])
def test_accuracy_and_the_formula_hold_in_any_units(scale, offset):
    fitted = quick().fit(scale * X + offset, scale * y + offset).pick()
    rows = scale * X_TEST + offset
    share = 0.3 if offset else 0.15  # Five origins take up much of a readable formula.
    assert rmse(fitted, rows, scale * Y_TEST + offset) < share * scale * Y_TEST.std()
    assert evaluated(fitted.to_text(), rows) == pytest.approx(
        fitted.predict(rows), abs=1e-5 * scale
    )


@given(st.integers(0, 10**6), st.sampled_from([1, 2, 3]))
def test_every_move_keeps_trees_sound_and_within_the_depth(seed, max_depth):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(30, 3))
    problem = EvidenceProblem.of(X, np.sin(3 * X[:, 0] * X[:, 1]) + 0.1 * X[:, 2], max_depth)
    algorithm = evidence_search(3)
    for state in ep.iterate(problem, algorithm, seed=seed):
        for member in (individual.genome for individual in state.population):
            assert member.tree.depth <= max_depth
            assert plain_trees.nested(member.tree).unit == Unit("sum", "identity")
            assert problem.decode(problem.encode(member)) == member
        if state.generation == 8:
            break


def test_moves_that_add_keep_the_parents_outputs(rng):
    scaled = (X - X.mean(axis=0)) / X.std(axis=0)
    problem, algorithm = EvidenceProblem.of(scaled, (y - y.mean()) / y.std()), evidence_search(1)
    parent, checked = ep.run(problem, algorithm, seed=0, generations=25).best.genome, set()
    for name, operator in list(algorithm.parts[0].operators.items()) * 3:
        proposal = operator.propose([parent], problem, rng)
        if proposal and proposal.children[0].wake:
            assert len(proposal.children[0].tree) > len(parent.tree)
            assert proposal.children[0].tree.predict(scaled) == pytest.approx(
                parent.tree.predict(scaled)
            )
            checked.add(name)
    assert len(checked) == 8


def evaluated(text, X):
    functions = {
        "tanh": np.tanh,
        "exp": np.exp,
        "sqrt": np.sqrt,
        "sin": np.sin,
        "asinh": np.arcsinh,
    }
    functions |= {name: eval(f"lambda z: {rule}", functions) for name, rule in DEFINITIONS.items()}
    return eval(text, functions | {f"x{place}": column for place, column in enumerate(X.T)})


def test_every_tree_of_the_front_has_its_formula_and_its_error(model):
    nodes, errors = np.transpose(model.front_)
    assert len(nodes) > 8
    assert (np.diff(nodes) > 0).all()
    assert (np.diff(errors) < 0).all()
    for point in model.front_[::3]:
        single = model.pick(point.nodes)
        assert single.n_nodes_ == point.nodes
        assert rmse(single, X, y) == pytest.approx(point.rmse) == single.train_mse_**0.5
        assert evaluated(single.to_text(), 3 * X_TEST) == pytest.approx(single.predict(3 * X_TEST))
        assert 0.8 < coverage(single, X_TEST, Y_TEST) < 0.98
    assert model.pick().tree_ == model.tree_
    with pytest.raises(ValueError, match="nodes must be"):
        model.pick(1)


@pytest.mark.parametrize("method", ["auto", "emcmc"])
def test_sympy_gives_the_trees_predictions_under_any_names(method):
    names = ["débit (m³/h)", "$x_$", "=1+1", "<script>", "z", *"abcde"]
    table = pd.DataFrame(100 * X - 7, columns=names)
    settings = {"population_size": 4, "max_depth": 3} if method == "emcmc" else {}
    fitted = quick(method=method, **settings).fit(table, y).pick()
    function = sympy.lambdify(list(map(sympy.Symbol, names)), fitted.to_sympy(), dummify=True)
    assert function(*table.to_numpy().T) == pytest.approx(fitted.predict(table), rel=1e-9)


def test_a_polynomial_is_recovered_in_the_users_units(rng):
    table = pd.DataFrame(rng.uniform(1, 5, (300, 3)), columns=["mass", "speed", "idle"])
    energy = 0.5 * table.mass * table.speed + 2 * table.speed + 0.002 * rng.normal(size=300)
    fitted = quick().fit(table, energy.rename("energy"))
    terms = sympy.expand(fitted.to_sympy()).as_coefficients_dict()
    large = {str(term): round(float(size), 2) for term, size in terms.items() if abs(size) > 0.01}
    assert large == {"mass*speed": 0.5, "speed": 2}
    assert fitted.describe().startswith("energy = ")


def test_users_names_stay_text_in_formulas_and_drawings(model):
    names = ["a_b & c", "100%", "$x_$", r"\input{x}", "y[t-2]", *"abcde"]
    latex = model.to_latex(names)
    for escaped in (r"a\_b \& c", r"100\%", r"\$x\_\$", r"\textbackslash{}input\{x\}", "_{t-2}"):
        assert escaped in latex
    assert MathTextParser("path").parse(f"${model.pick(25).to_latex()}$").width > 0
    assert "'$x_$'" in model.to_text(names)
    figure = Figure()
    drawn = {text.get_text() for text in model.plot_tree(figure.add_subplot(), names).texts}
    figure.draw_without_rendering()
    assert set(names[:5]) <= drawn
    with pytest.raises(ValueError, match="10 different"):
        model.to_text(["a"] * 10)


def test_a_saved_or_pickled_model_is_the_same(model, tmp_path):
    ep.save(model, tmp_path / "model")
    for twin in (ep.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert (
            twin.predict_interval(3 * X_TEST).tolist()
            == model.predict_interval(3 * X_TEST).tolist()
        )
        assert (twin.describe(), twin.front_) == (model.describe(), model.front_)


def sine(z):
    return math.sin(z)


def cosine(z):
    return math.cos(z)


def test_a_plugins_activation_is_fitted_written_and_saved(rng, tmp_path):
    offers = {"acme.sine": lambda: Activation(sine, cosine, "sin")}
    plugin = types.ModuleType("acme")
    plugin.evoplug_activations = ep.hookimpl(lambda: offers)
    ep.registry.register(plugin, "acme")
    try:
        x = rng.uniform(-3, 3, (200, 1))
        fitted = quick(activations=["acme.sine"]).fit(x, np.sin(2 * x[:, 0] + 1)).pick()
        far = np.array([[7.0], [-20.0]])
        assert fitted.predict(far) == pytest.approx(np.sin(2 * far[:, 0] + 1), abs=1e-3)
        assert evaluated(fitted.to_text(), far) == pytest.approx(fitted.predict(far))
        assert fitted.to_sympy().has(sympy.sin)
        ep.save(fitted, tmp_path / "model")
        assert ep.load(tmp_path / "model").predict(far).tolist() == fitted.predict(far).tolist()
    finally:
        ep.registry.unregister("acme")
    with pytest.raises(ep.PluginError, match=re.escape("'acme.sine' of the plugin 'acme'")):
        ep.load(tmp_path / "model")


def test_a_search_that_has_settled_ends_early_unless_a_budget_is_given(rng):
    inputs = rng.uniform(-2, 2, (400, 1))
    targets = np.sin(2 * inputs[:, 0]) + 0.1 * rng.normal(size=400)
    settled, given = (
        NeuralTreeRegressor(n_members=4, max_evaluations=budget, random_state=0).fit(
            inputs, targets
        )
        for budget in (None, 20_000)
    )
    assert len(settled.logbook_) < 200  # Its limit is 220 generations.
    assert given.n_evaluations_ > 18_000 > settled.n_evaluations_
    assert settled.train_mse_ < 1.3 * 0.1**2


def test_a_lone_product_is_found_among_many_inputs(rng):
    inputs = rng.normal(size=(600, 60))
    targets = inputs[:, 17] * inputs[:, 42] + 0.1 * rng.normal(size=600)
    fitted = quick(n_members=2, max_evaluations=6000).fit(inputs[:400], targets[:400])
    assert fitted.score(inputs[400:], targets[400:]) > 0.95
