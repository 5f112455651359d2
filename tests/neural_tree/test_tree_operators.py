"""The structural operators."""

import pickle
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evoplug as ep
import plain_trees
from evoplug_neural_tree import PI, SIGMA, NeuralTree, TreePrior, TreeProblem, TreeSpace
from plain_trees import WORKED

OPERATORS = [
    f"tree.{name}"
    for name in ("crossover", "delete", "insert", "node_mutation", "subtree_mutation")
]
unit = NeuralTree.build
INNER = unit(PI, 2.0, (1.5, 0), (-0.5, 1))


def propose(name, parents, space, rng):
    problem = SimpleNamespace(representation=space)
    proposal = ep.registry.create("operator", f"tree.{name}").propose(parents, problem, rng)
    return proposal and proposal.children[0]


def shares(name, parents, rng, key=lambda tree: tree, branches=2, depths=(1, 3)):
    """How often each child comes up, with None for no move."""
    space = TreeSpace(2, branches, *depths)
    children = [propose(name, parents, space, rng) for _ in range(4000)]
    counts = Counter(child and key(child) for child in children)
    return pytest.approx({child: count / 4000 for child, count in counts.items()}, abs=0.025)


@pytest.mark.parametrize("name", OPERATORS)
@given(st.integers(0, 10**6), st.integers(1, 4), st.integers(1, 3), st.integers(0, 2))
def test_children_stay_in_the_space_and_parents_stay_unchanged(name, seed, branches, least, span):
    space, rng = TreeSpace(1 + seed % 3, branches, least, least + span), np.random.default_rng(seed)
    parents = [space.sample(rng), space.sample(rng)]
    for _ in range(20):
        before = pickle.dumps(parents)
        child = propose(name.removeprefix("tree."), parents, space, rng)
        assert pickle.dumps(parents) == before
        if child is not None:
            plain_trees.assert_within(child, space)
            parents[0] = child


def test_crossover_grafts_a_uniform_subtree_with_its_weight(rng):
    host = unit(SIGMA, 7.0, (8.0, 1), (9.0, 0))
    grafts = [(0.5, 0), (-1.0, INNER), (1.5, 0), (-0.5, 1)]
    children = [unit(SIGMA, 7.0, graft, (9.0, 0)) for graft in grafts]
    children += [unit(SIGMA, 7.0, (8.0, 1), graft) for graft in grafts]
    assert shares("crossover", [host, WORKED], rng) == dict.fromkeys(children, 1 / 8)
    shallow = {child: 1 / 8 for child in children if child.depth == 1} | {None: 1 / 4}
    assert shares("crossover", [host, WORKED], rng, depths=(1, 1)) == shallow


def test_subtree_mutation_redraws_labels_only(rng):
    """The root is picked half the time, and then both labels are redrawn."""
    expected = {
        unit(SIGMA, 1.0, (2.0, 0)): 3 / 8,
        unit(SIGMA, 1.0, (2.0, 1)): 3 / 8,
        unit(PI, 1.0, (2.0, 0)): 1 / 8,
        unit(PI, 1.0, (2.0, 1)): 1 / 8,
    }
    assert shares("subtree_mutation", [unit(SIGMA, 1.0, (2.0, 0))], rng) == expected


def test_node_mutation_changes_exactly_one_label(rng):
    def changed(child):
        assert child.weights.tolist() == WORKED.weights.tolist()
        return tuple(np.flatnonzero(child.labels != WORKED.labels))

    expected = {(node,): 1 / 5 for node in (0, 2, 3, 5, 6)}
    assert shares("node_mutation", [WORKED], rng, changed) == expected


def test_insert_adds_a_leaf_or_wraps_one_under_its_old_weight(rng):
    def outline(child):
        kept = [weight if weight in (5, 7) else None for weight in child.weights]
        return tuple(zip(child.depths.tolist(), kept, strict=True))[1:]

    parent = unit(SIGMA, 5.0, (7.0, 1))
    added = {((1, 5), (1, None), (1, 7)): 0.5, ((1, 5), (1, 7), (1, None)): 0.5}
    assert shares("insert", [parent], rng, outline) == added
    wrapped = {((1, 5), (1, 7), (2, None), (2, None)): 1}
    assert shares("insert", [parent], rng, outline, branches=1) == wrapped
    assert shares("insert", [parent], rng, branches=1, depths=(1, 1)) == {None: 1}


def test_delete_drops_a_leaf_or_splices_a_unit_out_under_its_upper_weight(rng):
    chain = unit(PI, 3.0, (4.0, INNER))
    expected = {
        unit(SIGMA, 0.1, (-1.0, chain)): 1 / 3,
        WORKED: 1 / 3,
        unit(SIGMA, 0.1, (0.5, 0), (-1.0, unit(PI, 3.0, (4.0, unit(PI, 2.0, (1.5, 0)))))): 1 / 6,
        unit(SIGMA, 0.1, (0.5, 0), (-1.0, unit(PI, 3.0, (4.0, unit(PI, 2.0, (-0.5, 1)))))): 1 / 6,
    }
    assert shares("delete", [unit(SIGMA, 0.1, (0.5, 0), (-1.0, chain))], rng) == expected
    assert shares("delete", [unit(SIGMA, 0.1, (0.5, 0))], rng) == {None: 1}


@pytest.mark.parametrize(
    ("prior", "refiner"), [(TreeSpace, "tree.hill_climb"), (TreePrior, "tree.sweep")]
)
def test_2000_generations_on_noise_keep_the_limits_and_level_off(prior, refiner, rng):
    space = prior(2, max_branches=2, min_depth=2, max_depth=4)
    problem = TreeProblem(rng.random((30, 2)), rng.random(30), space)
    step = ep.Step(ep.Brood(6), OPERATORS, refiner=refiner, scheduler="ucb")
    sizes = []

    def watch(state):
        for individual in state.population:
            plain_trees.assert_within(individual.genome, space)
        sizes.append(
            len(pickle.dumps((state.population, state.scheduler_states, state.hall_of_fame)))
        )

    ep.run(problem, ep.Algorithm(3, [step]), seed=0, generations=2000, hooks=[watch])
    assert max(sizes[1000:]) < 1.2 * max(sizes[:1000])
