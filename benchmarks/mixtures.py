"""Mixtures beside scikit-learn's. Name one or more parts, and pin the process to one core."""

import argparse
import resource
import runpy
import time
import warnings
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import BayesianGaussianMixture, GaussianMixture
from sklearn.preprocessing import StandardScaler

import evoplug as ep
from evoplug_mixture import (
    Mixture,
    MixtureDensity,
    MixtureProblem,
    MixtureRegressor,
    em_step,
    mixture_ea,
)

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
    """One EM step on 17,000 x 7. The peer's time is that of 11 iterations less that of 1."""
    for covariance, size in (("diag", 128), ("full", 32)):
        ours, theirs = [], []
        for seed in SEEDS:
            X = np.random.default_rng(seed).normal(size=(17_000, 7))
            start = Mixture(np.ones(size), X[:size], np.ones((size, 7)))
            mixture = em_step(start if covariance == "diag" else start.as_full(), X)
            ours.append(np.median([timed(partial(em_step, mixture, X))[1] for _ in range(10)]))
            settings = {"covariance_type": covariance, "init_params": "random_from_data", "tol": 0}
            fits = [GaussianMixture(size, max_iter=steps, **settings).fit for steps in (1, 11)]
            short, long = (timed(partial(fit, X))[1] for fit in fits)
            theirs.append((long - short) / 10)
        ours, theirs = 1e3 * np.median(ours), 1e3 * np.median(theirs)
        print(f"{covariance} {size}: {ours:.1f} ms against {theirs:.1f}: {theirs / ours:.1f} times")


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
    parts = {p.__name__: p for p in (em, density, regression, synthetic, ablation, paper, million)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    warnings.simplefilter("ignore", ConvergenceWarning)
    for name in parser.parse_args().parts:
        parts[name]()


if __name__ == "__main__":
    main()
