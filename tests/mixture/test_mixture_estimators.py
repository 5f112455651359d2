"""`MixtureDensity` and `MixtureRegressor`."""

import pickle
import random

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, signal, stats
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import parametrize_with_checks

from evoplug.testing import check_density, check_regressor
from evoplug_mixture import Mixture, MixtureDensity, MixtureRegressor
from evoplug_mixture.auto import candidates
from known_mixtures import M1, M2, M3, any_mixture, moments, with_gaps

THREE = Mixture([1, 2, 3], [[0, 0], [8, 0], [0, 8]], np.ones((3, 2)))


def density(X, sample_weight=None, **settings):
    settings = {"random_state": 0, "max_components": 12} | settings
    return MixtureDensity(**settings).fit(X, sample_weight=sample_weight)


def regressor(X, y, **settings):
    return MixtureRegressor(**{"random_state": 0, "max_components": 12} | settings).fit(X, y)


def holding(mixture, n_targets=1):
    """A regressor whose joint density is exactly `mixture`."""
    rows = mixture.sample(6, 0)
    model = regressor(rows[:, :-n_targets], rows[:, -n_targets:].squeeze())
    model.mixture_ = mixture
    model.extrapolation_ = None
    return model


@parametrize_with_checks(
    [
        estimator(**settings)
        for estimator in (MixtureDensity, MixtureRegressor)
        for settings in (
            {"max_components": 4},
            {"method": "evolve", "covariance": "full", "generations": 3},
        )
    ]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore::evoplug.SamplingWarning")
@pytest.mark.parametrize("method", ["auto", "evolve", "posterior"])
def test_both_estimators_follow_the_model_protocols(method):
    brief = {"max_components": 4, "covariance": "full", "generations": 5, "draws": 10, "sweeps": 1}
    check_regressor(MixtureRegressor(method, **brief))
    check_density(MixtureDensity(method, **brief))


def test_the_default_recovers_separate_clusters_even_when_grouped_and_gappy(rng):
    X = THREE.sample(900, rng)
    grouped = X[np.argsort(THREE.responsibilities(X).argmax(axis=1), kind="stable")]
    model = MixtureDensity(random_state=0).fit(with_gaps(grouped, rng, 0.1))
    assert (model.n_components_, model.blocked_) == (3, False)
    np.testing.assert_allclose(model.mixture_.means, THREE.means[::-1], atol=0.25)
    assert model.predict(THREE.means).tolist() == [2, 1, 0]
    assert model.sample(7).shape == (7, 2)


def test_the_covariance_type_follows_the_data(rng):
    tilted = rng.multivariate_normal([0, 0], [[1, 0.9], [0.9, 1]], 300)
    assert not density(tilted).mixture_.is_diagonal
    assert density(rng.normal(size=(100, 8))).mixture_.is_diagonal


def test_the_search_widens_when_its_first_size_is_too_small(rng, monkeypatch):
    monkeypatch.setattr("evoplug_mixture.auto.selection.FIRST_SIZE", 3)
    six = Mixture(np.ones(6), 10 * np.arange(6)[:, None], np.ones((6, 1)))
    assert density(six.sample(600, rng), max_components=40).n_components_ == 6


def test_rows_beyond_those_validated_still_count(rng, monkeypatch):
    monkeypatch.setattr(candidates, "SELECTION_ROWS", 300)
    X = THREE.sample(30_000, rng)
    assert THREE.log_density(X).mean() - density(X).score(X) < 0.004


def test_only_a_series_is_validated_in_blocks(rng):
    series = signal.lfilter([1], [1, -0.9], rng.normal(size=(400, 2)), axis=0)
    assert density(series).blocked_
    assert density(np.column_stack([series, np.arange(400) > 300])).blocked_
    assert not density(rng.permutation(series)).blocked_
    assert not density(np.sort(series, axis=0)).blocked_
    assert not density(series, validation="shuffled").blocked_


@pytest.mark.parametrize(
    "settings", [{}, {"n_components": 5}, {"method": "evolve", "generations": 5}]
)
def test_one_seed_gives_one_model_which_survives_pickling(settings, rng):
    X = M3.sample(200, rng)
    before = random.getstate(), pickle.dumps(np.random.get_state())
    first = density(X, random_state=None, **settings)
    second = pickle.loads(pickle.dumps(density(X, random_state=first.seed_, **settings)))
    assert first.score_samples(X).tolist() == second.score_samples(X).tolist()
    assert first.n_components_ == settings.get("n_components", len(first.mixture_))
    assert (random.getstate(), pickle.dumps(np.random.get_state())) == before


@pytest.mark.filterwarnings("ignore:The entropy criterion")
@pytest.mark.parametrize("criterion", ["bic", "held_out", "smooth", "entropy"])
def test_every_criterion_evolves_a_usable_density(criterion, rng):
    model = density(M1.sample(400, rng), method="evolve", criterion=criterion, generations=30)
    fresh = M1.sample(2000, rng)
    assert M1.log_density(fresh).mean() - model.score(fresh) < (
        0.4 if criterion == "entropy" else 0.1
    )
    assert len(model.logbook_) == 31


def test_weights_shift_the_fit_and_their_unit_does_not(rng):
    X = rng.normal(size=(3000, 1))
    weights = np.exp(0.5 * X[:, 0])
    model = density(X, weights)
    assert moments(model.mixture_)[0] == pytest.approx([0.5], abs=0.06)
    assert density(X, 1e6 * weights).score_samples(X) == pytest.approx(model.score_samples(X))


@pytest.mark.parametrize(
    ("dtype", "offset", "scale"),
    [(np.float64, 1e9, 1), (np.float32, 5000, 1), (np.float64, 0, 1e-6)],
)
def test_the_fit_follows_the_datas_origin_and_unit(dtype, offset, scale, rng):
    X = THREE.sample(400, rng)
    plain, moved = density(X).mixture_, density((scale * X + offset).astype(dtype)).mixture_
    np.testing.assert_allclose((moved.means - offset) / scale, plain.means, atol=0.02)
    np.testing.assert_allclose(moved.variances / scale**2, plain.variances, rtol=0.05)


@pytest.mark.parametrize("settings", [{}, {"method": "evolve", "generations": 15}])
@pytest.mark.parametrize("scale", [1, 1e-6])
def test_ten_copies_of_one_value_attract_no_spike(scale, settings):
    for seed in range(10):
        X = scale * np.append(np.random.default_rng(seed).normal(size=100), [0.5] * 10)[:, None]
        model = density(X, random_state=seed, **settings)
        assert model.mixture_.weights.sum() == pytest.approx(1)
        assert np.exp(model.score_samples(X)).max() * scale < 1.5


@pytest.mark.parametrize("kind", ["counts", "rounded", "zeros"])
def test_a_density_is_as_high_beside_tied_values_as_on_them(kind, rng):
    X = {
        "counts": rng.poisson(6, (3000, 1)),
        "rounded": rng.normal(size=(1500, 2)).round(),
        "zeros": np.maximum(20 * rng.normal(size=(600, 2)), 0),
    }[kind]
    model = density(X)
    assert model.score(X) - model.score(X + rng.uniform(-0.5, 0.5, X.shape)) < 0.12
    assert moments(model.mixture_)[1].diagonal() == pytest.approx(X.var(axis=0), rel=0.15)


def test_a_row_that_is_half_the_table_leaves_the_rest_its_detail(rng):
    rest = Mixture([1, 1, 1], [[3], [6], [9]], [[0.2]] * 3)
    model = density(rng.permutation(np.vstack([np.zeros((1000, 1)), rest.sample(1000, rng)])))
    fresh = rest.sample(2000, rng)
    assert model.score(fresh) == pytest.approx(rest.log_density(fresh).mean() - np.log(2), abs=0.1)


def test_copies_of_a_column_make_one_thin_component(rng):
    x, y = rng.normal(size=(2, 400))
    X = np.column_stack([x, 2 * x, x + 1, y, x - y, -y])
    assert density(X).n_components_ == 1
    assert regressor(X, x + y + rng.normal(0, 0.1, 400)).score(X, x + y) > 0.999


def test_one_wild_row_does_not_spoil_the_rest(rng):
    X = rng.normal(size=(300, 2))
    assert density(X).score(X) - density(np.vstack([X, [1e4, 0]])).score(X) < 0.05


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_an_input_that_is_constant_but_for_rounding_is_ignored(dtype, rng):
    x, constant = rng.normal(size=200), np.full(200, 0.3, dtype)
    rounded = np.where(x > 0, constant, np.nextafter(constant, dtype(1)))
    X = np.column_stack([x.astype(dtype), rounded])
    model = regressor(X, 2 * x + rng.normal(0, 0.1, 200))
    assert model.predict([[1, 0.3], [1, 99]]) == pytest.approx([2, 2], abs=0.05)
    assert np.isfinite(density(X).score_samples(X)).all()


@pytest.mark.parametrize("kind", ["indicators", "integers", "zeros", "collinear", "sweep"])
def test_ties_and_thin_directions_do_not_spoil_a_linear_relation(kind, rng):
    normal = rng.normal(size=(500, 3))
    X = {
        "indicators": normal > [0, 1.3, 2],
        "integers": rng.integers(5, size=(500, 3)),
        "zeros": np.maximum(normal, 0),
        "collinear": normal[:, :1] + 1e-3 * normal,
        "sweep": np.arange(40)[:, None],
    }[kind].astype(float)
    truth = X @ np.array([1000, -1000, 30] if kind == "collinear" else [1, 2, 3])[: X.shape[1]]
    model = regressor(X, truth + rng.normal(0, 0.05, len(X)))
    assert np.std(model.predict(X) - truth) < 0.025
    assert np.median(np.diff(model.predict_interval(X))) == pytest.approx(3.29 * 0.05, rel=0.35)


@pytest.mark.parametrize(("rows", "most_error"), [(100, 1.6), (35, 3)])
def test_few_rows_for_each_input_still_give_a_fit_and_honest_intervals(rows, most_error, rng):
    X = rng.normal(size=(rows + 2000, 40))
    y = X[:, :3] @ [1, 2, 3] + rng.normal(size=len(X))
    model = regressor(X[:rows], y[:rows])
    low, high = model.predict_interval(X[rows:]).T
    assert np.std(model.predict(X[rows:]) - y[rows:]) < most_error
    assert np.mean((low < y[rows:]) & (y[rows:] < high)) > 0.82


def test_values_that_swamp_a_column_are_named(rng):
    X = np.vstack([rng.normal(size=(300, 2)), rng.normal([1e8, 0], size=(15, 2))])
    with pytest.warns(UserWarning, match="Column 0 has values so far"):
        density(X)


def test_weights_on_a_grid_are_counts_only_in_a_histogram(rng):
    X = rng.poisson(3, (400, 2))
    plain = density(X).score_samples(X)
    assert density(X, np.full(400, 50)).score_samples(X) == pytest.approx(plain)
    assert density(*np.unique(X, axis=0, return_counts=True)).score_samples(X) == pytest.approx(
        plain
    )


def test_the_worked_conditional():
    model, x = holding(M3), [[0.5]]
    found = [
        M3.conditional([0.5, np.nan]).weights[0],
        *model.predict(x),
        *model.predict_variance(x),
        *model.predict_quantiles(x, 0.9),
        *np.exp(model.log_density(x, [1])),
    ]
    assert found == pytest.approx([0.326598, 1.665154, 2.486369, 3.814644, 0.200579], abs=1e-6)


@pytest.mark.parametrize("diagonal", [True, False])
def test_conditionals_agree_with_quadrature_of_the_joint_density(diagonal, rng):
    joint = any_mixture(rng, 5, 4, diagonal)
    model, grid = holding(joint), np.linspace(-14, 14, 28_001)
    X = np.array([[0.5, -1, 2], [np.nan, 1, 0], [np.nan] * 3, [1, 1, 1]])
    intervals, draws = model.predict_interval(X, 0.8), model.sample(X, 3000, random_state=0)
    for i, row in enumerate(X):
        curve = np.exp(joint.log_density(np.column_stack([np.tile(row, (len(grid), 1)), grid])))
        curve /= integrate.trapezoid(curve, grid)
        below = integrate.cumulative_trapezoid(curve, grid, initial=0)
        mean = integrate.trapezoid(grid * curve, grid)
        assert model.predict(X)[i] == pytest.approx(mean)
        assert model.predict_variance(X)[i] == pytest.approx(
            integrate.trapezoid((grid - mean) ** 2 * curve, grid)
        )
        assert np.interp(intervals[i], grid, below) == pytest.approx([0.1, 0.9], abs=1e-6)
        assert model.log_density(X, np.zeros(4))[i] == pytest.approx(np.log(curve[14_000]))
        assert stats.kstest(np.interp(draws[i], grid, below), "uniform").pvalue > 0.001


def test_quantiles_cross_a_gap_between_modes_and_reach_far_tails():
    model = holding(Mixture([1, 1], [[0, -50], [0, 50]], [[1, 1], [1, 1e-4]]))
    levels = np.array([1e-12, 0.25, 0.499, 0.75, 1 - 1e-9])
    expected = [
        *stats.norm(-50).ppf(2 * levels[:3]),
        *stats.norm(50, 0.01).isf(2 * (1 - levels[3:])),
    ]
    assert model.predict_quantiles([[0]], levels)[0] == pytest.approx(expected, abs=1e-7)
    assert -45 < model.predict_quantiles([[0]], 0.5)[0] < 49.99


def test_several_targets_keep_their_dependence(rng):
    joint = any_mixture(rng, 3, 4, diagonal=False)
    model, rows = holding(joint, n_targets=2), with_gaps(joint.sample(20, rng), rng)
    X, Y = rows[:, :2], rows[:, 2:]
    expected = joint.log_density(rows) - joint.marginal([0, 1]).log_density(X)
    assert model.log_density(X, Y) == pytest.approx(expected, abs=1e-9)
    assert model.predict_interval(X).shape == (20, 2, 2)
    mean, spread = moments(joint.conditional([*X[0], np.nan, np.nan]))
    assert model.predict(X)[0] == pytest.approx(mean)
    assert np.cov(model.sample(X[:1], 50_000)[0].T) == pytest.approx(spread, abs=0.04)


def test_far_outside_the_data_results_stay_finite(rng):
    x = rng.random((300, 1))
    for model in (regressor(x, np.sin(6 * x[:, 0]) + rng.normal(0, 0.05, 300)), holding(M2)):
        far = [[1e6], [-1e6]]
        mean, (low, high) = model.predict(far), model.predict_interval(far).T
        assert ((low < mean) & (mean < high)).all()
        assert np.isfinite([model.predict_variance(far), model.log_density(far, [0, 0])]).all()


def test_intervals_cover_on_fresh_rows_with_two_modes(rng):
    x = rng.uniform(-2, 2, 6000)
    y = rng.choice([-1, 1], 6000) * (1 + x**2) + rng.normal(0, 0.2, 6000)
    model = regressor(x[:1000, None], y[:1000], max_components=40)
    low, high = model.predict_interval(x[1000:, None]).T
    assert np.mean((low < y[1000:]) & (y[1000:] < high)) == pytest.approx(0.9, abs=0.03)
    on_a_mode, between = model.log_density([[1], [1]], [2, 0])
    assert on_a_mode > between + 5


def test_columns_go_by_name(rng):
    table = pd.DataFrame(M3.sample(200, rng), columns=["flow", "level"])
    model = density(table)
    assert model.marginal(["level"]) == model.mixture_.marginal([1])
    assert model.conditional({"level": 2}) == model.mixture_.conditional([np.nan, 2])
    assert model.describe().split()[:3] == ["weight", "flow", "level"]
    assert regressor(table[["flow"]], table["level"]).describe().split()[:3] == [
        "weight",
        "flow",
        "level",
    ]
    with pytest.raises(ValueError, match="Did you mean 'level'"):
        model.marginal(["Level"])
    with pytest.raises(ValueError, match="in the order"):
        regressor(ROWS, table[:20]).log_density(ROWS, table[["level", "flow"]][:20])
    with pytest.raises(ValueError, match="same order"):
        model.score_samples(table[["level", "flow"]])


ROWS = M3.sample(20, 0)


@pytest.mark.parametrize(
    ("X", "settings", "message"),
    [
        (ROWS[:0], {}, "0 sample"),
        (ROWS[:1], {}, "at least 2 distinct rows"),
        (np.full((5, 2), np.nan), {}, "at least 2 distinct rows"),
        (ROWS, {"n_components": 21}, "more than the 20 distinct rows"),
        (pd.DataFrame({"a": ROWS[:, 0], "b": np.nan}), {}, "Column 'b' has no observed value"),
        (np.where(ROWS > 1, np.inf, ROWS), {}, "infinity"),
        (ROWS * 1e200, {}, "Change its unit"),
        (np.eye(201), {"covariance": "full"}, "limit of 200"),
        (ROWS, {"method": "evolv"}, "Did you mean 'evolve'"),
        (ROWS, {"covariance": "diagonal"}, "Did you mean 'diag'"),
        (ROWS, {"criterion": "smooth"}, "is for method='evolve'"),
        (ROWS, {"max_components": 10**6}, "max_components"),
    ],
)
def test_bad_input_is_named_and_leaves_no_model(X, settings, message):
    model = MixtureDensity(**settings)
    with pytest.raises(ValueError, match=message):
        model.fit(X)
    with pytest.raises(NotFittedError):
        model.sample()


def test_a_regressors_own_mistakes_are_named():
    model = holding(M3)
    with pytest.raises(ValueError, match="row 1 has no target"):
        regressor(ROWS[:3], [0, np.nan, 1])
    with pytest.raises(ValueError, match="strictly between 0 and 1"):
        model.predict_quantiles([[0]], [0.5, 1])
    with pytest.raises(ValueError, match="coverage"):
        model.predict_interval([[0]], 90)
    with pytest.raises(ValueError, match="1 column"):
        model.log_density([[0]], [[1, 2]])
