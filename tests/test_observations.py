"""Whether a table's rows form a series."""

import numpy as np
import pytest
from scipy.signal import lfilter

from evoplug.observations import is_series, observations


@pytest.mark.parametrize(("memory", "expected"), [(0, False), (0.5, False), (0.8, True), (1, True)])
def test_rows_are_a_series_if_they_remember_enough(rng, memory, expected):
    """A step is about sqrt(1 - memory) times one to a distant row, so the limit is near 0.64."""
    X = lfilter([1], [1, -memory], rng.normal(size=(2000, 3)), axis=0)
    weights = np.ones(len(X))
    weights[::50] = 0
    weights[7] = 1000  # It is cut into pieces, so its position repeats.
    positions, _ = observations(X, weights)
    assert is_series(X[positions], positions) == expected
