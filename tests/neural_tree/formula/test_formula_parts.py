"""The formula search's parts conform to the engine's rules, and its slots decide."""

from itertools import islice

import numpy as np
import pytest

import evoplug as ep
from evoplug import testing
from evoplug_neural_tree import Formula, FormulaProblem, formula_search
from evoplug_neural_tree.formula.language.expression import Program
from evoplug_neural_tree.formula.language.parsing import parse
from evoplug_neural_tree.formula.language.units import Dimensions, powers_in
from evoplug_neural_tree.formula.search.data import FormulaData
from evoplug_neural_tree.formula.search.recipe import OPERATORS, Fronts, by_fronts


@pytest.fixture(scope="module")
def problem():
    rng = np.random.default_rng(0)
    X = rng.uniform([1, 0, -2], 3, (200, 3))
    y = X[:, 0] * np.exp(-X[:, 1]) + np.sin(X[:, 2]) + 0.02 * rng.normal(size=200)
    return FormulaProblem.of(X, y)


def test_the_problem_and_the_refiner_conform(problem):
    testing.check_representation(problem, trials=20)
    testing.check_problem(problem)
    testing.check_refiner("formula.fit", problem)


@pytest.mark.parametrize("name", OPERATORS)
def test_each_operator_conforms(problem, name):
    testing.check_operator(f"formula.{name}", problem, trials=60)


def accepted(problem, **slots):
    result = ep.run(problem, formula_search().replace(**slots), seed=0, generations=4)
    return sum(tally.accepted for row in result.state.history for tally in row.operators)


def test_the_acceptance_rule_decides(problem):
    never = accepted(problem, acceptance=lambda delta, log_ratio, rng: False)
    assert 0 == never < accepted(problem, acceptance="greedy") < accepted(problem)


def test_operator_rates_adapt(problem):
    rows = list(ep.run(problem, formula_search(), seed=0, generations=9).state.history)
    first, last = ([tally.rate for tally in row.operators] for row in (rows[0], rows[-1]))
    assert np.ptp(first) < 1e-12 < 0.01 < np.ptp(last)


def test_a_score_of_ones_own_steers_the_search(problem):
    algorithm = formula_search()
    algorithm.toolbox.register(
        "score", lambda genomes, _: [len(g.program.sum_nodes) for g in genomes]
    )
    assert ep.run(problem, algorithm, seed=0, generations=6).best.score >= 4


def test_a_run_resumes_across_a_restart(problem, tmp_path):
    algorithm = formula_search(8).replace(survival=Fronts(patience=2))
    states = islice(ep.iterate(problem, algorithm, seed=1), 100)
    restart = next(state.generation for state in states if state.part_states["survival"].archive)
    whole = ep.run(problem, algorithm, seed=1, generations=restart + 4).state
    file = tmp_path / "run"
    ep.run(problem, algorithm, seed=1, generations=restart, checkpoint=file)
    resumed = ep.run(problem, algorithm, generations=restart + 4, checkpoint=file, n_jobs=2).state
    assert [one.genome for one in resumed.population] == [one.genome for one in whole.population]


def test_survivors_begin_with_the_front_of_size_against_score(problem):
    states = islice(ep.iterate(problem, formula_search(), seed=0), 5)
    pool = by_fronts([one for state in states for one in state.population], 1000)
    points = {(one.genome.size, one.score) for one in pool}
    front = {p for p in points if not any(q != p and q[0] <= p[0] and q[1] >= p[1] for q in points)}
    assert {(one.genome.size, one.score) for one in by_fronts(pool, len(front))} == front


@pytest.mark.parametrize(
    ("text", "has_pole"),
    [("1/(a + b)", False), ("1/(a - b)", True), ("sqrt(a - b + 0.5)", True), ("a/sin(2*b)", True)],
)
def test_a_pole_is_found_between_the_rows(text, has_pole):
    """In every row a exceeds b, but their ranges overlap."""
    b = np.linspace(1, 2, 50)
    data = FormulaData.of(np.column_stack([b + 0.3, b]), b, np.ones(50))
    assert data.assess(Program(parse(text, ["a", "b"]))).has_pole == has_pole


def test_derived_units_are_written_in_base_units():
    assert powers_in("V*A") == powers_in("J/s") | {"A": 0} == {"kg": 1, "m": 2, "s": -3, "A": 0}


def test_units_may_be_written_as_in_print():
    assert powers_in("mol/(L min)") == powers_in("mol·L⁻¹·min^-1") == {"mol": 1, "L": -1, "min": -1}
    assert powers_in("°C/in²") == {"°C": 1, "in": -2}
    with pytest.raises(ValueError, match="product of powers"):
        powers_in("m + s")


def test_a_constant_before_a_bracket_stays_one_constant():
    assert Program(parse("k*(a - b)", ["a", "b"])).is_constant.sum() == 1


def test_with_units_every_formula_that_is_kept_is_consistent():
    names = ["v", "t", "x"]
    units = Dimensions.of({"v": "m/s", "t": "s", "x": "m", "y": "m"}, names, "y")
    for text, is_consistent in [
        ("x*sin(v*t/x) + v*t", True), ("sqrt(x**2 + v**2*t**2)", True),
        ("x + v", False), ("x*exp(t)", False), ("x + 1", False), ("x**1.1", False),
    ]:  # fmt: skip
        terms = parse(text, names)
        assert units.allows(terms) == is_consistent
        assert units.allows(units.repaired(terms, np.random.default_rng(0)))
    X = np.random.default_rng(0).uniform(1, 2, (100, 3))
    problem = FormulaProblem(
        FormulaData.of(X, X.sum(axis=1), np.ones(100)), np.ones(3), dimensions=units
    )
    population = ep.run(problem, formula_search(), seed=0, generations=4).state.population
    assert all(
        isinstance(one.genome, Formula) and units.allows(one.genome.terms) for one in population
    )
