"""Roughness, entropy, the criteria and the penalised M step."""

import math

import numpy as np
import pytest
from scipy import optimize
from sklearn.mixture import GaussianMixture

import evoplug as ep
from evoplug_mixture import (
    Bic,
    EntropyCriterion,
    HeldOut,
    Mixture,
    MixtureProblem,
    Smooth,
    em_step,
    mixture_ea,
)
from evoplug_mixture.genome.roughness import penalised_step, roughness
from evoplug_mixture.search.objectives import entropy
from known_mixtures import M1, M2, M3, any_mixture, with_gaps


@pytest.mark.parametrize(
    ("mixture", "value"),
    [(Mixture([1], [[0]], [[1]]), 0.211571), (M1, 0.743500), (M2, 0.600735), (M3, 0.804221)],
)
def test_worked_roughness(mixture, value):
    assert roughness(mixture).value == pytest.approx(value, abs=1e-6)
    assert roughness(mixture.as_full()).value == pytest.approx(value, abs=1e-6)


@pytest.mark.parametrize(("mixture", "value"), [(M1, 1.759103), (M2, 2.907854), (M3, 2.852536)])
def test_worked_entropy(mixture, value):
    assert entropy(mixture) == pytest.approx(value, abs=0.01)
    assert entropy(mixture, points=2**20) == pytest.approx(value, abs=5e-6)


@pytest.mark.parametrize("diagonal", [True, False])
def test_the_roughness_gradient_matches_differences(diagonal, rng):
    mixture, towards = (any_mixture(rng, 4, 3, diagonal) for _ in range(2))
    for part, slope in enumerate(roughness(mixture, gradient=True)[1:]):
        direction = towards.arrays[part] - mixture.arrays[part]
        values = []
        for step in (-1e-6, 1e-6):
            arrays = list(mixture.arrays)
            arrays[part] = arrays[part] + step * direction
            values.append(roughness(Mixture(*arrays)).value)
        assert np.sum(slope * direction) == pytest.approx(np.diff(values)[0] / 2e-6, rel=1e-6)


@pytest.mark.parametrize("diagonal", [True, False])
def test_the_penalised_step_never_lowers_its_objective_and_smooths(diagonal, rng):
    problem = MixtureProblem(with_gaps(M3.sample(150, rng), rng, 0.1), Smooth(30))
    plain = penalised = any_mixture(rng, 4, 2, diagonal)
    for _ in range(25):
        before, penalised = penalised, penalised_step(penalised, problem.trainer, 30, 5)
        assert np.diff(problem.score([before, penalised])) >= -1e-9
        plain = problem.trainer.step(plain)
    assert np.diff(problem.score([plain, penalised])) > 0
    assert roughness(penalised).value < roughness(plain).value


def test_the_penalised_step_converges_to_the_penalised_maximum(rng):
    problem, mixture = MixtureProblem(M1.sample(80, rng), Smooth(20)), M1
    for _ in range(150):
        mixture = penalised_step(mixture, problem.trainer, 20, 10)

    def loss(free):
        return -problem.score(
            [Mixture([np.exp(free[0]), 1], free[1:3, None], np.exp(free[3:, None]))]
        )[0]

    best = optimize.minimize(loss, [-1, -1, 2, -1, 0])
    assert problem.score([mixture])[0] == pytest.approx(-best.fun, abs=1e-4)


@pytest.mark.parametrize("start", [M2, M3])
def test_without_a_penalty_it_is_the_em_step(start, rng):
    X = M3.sample(200, rng)
    step = penalised_step(start, MixtureProblem(X).trainer, 0, 200)
    for found, expected in zip(step.arrays, em_step(start, X).arrays, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-3)


def test_the_penalised_refiner_runs_only_on_its_objective(rng):
    X, algorithm = M1.sample(100, rng), mixture_ea(refiner="mixture.penalised_em")
    best = ep.run(MixtureProblem(X, Smooth(5)), algorithm, seed=0, generations=3).logbook.select(
        "best"
    )
    assert best[-1] > best[0]
    with pytest.raises(ep.CompositionError, match="needs the objective Smooth"):
        ep.run(MixtureProblem(X), algorithm, generations=1)


@pytest.mark.parametrize("covariance", ["diag", "full"])
def test_bic_and_held_out_agree_with_scikit_learn(covariance, rng):
    X, fresh = M3.sample(300, rng), M3.sample(50, rng)
    peer = GaussianMixture(3, covariance_type=covariance, random_state=0).fit(X)
    mixture = Mixture(peer.weights_, peer.means_, peer.covariances_)
    assert MixtureProblem(X, Bic()).score([mixture]) == pytest.approx([-peer.bic(X) / 2])
    assert MixtureProblem(X, HeldOut(fresh)).score([mixture]) == pytest.approx(
        [50 * peer.score(fresh)]
    )


def test_the_entropy_criterion_warns_and_is_bounded(rng):
    X = M1.sample(500, rng)
    with pytest.warns(UserWarning, match="reproduce the paper"):
        problem = MixtureProblem(X, EntropyCriterion())
    assert problem.score([M1]) == pytest.approx([0], abs=0.05)
    widened = Mixture([1], [X.mean(axis=0)], [1.5 * X.var(axis=0)])
    assert problem.score([widened]) == pytest.approx([(1 - 1 / 1.5) / 2], abs=0.01)
    for mean, variance in ((0, 1e8), (1e4, 1)):
        padded = Mixture.average([M1, Mixture([1], [[mean]], [[variance]])])
        assert problem.score([padded]) == [-math.inf]


def test_the_floor_bounds_the_smooth_criterion_in_seven_dimensions(rng):
    X = rng.normal(size=(30, 7))
    result = ep.run(MixtureProblem(X, Smooth(1e-20)), mixture_ea(), seed=0, generations=60)
    narrowest = (result.best.genome.variances / X.var(axis=0)).min()
    assert narrowest == pytest.approx(1e-4)
