"""Gaps, and the rows that a free run can cross."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from evoplug.series.gaps import find_gaps, free_runs, stretches_from

MOSTLY_FALSE = st.sampled_from([False, False, False, False, True])


@given(st.lists(st.tuples(*[MOSTLY_FALSE] * 3), min_size=1, max_size=30), st.integers(0, 4))
def test_free_runs_predict_the_rows_that_a_walk_through_the_series_does(rows, history):
    no_output, no_input, opens = np.array(rows).T
    opens[0] = True
    expected = []
    for row in range(len(rows)):
        if opens[row] or no_input[row]:
            measured = 0
        if no_input[row]:
            continue
        if measured >= history:
            expected.append(row)
        else:
            measured = 0 if no_output[row] else measured + 1
    y, u = (np.where(missing, np.nan, 0.0)[:, None] for missing in (no_output, no_input))
    runs = free_runs(y, u, stretches_from(np.flatnonzero(opens).tolist(), len(y)), history)
    assert [row for run in runs for row in range(run.start + history, run.stop)] == expected


def test_a_known_break_does_not_count_toward_the_usual_step():
    steps = np.array([9, 9, 9, 9, 1, 1, 2, np.nan])
    gaps = find_gaps(steps, known_breaks=steps == 9)
    assert (gaps.step, np.flatnonzero(~gaps.breaks).tolist()) == (1, [4, 5])
