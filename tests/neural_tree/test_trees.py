"""The genome and its compiled evaluator."""

import copy
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import plain_trees
from evoplug_neural_tree import PI, SIGMA, NeuralTree, TreePrior, Unit
from evoplug_neural_tree.kernels.labels import ACTIVATIONS, COMBINATIONS
from plain_trees import WORKED

EVERY_UNIT = tuple(Unit(c, a) for c in COMBINATIONS for a in ACTIVATIONS)


def test_the_worked_tree():
    assert WORKED.predict([[0.2, 0.8]]) == pytest.approx([0.440216], abs=1e-6)
    assert (len(WORKED), WORKED.depth, WORKED.children(0)) == (7, 2, [2, 3])
    assert WORKED.format(["a", "b"]).splitlines() == [
        "sigmoid(sum)",
        "|-- +0.1 * 1",
        "|-- +0.5 * a",
        "|-- -1 * sigmoid(product)",
        "|   |-- +2 * 1",
        "|   |-- +1.5 * a",
        "|   |-- -0.5 * b",
    ]


@pytest.mark.parametrize(
    "space",
    [
        TreePrior(3),
        TreePrior(4, max_branches=4, min_depth=2, max_depth=6),
        TreePrior(9, max_branches=7, min_depth=1, max_depth=3, mean_depth=2, units=EVERY_UNIT),
        TreePrior(1, max_branches=1, max_depth=40, mean_depth=20),
    ],
)
@given(seed=st.integers(0, 10**6), rows=st.integers(1, 200))
def test_compiled_output_agrees_with_recursion(space, seed, rows):
    rng = np.random.default_rng(seed)
    tree, X = space.sample(rng), rng.uniform(-2, 2, (rows, space.n_inputs))
    expected = plain_trees.evaluate(plain_trees.nested(tree), X)
    np.testing.assert_allclose(tree.predict(X), expected, rtol=1e-10, atol=1e-10)


def test_the_sigmoid_is_accurate_everywhere_and_keeps_nan():
    tree = NeuralTree.build(SIGMA, 0.0, (1.0, 0))
    x = np.concatenate([np.linspace(-40, 40, 100_001), [-1e300, -800, 800, 1e300, np.nan]])
    expected = plain_trees.ACTIVATIONS["sigmoid"](x)
    np.testing.assert_allclose(tree.predict(x[:, None]), expected, rtol=0, atol=1e-15)


def test_a_tree_survives_copying_unchanged_and_read_only():
    space = TreePrior(2)
    stored = {name: array.tolist() for name, array in space.encode(WORKED).items()}
    for twin in (copy.deepcopy(WORKED), pickle.loads(pickle.dumps(WORKED)), space.decode(stored)):
        assert twin == WORKED
        assert hash(twin) == hash(WORKED)
        with pytest.raises(ValueError, match="read-only"):
            twin.weights[1] = 5
    assert NeuralTree(WORKED.labels, WORKED.depths, 2 * WORKED.weights) != WORKED


def test_saved_labels_keep_their_meaning():
    assert (SIGMA.label, PI.label, Unit("sum", "tanh").label) == (-2, -18, -3)
    assert [Unit.of_label(unit.label) for unit in EVERY_UNIT] == list(EVERY_UNIT)


@given(st.lists(st.tuples(st.integers(0, 6), st.booleans(), st.integers(-3, 3)), max_size=2))
@settings(max_examples=400)
def test_a_damaged_tree_is_refused_or_still_evaluates_rightly(damage):
    labels, depths, X = WORKED.labels.copy(), WORKED.depths.copy(), np.array([[0.2, 0.8]])
    for node, is_label, value in damage:
        (labels if is_label else depths)[node] = value
    tree = NeuralTree(labels, depths, WORKED.weights)
    try:
        expected = plain_trees.evaluate(plain_trees.nested(tree), X)
    except (AssertionError, IndexError):
        with pytest.raises(ValueError, match="tree"):
            tree.predict(X)
    else:
        assert tree.predict(X) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("tree", "X", "message"),
    [
        (WORKED, [0.2, 0.8], "table of rows"),
        (WORKED, [[0.2]], "input column"),
        (NeuralTree([-2, -1, 0], [0, 1, 1], [0.0, 1.0]), [[0.2]], "one length"),
        (NeuralTree([-9, -1, 0], [0, 1, 1], [0.0, 1.0, 1.0]), [[0.2]], "no known unit"),
    ],
)
def test_mismatches_are_named(tree, X, message):
    with pytest.raises(ValueError, match=message):
        tree.predict(X)
