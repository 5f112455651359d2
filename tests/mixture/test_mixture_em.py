"""The mixture and its EM step, against worked values, SciPy and scikit-learn."""

import copy
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from sklearn.mixture import GaussianMixture

from evoplug import jit
from evoplug_mixture import Mixture, MixtureProblem, em_step
from evoplug_mixture.genome import rows
from known_mixtures import M1, M2, M3, any_mixture, with_gaps

X = np.array([[0, 0], [1, np.nan], [np.nan, 2], [2, 1]])
shapes = given(st.integers(0, 10**6), st.integers(1, 5), st.integers(1, 6), st.booleans())


@pytest.mark.parametrize(
    ("start", "expected"),
    [
        (M2, [-8.618624, -6.806946, 0.340504, 0.475149, 0.210842, 0.618558, 0.263130]),
        (
            M3,
            [
                -8.099812,
                -5.514615,
                0.384941,
                0.608404,
                0.304032,
                0.735263,
                0.365553,
                0.365553,
                0.264405,
            ],
        ),
    ],
)
def test_the_worked_em_steps(start, expected):
    step = em_step(start, X)
    likelihoods = [mixture.log_density(X).sum() for mixture in (start, step)]
    found = [*likelihoods, step.weights[0], *step.means[0], *step.covariances[0].ravel()]
    assert found == pytest.approx(expected, abs=1e-6)


def by_the_book(mixture, table, weights):
    """Row by row: log densities, responsibilities and the next means and covariances."""
    logs, filled, doubts = [], [], []
    for row in table:
        o, u = ~np.isnan(row), np.isnan(row)
        for weight, mean, S in zip(*mixture.as_full().arrays, strict=True):
            seen = stats.multivariate_normal(mean[o], S[o][:, o]).logpdf(row[o]) if o.any() else 0
            slopes = S[u][:, o] @ np.linalg.inv(S[o][:, o])
            full, doubt = row.copy(), np.zeros_like(S)
            full[u] = mean[u] + slopes @ (row[o] - mean[o])
            doubt[np.ix_(u, u)] = S[u][:, u] - slopes @ S[o][:, u]
            logs.append(np.log(weight) + seen), filled.append(full), doubts.append(doubt)
    n, (m, d) = len(table), mixture.means.shape
    logs, filled = np.reshape(logs, (n, m)), np.reshape(filled, (n, m, d))
    shares = special.softmax(logs, axis=1)
    mass = shares * weights[:, None]
    means = np.einsum("nm,nmd->md", mass / mass.sum(0), filled)
    squares = np.einsum("nma,nmb->nmab", filled - means, filled - means)
    spreads = np.einsum(
        "nm,nmab->mab", mass / mass.sum(0), squares + np.reshape(doubts, squares.shape)
    )
    spreads = spreads.diagonal(0, 1, 2) if mixture.is_diagonal else spreads
    return special.logsumexp(logs, axis=1), shares, (mass.sum(0) / mass.sum(), means, spreads)


@shapes
def test_missing_values_and_weights_agree_with_the_formulas(seed, m, d, diagonal):
    rng = np.random.default_rng(seed)
    mixture = any_mixture(rng, m, d, diagonal)
    table, weights = with_gaps(mixture.sample(30, rng), rng), rng.uniform(0.1, 3, 30)
    log_density, shares, arrays = by_the_book(mixture, table, weights)
    np.testing.assert_allclose(mixture.log_density(table), log_density, atol=1e-9)
    np.testing.assert_allclose(mixture.responsibilities(table), shares, atol=1e-9)
    for found, expected in zip(em_step(mixture, table, weights).arrays, arrays, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-8)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("diagonal", [True, False])
