"""One recording, laid out as instruments and dashboards lay it out, reads as the same numbers."""

# ruff: noqa: E501

import numpy as np
import pandas as pd
import pytest

from evoplug.tables import ReadOptions, TableError, delimited, find_times, read_table

N = 30
U = np.random.default_rng(0).uniform(1, 9, N).round(2)
Y = np.random.default_rng(1).normal(20, 9, N).round(2)
WHEN = pd.date_range("2024-03-14 22:00", periods=N, freq="10min")


def body(pattern, rows=range(N), when=WHEN):
    """`pattern` for each row, with its number i, seconds s, date d and readings u and y."""
    return "".join(pattern.format(i=i, s=600 * i, d=when[i], u=U[i], y=Y[i]) + "\n" for i in rows)


def commas(text):
    return text.replace(".", ",")


SEGMENT = (
    "\t\nChannels\t2\t\t\nSamples\t15\t15\t\nDate\t2024/03/14\t2024/03/14\t\n"
    "Y_Unit_Label\tVolts\tVolts\t\nX0\t0.0E+0\t0.0E+0\t\nDelta_X\t600\t600\t\n"
    "***End_of_Header***\t\t\t\nX_Value\tu\ty\tComment\n"
)
SETTINGS = "".join(f"Setting_{n},{n}.5\n" for n in range(700))
FIRST, REST = range(12), range(12, N)
# The text, the names of u and y, and the step of the time, if it has one.
LAYOUTS = {
    "segments": (
        "Measurement\t\nVersion\t2\n" + SEGMENT + body("{s}\t{u}\t{y}", FIRST)
        + SEGMENT + body("{s}\t{u}\t{y}", REST), "u", "y", 600),
    "empty first column": (SEGMENT + body("\t{u}\t{y}"), "u", "y", None),
    "segments with an empty first column": (
        SEGMENT + body("\t{u}\t{y}", FIRST) + SEGMENT + body("\t{u}\t{y}", REST), "u", "y", None),
    "settings in the units' row": (
        "X,CH1,CH2,Start,Increment,\nSequence,Volt,Volt,-2e-3,2e-5,\n" + body("{i},{u},{y},"),
        "CH1", "CH2", 1),
    "settings beside the data": (
        body("Record Length,30,,{s},{u},{y},", [0]) + body("Source,CH1,,{s},{u},{y},", [1])
        + body(",,,{s},{u},{y},", range(2, N)), "4", "5", 600),
    "a sentence above aligned names": (
        "Values that were estimated are marked with a star\n  t  mm  y\n  degC  mm\n"
        + body("  {s}  {u}  {y}").replace("  ", " "), "mm", "y", 600),
    "numbered channels": ("x-axis,1,2\nsecond,Volt,Volt\n" + body("{s},+{u}E+00,{y}"), "1", "2", 600),
    "bracketed units": ("Time,A,B\n(ms),(V),(mV)\n\n" + body("{s},{u},{y}"), "A", "B", 600),
    "unknown units": ("Zeit;u;y\nSek.;Umdr.;Grad\n" + commas(body("{s};{u};{y}")), "u", "y", 600),
    "more settings than data": (SETTINGS + "t,u,y\n" + body("{s},{u},{y}"), "u", "y", 600),
    "settings with another separator": (
        "".join(f"Range {n}: 1.5; 2.5; 3\n" for n in range(60)) + "\ntime/s\tu\ty\t\n"
        + body("{s}\t{u}\t{y}"), "u", "y", 600),
    "four rows of headings": (
        '"TOA5","Site","CR","1","Std.1","CPU:a","1","Ten"\n"TIMESTAMP","RECORD","u","y"\n'
        '"TS","RN","meters/second","unitless"\n"","","WVc","Avg"\n' + body('"{d}",{i},{u},{y}'),
        "u", "y", 600),
    "columns of events": (
        '"Plot Title: 7"\n"#","Date Time, GMT-05:00","Temp, °C","RH, %","Stopped","End"\n'
        + body("{i},{d:%m/%d/%y %I:%M:%S %p},{u},{y}", range(N - 1))
        + body("{i},{d:%m/%d/%y %I:%M:%S %p},{u},{y},Logged,Logged", [N - 1]),
        "Temp, °C", "RH, %", 600),
    "durations with no heading": (
        '"","u (V)","y (C)"\n' + "".join(f'"{9 * i}:00:00","{U[i]}","{Y[i]}"\n' for i in range(N)),
        "u (V)", "y (C)", 9 * 3600),
    "a table of channels": (
        "Name:,Run 1\nTotal Channels:,3\nChannel,Name,Function,Range,Gain,Offset\n"
        + "".join(f"10{n},,DC Voltage,Auto,1,0\n" for n in range(3))
        + "Scan  Control:,Start Action:,Immediately\nScan,Time,101 (V),Alarm 101,102 (C),Alarm 102\n"
        + body("{i},{d:%m/%d/%Y %H:%M:%S}:125,{u},0,{y},0"), "101 (V)", "102 (C)", 600),
    "an indented curve": (
        "EXPLAIN\nTAG\tCV\nVINIT\tPOTEN\t0.5\tF\tInitial E\nCURVE1\tTABLE\n\tPt\tT\tVf\tIm\tOver\n"
        "\t#\ts\tV vs. Ref.\tA\tbits\n" + body("\t{i}\t{s}\t{u}\t{y}\t..a..", FIRST)
        + "CURVE2\tTABLE\n\tPt\tT\tVf\tIm\tOver\n\t#\ts\tV vs. Ref.\tA\tbits\n"
        + body("\t{i}\t{s}\t{u}\t{y}\t..a..", REST), "Vf", "Im", 600),
    "marked header": (
        "#FORMAT:   ;5\n#MASS /mg: ;10.5\n\n##u/°C;Time/min;y/%\n" + body("{u};{s};{y}"),
        "u/°C", "y/%", 600),
    "names only in the settings": (
        "Sig1\tTime (min)\nSig2\tu\nSig3\ty\nKcell\t1.05\nStartOfData\n" + body("{s}\t{u}\t{y}"),
        "2", "3", 600),
    "results above the data": (
        'Results Table 1\n,Modulus,Peak\n,(MPa),(N)\n"1","210.5","55.1"\n\n'
        "Time,Extension,Load\n(s),(mm),(N)\n" + body('"{s}","{u}","{y}"'), "Extension", "Load", 600),
    "names that need their group": (
        ",In,,Out,\nTest time [s],T,p,T,p\n" + body("{s},{u},1,{y},2"), "In T", "Out T", 600),
    "a column is added": (
        "Date,Time,Site,u,y\n" + body("{d:%d/%m/%Y,%H:%M},Pond,{u},{y}", FIRST)
        + "\n,,MEAN:,1.5,2.5,3\n,,SERIAL:,10A,11A,12A\nDate,Time,Site,pH,y,u\n"
        + body("{d:%d/%m/%Y,%H:%M},Pond,7,{y},{u}", REST), "u", "y", 600),
    "joined files": ("u,y\n" + body("{u},{y}", [0]) + "u,y\n" + body("{u},{y}", range(1, N)), "u", "y", None),
    "pages": (
        "Page 1\nt  u  y\n-  -  -\n" + body("{s}  {u}  {y}", FIRST) + "\fPage 2\nt  u  y\n-  -  -\n"
        + body("{s}  {u}  {y}", REST), "u", "y", 600),
    "remarks among the rows": (
        "when,u,y\n" + body("{d},{u},{y}", FIRST) + "Pump restarted\n" + body("{d},{u},{y}", REST),
        "u", "y", 600),
    "summaries above and below": (
        "when,u,y\nMax,9,40\nMin,1,2\n" + body("{d},{u},{y}") + "\nAverage,5,20\nRows,30\n"
        + "Note, on the source, and the method, at length\n" * 20, "u", "y", 600),
    "units in the cells": ('"Time","u","y"\n' + body("{d},{u}%,{y} °C"), "u", "y", 600),
    "nothing but quantities": ("u;y\n" + commas(body("{u} €;{y}m³/h")), "u", "y", None),
    "currency": ("u,y\n" + body("${u},EUR {y}"), "u", "y", None),
    "heights as names": ("when,10m,20m\n" + body("{d},{u},{y}"), "10m", "20m", 600),
    "constant dates first": (
        "start,stamp,u,y\n" + body("2024-01-01T00:00:00Z,{d:%Y-%m-%dT%H:%M:%SZ},{u},{y}"), "u", "y", 600),
    "a constant date and a run time": (
        "Date,Run time (s),u,y\n" + body("2024-01-01,{s},{u},{y}"), "u", "y", 600),
    "coarse stamps": ("Date,u,y,Elapsed\n" + body("{d:%Y-%m-%d},{u},{y},{s}"), "u", "y", 600),
    "milliseconds apart": (
        "Date,Time,Millitm,u,y\n"
        + "".join(f"2024-01-01,10:00:{i // 4:02},{i % 4 * 250},{U[i]},{Y[i]}\n" for i in range(N)),
        "u", "y", 0.25),
    "a place above the data": (
        "latitude,longitude,elevation,zone\n52.5,13.4,38,GMT\n\ntime,u,y\n"
        + body("{d:%Y-%m-%dT%H:%M},{u},{y}"), "u", "y", 600),
    "commented names and units": (
        "#YY  MM DD hh mm u y\n#yr  mo dy hr mn m/s degC\n" + body("{d:%Y %m %d %H %M} {u} {y}"),
        "u", "y", 600),
    "names in a comment, then a blank one": (
        "# Source: a service\n# STN,   u,   y\n#\n" + body("  260,{u:>6},{y:>6}"), "u", "y", None),
    "compact dates": ("ID;MESS_DATUM;u;y;eor\n" + body("  44;{d:%Y%m%d%H%M};{u};{y};eor"), "u", "y", 600),
    "a legend below": (
        "Latitude (deg):\t45.0\nSlope: 30 deg.\n\ntime,u,y\n" + body("{d:%Y%m%d:%H%M},{u},{y}")
        + "\nu: Irradiance (W/m2)\ny: Air, at 2 m (degree Celsius)\n\n(c) A service, 2001-2024\n",
        "u", "y", 600),
    "formats below the names": (
        "# A survey\nagency\tsite\tdatetime\tu\ty\n5s\t15s\t20d\t14n\t10n\n"
        + body("GS\t0164\t{d:%Y-%m-%d %H:%M}\t{u}\t{y}"), "u", "y", 600),
    "a series and its details": (
        '"Title","u","y"\n"Code","ABMI","YBHA"\n"Unit","m","m"\n"Release date","15-02-2024","15-02-2024"\n'
        '"Notes",,\n' + body('"{d:%Y} Q{d.quarter}","{u}","{y}"', when=pd.date_range("1990", periods=N, freq="QS")),
        "ABMI", "YBHA", 91.3 * 86_400),
    "serial dates": (
        "Date,u,y\n" + "".join(f"{45365 + i / 144:.8f},{U[i]},{Y[i]}\n" for i in range(N)), "u", "y", 600),
}  # fmt: skip


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "log").write_bytes(content.encode())
        return read_table(tmp_path / "log", ReadOptions(**options))

    return read


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_same_recording(layout, read):
    text, u, y, step = LAYOUTS[layout]
    table = read(text)
    np.testing.assert_equal(table.numbers([u, y]).to_numpy().T, [U, Y])
    times = find_times(table, unlike=[y])
    if step is None:
        assert times is None
    else:
        np.testing.assert_allclose(np.diff(times.values), step, rtol=0.02)


