"""A row for each sensor and time becomes a column for each sensor."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evoplug.tables import ReadOptions, TableError, long_format, options, read_table

WHEN = pd.date_range("2024-03-14", periods=40, freq="10min")
WIDE = pd.DataFrame(
    {"flow": np.sin(np.arange(40) / 9).round(3), "level": np.arange(40) // 2 / 2}, WHEN
)
LONG = WIDE.rename_axis("time").reset_index().melt("time", var_name="tag")


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("long") / "log.csv"

    def read(frame, wanted=(), above="", **stated):
        path.write_text(above + frame.to_csv(index=False))
        return read_table(path, ReadOptions(**stated), wanted)

    return read


def sensor(name, minutes, values):
    times = WHEN[0] + pd.to_timedelta(minutes, "min")
    return pd.DataFrame({"time": times, "tag": name, "value": values})


@settings(max_examples=8, deadline=None)
@given(st.permutations(range(len(LONG))))
def test_the_order_of_the_rows_does_not_matter(read, order):
    table = read(LONG.iloc[order])
    np.testing.assert_equal(table.numbers(list(WIDE)).to_numpy(), WIDE.to_numpy())


def test_annotations_and_constant_columns_are_passed_over(read):
    frame = pd.DataFrame(
        {"": "", "result": "", "table": LONG.tag.factorize()[0], "_start": WHEN[0],
         "_time": LONG.time, "_value": LONG.value, "_field": LONG.tag, "_measurement": "rig"}
    )  # fmt: skip
    above = (
        "#group,false,false,true,false,false,true,true\n"
        "#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,double,string,string\n"
        "#default,_result,,,,,,\n"
    )
    assert [c.name for c in read(frame, above=above).columns] == ["_time", "flow", "level"]


def test_the_names_that_are_wanted_decide(read):
    panel = LONG.set_axis(["Zeit", "Ort", "Menge"], axis=1)
    assert len(read(panel)) == len(read(LONG, ["value"])) == len(read(LONG, pivot="none")) == 80
    assert len(read(panel, ["Flow"])) == len(read(panel, pivot="Ort")) == 40
    assert len(read(LONG.assign(price=np.arange(80) % 7))) == 80


def test_sites_and_several_values_become_part_of_the_names(read):
    sites = pd.concat([LONG.assign(host="a"), LONG.assign(host="b", value=LONG.value + 1)])
    np.testing.assert_allclose(read(sites).column("level b").values, WIDE.level + 1)
    devices = LONG.rename(columns={"value": "low"}).assign(high=LONG.value + 1)
    np.testing.assert_allclose(
        read(devices, ["flow high"]).column("flow high").values, WIDE.flow + 1
    )


def test_only_a_sensor_that_is_logged_on_change_is_held(read):
    valve = sensor("valve", [10, 30, 150, 160, 300], [5, 80, "unavailable", 20, 60])
    heater = sensor("heater", [0, 200, 230], ["on", "off", "on"])
    slow = sensor("air", np.arange(0, 400, 30), np.arange(14) ** 1.5)
    frame = pd.concat([LONG.drop(index=range(20, 30)), valve, heater, slow])
    table = read(frame)
    assert [column.name for column in table.columns if column.is_held] == ["valve", "heater"]
    expected = np.repeat([np.nan, 5, 80, np.nan, 20, 60], [1, 2, 12, 1, 14, 10])
    np.testing.assert_equal(table.column("valve").values, expected)
    assert table.text("heater").tolist() == ["on"] * 20 + ["off"] * 3 + ["on"] * 17
    assert table.numbers(["flow", "air"]).count().tolist() == [30, 14]
    assert [c.name for c in read(frame, held=["AIR"]).columns if c.is_held] == ["air"]
    with pytest.raises(TableError, match=r"--held names 'vale'.*'valve'"):
        read(frame, held=["vale"])


def test_readings_of_one_scan_share_a_row(read):
    table = read(LONG.assign(time=LONG.time + pd.to_timedelta(np.arange(80) % 7, "s")))
    np.testing.assert_equal(table.numbers(list(WIDE)).to_numpy(), WIDE.to_numpy())


def test_bad_readings_are_gaps_and_a_stray_keeps_its_line(read):
    frame = LONG.astype({"value": object}).assign(Quality="Good")
    frame.loc[3, "Quality"] = "Bad"
    frame.loc[45, "value"] = "Comm Fail"
    table = read(frame)
    assert np.flatnonzero(table.missing(table.column("flow"))).tolist() == [3]
    with pytest.raises(TableError, match="line 47 has 'Comm Fail'"):
        table.numbers(["level"])


def test_two_values_at_each_time_are_refused(read):
    with pytest.raises(TableError, match="'flow' has two values at one time, on lines 2, 82"):
        read(pd.concat([LONG, LONG.assign(value=9)]), ["flow"])


def test_the_limits(read, monkeypatch):
    monkeypatch.setattr(options, "MAX_CELLS", 79)
    with pytest.raises(TableError, match="80 cells, and the limit is 79"):
        read(LONG)
    count = long_format.MAX_SENSORS + 1
    with pytest.raises(TableError, match="1,001 sensors, and the limit is 1,000"):
        read(sensor([f"s{n}" for n in range(count)] * 2, np.repeat([0, 1], count), 1.5))


def test_a_sensor_is_known_whatever_its_case(read):
    table = read(LONG.assign(tag=["FLOW", *LONG.tag[1:]]))
    np.testing.assert_equal(table.column("flow").values, WIDE.flow.to_numpy())
    assert table.columns[1].name == "flow"
