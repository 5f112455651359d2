import pickle
import random

import numpy as np
import pytest

from evoplug.engine.parallel.global_random import SeededBatches, borrowed


@pytest.mark.parametrize(("python_from", "numpy_from"), [(0, 0), (0, 5), (6, 2), (9, 9)])
def test_items_get_their_own_seeds_whenever_each_generator_is_first_used(python_from, numpy_from):
    def evaluate(items):
        return [
            (item >= python_from and random.random(), item >= numpy_from and np.random.random())
            for item in items
        ]

    seeded = list(enumerate(np.random.default_rng(0).integers(2**63, size=12).tolist()))
    expected = []
    with borrowed:
        for item, seed in seeded:
            random.seed(seed)
            np.random.seed(seed >> 32)
            expected += evaluate([item])
    batches = SeededBatches()
    first = batches(evaluate, seeded[:4])
    on_a_worker = pickle.loads(pickle.dumps(batches))
    assert first + on_a_worker(evaluate, seeded[4:]) == expected