@pytest.mark.parametrize(
    "layout", ["joined files", "a column is added", "summaries above and below"]
)
def test_a_large_file_is_laid_out_as_a_small_one(layout, read, monkeypatch):
    text, u, y, _ = LAYOUTS[layout]
    monkeypatch.setattr(delimited, "HEAD_BYTES", 12)
    monkeypatch.setattr(delimited, "_LINES_FOR_LAYOUT", 10)
    np.testing.assert_equal(read(text).numbers([u, y]).to_numpy().T, [U, Y])


def test_a_column_that_one_block_lacks_has_gaps_there(read):
    table = read(LAYOUTS["a column is added"][0])
    assert table.missing(table.column("pH")).tolist() == [True] * 12 + [False] * 18
    assert "header comes again on line 17" in " ".join(table.notes)


@pytest.mark.parametrize("first", ["a,b\n", ""])
def test_two_tables_are_refused_until_one_is_chosen(first, read):
    text = first + body("{u},{y}", FIRST) + "\nt,c,d\n" + body("{s},{u},{y}", REST)
    with pytest.raises(TableError, match=r"more than one table.*--header-line"):
        read(text)
    assert len(read(text, header_line=14 + bool(first))) == len(REST)
    if first:
        assert len(read(text, header_line=1)) == len(FIRST)


