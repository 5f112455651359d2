import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evoplug.flags import Flag, FlagError, describe_flags, find_flags, flagged_cells

FLAGS = [-999, -9999, -999.9, -99.9, 999, 9999, 32767, -32768, 65535, 9.9e37, 1e20, -1e30]


def temperatures(size=500):
    return np.random.default_rng(0).normal(20, 5, size)


@given(st.sampled_from(FLAGS), st.integers(1, 495), st.sampled_from([np.float32, np.float64]))
def test_an_outage_of_any_length_is_found_in_every_channel(value, length, dtype):
    table = np.column_stack([temperatures(), np.arange(500) % 2]).astype(dtype)
    table[:length] = value
    flags = find_flags(table.T, ["air", "valve"])
    assert [(flag.name, flag.cells) for flag in flags] == [("air", length), ("valve", length)]
    assert (flagged_cells(table, flags) == (np.arange(500) < length)[:, None]).all()


def test_the_message_names_column_value_and_count():
    column = np.append(temperatures(), [-999.9, -999.9, 9999, np.nan, 2e7]).astype(np.float32)
    text = describe_flags(find_flags([column], ["air"]))
    assert "'air' is -999.9 in 2 row(s); 'air' is 9999 in 1 row(s)" in text


def test_a_negative_flag_stands_out_from_a_wide_positive_column():
    power = np.append(np.random.default_rng(0).uniform(0, 50_000, 2000), [-999] * 3)
    assert find_flags([power], ["power"]) == [Flag(0, "power", -999, 3)]


def test_doses_switches_set_points_and_caps_are_data():
    rng = np.random.default_rng(0)
    columns = {
        "dose": np.where(np.arange(900) % 60, 0, 100),
        "large dose": np.where(np.arange(900) % 60, rng.normal(size=900), 1e6),
        "switch": 255 * rng.integers(2, size=900),
        "set point": rng.choice([0, 250, 500, 750, 999], 900),
        "cap": rng.uniform(0, 1500, 900).clip(max=999),
        "favourite": np.where(np.arange(900) % 5, rng.uniform(0, 2000, 900), 999),
        "converter": rng.normal(0, 20_000, 900).round().clip(-32768, 32767),
        "count": np.arange(-20_000, 70_000),
        "humidity": rng.normal(85, 10, 900).round(1).clip(max=99.9),
    }
    assert find_flags(columns.values(), columns) == []


@pytest.mark.parametrize(
    ("others", "value"),
    [
        (np.zeros(100), 999),
        (np.linspace(0, 600, 100), 999),
        (np.linspace(-3000, 3000, 100), -999),
        (np.linspace(0, 12, 100), -200),
    ],
)
def test_a_doubtful_value_is_refused_until_the_user_settles_it(others, value):
    column = np.append(others, [value] * 10)
    with pytest.raises(FlagError, match=rf"'u' is {value} in 10 row.*=\[{value}\].*flags=\[\]"):
        find_flags([column], ["u"])
    assert find_flags([column], ["u"], []) == []
    assert find_flags([column], ["u"], [value]) == [Flag(0, "u", value, 10)]


@pytest.mark.parametrize("setting", [-999, "none", None, ["-999"]])
def test_a_bad_setting_is_explained(setting):
    with pytest.raises(ValueError, match="flags must be 'auto', or a list"):
        find_flags([temperatures()], ["air"], setting)
