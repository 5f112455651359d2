"""Merging, splitting, the operators and the paper's strategy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evoplug as ep
from evoplug_mixture import Mixture, MixtureProblem, mixture_ea
from evoplug_mixture.genome import moves
from evoplug_mixture.search.operators import BoxCrossover, Condense, Split
from known_mixtures import M2, M3, any_mixture, moments, with_gaps

CHANGE_IN_SIZE = {"delete": -1, "insert": 1, "keep": 0, "merge": -1}
CHANGE_IN_SIZE |= {"merge_cheapest": -1, "merge_split": 0, "split": 1, "split_widest": 1}


def test_the_worked_merge():
    merged = moves.merge(M3, 0, 1)
    assert merged.means.ravel() == pytest.approx([0.6, 1.2])
    assert merged.covariances.ravel() == pytest.approx([0.79, 0.48, 0.48, 2.36])
    assert moves.merge(M2, 1, 0).covariances.ravel() == pytest.approx([0.79, 2.36])


@pytest.mark.parametrize(("name", "change"), CHANGE_IN_SIZE.items())
@given(st.integers(0, 10**6), st.integers(1, 4), st.integers(1, 4), st.booleans())
def test_a_mutation_changes_the_size_as_named_and_keeps_what_it_should(
    name, change, seed, m, d, diagonal
):
    rng = np.random.default_rng(seed)
    parent = any_mixture(rng, m, d, diagonal)
    problem = MixtureProblem(with_gaps(parent.sample(20, rng), rng), max_components=4)
    proposal = ep.registry.create("operator", f"mixture.{name}").propose([parent], problem, rng)
    if m + change > 4 or (m == 1 and (change < 0 or name == "merge_split")):
        assert proposal is None
        return
    (child,) = proposal.children
    assert (len(child), child.is_diagonal) == (m + change, diagonal)
    assert np.isfinite(problem.score([child])).all()
    if name not in ("insert", "delete"):
        (mean, spread), (old_mean, old_spread) = moments(child), moments(parent)
        compared = np.eye(d, dtype=bool) if diagonal else slice(None)
        np.testing.assert_allclose(mean, old_mean, atol=1e-12)
        np.testing.assert_allclose(spread[compared], old_spread[compared], atol=1e-12)


@pytest.mark.parametrize("parent", [M2.take([1]), M3.take([1])])
def test_the_widest_split_follows_the_long_axis_and_merging_undoes_it(parent, rng):
    problem = MixtureProblem([[-1, -1], [1, 1]])
    (child,) = Split(widest=True).propose([parent], problem, rng).children
    values, vectors = np.linalg.eigh(parent.as_full().covariances[0])
    across, along = np.abs((child.means[1] - parent.means[0]) @ vectors) / np.sqrt(values)
    assert across < 1e-9
    assert 0.5 <= along <= 0.9
    np.testing.assert_allclose(moves.merge(child, 0, 1).covariances, parent.covariances)


def test_condensing_takes_a_share_and_stops_at_its_size(rng):
    problem, sizes = MixtureProblem([[0], [1]]), [20]
    for _ in range(4):
        parent = any_mixture(rng, sizes[-1], 1, diagonal=True)
        sizes.append(len(Condense(0.3, size=8).propose([parent], problem, rng).children[0]))
    assert sizes == [20, 14, 10, 8, 8]


def test_merging_picks_near_neighbours():
    line = Mixture([1, 1, 1, 1], [[0], [10], [10.5], [3]], [[1], [1], [1], [1]])
    assert [moves.nearest(line, component) for component in range(4)] == [3, 2, 1, 0]
    assert moves.condense(line, 3).means.ravel().tolist() == [0, 10.25, 3]
    assert moves.condense(line, 2).means.ravel().tolist() == [1.5, 10.25]
    assert len(moves.condense(line, 4, tolerance=0.1)) == 3


def test_crossover_trades_exactly_the_components_in_the_box(rng):
    problem = MixtureProblem([[0, 0], [2, 2]])
    first = Mixture([1, 3], [[1, 1], [1, 5]], np.ones((2, 2)))
    second = Mixture([1, 1], [[5, 5], [0.5, 0.5]], np.ones((2, 2)))
    left, right = BoxCrossover(None).propose([first, second], problem, rng).children
    assert (left.means.tolist(), left.weights.tolist()) == ([[1, 5], [0.5, 0.5]], [0.6, 0.4])
    assert right.means.tolist() == [[5, 5], [1, 1]]
    sizes = {
        len(BoxCrossover(1).propose([first, second], problem, rng).children[0]) for _ in range(20)
    }
    assert sizes == {1, 2}
    assert BoxCrossover().propose([second.take([0])] * 2, problem, rng) is None


@pytest.mark.parametrize("covariance", ["diag", "full"])
def test_the_papers_strategy_finds_the_true_size_and_adapts_its_rates(covariance, rng):
    truth = Mixture([1, 2, 3, 2], [[0, 0], [6, 0], [0, 6], [6, 6]], np.ones((4, 2)))
    problem = MixtureProblem(with_gaps(truth.sample(600, rng), rng, 0.05), covariance=covariance)
    result = ep.run(problem, mixture_ea(), seed=0, generations=40)
    assert len(result.best.genome) == 4
    assert (
        result.best.score > problem.score([truth if covariance == "diag" else truth.as_full()])[0]
    )
    assert result.logbook.select("max")[1:] == sorted(result.logbook.select("max")[1:])
    assert np.ptp([chapter[-1]["rate"] for chapter in result.logbook.chapters.values()]) > 0.05
