"""Mixtures beside scikit-learn's. Name one or more parts, and pin the process to one core."""

import argparse
import resource
import runpy
import time
import warnings
from functools import partial
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import BayesianGaussianMixture, GaussianMixture
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KernelDensity
from sklearn.preprocessing import StandardScaler

import evoplug as ep
import records
from evoplug_mixture import (
    Mixture,
    MixtureDensity,
    MixtureProblem,
    MixtureRegressor,
    em_step,
    mixture_ea,
)
from features.inputs import clusters

SEEDS = range(5)
SANTA_FE = SimpleNamespace(
    **runpy.run_path(str(Path(__file__).parents[1] / "examples/santa_fe_b.py"))
)


def timed(job):
    began = time.process_time()
    return job(), time.process_time() - began


def summary(values, digits: int = 3) -> str:
    low, middle, high = np.percentile(values, (0, 50, 100))
    return f"{middle:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


def random_mixture(dimensions: int, components: int, rng: np.random.Generator) -> Mixture:
    """Unequal weights, sizes and shapes, with neighbours a few standard deviations apart."""
    reach = 2.0 * components ** (1 / dimensions) * (2 / dimensions) ** 0.5
    factors = rng.normal(size=(components, dimensions, 2 * dimensions)) / (2 * dimensions) ** 0.5
    factors *= rng.lognormal(-0.4, 0.4, (components, 1, 1))
    means = rng.uniform(-reach, reach, (components, dimensions))
    return Mixture(rng.dirichlet(np.full(components, 2.0)), means, factors @ factors.mT)


def bic_sweep(X, seed: int) -> Mixture:
    scaler = StandardScaler().fit(X)
    rows = scaler.transform(X)
    fits = (GaussianMixture(size, random_state=seed).fit(rows) for size in range(1, 31))
    return as_mixture(min(fits, key=lambda fit: fit.bic(rows)), scaler)


def variational(X, seed: int) -> Mixture:
    scaler = StandardScaler().fit(X)
    fit = BayesianGaussianMixture(n_components=30, random_state=seed).fit(scaler.transform(X))
    return as_mixture(fit, scaler)


def as_mixture(fit, scaler) -> Mixture:
    return Mixture(fit.weights_, fit.means_, fit.covariances_).rescaled(scaler.scale_, scaler.mean_)


def default_density(X, seed: int) -> Mixture:
    return MixtureDensity(random_state=seed).fit(X).mixture_


def em() -> None:
    """One EM step. The peer's time is that of 6 iterations less that of 1, over 5."""
    shapes = ("diag", 41_000, 11, 19), ("diag", 17_000, 7, 128), ("full", 17_000, 7, 32)
    for covariance, n, d, size in shapes:
        X = np.random.default_rng(0).normal(size=(n, d))
        start = Mixture(np.ones(size), X[:size], np.ones((size, d)))
        mixture = em_step(start if covariance == "diag" else start.as_full(), X)
        settings = {"covariance_type": covariance, "init_params": "random_from_data", "tol": 0}
        fits = [GaussianMixture(size, max_iter=steps, **settings).fit for steps in (1, 6)]
        ours, theirs = [], []
        for _ in range(3):
            ours.append(np.median([timed(partial(em_step, mixture, X))[1] for _ in range(10)]))
            short, long = (timed(partial(fit, X))[1] for fit in fits)
            theirs.append((long - short) / 5)
        label = f"EM step, {n:,} x {d}, {size} {covariance}"
        print(f"{label}: {against(np.median(ours), np.median(theirs))}")


def against(ours: float, theirs: float) -> str:
    return f"{1e3 * ours:.1f} ms against {1e3 * theirs:.1f}, {theirs / ours:.1f} times as quick"


def sized() -> None:
    """Six components on six clusters: median times, and mean log densities of fresh rows."""
    fresh = clusters(5000, 5, seed=1)
    MixtureDensity(n_components=2).fit(fresh)
    for covariance, n in product(("full", "diag"), (1000, 10_000, 100_000)):
        X = clusters(n, 5)
        scores, seconds = np.empty((2, 2, len(SEEDS)))
        for seed in SEEDS:
            ours = MixtureDensity(n_components=6, covariance=covariance, random_state=seed)
            peer = GaussianMixture(6, covariance_type=covariance, random_state=seed)
            for place, model in enumerate((ours, peer)):
                seconds[place, seed] = timed(partial(model.fit, X))[1]
                scores[place, seed] = model.score(fresh)
        print(
            f"Given size, {n:,} x 5, {covariance}: {against(*np.median(seconds, axis=1))}; "
            f"log density {scores[0].mean():.3f} against {scores[1].mean():.3f}"
        )