@pytest.mark.parametrize(
    ("last", "n_rows"),
    [
        ("Max,25,170", 4),
        ("Min,41,160", 4),
        ("Max,41,182", 3),
        ("Min,30,165\nMax,41,182", 3),
        ("Total,106,517", 3),
        ("Eve,,", 4),
    ],
)
def test_max_is_a_name_unless_its_numbers_are_the_greatest(last, n_rows, read):
    assert len(read(f"name,age,height\nAnn,30,165\nBob,41,170\nCy,35,182\n{last}\n")) == n_rows


@pytest.mark.parametrize("row", [0, 15, N - 1])
@pytest.mark.parametrize("cells", ["{d},Bad,I/O Timeout", "{d},,", "oops,{u},{y}", "ERR,ERR,ERR"])
def test_a_damaged_row_is_still_a_row(cells, row, read):
    lines = body("{d},{u},{y}").splitlines(keepends=True)
    lines[row] = body(cells, [row])
    table = read("when,u,y\n" + "".join(lines))
    assert ([column.name for column in table.columns], len(table)) == (["when", "u", "y"], N)


def test_prefixes_are_brought_to_one_unit_and_another_unit_is_a_stray(read):
    table = read('p,cost\n980 W,-$5.50\n1.25 kW,"$1,200"\n500 mW,($3)\n,$0\n')
    expected = [[980, -5.5], [1250, 1200], [0.5, -3], [np.nan, 0]]
    np.testing.assert_equal(table.numbers(["p", "cost"]).to_numpy(), expected)
    assert "'p' in W, 'cost' in $" in " ".join(table.notes)
    with pytest.raises(TableError, match="numbers in °C, but line 32 has '70 °F'"):
        read("u,y\n" + body("{u},{y} °C") + "1,70 °F\n").numbers(["y"])


