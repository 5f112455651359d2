"""The encoding of categories and gaps, apart from any model."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evoplug.categories import (
    DRAWS,
    MAX_LEVELS,
    UNSEEN,
    CategoryWarning,
    Encoding,
    Filling,
    encode,
    read_cells,
    read_new_cells,
)


def test_every_kind_of_column_and_of_gap_is_read():
    table = pd.DataFrame(
        {
            "text": ["b", None, "a", " "],
            "string": pd.array(["b", pd.NA, "a", "a"], "string"),
            "coded": pd.Categorical([8, np.nan, 4, 4]),
            "truth": pd.array([True, pd.NA, False, True], "boolean"),
            "loose": pd.Series([1.5, pd.NA, "2", None], dtype=object),
        }
    )
    cells, levels = read_cells(table)
    assert levels == [("a", "b"), ("a", "b"), (4, 8), None, None]
    expected = [[1, 1, 1, 1, 1.5], [np.nan] * 5, [0, 0, 0, 0, 2], [np.nan, 0, 0, 1, np.nan]]
    np.testing.assert_array_equal(cells, expected)


def test_a_table_of_numbers_is_not_even_copied(rng):
    X = rng.normal(size=(50, 3))
    encoding, features, trust = encode(*read_cells(X), rng.normal(size=(50, 1)))
    assert features is X
    assert encoding.filled(X) is X
    assert (trust == 1).all()


def test_another_spelling_counts_only_if_one_level_has_it():
    with pytest.warns(CategoryWarning, match="'aA', 'blue' in 2 row"):
        cells = read_new_cells([[" RED"], ["aA"], ["Aa"], ["blue"]], [("Aa", "aa", "red")])
    assert cells.ravel().tolist() == [2, UNSEEN, 0, UNSEEN]


def test_identifiers_are_left_out_but_not_beside_a_real_level():
    names = [f"part {number}" for number in range(100)]
    with pytest.warns(CategoryWarning, match="'serial' is not used"):
        _, levels = read_cells(pd.DataFrame({"serial": names, "lot": names[:94] + ["spare"] * 6}))
    assert list(map(len, levels)) == [0, 95]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([*np.arange(50) / 7, "error"], "holds numbers, but also 'error'"),
        ([f"site {n // 2}" for n in range(2 * MAX_LEVELS + 2)], "10,001 levels"),
    ],
)
def test_what_can_be_no_category_is_refused(cells, message):
    with pytest.raises(ValueError, match=message):
        read_cells(pd.DataFrame({"a": cells}))


def test_filling_gives_a_normals_conditional_mean_and_spread(rng):
    covariance = 0.6 + 0.4 * np.eye(3)
    X = rng.multivariate_normal(np.zeros(3), covariance, 2900)
    filling = Filling.fit(np.where(rng.random(X.shape) < 0.15, np.nan, X), np.ones(3, bool))
    row = np.array([[np.nan, np.nan, 1.5]])
    assert filling.filled(row)[0] == pytest.approx([0.9, 0.9, 1.5], abs=0.08)
    draws = np.vstack([filling.filled(row, draw) for draw in range(DRAWS)])
    assert draws[:, :2].std(axis=0).mean() == pytest.approx(0.8, abs=0.15)


def test_training_effects_do_not_give_the_target_away(rng):
    """The control is the stored table, which has seen each row's own target."""
    sites = pd.DataFrame({"site": pd.Categorical(rng.integers(400, size=1000))})
    y = rng.normal(size=1000)
    twice = pd.concat([sites, sites])
    encoding, features, _ = encode(*read_cells(twice), np.tile(y, 2)[:, None])
    assert abs(np.corrcoef(features[:1000, 0], y)[0, 1]) < 0.12
    assert np.corrcoef(encoding.transform(sites)[:, 0], y)[0, 1] > 0.5


def test_an_effect_leaves_out_the_inputs_that_go_with_a_level(rng):
    site = rng.integers(40, size=2000)
    effects, climates = rng.normal(size=(2, 40))
    x = climates[site] + rng.normal(size=2000)
    y = 3 * x + effects[site] + rng.normal(0, 0.1, 2000)
    table = pd.DataFrame({"site": pd.Categorical(site), "x": x})
    found = encode(*read_cells(table), y[:, None]).encoding.features[0].table[:-2]
    assert np.corrcoef(found, effects)[0, 1] > 0.98


def test_only_a_gap_that_shifts_the_target_gets_a_feature(rng):
    X = rng.normal(size=(600, 2))
    gaps = rng.random(X.shape) < 0.2
    y = X[:, 0] + gaps[:, 1] + rng.normal(0, 0.3, 600)
    encoding, _, trust = encode(np.where(gaps, np.nan, X), None, y[:, None])
    assert encoding.names(["a", "b"]) == ["a", "b", "isnan(b)"]
    assert trust[gaps[:, 0]].mean() == pytest.approx(0.09 / 1.09, abs=0.04)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.lists(
        st.tuples(st.sampled_from([*"abcdefghijkl", None]), st.none() | st.floats(-1e6, 1e6)),
        min_size=2,
        max_size=40,
    ),
    st.booleans(),
)
def test_any_table_gives_finite_features_row_by_row_and_after_storing(rows, is_joint):
    rows = rows * 2
    Y = np.random.default_rng(0).normal(size=(len(rows), 2))
    encoding = encode(*read_cells(np.array(rows, object)), Y, is_joint=is_joint).encoding
    restored = Encoding.from_stored(encoding.stored(), 2)
    assert restored == encoding
    features = encoding.transform(rows)
    assert np.isfinite(features).all()
    assert restored.transform(rows[-1:])[0] == pytest.approx(features[-1])


@pytest.mark.parametrize(
    "damage",
    [{"columns": [0, 5]}, {"kinds": ["number", "number"]}, {"levels": [["a", "a"], None]}],
)
def test_a_damaged_encoding_is_refused(damage):
    stored = encode(*read_cells([["a", 1.0], ["b", 2.0]])).encoding.stored()
    with pytest.raises(ValueError, match=r"feature|levels"):
        Encoding.from_stored(stored | damage, 2)
