"""Heavy tails are data, while flags and absurd cells do no harm."""

import math

import numpy as np
import pandas as pd
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats
from scipy.signal import lfilter

import evoplug as ep
from evoplug.flags import FlagError, FlagWarning
from evoplug.gross_errors import gross_errors
from evoplug.models import Feedback
from evoplug_neural_tree import NeuralTree, NeuralTreeRegressor, Unit
from evoplug_neural_tree.auto.fitting import fit
from evoplug_neural_tree.auto.member import Hyperparameters
from evoplug_neural_tree.kernels.node_info import ROLES
from evoplug_neural_tree.model.training_data import TrainingData

pytestmark = pytest.mark.filterwarnings(
    "ignore:The budget ended", "ignore::evoplug.SamplingWarning"
)

_rng = np.random.default_rng(0)
ROWS = 600
INPUTS = _rng.normal(size=(ROWS + 3000, 3))
X, X_NEW = np.split(INPUTS, [ROWS])
a, b, c = INPUTS.T
normal = _rng.normal(size=len(a))
uniform = _rng.random(len(a))
SMOOTH = 5 + np.sin(2 * a) + a * b / 2
# Each kind's targets, and their true mean.
KINDS = {
    "log-normal": (np.exp(1 + 0.7 * a + normal), np.exp(1.5 + 0.7 * a)),
    "hidden group": (
        (9 + 5 * np.tanh(a) + 20 * (uniform < 0.2)) * np.exp(0.05 * normal),
        13 + 5 * np.tanh(a),
    ),
    "claims": (
        (uniform < stats.norm.cdf(a - 1)) * np.exp(7 + 0.7 * normal),
        stats.norm.cdf(a - 1) * np.exp(7.245),
    ),
    "counts": (_rng.poisson(np.exp(0.6 * a)).astype(float), np.exp(0.6 * a)),
    "rare events": (SMOOTH + 0.2 * normal + 30 * (uniform < 0.02), SMOOTH + 0.6),
}


def quick(method="auto", **settings):
    usual = {"max_evaluations": 40_000}
    if method == "auto":
        usual = {"max_evaluations": 8000, "n_members": 8}
    return NeuralTreeRegressor(method, random_state=0, **usual | settings)


def rms(values):
    return np.sqrt(np.mean(values**2))


@pytest.fixture(scope="module")
def models():
    return {kind: quick().fit(X, y[:ROWS]) for kind, (y, _) in KINDS.items()}


def check_mean_and_intervals(model, kind):
    y, mean = KINDS[kind]
    assert model.predict(X).mean() == pytest.approx(y[:ROWS].mean(), rel=0.04)
    assert rms(model.predict(X_NEW) - mean[ROWS:]) < 0.55 * mean.std()
    low, high = model.predict_interval(X_NEW).T
    assert 0.86 < np.mean((low <= y[ROWS:]) & (y[ROWS:] <= high)) < 0.97
    assert (low > 0).all() if y.min() > 0 else (low >= 0).all()


@pytest.mark.parametrize("kind", list(KINDS)[:4])
def test_predictions_are_means_and_intervals_stay_positive(models, kind):
    check_mean_and_intervals(models[kind], kind)


@pytest.mark.parametrize("kind", ["log-normal", "hidden group"])
def test_the_posterior_keeps_the_tail_too(kind):
    check_mean_and_intervals(quick("posterior").fit(X, KINDS[kind][0][:ROWS]), kind)


@pytest.mark.parametrize("kind", ["costs", "events"])
def test_a_group_with_noise_of_another_shape_gets_its_own_mean(kind):
    is_member = c[:1200] > 0.8
    if kind == "costs":
        spread = np.where(is_member, 0.4, 1.0)
        y = np.exp(8 + 0.4 * a[:1200] + 1.2 * is_member + spread * normal[:1200] - spread**2 / 2)
        y *= is_member | (uniform[:1200] < 0.8)
    else:
        y = a[:1200] + 0.2 * normal[:1200] + 30 * (uniform[:1200] < 0.01 + 0.12 * is_member)
    rows = np.column_stack([a[:1200], is_member])
    predictions = quick().fit(rows, y).predict(rows)
    assert predictions[is_member].mean() == pytest.approx(y[is_member].mean(), rel=0.05)


def test_a_large_claim_sends_no_prediction_wild():
    rng = np.random.default_rng(2)
    rows = rng.normal(size=(600, 4))
    sizes = np.exp(7 + 0.3 * rows[:, 1] + rng.normal(size=600))
    claims = sizes * (rng.random(600) < 1 / (1 + np.exp(2 - 0.8 * rows[:, 0])))
    model = NeuralTreeRegressor(random_state=2).fit(rows, claims)
    assert model.predict(rng.normal(size=(4000, 4))).max() < 10 * claims.mean()
    assert model.predict_interval(2 * rows).min() == 0


