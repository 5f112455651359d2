"""Times that are spread over several columns: by their parts, or one for each sensor."""

import numpy as np
import pandas as pd
import pytest

from evoplug.jobs.columns import Roles
from evoplug.jobs.dataset import gather
from evoplug.tables import ReadOptions, TableError, even_stretches, find_times, read_table

N = 36
U, Y = np.random.default_rng(0).normal(size=(2, N)).cumsum(axis=1).round(3)


@pytest.fixture
def read(tmp_path):
    def read(header, rows, **options):
        (tmp_path / "log").write_text("\n".join([header, *rows]))
        return read_table(tmp_path / "log", ReadOptions(**options))

    return read


@pytest.mark.parametrize(
    ("header", "pattern", "step"),
    [
        ("Year,Month", "{d.year},{d:%B}", "MS"),
        ("Year,Period", "{d.year},M{d:%m}", "MS"),
        ("Year,Quarter", "{d.year},{d.quarter}", "QS"),
        ("Year,Quarter", "{d.year},Q{d.quarter}", "QS"),
        ("Year,Month,Day", "{d.year},{d:%b},{d.day}", "D"),
        ("YEAR,DOY", "{d.year},{d.day_of_year}", "D"),
        ("YYYYMMDD,HH", "{d:%Y%m%d},{d.hour}", "h"),
        ("Date,Hour", "{d:%Y-%m-%d},{d.hour}", "h"),
        ("Period", "{d:%Y-%m-%dT%H:%M}/{d:%Y-%m-%dT%H}:59", "h"),
        ("Period", "{d:%d.%m.%Y %H:%M} - {d:%d.%m.%Y %H}:59", "h"),
        ("Month", "{d:%d/%m/%Y}", "MS"),
        ("Month", "{d:%m/%d/%Y}", "MS"),
    ],
)
def test_each_spelling_gives_the_same_times(header, pattern, step, read):
    when = pd.date_range("2023-12-20", periods=N, freq=step)
    table = read(
        f"{header},y", [f"{pattern.format(d=d)},{y}" for d, y in zip(when, Y, strict=True)]
    )
    np.testing.assert_equal(find_times(table).values, [d.timestamp() for d in when])


@pytest.mark.parametrize("spelling", ["%b-%y", "%d-%b-%y", "%d %B %y %H:%M", "%d.%m.%y"])
def test_years_of_two_digits_reach_back_to_1945(spelling, read):
    when = pd.date_range("1949", periods=N, freq="2YS")
    table = read("Month,y", [f"{d:{spelling}},{y}" for d, y in zip(when, Y, strict=True)])
    np.testing.assert_equal(find_times(table).values, [d.timestamp() for d in when])


def test_the_row_names_of_r_are_no_input(read):
    table = read("rownames,u,y", [f"{i + 1},{U[i]},{Y[i]}" for i in range(N)])
    assert list(gather([table], Roles("y", None, None, None)).inputs) == ["u"]


def test_calendar_parts_that_run_backwards_are_no_series(read):
    when = pd.date_range("2023-12-20", periods=N, freq="h")[::-1]
    table = read("YY,MM,DD,hh,y", [f"{d:%Y,%m,%d,%H},{y}" for d, y in zip(when, Y, strict=True)])
    with pytest.raises(TableError, match="runs backwards"):
        even_stretches(table, find_times(table))


def test_outside_a_series_the_hour_is_still_an_input(read):
    when = pd.date_range("2023-12-20", periods=N, freq="h")
    table = read("Date,Hour,y", [f"{d:%Y-%m-%d,%H},{y}" for d, y in zip(when, Y, strict=True)])
    assert list(gather([table], Roles("y", None, None, None)).inputs) == ["Hour"]


@pytest.mark.parametrize(
    "header", ["Time,u,Time,y", "t1,u,t2,y", "time_u,u,time_y,y", "X [s],u,X [s],y"]
)
@pytest.mark.parametrize("n_slow", [N, N // 2])
def test_each_sensor_is_read_at_its_own_times(header, n_slow, read):
    rows = [f"{i},{U[i]}," + (f"{2 * i},{Y[i]}" if i < n_slow else ",") for i in range(N)]
    table = read(header, rows, held=["none"])
    values = table.numbers(["u", "y"]).set_axis(find_times(table).values)
    assert values["u"].dropna().to_dict() == dict(enumerate(U))
    assert values["y"].dropna().to_dict() == {2 * i: Y[i] for i in range(n_slow)}
    assert list(gather([table], Roles("y", None, None, None)).inputs) == ["u"]
    assert len(read(header, rows, pivot="none").columns) == 4


def test_stamps_of_one_scan_share_a_row(read):
    rows = [f"2024-01-01 00:{i:02}:00,{U[i]},2024-01-01 00:{i:02}:01,{Y[i]}" for i in range(N)]
    table = read("Timestamp,Value,Timestamp,Value", rows)
    np.testing.assert_equal(table.numbers(["Value 1", "Value 2"]).to_numpy().T, [U, Y])


@pytest.mark.parametrize(
    ("header", "pattern"),
    [
        ("time (s),u,time (ms),y", "{i},{u},{i}000,{y}"),
        ("T1,u,T2,y", "{i},{u},{i}1,{y}"),
        ("ordered,u,shipped,y", "19{i}-01-01,{u},19{i}-06-01,{y}"),
    ],
)
def test_other_pairs_of_times_keep_their_rows(header, pattern, read):
    table = read(header, [pattern.format(i=10 + i, u=U[i], y=Y[i]) for i in range(N)])
    assert (len(table), len(table.columns)) == (N, 4)


def test_own_times_in_different_units_are_refused(read):
    rows = [f"{i},{U[i]}," + (f"{i},{Y[i]}" if i < 9 else ",") for i in range(N)]
    with pytest.raises(TableError, match="units differ"):
        read("time (s),u,time (min),y", rows)