@pytest.mark.parametrize(
    "levels", ["1A 2A 3B", "1st 2nd 3rd", "S1 S2 S3", "None low high", "4x 5x 6x"]
)
def test_labels_stay_text(levels, read):
    table = read("x,kind\n" + "".join(f"1.5, {level}\n" for level in [*levels.split(), "NA"]) * 9)
    assert table.column("kind").kind == "text"
    assert table.text("kind").fillna("?").tolist() == [*levels.split(), "?"] * 9


@pytest.mark.parametrize(
    ("written", "moment"),
    [
        ("2020M03", "2020-03-01"),
        ("2020 MAR", "2020-03-01"),
        ("Q2 2020", "2020-04-01"),
        ("2020-W02", "2020-01-06"),
        ("14MAR2020", "2020-03-14"),
        ("14/Oct/2020 10:20:30", "2020-10-14 10:20:30"),
        ("Sat Mar 14 10:20:30 CET 2020", "2020-03-14 10:20:30"),
        ("Sat 14/03/2020 10:20 p.m.", "2020-03-14 22:20"),
        ("2020-03-14 10:20:30 EDT", "2020-03-14 10:20:30"),
        ("2020-03-14 10:20:30 GMT+01:00", "2020-03-14 09:20:30"),
        ("2020-03-14_10-20-30", "2020-03-14 10:20:30"),
        ("20200314T1020", "2020-03-14 10:20"),
        ("14.03.2020 24:00", "2020-03-15"),
        ("1 day, 2:00:00", "1970-01-02 02:00"),
        ("0 days 02:00:00.5", "1970-01-01 02:00:00.5"),
        ("1.02:00:00", "1970-01-02 02:00"),
        ("12:34.5", "1970-01-01 00:12:34.5"),
    ],
)
def test_more_spellings_of_a_time(written, moment, read):
    times = find_times(read(f"when;y\n{written};1.5\n"))
    assert times.values.tolist() == [pd.Timestamp(moment).timestamp()]


def test_a_heading_may_give_the_order_of_a_date(read):
    times = find_times(read("Date (MM/DD/YYYY),y\n01/02/2024,1\n01/03/2024,2\n"))
    assert np.diff(times.values).tolist() == [86_400]


def test_seconds_of_the_day_are_not_serial_dates(read):
    table = read("time,y\n" + "".join(f"{45000 + i / 2},1\n" for i in range(N)))
    assert table.column("time").kind == "number"


def test_rows_that_are_all_named_like_totals_are_data(read):
    assert len(read("statistic,x\n" + "Min,1\nMean,2\nMax,3\n" * 4)) == 12