def test_a_step_agrees_with_scikit_learn_however_the_rows_are_cut(diagonal, rng, monkeypatch):
    start = any_mixture(rng, 7, 4, diagonal)
    table = start.sample(1000, rng)
    peer = GaussianMixture(
        7,
        covariance_type="diag" if diagonal else "full",
        max_iter=1,
        reg_covar=0,
        weights_init=start.weights,
        means_init=start.means,
        precisions_init=1 / start.covariances if diagonal else np.linalg.inv(start.covariances),
    ).fit(table)
    for work in (rows._WORK_PER_CALL, 30_000):
        monkeypatch.setattr(rows, "_WORK_PER_CALL", work)
        step = em_step(start, np.asfortranarray(table))
        for found, name in zip(step.arrays, ("weights_", "means_", "covariances_"), strict=True):
            np.testing.assert_allclose(found, getattr(peer, name), atol=1e-10)


@shapes
def test_em_never_lowers_the_likelihood_and_keeps_its_floor(seed, m, d, diagonal):
    rng = np.random.default_rng(seed)
    mixture, floor = any_mixture(rng, m, d, diagonal), rng.uniform(0.01, 0.1, d)
    table = with_gaps(rng.normal(size=(25, d)).round(), rng)
    for _ in range(8):
        before, mixture = mixture.log_density(table).sum(), em_step(mixture, table, floor=floor)
        assert mixture.log_density(table).sum() >= before - 1e-8
        assert np.linalg.eigvalsh(mixture.as_full().covariances - np.diag(floor)).min() > -1e-12


@shapes
def test_long_blocks_give_the_statistics_of_their_responsibilities(seed, m, d, diagonal):
    """Short blocks take another way through the kernel, which the tests above cover."""
    rng = np.random.default_rng(seed)
    mixture = any_mixture(rng, m, d, diagonal)
    table = mixture.sample(rng.integers(32, 500), rng)
    parts = zip(*mixture.as_full().arrays, strict=True)
    logs = np.array([np.log(w) + stats.multivariate_normal.logpdf(table, *p) for w, *p in parts])
    shares = special.softmax(logs, axis=0)
    counts, sums, _ = rows.Rows(table).statistics(mixture, np.zeros(d))
    np.testing.assert_allclose(mixture.log_density(table), special.logsumexp(logs, 0), atol=1e-8)
    np.testing.assert_allclose(counts, shares.sum(axis=1), atol=1e-7)
    np.testing.assert_allclose(sums, shares @ table, atol=1e-7)


def test_the_compiled_power_of_two_is_accurate():
    powers = np.linspace(-1000, 1000, 20_001) + 0.013
    np.testing.assert_allclose([jit.exp2(power) for power in powers], np.exp2(powers), rtol=2e-15)


def test_a_step_far_from_the_origin_is_the_centred_step_shifted(rng):
    table, shift = M3.sample(500, rng), np.array([1e9, 0])
    near = em_step(M3, table)
    far = em_step(M3.rescaled(np.ones(2), shift), table + shift)
    np.testing.assert_allclose(far.means - shift, near.means, atol=1e-6)
    np.testing.assert_allclose(far.covariances, near.covariances, atol=1e-6)


def test_several_thin_directions_keep_their_precision(rng):
    axes = rng.normal(size=(8, 3))
    covariance, table = axes @ axes.T + 1e-9 * np.eye(8), rng.normal(size=(50, 3)) @ axes.T
    table[25:, 5:] = np.nan
    found = Mixture([1], [np.zeros(8)], [covariance]).log_density(table)
    for part, seen in ((slice(25), 8), (slice(25, None), 5)):
        normal = stats.multivariate_normal(
            cov=stats.Covariance.from_cholesky(np.linalg.cholesky(covariance[:seen, :seen]))
        )
        assert found[part] == pytest.approx(normal.logpdf(table[part, :seen]), abs=1e-3)


def test_a_component_that_explains_nothing_is_dropped(rng):
    stray = Mixture([1, 1], [[0], [1e3]], [[1], [1]])
    assert len(em_step(stray, rng.normal(size=(50, 1)))) == 1


