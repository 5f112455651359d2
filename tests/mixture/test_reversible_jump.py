"""The mathematics of the mixtures' sampler, against the prior that it must keep to."""

import math

import numpy as np
import pytest
from scipy import special, stats

import evoplug as ep
from evoplug import testing
from evoplug_mixture import MixturePosterior, MixturePrior, reversible_jump
from evoplug_mixture.kernels import gibbs, jumps
from evoplug_mixture.posterior.sampler import ReversibleJump, constants

# Wide, so that a split's Jacobian is far from 1 and is missed when it is taken out.
SETTINGS = {"most": 4, "concentration": 1.7, "mean_spread": 6, "rate_shape": 2, "rate_rate": 0.05}
PRIORS = {
    "line": MixturePrior(1, **SETTINGS),
    "diag": MixturePrior(2, **SETTINGS),
    "full": MixturePrior(3, covariance="full", **SETTINGS),
}
CONTROLS = [("line", "log_split_hastings"), ("line", "log_birth_hastings")]
CASES = [*((kind, None) for kind in PRIORS), *CONTROLS]


@pytest.fixture
def remove(monkeypatch):
    """Run the kernel's own source uncompiled, so that a term can be taken out of it."""

    def without(term):
        if term is None:
            return
        for module in (gibbs, jumps):
            for name, value in vars(module).items():
                monkeypatch.setattr(module, name, getattr(value, "py_func", value))
        monkeypatch.setattr(gibbs, "exp2", np.exp2)
        if term:
            monkeypatch.setattr(jumps, term, lambda *arguments: 0.0)

    return without


def test_the_odds_of_a_split_and_of_a_birth(remove):
    remove("")
    whole = 0.5, 0.0, 1.0
    halves = jumps.split(whole, 0.4, 0.5, 0.3)
    assert jumps.merged(*halves) == pytest.approx(whole)
    densities = stats.beta(2, 2).pdf([0.4, 0.5]).prod()
    jacobian = math.exp(jumps.log_split_hastings(whole, *halves)) * densities
    assert jacobian == pytest.approx(3.189440, abs=1e-6)
    odds = jumps.log_split_odds(2, whole, *halves, 1.0, constants(MixturePrior()))
    assert odds == pytest.approx(1.197776, abs=1e-6)
    assert math.exp(jumps.log_birth_odds(3, 1, 0.2, 10, 1.0)) == pytest.approx(0.214748, abs=1e-6)


@pytest.mark.parametrize("kind", PRIORS)
def test_the_score_is_the_prior_times_the_likelihood(kind, rng):
    prior = PRIORS[kind]
    draw = next(each for each in iter(lambda: prior.sample(rng), None) if len(each.mixture) == 3)
    (weights, means, covariances), rates = draw.mixture.as_full().arrays, draw.rates
    if kind == "full":
        spreads = stats.invwishart(6, np.diag(2 * rates)).logpdf(covariances.T)
    else:
        spreads = stats.invgamma(2, scale=rates).logpdf(draw.mixture.variances)
    log_prior = (
        stats.dirichlet([1.7] * 3).logpdf(weights)
        + stats.norm(0, 6).logpdf(means).sum()
        + stats.gamma(2, scale=20).logpdf(rates).sum()
        + spreads.sum()
        - math.log(4)
    )
    rows = draw.mixture.sample(300, rng)
    normals = map(stats.multivariate_normal, means, covariances)
    log_likelihood = np.log(weights @ [normal.pdf(rows) for normal in normals]).sum()
    problem = MixturePosterior(rows, prior)
    assert problem.score([draw]) == pytest.approx([log_prior + log_likelihood], rel=1e-12)
    testing.check_representation(prior)
    testing.check_refiner(ReversibleJump(3), problem)


