"""The mixture estimators. Fits are judged by the mean log density of fresh, whole rows.

Once a mixture is fitted, the peers are given the same components, so the work is the same.
"""

from functools import cache, partial

import gmr
import numpy as np
from scipy import special, stats
from scipy.optimize import elementwise
from sklearn.impute import SimpleImputer
from sklearn.mixture import BayesianGaussianMixture, GaussianMixture

from evoplug_mixture import MixtureDensity, MixtureRegressor
from features.inputs import FORMS, SIZES, clusters, shape
from features.measuring import Row
from features.trees import loading, saving

GAPS = "10% missing"


def rows():
    sizes = [(n, 5, "") for n in (50, 1000, 10_000, 100_000, 1_000_000)]
    sizes += [(1000, 1, ""), (10_000, 100, ""), (1000, 10, GAPS), (10_000, 10, GAPS)]
    for n, d, form in sizes:
        yield Row("Mixture fit", n, shape(d, form), partial(fit, n, d, form), partial(judge, d))
    for n in (1000, 10_000, 100_000):
        yield Row("Mixture fit, size given", n, shape(5), partial(sized, n), partial(judge, 5))
    for n in (100, 1000):
        yield Row("Mixture posterior, 200 draws", n, shape(2), partial(posterior, n))
    for n in (1000, 10_000):
        yield Row("Mixture evolve, 50 generations", n, shape(5), partial(evolve, n))
    inputs = [(n, 5, "") for n in SIZES] + [(100_000, 1, ""), (100_000, 100, "")]
    inputs += [(100_000, 5, form) for form in FORMS] + [(n, 10, GAPS) for n in (10_000, 100_000)]
    for n, d, form in inputs:
        yield Row("Log density", n, shape(d, form), partial(log_density, n, d, form))
    for n in SIZES:
        yield Row("Responsibilities", n, shape(5), partial(responsibilities, n))
    for n in SIZES:
        yield Row("Mixture sample", n, shape(5), partial(sample, n))
    for feature in CONDITIONAL:
        for n in SIZES:
            yield Row(feature, n, shape(4), partial(conditional, feature, n))
    for n in (10_000, 100_000):
        yield Row("Conditional mean", n, shape(9, GAPS), partial(mean_with_gaps, n))
    yield Row("Mixture save", 0, "", lambda: saving(density(5), as_sklearn(density(5).mixture_)))
    yield Row("Mixture load", 0, "", lambda: loading(density(5), as_sklearn(density(5).mixture_)))


@cache
def density(d, named=False):
    X = clusters(3000, d)
    return MixtureDensity(random_state=0).fit(FORMS["frame"](X) if named else X)


@cache
def regressor(d):
    X = clusters(3000, d)
    model = MixtureRegressor(random_state=0).fit(X[:, :-1], X[:, -1])
    model.predict_interval(X[:, :-1])
    return model


def as_sklearn(mixture):
    model = GaussianMixture(len(mixture), covariance_type="diag" if mixture.is_diagonal else "full")
    model.weights_, model.means_, model.covariances_ = map(np.array, mixture.arrays)
    if mixture.is_diagonal:
        model.precisions_cholesky_ = mixture.covariances**-0.5
    else:
        model.precisions_cholesky_ = np.linalg.inv(np.linalg.cholesky(mixture.covariances)).mT
    return model


def fit(n, d, form):
    X = clusters(n, d, 0.1 * bool(form))
    density(5)

    def filled():
        return SimpleImputer().fit_transform(X) if form else X

    def sweep():
        rows = filled()
        fits = (GaussianMixture(size, random_state=0).fit(rows) for size in range(1, 31))
        return min(fits, key=lambda model: model.bic(rows))

    variational = BayesianGaussianMixture(n_components=30, random_state=0)
    return partial(MixtureDensity(random_state=0).fit, X), {
        "BIC sweep": sweep,
        "variational": lambda: variational.fit(filled()),
    }


def sized(n):
    X, _ = clusters(n, 5), density(5)
    ours = MixtureDensity(n_components=6, covariance="full", random_state=0)
    return partial(ours.fit, X), {
        "scikit-learn": partial(GaussianMixture(6, random_state=0).fit, X)
    }


def judge(d, model):
    return model.score(clusters(5000, d, seed=1))


def posterior(n):
    MixtureDensity("posterior", draws=10, sweeps=1).fit(clusters(50, 2))
    model = MixtureDensity("posterior", draws=200, sweeps=5, random_state=0)
    return partial(model.fit, clusters(n, 2)), {}