def test_rare_events_bend_no_tree_but_count_in_the_mean(models):
    model = models["rare events"]
    y, mean = KINDS["rare events"]
    assert model.wild_rows_.tolist() == np.flatnonzero(uniform[:ROWS] < 0.02).tolist()
    assert model.predict(X).mean() == pytest.approx(y[:ROWS].mean(), abs=0.03)
    assert np.std(model.predict(X_NEW) - mean[ROWS:]) < 0.2


@pytest.mark.parametrize("kind", ["log-normal", "hidden group", "rare events"])
def test_the_density_integrates_to_the_intervals(models, kind):
    row = X_NEW[X_NEW[:, 0].argmin()][None]
    grid = np.linspace(*models[kind].predict_interval(row, 0.8)[0], 20_000)
    heights = np.exp(models[kind].log_density(row.repeat(len(grid), axis=0), grid))
    assert np.trapezoid(heights, grid) == pytest.approx(0.8, abs=2e-3)
    assert np.isfinite(models[kind].log_density(row, [-1.0]))


@pytest.mark.parametrize("kind", ["log-normal", "rare events"])
def test_a_picked_tree_is_its_formula_and_gives_the_mean(models, kind):
    y = KINDS[kind][0][:ROWS]
    single = models[kind].pick()
    function = sympy.lambdify(sympy.symbols("x:3"), single.to_sympy())
    assert function(*(2 * X_NEW).T) == pytest.approx(single.predict(2 * X_NEW))
    assert single.predict(X).mean() == pytest.approx(y.mean(), rel=0.01)
    assert single.train_mse_ == pytest.approx(rms(single.predict(X) - y) ** 2)


@pytest.mark.parametrize("kind", KINDS)
def test_the_noise_is_saved(models, kind, tmp_path):
    ep.save(models[kind], tmp_path / "model")
    loaded = ep.load(tmp_path / "model")
    for method in ("predict", "predict_interval"):
        assert (getattr(loaded, method)(2 * X) == getattr(models[kind], method)(2 * X)).all()


def test_both_searches_share_the_budget_and_resume(models, tmp_path):
    model = models["log-normal"]
    assert model.to_text().startswith("exp(")
    assert model.n_evaluations_ < 1.2 * model.max_evaluations
    for _ in range(2):
        again = quick(checkpoint=tmp_path / "run").fit(X, KINDS["log-normal"][0][:ROWS])
        assert again.predict(X).tolist() == model.predict(X).tolist()


def test_the_kernel_finds_students_most_likely_line(rng):
    x = rng.normal(size=200)
    y = 1 + 2 * x + 0.3 * rng.standard_t(1.5, 200)
    rows = TrainingData(x[:, None], y[:, None], np.ones(200), freedom=3.0).rows(np.arange(200))
    line = NeuralTree.build(Unit("sum", "identity"), 0.0, (1.0, 0))
    flat = Hyperparameters(np.ones(1), np.full(len(ROLES), 1e-9), 1.0, 0.0)
    fitted = fit(line, rows, flat, 50)
    best = optimize.minimize(
        lambda p: -stats.t.logpdf(y, 3, p[0] + p[1] * x, math.exp(p[2])).sum(), [1, 2, 0]
    ).x
    assert fitted.tree.weights[1:] == pytest.approx(best[:2], abs=0.01)
    assert fitted.hyperparameters.noise[0] == pytest.approx(math.exp(best[2]), rel=0.03)


@pytest.mark.filterwarnings("ignore:.*out of all proportion")
@pytest.mark.parametrize(("column", "factor"), [(0, 1e6), (2, -1e6), (3, 1e6), (3, 30)])
def test_one_absurd_cell_wrecks_nothing(column, factor):
    y = SMOOTH + 0.2 * normal
    table = np.column_stack([X, y[:ROWS]])
    table[17, column] *= factor
    model = quick().fit(table[:, :3], table[:, 3])
    assert model.wild_rows_.tolist() == [17]
    assert rms(model.predict(X_NEW) - SMOOTH[ROWS:]) < 0.2
    assert np.median(np.diff(model.predict_interval(X_NEW))) < 0.9


