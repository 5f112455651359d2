"""A user's own rule, scheduler, score or operator steers the default learner."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from sklearn.base import clone

import evoplug as ep
from evoplug_neural_tree import (
    Draft,
    EvidenceProblem,
    Member,
    NeuralTree,
    NeuralTreeRegressor,
    Unit,
    emcmc,
    evidence_search,
    tempered,
)

_rng = np.random.default_rng(5)
X = _rng.normal(size=(400, 2))
truth = np.tanh(2 * X[:, 0]) * X[:, 1]
y = (truth + 0.3 * _rng.normal(size=400)) / truth.std()


def quick(**settings):
    return NeuralTreeRegressor(**{"max_evaluations": 4000, "random_state": 0} | settings)


def r_squared(member):
    return 1 - np.mean((y - member.tree.predict(X)) ** 2) / y.var()


def pinball(genomes, problem):
    residuals = map(problem.residuals, genomes)
    return [-10 * np.maximum(0.9 * misses, -0.1 * misses).sum() for misses in residuals]


@dataclass(frozen=True)
class AddSigmoid:
    genome_type, arity, reversible, name = Member, 1, False, "acme.sigmoid"

    def propose(self, parents, problem, rng):
        tree = parents[0].tree
        unit = NeuralTree.build(Unit("sum"), rng.normal(), *enumerate_weights(problem, rng))
        added = unit.labels, unit.depths + 1, [1e-3, *unit.weights[1:]]
        arrays = map(np.append, tree.arrays(), added)
        return ep.Proposal((self.child(parents[0], NeuralTree(*arrays)),))

    child = Draft


class AddSigmoidToACopy(AddSigmoid):
    @staticmethod
    def child(parent, tree):
        return replace(parent, tree=tree)


def enumerate_weights(problem, rng):
    return [(rng.normal(), column) for column in range(problem.n_inputs)]


@pytest.mark.parametrize(
    "changes", [{}, {"acceptance": "greedy"}, {"acceptance": "annealing"}, {"scheduler": "ucb"}]
)
def test_it_learns_under_other_parts(changes):
    algorithm = evidence_search(4).replace(**changes)
    result = ep.run(EvidenceProblem.of(X, y), algorithm, seed=0, generations=30)
    assert min(r_squared(member.genome) for member in result.state.population) > 0.7
    chapters = result.logbook.chapters.values()
    accepted, uses = (sum(sum(c.select(key)) for c in chapters) for key in ("accepted", "uses"))
    assert 0 < accepted < uses == 120


def test_a_rule_that_refuses_everything_leaves_lines():
    algorithm = evidence_search(4).replace(acceptance=lambda delta, log_ratio, rng: False)
    result = ep.run(EvidenceProblem.of(X, y), algorithm, seed=0, generations=30)
    assert {member.genome.tree.depth for member in (*result.state.population, result.best)} == {1}
    assert quick(algorithm=algorithm).fit(X, y).score(X, y) < 0.05


def test_a_step_that_names_no_rule_still_judges_by_the_evidence():
    step = ep.Step("disjoint", ["grow.products", "grow.prune"], None, "in_place", "grow.fit")
    default, named = (
        ep.run(EvidenceProblem.of(X, y), ep.Algorithm(2, [each]), seed=0, generations=10).logbook
        for each in (step, replace(step, acceptance="metropolis"))
    )
    assert default == named


def test_a_draft_without_its_refiner_is_refused():
    algorithm = evidence_search(2).replace(refiner=None)
    with pytest.raises(ep.CompositionError, match=r"grow\.fit"):
        ep.run(EvidenceProblem.of(X, y), algorithm, seed=0, generations=3)


def test_a_pinball_loss_fits_its_quantile():
    class Quantile(EvidenceProblem):
        def score(self, genomes):
            return pinball(genomes, self)

    best = ep.run(Quantile.of(X, y), evidence_search(4), seed=0, generations=30).best.genome
    assert np.mean(y < best.tree.predict(X)) == pytest.approx(0.9, abs=0.03)
    assert np.corrcoef(best.tree.predict(X), truth)[0, 1] > 0.9


def test_the_toolboxs_score_reaches_the_estimator_and_its_formula():
    algorithm = evidence_search(4)
    algorithm.toolbox.register("score", pinball)
    model = quick(algorithm=algorithm, max_evaluations=15_000).fit(X, y)
    for each in (model, model.pick()):
        assert np.mean(y < each.predict(X)) == pytest.approx(0.9, abs=0.04)


def test_a_penalty_on_size_gives_smaller_trees():
    class Frugal(EvidenceProblem):
        def score(self, genomes):
            return np.array(super().score(genomes)) - [15 * len(each.tree) for each in genomes]

    frugal, plain = (
        ep.run(kind.of(X, y), evidence_search(4), seed=0, generations=30).best.genome
        for kind in (Frugal, EvidenceProblem)
    )
    assert len(frugal.tree) < len(plain.tree)
    assert r_squared(frugal) > 0.5


@pytest.mark.parametrize("operator", [AddSigmoid(), AddSigmoidToACopy()])
def test_a_third_partys_operator_builds_a_model_that_saves_and_loads(operator, tmp_path):
    model = clone(quick(algorithm=evidence_search(3).replace(operators=[operator]))).fit(X, y)
    assert model.score(X, y) > 0.6
    assert model.n_members_ == 3
    ep.save(model, tmp_path / "model")
    loaded = ep.load(tmp_path / "model")
    assert sum(loaded.logbook_.chapters["acme.sigmoid"].select("accepted")) > 0
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))


def test_changes_reach_a_tree_inside_narx(tmp_path):
    narx = ep.Narx(quick(algorithm={"extra_operators": [AddSigmoid()]}), 1, 1).fit(y, X[:, 0])
    ep.save(narx, tmp_path / "narx")
    chapters = ep.load(tmp_path / "narx").estimator_.logbook_.chapters
    assert sum(chapters["acme.sigmoid"].select("uses")) > 0
    assert "grow.prune" in chapters


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.filterwarnings("ignore::evoplug.SamplingWarning")
def test_the_other_methods_take_an_algorithm_too():
    given = emcmc(4).replace(operators=["tree.insert"], scheduler="fixed")
    assert list(quick(method="emcmc", algorithm=given).fit(X, y).logbook_.chapters) == [
        "tree.insert"
    ]
    given = tempered(2, warmup=3).replace(operators=["tree.relabel"])
    before = dict(vars(given.toolbox))
    (posterior,) = quick(method="posterior", algorithm=given).fit(X, y).posteriors_
    assert "tree.relabel" in posterior.state.history.operator_names
    assert vars(given.toolbox) == before


@pytest.mark.parametrize(
    ("algorithm", "message"),
    [("greedy", "dict of changes"), ({"accept": "greedy"}, "acceptance"), ({"size": 999}, "256")],
)
def test_a_wrong_algorithm_is_named(algorithm, message):
    with pytest.raises(ValueError, match=message):
        quick(algorithm=algorithm).fit(X, y)