@pytest.mark.parametrize("mixture", [M2, M3])
def test_samples_and_marginals_match_the_density(mixture, rng):
    drawn = mixture.sample(40_000, rng)
    direction = np.array([1.0, -2.0])
    spreads = np.sqrt(direction @ mixture.as_full().covariances @ direction)
    parts = stats.norm(mixture.means @ direction, spreads)
    fit = stats.kstest(drawn @ direction, lambda t: parts.cdf(t[:, None]) @ mixture.weights)
    assert fit.pvalue > 0.001
    second_only = np.column_stack([np.full(5, np.nan), drawn[:5, 1]])
    assert mixture.marginal([1]).log_density(drawn[:5, 1:]) == pytest.approx(
        mixture.log_density(second_only)
    )
    assert mixture.marginal([1, 0]).log_density(drawn[:5, ::-1]) == pytest.approx(
        mixture.log_density(drawn[:5])
    )


def test_a_mixture_survives_copying_and_prints():
    space = MixtureProblem(X).representation
    for twin in (copy.deepcopy(M3), pickle.loads(pickle.dumps(M3)), space.decode(space.encode(M3))):
        assert twin == M3 != M2
        assert not twin.means.flags.writeable
    assert (M2.n_parameters, M3.n_parameters) == (9, 11)
    assert M1.format(["v"]).splitlines() == [
        "weight          v",
        "   0.3  -1 +- 0.5",
        "   0.7     2 +- 1",
    ]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Mixture([1], [0], [1]), "shape"),
        (lambda: Mixture([1, 1], [[0]], [[1]]), "shape"),
        (lambda: Mixture([1], [[np.nan]], [[1]]), "finite"),
        (lambda: Mixture([1], [[0]], [[0]]), "variances must be positive"),
        (lambda: Mixture([1], [[0, 0]], [[[1, 2], [2, 1]]]).log_density(X), "positive definite"),
        (lambda: Mixture([1], [[0, 0]], [[[1, 0.5], [0, 1]]]), "symmetric"),
        (lambda: Mixture([1, 1], [[0], [1e9]], [[1], [1]]).log_density([[0]]), "precision"),
        (lambda: em_step(M1, X), "2 columns"),
        (lambda: em_step(M1, [1, 2]), "reshape"),
        (lambda: em_step(M1, np.empty((0, 1))), "one or more rows"),
        (lambda: em_step(M1, [[0], [np.inf]]), "infinite in row 1"),
        (lambda: em_step(M2, X[1:2]), "Column 1 has no observed value"),
        (lambda: em_step(M2, X, [1, 1]), "each of the 4 rows"),
        (lambda: em_step(M2, X, [1, 1, 1, -1]), "not negative"),
        (lambda: em_step(M2, X, floor=-1), "floor"),
        (lambda: M2.conditional([0, 0]), "NaN for one or more"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(ValueError, match=message):
        mistake()


@pytest.mark.parametrize("m", [1, 3, 4, 5])
def test_components_that_fill_no_tile_agree_with_the_formulas(m, rng):
    mixture = Mixture(np.ones(m), rng.normal(size=(m, 3)), rng.uniform(0.5, 2, (m, 3)))
    table, weights = rng.normal(size=(70, 3)), rng.uniform(1, 2, 70)
    log_density, _, expected = by_the_book(mixture, table, weights)
    assert mixture.log_density(table) == pytest.approx(log_density)
    for found, wanted in zip(em_step(mixture, table, weights).arrays, expected, strict=True):
        assert found == pytest.approx(wanted)


def test_rows_of_weight_1_are_drawn_like_any_equal_rows(rng):
    table, shares = rng.normal(size=(9, 2)), rng.random(200)
    doubled = rows.Rows(table, np.full(9, 2.0))
    assert rows.Rows(table).at_shares(shares).tolist() == doubled.at_shares(shares).tolist()
