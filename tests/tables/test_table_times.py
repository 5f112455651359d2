"""Time columns are found and read, and no break in them goes unnoticed."""

import numpy as np
import pandas as pd
import pytest

from evoplug.series.indexes import stretch_openings
from evoplug.tables import ReadOptions, TableError, even_stretches, find_times, read_table

HOURS = pd.date_range("2024-01-30 09:00", periods=60, freq="7h")
AUTUMN = pd.date_range("2024-10-26 20:00", periods=40, freq="30min", tz="Europe/Paris")


@pytest.fixture
def read(tmp_path):
    def read(times, name="time", **options):
        path = tmp_path / "log.csv"
        path.write_text("".join(f"{time};2.5\n" for time in [*times]).join([f"{name};y\n", ""]))
        return read_table(path, ReadOptions(**options))

    return read


def lengths(table):
    return [rows.stop - rows.start for rows in even_stretches(table, find_times(table)).rows]


@pytest.mark.parametrize(
    "pattern",
    [
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y/%m/%d %H:%M:%S,000",
        "%d/%m/%Y %H:%M",
        "%m/%d/%y %I:%M %p",
        "%d.%m.%Y %H:%M:%S",
        "%d-%b-%Y %H:%M",
        "%B %d, %Y %H:%M",
        "%d/%m/%Y;%H:%M",
        "%d/%m/%Y;%H.%M.%S",
    ],
)
def test_each_spelling_gives_the_same_times(pattern, read):
    table = read(HOURS.strftime(pattern), name="Date;Clock" if ";" in pattern else "when")
    assert find_times(table).values.tolist() == [moment.timestamp() for moment in HOURS]


def test_dates_that_fit_both_orders_need_the_option(read):
    dates = ["01/01/2024", "01/02/2024", "01/03/2024"]
    with pytest.raises(TableError, match=r"'01/02/2024' on line 3.*--date-order"):
        lengths(read(dates))
    assert np.diff(find_times(read(dates, date_order="dmy")).values)[0] == 31 * 86_400


MONTHS = pd.date_range("2023-01-01", periods=30, freq="MS")
WORKDAYS = pd.bdate_range("2024-03-18", periods=30)


@pytest.mark.parametrize(
    ("times", "name", "expected"),
    [
        (range(1700, 1730), "Year", [30]),
        ([0, 1, 2, 3, 5, 6, 7, 8], "Time (s)", [4, 4]),
        ([0, 1, 2, 3, 4, "", 6, 7, 8, 9], "time", [5, 1, 4]),
        (np.arange(40) + np.random.default_rng(0).uniform(-0.15, 0.15, 40), "t", [40]),
        ((np.arange(40) / 4).round(1), "time_s", [40]),
        (MONTHS.strftime("%Y-%m-%d"), "when", [30]),
        (MONTHS.strftime("%b-%y"), "when", [30]),
        (MONTHS.strftime("%m/%Y"), "when", [30]),
        (MONTHS.strftime("%Y%m"), "month", [30]),
        (MONTHS.delete(10).strftime("%Y-%m"), "when", [10, 19]),
        (pd.date_range("2024-01-20", periods=30).strftime("%Y%m%d"), "date", [30]),
        (pd.date_range("2024-03-20", periods=30, tz="Europe/Paris"), "when", [30]),
        (WORKDAYS, "when", [30]),
        (WORKDAYS.delete(12), "when", [12, 17]),
        (WORKDAYS.delete(10).tz_localize("Europe/Paris"), "when", [10, 19]),
        ([*WORKDAYS[:12], "", *WORKDAYS[13:]], "when", [12, 1, 17]),
        (pd.date_range("2024-03-18", periods=30).delete([5, 6]), "when", [5, 23]),
        (AUTUMN, "when", [40]),
        (AUTUMN.tz_localize(None), "when", [14, 26]),
        (pd.date_range("2024-01-01 23:00", periods=9, freq="20min").time, "when", [9]),
    ],
)
def test_a_series_is_cut_only_where_it_breaks(times, name, expected, read):
    assert lengths(read(times, name)) == expected


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        ([0, 0, 1, 1, 2, 2], "repeats from '0' on line 2 to '0' on line 3"),
        ([0, 1, 2, "", 1, 2], "runs backwards from '2' on line 4 to '1' on line 6"),
        (HOURS[::-1], "runs backwards"),
        (AUTUMN.tz_localize(None) + pd.Timedelta(days=2), "runs backwards"),
        ([*HOURS[:5], "2024-02-31 00:00:00", *HOURS[6:]], "line 7 is not a time"),
        ([*HOURS[:5], "now", *HOURS[6:]], "line 7 is not a time"),
    ],
)
def test_disorder_is_refused_with_its_line(times, cause, read):
    with pytest.raises(TableError, match=cause):
        lengths(read(times))


@pytest.mark.parametrize("name", ["T", "T (°C)", "times", "age"])
def test_other_quantities_are_not_taken_for_the_time(name, read):
    assert find_times(read([20.5, 21.5, 20.25, 22.5], name)) is None


@pytest.mark.parametrize("text", ["y\n1\n2\n\n4\n5\n6\n", "u,y\n0,1\n1,2\n,\n1,4\n0,5\n1,6\n"])
def test_without_times_a_blank_row_is_a_gap(text, tmp_path):
    (tmp_path / "y.csv").write_text(text)
    assert lengths(read_table(tmp_path / "y.csv")) == [2, 3]


@pytest.mark.parametrize("dates", [WORKDAYS.tz_localize("Europe/Paris"), AUTUMN])
def test_an_index_whose_written_offsets_change_is_cut_as_a_table_is(dates, read):
    written = dates.delete(20).astype(str)
    assert np.flatnonzero(stretch_openings(written, len(written))).tolist() == [0, 20]
    assert lengths(read(written)) == [20, len(written) - 20]