def capacity() -> None:
    """The power plant's first split, beside a kernel estimate whose width is cross-validated."""
    rows = records.table("power_plant")
    order = np.random.RandomState(1).permutation(len(rows))
    train, test = np.split(rows[order], [round(0.9 * len(rows))])
    default_density(train[:100], 0)
    for part in (train[: len(train) // 10], train):
        mixture, seconds = timed(partial(default_density, part, 0))
        scaler = StandardScaler().fit(part)
        search = GridSearchCV(KernelDensity(rtol=1e-6), {"bandwidth": np.geomspace(0.08, 0.45, 6)})
        _, peer_seconds = timed(partial(search.fit, scaler.transform(part)))
        peer = search.score(scaler.transform(test)) / len(test) - np.log(scaler.scale_).sum()
        print(
            f"Power plant, {len(part):,} rows: log density {mixture.log_density(test).mean():.3f} "
            f"with {len(mixture)} components in {seconds:.1f} s, against a kernel estimate's "
            f"{peer:.3f} in {peer_seconds:.1f} s"
        )


def peers() -> None:
    """The three comparisons above, in about a minute."""
    capacity()
    sized()
    em()


def density() -> None:
    """The joint density of setting 1's inputs and target."""
    X, y, X_test, y_test, clean = SANTA_FE.halves(SANTA_FE.load(), 1)
    rows, test_rows = np.column_stack([X, y]), np.column_stack([X_test, y_test])[clean]
    default_density(rows[:100], 0)
    for fit in (default_density, bic_sweep):
        mixtures, seconds = zip(*(timed(partial(fit, rows, seed)) for seed in SEEDS), strict=True)
        scores = [mixture.log_density(test_rows).mean() for mixture in mixtures]
        sizes = summary(list(map(len, mixtures)), 0)
        print(f"{fit.__name__}: {summary(scores, 2)}, {summary(seconds, 1)} s, size {sizes}")


def regression() -> None:
    for setting in (1, 2):
        X, y, X_test, y_test, clean = SANTA_FE.halves(SANTA_FE.load(), setting)
        rows = []
        for seed in SEEDS:
            model, seconds = timed(partial(MixtureRegressor(random_state=seed).fit, X, y))
            predicted, (low, high) = model.predict(X_test), model.predict_interval(X_test).T
            rows.append(
                {
                    "E cleaned": SANTA_FE.error(y_test[clean], predicted[clean]),
                    "E raw": SANTA_FE.error(y_test, predicted),
                    "log-likelihood": model.log_density(X_test, y_test)[clean].mean(),
                    "90% coverage": ((low < y_test) & (y_test < high))[clean].mean(),
                    "seconds": seconds,
                }
            )
        print(f"setting {setting}:", *(f"{k} {summary([r[k] for r in rows])};" for k in rows[0]))


def synthetic() -> None:
    """KL divergence from the truth, estimated on 50,000 fresh rows."""
    print("| dimensions | components | rows | evoplug | BIC sweep | variational |")
    everything = []
    for dimensions in (2, 5, 10):
        for components, n in ((5, 1000), (15, 3000), (30, 6000)):
            divergences = []
            for seed in SEEDS:
                rng = np.random.default_rng([dimensions, components, seed])
                truth = random_mixture(dimensions, components, rng)
                X, fresh = truth.sample(n, rng), truth.sample(50_000, rng)
                fits = [truth, *(fit(X, seed) for fit in (default_density, bic_sweep, variational))]
                ideal, *scores = (mixture.log_density(fresh).mean() for mixture in fits)
                divergences.append(ideal - np.array(scores))
            everything += divergences
            cells = " | ".join(f"{value:.3f}" for value in np.median(divergences, axis=0))
            print(f"| {dimensions} | {components} | {n:,} | {cells} |", flush=True)
    print("medians over all:", np.median(everything, axis=0).round(3))


def ablation() -> None:
    """The paper's strategy for 100 generations, scored by BIC on 3,000 rows x 4 with 15 sources."""
    both = ["mixture.crossover", "mixture.keep"]
    merging = ["split", "split_widest", "merge", "merge_cheapest", "merge_split"]
    variants = {
        "all operators, adaptive": mixture_ea(),
        "all operators, fixed": mixture_ea(scheduler="fixed"),
        "merge and split": mixture_ea([*both, *(f"mixture.{name}" for name in merging)]),
        "insert and delete": mixture_ea([*both, "mixture.insert", "mixture.delete"]),
    }
    scores = {name: [] for name in variants}
    for seed in range(10):
        rng = np.random.default_rng(seed)
        problem = MixtureProblem(random_mixture(4, 15, rng).sample(3000, rng))
        for name, algorithm in variants.items():
            result = ep.run(problem, algorithm, seed=seed, generations=100, progress=False)
            scores[name].append(np.array(result.logbook.select("best"))[[20, 100]])
    reference = np.array(scores.pop("all operators, adaptive"))
    for name, variant_scores in scores.items():
        for generation, gaps in zip((20, 100), (variant_scores - reference).T, strict=True):
            print(f"{name}, generation {generation}: {summary(gaps, 1)}, ahead {sum(gaps > 0)}/10")


def paper() -> None:
    """The time of the paper's whole run."""
    for setting in (1, 2):
        X, y, *_ = SANTA_FE.halves(SANTA_FE.load(), setting)
        model, seconds = timed(partial(MixtureRegressor("evolve", random_state=0).fit, X, y))
        print(f"setting {setting}: {seconds:.0f} s, {model.n_components_} components")


def million() -> None:
    """A million rows x 10 with 100 components. Run it alone, as the peak covers the process."""
    rng = np.random.default_rng(0)
    truth = random_mixture(10, 100, rng)
    X = np.empty((1_000_000, 10))
    for part in np.split(X, 20):
        part[:] = truth.sample(len(part), rng)
    model, seconds = timed(partial(MixtureDensity(n_components=100, random_state=0).fit, X))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    print(f"{model.mixture_!r}: {seconds:.0f} s, peak {peak:.0f} MB for {X.nbytes / 1e6:.0f} MB")


def main() -> None:
    quick = peers, capacity, sized, em
    parts = {
        p.__name__: p for p in (*quick, density, regression, synthetic, ablation, paper, million)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    warnings.simplefilter("ignore", ConvergenceWarning)
    for name in parser.parse_args().parts:
        parts[name]()


if __name__ == "__main__":
    main()
