"""A user's algorithm in the mixture estimators, and Ctrl-C."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

import evoplug as ep
from evoplug_mixture import Mixture, MixtureDensity, MixtureRegressor, mixture_ea, reversible_jump
from evoplug_mixture.auto.candidates import CrossValidation
from evoplug_mixture.posterior.prior import Draw
from evoplug_mixture.posterior.sampler import MixturePosterior
from evoplug_mixture.search.refiners import Em

pytestmark = pytest.mark.filterwarnings("ignore::evoplug.SamplingWarning")

TWO = Mixture([1, 1], [[0, 0], [6, 6]], np.ones((2, 2)))
ROWS = TWO.sample(200, 0)
X, Y = ROWS[:, :1], ROWS[:, 1]


@dataclass(frozen=True)
class Jitter:
    genome_type, arity, reversible = Mixture, 1, True

    def propose(self, parents, problem, rng):
        return ep.Proposal((replace(parents[0], means=rng.normal(parents[0].means, 0.05)),))


@dataclass(frozen=True)
class JitterDraw:
    genome_type, arity, reversible = Draw, 1, True

    def propose(self, parents, problem, rng):
        (mixture,) = Jitter().propose([parents[0].mixture], problem, rng).children
        return ep.Proposal((Draw(mixture, parents[0].rates),), log_ratio=0.0)


def uses(model, operator):
    return sum(model.logbook_.chapters[operator].select("uses"))


@pytest.mark.parametrize(
    ("method", "algorithm", "operator"),
    [
        ("auto", mixture_ea().replace(extra_operators=[Jitter()]), "Jitter"),
        ("auto", {"extra_operators": [Jitter()]}, "Jitter"),
        ("evolve", {"extra_operators": [Jitter()]}, "Jitter"),
        ("auto", reversible_jump(2, 20).replace(operators=[JitterDraw()]), "JitterDraw"),
        ("posterior", {"operators": [JitterDraw()], "warmup": 20}, "JitterDraw"),
    ],
)
def test_a_third_partys_operator_is_used_and_saved_in_the_history(
    method, algorithm, operator, tmp_path
):
    brief = {"generations": 10, "draws": 20, "sweeps": 2, "random_state": 0}
    model = MixtureRegressor(method, algorithm=algorithm, **brief).fit(X, Y)
    assert model.predict([[0], [6]]) == pytest.approx([0, 6], abs=0.5)
    ep.save(model, tmp_path / "model.evoplug")
    assert uses(ep.load(tmp_path / "model.evoplug"), operator) == uses(model, operator) > 0


def test_an_algorithm_reaches_the_fit_inside_narx():
    algorithm = mixture_ea().replace(extra_operators=[Jitter()])
    learner = MixtureRegressor(algorithm=algorithm, generations=5, random_state=0)
    model = ep.Narx(learner, 1).fit(np.sin(np.arange(200) / 5) + 0.01 * Y)
    assert uses(model.estimator_, "Jitter") > 0
    assert not model.estimator_.mixture_.is_diagonal


def test_a_sampler_keeps_a_users_start_and_does_not_change_the_users_algorithm():
    def start(problem, rng):
        starts.append(problem)
        return problem.representation.sample(rng)

    starts = []
    algorithm = reversible_jump(1, 2)
    before = algorithm.toolbox.sample
    MixtureDensity(algorithm=algorithm, draws=4).fit(X)
    assert algorithm.toolbox.sample is before
    algorithm.toolbox.register("sample", start)
    MixtureDensity(algorithm=algorithm, draws=4).fit(X)
    assert len(starts) >= 4


def test_an_algorithm_that_does_not_fit_is_refused():
    with pytest.raises(ValueError, match="algorithm must be"):
        MixtureDensity(algorithm="mixture_ea").fit(ROWS)
    with pytest.raises(ep.CompositionError):
        MixtureDensity("posterior", algorithm=mixture_ea()).fit(ROWS)


def interrupt(monkeypatch, owner, name, at_call):
    def interrupting(*arguments):
        calls.append(name)
        if len(calls) == at_call:
            raise KeyboardInterrupt
        return original(*arguments)

    calls = []
    original = getattr(owner, name)
    monkeypatch.setattr(owner, name, interrupting)
    return calls


@pytest.mark.parametrize(
    ("settings", "owner", "name", "at_call"),
    [
        ({}, CrossValidation, "fit_path", 3),
        ({"n_components": 2}, CrossValidation, "fit_path", 3),
        ({}, CrossValidation, "held_out_densities", 3),
        ({"method": "evolve"}, Em, "fit", 200),
        ({"algorithm": reversible_jump(2, 20)}, MixturePosterior, "swept", 1000),
    ],
)
def test_ctrl_c_keeps_the_best_so_far_and_is_raised(settings, owner, name, at_call, monkeypatch):
    interrupt(monkeypatch, owner, name, at_call)
    model = MixtureRegressor(random_state=0, **settings)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, Y)
    assert model.predict([[0], [6]]) == pytest.approx([0, 6], abs=0.5)


def test_ctrl_c_before_any_result_leaves_the_estimator_as_it_was(monkeypatch):
    fitted = MixtureDensity(max_components=3).fit(ROWS)
    before = fitted.mixture_
    fresh = MixtureDensity()
    for model in (fitted, fresh):
        interrupt(monkeypatch, CrossValidation, "fit_path", 1)
        with pytest.raises(KeyboardInterrupt):
            model.fit(X)
    assert fitted.mixture_ is before
    with pytest.raises(NotFittedError):
        fresh.sample()


def test_ctrl_c_stops_a_grid_search(monkeypatch):
    calls = interrupt(monkeypatch, Em, "fit", 50)
    with pytest.raises(KeyboardInterrupt):
        GridSearchCV(MixtureDensity("evolve"), {"generations": [5, 6]}).fit(ROWS)
    assert len(calls) == 50
