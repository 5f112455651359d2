"""Only a lone cell that nothing accounts for is a gross error."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evoplug.gross_errors import gross_errors


def marked(*tables):
    return np.argwhere(gross_errors(*tables)).tolist()


@pytest.mark.parametrize("n_rows", [20, 200])
def test_a_power_law_loses_its_top_value_once_in_a_thousand_tables(n_rows, rng):
    columns = rng.pareto(1, (5000, n_rows, 1))
    assert sum(gross_errors(column).any() for column in columns) <= 15


@given(st.integers(0, 1000), st.integers(0, 2), st.sampled_from([100, -1e6, 1e300]))
def test_one_absurd_cell_is_found_among_missing_ones(seed, column, size):
    rng = np.random.default_rng(seed)
    table = rng.normal(size=(200, 3))
    table[rng.random(table.shape) < 0.2] = np.nan
    table[7, column] = size
    assert marked(table[:, :2], table[:, 2:]) == marked(table) == [[7, column]]


@pytest.mark.parametrize("background", [0, 0.01])
def test_an_event_with_a_cause_is_data_but_a_corrupt_row_is_not(background, rng):
    table = rng.normal(0, [background, 1, 1], (200, 3))
    table[7, 2] = 500
    assert marked(table[:, :2], table[:, 2:]) == [[7, 2]]
    table[7, 0] = 1
    assert marked(table[:, :2], table[:, 2:]) == marked(table) == []
    table[7, 1:] = 1e9
    assert marked(table[:, 1:2], table[:, 2:]) == [[7, 0], [7, 1]]
