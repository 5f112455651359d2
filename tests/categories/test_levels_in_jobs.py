"""Categories in the commands' jobs: their spellings, and the rows that are held out."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from commands import command_runner, table  # noqa: F401
from evoplug.categories import CategoryWarning, encode, read_cells
from evoplug.jobs.categories import read_columns
from evoplug.jobs.columns import Roles
from evoplug.jobs.dataset import Dataset, gather
from evoplug.jobs.regression import fit_and_test
from evoplug.jobs.splitting.holdout import Holdout
from evoplug.tables import read_table
from evoplug_neural_tree import NeuralTreeRegressor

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
    assert "a missing input or a new category" in encoding.notes(["alloy", "load"])[-1]


def test_an_accent_is_the_same_level_however_it_is_encoded(tmp_path):
    rows = "site,y\n" + "Malm\u00f6,1\nMalmo\u0308,2\nLund,3\n" * 3
    (tmp_path / "log").write_text(rows, encoding="utf-8")
    assert read_columns([read_table(tmp_path / "log")], ["site"], ["site"])["site"].nunique() == 2


def test_a_level_that_only_the_test_rows_have_is_reported_once():
    rng = np.random.default_rng(0)
    inputs = pd.DataFrame({"site": pd.Categorical(SORTED.astype(str)), "x": rng.normal(size=N)})
    data = Dataset(inputs, inputs["x"].rename("y") + rng.normal(size=N))
    split = Holdout(0.2, "last", 0).of_table(data)._replace(held=SORTED == 3)
    with pytest.warns(CategoryWarning) as caught:
        fit_and_test(NeuralTreeRegressor(n_members=1, max_evaluations=300), "tree", data, split, 0)
    assert sum(own.category is CategoryWarning for own in caught) == 1


def test_a_loggers_rare_events_are_no_input_unless_named(tmp_path):
    rows = [f"{n},{n % 7},{'Logged' * (n == 0)}" for n in range(40)]
    (tmp_path / "log").write_text("\n".join(["time,y,event", *rows]))
    tables = [read_table(tmp_path / "log")]
    for named, used in ((None, []), (["event"], ["event"])):
        data = gather(tables, Roles("y", named, None, None), NeuralTreeRegressor())
        assert list(data.inputs) == used


def test_in_a_series_a_blank_beside_a_mark_means_that_it_is_absent(evoplug):
    rng = np.random.default_rng(0)
    is_marked = rng.random(N) < 0.1
    is_marked[-4:] = False, True, False, False
    y = lfilter([0, 5], [1, -0.5], is_marked) + rng.normal(0, 0.01, N)
    log = pd.DataFrame({"time": range(N), "holiday": np.where(is_marked, "x", ""), "y": y})
    log.assign(y=log["y"][:-4]).to_csv("log.csv", index=False)
    evoplug("fit log.csv --target y --model line --lags 1 --out m.evo")
    np.testing.assert_allclose(
        table(evoplug("forecast m.evo log.csv"))["prediction"], y[-4:], atol=0.05
    )