def evolve(n):
    MixtureDensity("evolve", generations=5).fit(clusters(50, 5))
    return partial(MixtureDensity("evolve", generations=50, random_state=0).fit, clusters(n, 5)), {}


def by_pattern(X):
    """Each pattern of observed columns, with its rows: what a user of the peers has to write."""
    packed = np.packbits(np.isnan(X), axis=1)
    order = np.lexsort(packed.T)
    for members in np.split(order, 1 + np.flatnonzero(np.diff(packed[order], axis=0).any(axis=1))):
        yield np.flatnonzero(~np.isnan(X[members[0]])), members


def log_density(n, d, form):
    model, X = density(d, form == "frame"), clusters(n, d, 0.1 * (form == GAPS), seed=1)
    X = FORMS[form](X) if form in FORMS else X

    def marginalised():
        results = np.empty(len(X))
        for seen, members in by_pattern(X):
            marginal = as_sklearn(model.mixture_.marginal(seen))
            results[members] = marginal.score_samples(X[members][:, seen])
        return results

    whole = partial(as_sklearn(model.mixture_).score_samples, X)
    return partial(model.score_samples, X), {
        "scikit-learn": marginalised if form == GAPS else whole
    }


def responsibilities(n):
    model, X = density(5), clusters(n, 5, seed=1)
    peer = as_sklearn(model.mixture_).predict_proba
    return partial(model.predict_proba, X), {"scikit-learn": partial(peer, X)}


def sample(n):
    peer = as_sklearn(density(5).mixture_).sample
    return partial(density(5).sample, n), {"scikit-learn": partial(peer, n)}


def as_gmr(mixture):
    return gmr.GMM(len(mixture), *map(np.array, mixture.as_full().arrays), random_state=0)


def by_hand(mixture):
    """A function from rows to their conditionals' weights, means and deviations."""
    _, means, covariances = mixture.as_full().arrays
    inputs = as_sklearn(mixture.marginal(range(means.shape[1] - 1)))
    slopes = np.linalg.solve(covariances[:, :-1, :-1], covariances[:, :-1, -1:])[..., 0]
    deviations = np.sqrt(covariances[:, -1, -1] - (slopes * covariances[:, -1, :-1]).sum(axis=1))
    levels = means[:, -1] - (slopes * means[:, :-1]).sum(axis=1)
    return lambda X: (inputs.predict_proba(X), levels + X @ slopes.T, deviations)


def mean_of(weights, means, _):
    return (weights * means).sum(axis=1)


def quantiles_of(weights, means, deviations):
    def excess(y, row, level):
        scores = (y[:, None] - means[row]) / deviations
        return (weights[row] * special.ndtr(scores)).sum(axis=1) - level

    results = []
    rows = np.arange(len(means))
    for level in (0.05, 0.5, 0.95):
        own = means + stats.norm.ppf(level) * deviations
        bracket = own.min(axis=1) - 1e-9, own.max(axis=1) + 1e-9
        results.append(elementwise.find_root(excess, bracket, args=(rows, level)).x)
    return results


def draws_of(weights, means, deviations):
    rng = np.random.default_rng(0)
    picks = (weights.cumsum(axis=1)[:, :-1] < rng.random((len(means), 1))).sum(axis=1)
    return rng.normal(means[np.arange(len(means)), picks], deviations[picks])


CONDITIONAL = {
    "Conditional mean": (MixtureRegressor.predict, mean_of),
    "Conditional quantiles": (
        partial(MixtureRegressor.predict_quantiles, levels=[0.05, 0.5, 0.95]),
        quantiles_of,
    ),
    "Conditional sample": (MixtureRegressor.sample, draws_of),
}


def conditional(feature, n):
    (ours, summary), model = CONDITIONAL[feature], regressor(5)
    X, conditionals = clusters(n, 5, seed=1)[:, :-1].copy(), by_hand(model.mixture_)
    peers = {"scikit-learn and SciPy": lambda: summary(*conditionals(X))}
    if summary is mean_of:
        peers["gmr"] = partial(as_gmr(model.mixture_).predict, np.arange(4), X)
    return partial(ours, model, X), peers


def mean_with_gaps(n):
    model, X = regressor(10), clusters(n, 10, 0.1, seed=1)[:, :-1].copy()

    def marginalised():
        results = np.empty(len(X))
        for seen, members in by_pattern(X):
            conditionals = by_hand(model.mixture_.marginal([*seen, 9]))
            results[members] = mean_of(*conditionals(X[members][:, seen]))
        return results

    return partial(model.predict, X), {"scikit-learn and SciPy": marginalised}