@pytest.mark.filterwarnings("ignore:.*out of all proportion")
def test_a_slipped_unit_in_a_skewed_target_hardly_moves_the_mean(models):
    y = KINDS["log-normal"][0][:ROWS].copy()
    y[y.argsort()[ROWS // 2]] *= 1000
    clean = models["log-normal"].predict(X).mean()
    assert quick().fit(X, y).predict(X).mean() == pytest.approx(clean, rel=0.06)


@given(st.integers(0, 1000), st.sampled_from(["pareto", "lognormal", "standard_t"]))
def test_a_heavy_tail_holds_no_gross_error(seed, law):
    shape = {"pareto": (2,), "lognormal": (0, 1.5), "standard_t": (2.5,)}[law]
    y = getattr(np.random.default_rng(seed), law)(*shape, size=(ROWS, 1))
    assert not gross_errors(X, y).any()


def lagged(u, y):
    feedback = Feedback(np.array([[0, 1, 0]], np.int32), np.arange(len(y) - 1, dtype=np.int32))
    return np.column_stack([y[:-1], u[:-1]]), y[1:], feedback


@pytest.mark.parametrize("horizon", [1, None])
@pytest.mark.parametrize("signal", [0, 1])
def test_an_absurd_cell_leaves_a_plants_dynamics_alone(signal, horizon):
    u = a[:400].copy()
    y = lfilter([0, 1], [1, -0.8], u) + 0.02 * normal[:400]
    (u, y)[signal][200] *= 1e6
    table, targets, feedback = lagged(u, y)
    with pytest.warns(UserWarning, match="out of all proportion.* in row"):
        model = quick(max_evaluations=2000).fit(
            table, targets, feedback=feedback._replace(horizon=horizon)
        )
    assert model.predict([[1, 0], [0, 1]]) == pytest.approx([0.8, 1], abs=0.02)


@pytest.mark.parametrize("horizon", [1, "free"])
def test_a_sensors_spikes_do_not_bias_the_free_run(horizon):
    u = a[:200].repeat(3)
    level = lfilter([0, 0.3], [1, -0.8], u)
    y = level + 0.03 * normal[:600] + 6 * (np.arange(600) % 90 == 50)
    model = ep.Narx(quick(max_evaluations=4000, n_members=4), 1, 1, horizon=horizon).fit(y, u)
    assert rms(model.simulate(y[:1], u) - level) < 0.05


@pytest.mark.parametrize("pulses", [1, 2, 8])
def test_pulses_and_their_responses_are_data(pulses):
    u = 0.01 * a[:500]
    u[30 : 30 + 50 * pulses : 50] = 8
    table, targets, feedback = lagged(u, lfilter([0, 1], [1, -0.9], u) + 0.02 * normal[:500])
    model = quick(max_evaluations=2000).fit(table, targets, feedback=feedback)
    assert not len(model.wild_rows_)
    assert model.predict([[0, 8], [8, 0]]) == pytest.approx([8, 7.2], abs=0.1)


def test_flags_are_named_and_count_as_missing(tmp_path):
    table = pd.DataFrame(X, columns=["air", "wind", "sun"])
    y = pd.Series(SMOOTH[:ROWS], name="load")
    table.loc[:399, "air"] = -999
    by_hand = quick(max_evaluations=2000).fit(table.replace(-999, np.nan)[:-1], y[:-1])
    y.iloc[-1] = 9999
    with pytest.warns(FlagWarning, match="'air' is -999 in 400 row.*'load' is 9999 in 1 row"):
        model = quick(max_evaluations=2000).fit(table, y)
    assert model.wild_rows_.tolist() == [*by_hand.wild_rows_, ROWS - 1]
    assert model.train_mse_ == pytest.approx(by_hand.train_mse_, rel=1e-12)
    ep.save(model, tmp_path / "model")
    new = pd.DataFrame([[-999, 0, 0], [0, -999, 0], [0, 0, 0]], columns=table.columns)
    with pytest.warns(FlagWarning, match="counts as missing"):
        predictions = ep.load(tmp_path / "model").predict(new)
    assert predictions == pytest.approx(by_hand.predict(new.replace(-999, np.nan)))


def test_the_setting_settles_a_doubtful_flag():
    dose = 999.0 * (uniform[:ROWS, None] < 0.1)
    table = np.hstack([dose, X])
    y = dose[:, 0] / 999 + X[:, 0]
    with pytest.raises(FlagError, match="'x0' is 999"):
        quick().fit(table, y)
    assert quick(flags=[], max_evaluations=500).fit(table, y).score(table, y) > 0.999
    with pytest.warns(FlagWarning), pytest.raises(ValueError, match="leaves 0 row"):
        quick(flags=[999], max_evaluations=500).fit(table, y).fit(0 * table + 999, y)


def test_a_law_is_followed_outside_the_training_range(rng):
    inside = rng.uniform(1, 5, (300, 3))
    outside = rng.uniform(-3, 9, (300, 3))
    model = quick(n_members=16, max_evaluations=16_000).fit(inside, inside[:, 0] * inside[:, 1])
    assert model.predict(outside) == pytest.approx(outside[:, 0] * outside[:, 1], abs=1e-3)


def test_no_mean_is_negative_where_the_interval_is_not(rng, tmp_path):
    X = rng.uniform(0, 1, (300, 1))
    claims = rng.exponential(size=300) * (rng.random(300) < X[:, 0])
    model = NeuralTreeRegressor(max_evaluations=2000, random_state=0, flags=np.array([-999.0]))
    beyond = np.linspace(-1, 0, 20)[:, None]
    ep.save(model.fit(X, claims), tmp_path / "model")
    model = ep.load(tmp_path / "model")
    assert model.predict_interval(beyond).min() == pytest.approx(0, abs=1e-12)
    assert model.predict(beyond).min() == pytest.approx(0, abs=1e-12)
