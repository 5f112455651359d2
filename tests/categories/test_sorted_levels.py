"""A table that is arranged by a category is no series, so its last levels are not held out."""

import numpy as np
import pandas as pd
import pytest

from evoplug.categories import encode, read_cells
from evoplug.jobs.dataset import Dataset
from evoplug.jobs.splitting.holdout import Holdout

N = 240
SORTED = np.repeat([0, 1, 2, 3], N // 4)
ARRANGEMENTS = {
    "a level comes again": {"site": np.repeat([0, 1, 2, 0, 3, 1], N // 6)},
    "one row is out of place": {"site": np.where(np.arange(N) == 5, 2, SORTED)},
    "nested": {"site": SORTED, "alloy": np.tile(np.repeat([0, 1, 2], N // 12), 4)},
    "numbered afterwards": {"site": SORTED},
}


@pytest.mark.parametrize("arrangement", ARRANGEMENTS)
@pytest.mark.parametrize(("drift", "how"), [(0, "random"), (1, "last")])
def test_only_a_drift_within_the_levels_makes_a_series(arrangement, drift, how):
    rng = np.random.default_rng(0)
    codes = pd.DataFrame(ARRANGEMENTS[arrangement])
    inputs = codes.astype(str).astype("category").assign(x=rng.normal(size=N))
    if arrangement == "numbered afterwards":
        inputs["sample"] = 2.0 * np.arange(N)
    y = 4 * codes.sum(axis=1) + inputs["x"] + rng.normal(0, 0.2, N)
    y += drift * rng.normal(size=N).cumsum()
    assert Holdout(0.2, "auto", 0).of_table(Dataset(inputs, y.rename("y"))).how == how


def test_a_formula_says_which_rows_it_is_for():
    encoding = encode(*read_cells([["brass", 1.0], ["steel", 2.0], ["brass", None]])).encoding
    assert "every input and known levels" in encoding.notes(["alloy", "load"])[-1]
