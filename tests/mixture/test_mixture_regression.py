"""The regressor outside its data, on heavy tails, and with an absurd cell."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

import evoplug as ep
from evoplug.flags import FlagError, FlagWarning
from evoplug.gross_errors import gross_errors
from evoplug_mixture import MixtureDensity, MixtureRegressor
from evoplug_mixture.genome.conditioning import in_batches
from evoplug_mixture.genome.rows import Rows
from known_mixtures import any_mixture

pytestmark = pytest.mark.filterwarnings("ignore::evoplug.SamplingWarning")

METHODS = [
    {},
    {"method": "evolve", "covariance": "full", "generations": 30},
    {"method": "posterior", "draws": 20, "sweeps": 5},
]


def regressor(X, y, **settings):
    return MixtureRegressor(**{"random_state": 0, "max_components": 20} | settings).fit(X, y)


def coverage(model, X, y):
    low, high = model.predict_interval(X).T
    return np.mean((low <= y) & (y <= high))


@pytest.mark.parametrize("settings", METHODS)
@pytest.mark.parametrize(("curve", "n_inputs"), [(np.cosh, 1), (np.square, 2)])
def test_intervals_cover_beyond_the_data_and_stay_tight_within(curve, n_inputs, settings, rng):
    X, inside, outside = rng.uniform(-1, 2, (3, 400, n_inputs))
    outside[:, 0] = rng.uniform(2, 2.8, 400)
    y, y_inside, y_outside = (
        curve(x[:, 0]) + rng.normal(0, 0.05, 400) for x in (X, inside, outside)
    )
    model = regressor(X, y, **settings)
    assert coverage(model, outside, y_outside) > 0.7
    assert coverage(model, inside, y_inside) == pytest.approx(0.9, abs=0.07)
    model.extrapolation_ = None
    assert coverage(model, outside, y_outside) < 0.5


def test_a_straight_line_has_the_textbook_variance_within_and_more_beyond(rng):
    x = rng.uniform(0, 1, 80)
    y = 3 * x + rng.normal(0, 0.5, 80)
    model = regressor(x[:, None], y)
    new = np.array([0.1, 0.5, 0.9, 1.5, 2, 3])
    noise = np.var(y - np.polyval(np.polyfit(x, y, 1), x))
    textbook = noise * (1 + 1 / 80 + (new - x.mean()) ** 2 / (80 * x.var()))
    variances = model.predict_variance(new[:, None])
    assert variances[:3] / variances[1] == pytest.approx(textbook[:3] / textbook[1], rel=0.003)
    assert variances[1] == pytest.approx(textbook[1], rel=0.03)
    assert (np.diff(variances[2:] / textbook[2:]) > 0).all()


def test_density_variance_quantiles_and_draws_agree_outside_the_data(rng, tmp_path):
    x = rng.uniform(0, 1, (200, 1))
    fitted = regressor(x, np.sin(5 * x[:, 0]) + rng.normal(0, 0.05, 200))
    ep.save(fitted, tmp_path / "model.evoplug")
    model = ep.load(tmp_path / "model.evoplug")
    new = [[1.2]]
    assert model.predict_interval(new).tolist() == fitted.predict_interval(new).tolist()
    grid = np.linspace(-40, 40, 20_001)
    curve = np.exp(model.log_density(np.full((len(grid), 1), 1.2), grid))
    below = integrate.cumulative_trapezoid(curve, grid, initial=0)
    variance = integrate.trapezoid((grid - model.predict(new)) ** 2 * curve, grid)
    assert model.predict_variance(new) == pytest.approx([variance], rel=1e-4)
    assert np.interp(model.predict_interval(new)[0], grid, below) == pytest.approx(
        [0.05, 0.95], abs=1e-4
    )
    assert stats.kstest(np.interp(model.sample(new, 3000)[0], grid, below), "uniform").pvalue > 1e-3
    model.extrapolation_ = model.extrapolation_._replace(leverage=-1.0)
    ep.save(model, tmp_path / "model.evoplug")
    with pytest.raises(ValueError, match="negative or not finite"):
        ep.load(tmp_path / "model.evoplug")


@given(st.integers(0, 2**32), st.booleans(), st.integers(1, 3))
def test_distances_are_mahalanobis_distances_over_the_given_inputs(seed, diagonal, n_given):
    rng = np.random.default_rng(seed)
    mixture = any_mixture(rng, 3, 4, diagonal)
    row = np.append(5 * rng.normal(size=n_given), np.full(4 - n_given, np.nan))
    ((_, conditionals),) = in_batches(mixture, Rows([row]), np.arange(4) == 3)
    inputs = mixture.marginal(range(n_given)).as_full()
    gaps = row[:n_given] - inputs.means
    squares = [
        gap @ np.linalg.solve(c, gap) for gap, c in zip(gaps, inputs.covariances, strict=True)
    ]
    expected = inputs.responsibilities([row[:n_given]]) @ squares
    assert conditionals.distances() ** 2 == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("seed", [10, 11, 13])
def test_a_heavy_tail_keeps_its_mean_and_its_intervals_stay_positive(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(2000, 3))
    y = np.exp(1 + 0.7 * X[:, 0] + 1.5 * rng.normal(size=2000))
    model = regressor(X[:1000], y[:1000])
    assert model.predict(X[:1000]).mean() == pytest.approx(y[:1000].mean(), rel=0.01)
    assert model.predict_interval(3 * X, 0.99).min() > 0
    assert model.sample(X, 5).min() > 0
    assert coverage(model, X[1000:], y[1000:]) == pytest.approx(0.9, abs=0.06)


def test_intervals_of_a_target_that_is_often_zero_include_zero(rng):
    X = rng.normal(size=(1000, 1))
    y = np.maximum(X[:, 0] + rng.normal(size=1000), 0)
    model = regressor(X[:500], y[:500])
    assert model.predict_interval(X).min() == 0
    assert coverage(model, X[500:], y[500:]) > 0.87


def test_a_trend_may_lead_a_target_that_happened_to_be_positive_below_zero(rng):
    x = rng.uniform(0, 8, (200, 1))
    model = regressor(x, 10 - x[:, 0] + rng.normal(0, 0.1, 200))
    ((low, high),) = model.predict_interval([[15]])
    assert low < -5 < high < 0
    assert model.predict_interval([[9.8]], 0.999).min() > 0
    assert model.predict([[15]]) == pytest.approx([-5], abs=0.1)


@pytest.mark.parametrize("settings", METHODS)
@pytest.mark.parametrize(("column", "value"), [(0, 1e9), (1, 9000), (1, 80), (1, -2e300)])
def test_one_absurd_cell_is_named_and_does_not_wreck_a_fit(column, value, settings, rng):
    x = rng.uniform(-2, 2, 200)
    clean = np.column_stack([x, x**2 + rng.normal(0, 0.1, 200)])
    rows = clean.copy()
    rows[7, column] = value
    with pytest.warns(UserWarning, match="in row 7\\. That"):
        model = regressor(rows[:, :1], rows[:, 1], **settings)
    assert np.sqrt(np.mean((model.predict(x[:, None]) - x**2) ** 2)) < 0.15
    assert np.median(np.diff(model.predict_interval(x[:, None]))) < 0.6
    assert rows[7, column] == value


def test_a_few_absurd_cells_that_resemble_each_other_do_not_wreck_a_fit(rng):
    x = rng.uniform(-2, 2, (300, 1))
    y = x[:, 0] ** 2 + rng.normal(0, 0.1, 300)
    y[[7, 9]] = 1e9, 1.3e9
    with pytest.warns(UserWarning, match="2 cell.* in row 7; .* in row 9"):
        assert regressor(x, y).score(x, x[:, 0] ** 2) > 0.99


def test_a_density_keeps_a_far_row_while_it_can(rng):
    X = rng.normal(size=(300, 2))
    assert MixtureDensity(random_state=0).fit(np.vstack([X, [500, 0]])).score([[500, 0]]) > -15
    with pytest.warns(UserWarning, match="2e.30 in row 300"):
        model = MixtureDensity(random_state=0).fit(np.vstack([X, [2e30, 0]]))
    assert model.score(X) == pytest.approx(-np.log(2 * np.pi * np.e), abs=0.15)


def test_heavy_tails_rare_groups_and_sparse_columns_are_data(rng):
    def errors(values):
        cells = np.hstack([gross_errors(column[:, None]) for column in values.T])
        return list(map(tuple, np.argwhere(cells).tolist()))

    shape = 200, 500
    for values in (rng.lognormal(0, 2, shape), rng.pareto(1, shape), rng.standard_cauchy(shape)):
        assert len(errors(values)) <= 5
    rare = rng.normal(size=shape)
    rare[:3] = rng.normal(1000, 100, (3, 500))
    assert not errors(rare)
    assert not errors(np.append(np.zeros(198), [1, 500])[:, None])
    assert errors(np.append(rng.normal(size=200), [1e9, 1e4])[:, None]) == [(200, 0), (201, 0)]


def test_a_lone_pulse_that_the_target_answers_is_data(rng):
    X = rng.normal(0, [0.01, 1], (300, 2))
    X[7, 0] = 8
    model = regressor(X, 10 * X[:, 0] + X[:, 1] + rng.normal(0, 0.1, 300))
    assert model.predict([[8, 0]]) == pytest.approx([80], abs=2)


@pytest.mark.parametrize("settings", METHODS)
def test_flags_count_as_missing_in_a_fit_and_after_loading(settings, rng, tmp_path):
    X = rng.normal(size=(200, 2))
    y = X.sum(axis=1) + rng.normal(0, 0.1, 200)
    flagged = X.copy()
    flagged[:60, 0] = -999
    with pytest.warns(FlagWarning, match="'x0' is -999 in 60 row.*'y' is 9999 in 30 row"):
        fitted = regressor(flagged, np.where(np.arange(200) < 170, y, 9999), **settings)
    assert (flagged[:60, 0] == -999).all()
    kept = slice(170)
    by_hand = regressor(np.where(flagged == -999, np.nan, X)[kept], y[kept], **settings)
    ep.save(fitted, tmp_path / "model")
    model = ep.load(tmp_path / "model")
    with pytest.warns(FlagWarning, match="counts as missing"):
        intervals = model.predict_interval([[-999, 1], [1, -999], [1, 1]])
    assert intervals == pytest.approx(by_hand.predict_interval([[np.nan, 1], [1, np.nan], [1, 1]]))
    with pytest.warns(FlagWarning, match="'y' is 9999"):
        assert model.log_density([[1, 1]], [9999]) == pytest.approx([0], abs=1e-9)


def test_the_setting_settles_a_doubtful_flag_in_a_density(rng, tmp_path):
    rows = np.column_stack([999.0 * (rng.random(100) < 0.2), rng.normal(size=100)])
    with pytest.raises(FlagError, match="'x0' is 999"):
        MixtureDensity(random_state=0).fit(rows)
    measured = MixtureDensity(flags=[], random_state=0).fit(rows).mixture_
    assert measured.weights @ measured.means[:, 0] == pytest.approx(rows[:, 0].mean(), rel=0.05)
    with pytest.warns(FlagWarning):
        model = MixtureDensity(flags=[999], random_state=0).fit(rows)
    ep.save(model, tmp_path / "model")
    with pytest.warns(FlagWarning):
        scores = ep.load(tmp_path / "model").score_samples([[999, 0], [np.nan, 0]])
    assert scores[0] == scores[1]
    with pytest.warns(FlagWarning), pytest.raises(ValueError, match="leaves 0 row"):
        MixtureRegressor(flags=[999]).fit(rows, np.full(100, 999))