def least_p_value(draws, prior, first_rows=None):
    """Of the tests that independent draws, and any row that came with each, follow the prior."""
    mixtures, rates = [draw.mixture for draw in draws], np.array([draw.rates[-1] for draw in draws])
    sizes, means, variances = np.array(
        [(len(m), m.means[0, -1], m.variances[0, -1]) for m in mixtures]
    ).T
    shares, rests = np.array([(m.weights[0], len(m) - 1) for m in mixtures if len(m) > 1]).T
    uniforms = [
        stats.gamma(2, scale=20).cdf(rates),
        stats.norm(0, 6).cdf(means),
        stats.invgamma(2).cdf(variances / rates),
        stats.beta(1.7, 1.7 * rests).cdf(shares),
    ]
    if prior.block > 1:  # An inverse Wishart's correlations are Beta(shape, shape) on (-1, 1).
        first = np.array([m.covariances[0] for m in mixtures])
        correlations = first[:, 0, 2] / np.sqrt(first[:, 0, 0] * first[:, 2, 2])
        uniforms.append(stats.beta(2, 2, -1, 2).cdf(correlations))
    if first_rows is not None:
        pairs = zip(mixtures, first_rows, strict=True)
        reach = [
            (m.weights, (x[-1] - m.means[:, -1]) / m.variances[:, -1] ** 0.5) for m, x in pairs
        ]
        uniforms.append([weights @ special.ndtr(z) for weights, z in reach])
    counts = np.bincount(sizes.astype(int), minlength=prior.most + 1)[1:]
    return min(
        stats.chisquare(counts).pvalue, *(stats.kstest(u, "uniform").pvalue for u in uniforms)
    )


@pytest.mark.parametrize(("kind", "removed"), CASES)
def test_without_rows_a_chain_recovers_the_prior(kind, removed, remove):
    remove(removed)
    prior = PRIORS[kind]
    posterior = ep.sample_posterior(
        MixturePosterior(np.empty((0, prior.n_columns)), prior),
        reversible_jump(sweeps=30 if removed else 100, warmup=1),
        draws=300 if removed else 1200,
        runs=1,
        seed=0,
        warn=False,
    )
    p_value = least_p_value(posterior.genomes, prior)
    assert p_value < 1e-6 if removed else p_value > 1e-3


@pytest.mark.parametrize(("kind", "removed"), CASES)
def test_sweeps_keep_the_joint_law_of_a_mixture_and_its_rows(kind, removed, remove, rng):
    remove(removed)
    prior, draws, first_rows = PRIORS[kind], [], []
    for _ in range(400 if removed else 2000):
        truth = prior.sample(rng)
        rows = truth.mixture.sample(4, rng)
        draws.append(MixturePosterior(rows, prior).swept(truth, 15, rng)[0])
        first_rows.append(rows[0])
    p_value = least_p_value(draws, prior, first_rows)
    assert p_value < 1e-6 if removed else p_value > 1e-3


def test_a_ladder_is_refused():
    with pytest.raises(ep.CompositionError, match="untempered"):
        ep.Algorithm(2, reversible_jump().steps, exact=True, ladder=ep.Ladder(2))


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "sound"), [*((kind, True) for kind in PRIORS), ("line", False)])
def test_simulation_based_calibration(kind, sound, rng):
    """The truth must rank uniformly among a chain's draws. The control sees each row twice."""
    prior, ranks = PRIORS[kind], []
    for seed in range(1000 if sound else 300):
        truth = prior.sample(rng)
        rows = truth.mixture.sample(30, rng)
        problem = MixturePosterior(rows if sound else np.vstack([rows, rows]), prior)
        algorithm = reversible_jump(sweeps=150, warmup=5)
        found = ep.sample_posterior(problem, algorithm, draws=19, runs=1, seed=seed, warn=False)
        values = np.array(
            [
                (len(m), rates[0], m.weights @ m.means[:, 0], m.log_density(rows).sum())
                for m, rates in (truth, *found.genomes)
            ]
        )
        values[:, 0] += rng.random(len(values))  # Ties in size are broken at random.
        ranks.append((values[1:] < values[0]).sum(axis=0))
    p_values = [stats.chisquare(np.bincount(r, minlength=20)).pvalue for r in np.transpose(ranks)]
    print(kind, sound, np.round(p_values, 4))
    assert min(p_values) > 1e-3 if sound else min(p_values) < 1e-6
