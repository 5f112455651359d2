"""One table, saved in the ways that people save tables, always reads as the same numbers."""

import csv
import io
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest

from evoplug.tables import MAX_COLUMNS, ReadOptions, TableError, delimited, read_table, write_csv

NAMES = ["t", "débit (m³/h)", "level"]
ROWS = [[0, 1250.5, -0.25], [1, 980.25, 1.5], [2, 2000.75, -3.125], [3, 15.5, 4.5]] * 3
PLAIN = "".join(",".join(map(str, row)) + "\n" for row in [NAMES, *ROWS])
HEADER, BODY = PLAIN.split("\n", 1)
GERMAN = PLAIN.replace(",", ";").replace(".", ",")
SPELLINGS = {
    "plain": PLAIN,
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1250", "1.250").replace("2000", "2.000"),
    "thousands spaces": GERMAN.replace("1250", "1\u00a0250"),
    "thousands commas": PLAIN.replace("1250.5", '"1,250.5"'),
    "quoted decimal commas": re.sub("[^;\n]+", r'"\g<0>"', GERMAN).replace(";", ","),
    "tabs": PLAIN.replace(",", "\t"),
    "tabs and decimal commas": GERMAN.replace(";", "\t"),
    "pipes": PLAIN.replace(",", " | "),
    "aligned": "".join(f"{a:>3}{b:>15}{c:>9}\n" for a, b, c in [NAMES, *ROWS]),
    "aligned decimal commas": GERMAN.replace(";", "   "),
    "single spaces": 't "débit (m³/h)" level\n' + BODY.replace(",", " "),
    "padding": PLAIN.replace(",", " , "),
    "trailing separators": PLAIN.replace("\n", ",\n"),
    "trailing separators below the header": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "doubled cr": PLAIN.replace("\n", "\r\r\n"),
    "blank rows": PLAIN.replace("\n2,", "\n\n,,\n  \n2,"),
    "comments": '# Rig 4, run 2, "hot\n' + PLAIN.replace("\n2,", "\n# pump on, 1, 2, 3\n2,"),
    "title": "Rig 4 log,,\n,,\n" + PLAIN,
    "details": "Logger,A7\nRate,100\nDate,2024-01-31\n" + PLAIN,
    "separator line": "sep=;\n" + GERMAN,
    "group names": "Clock,Sensors,\n" + PLAIN,
    "units": HEADER + "\ns,m3/h,mm\n" + BODY,
    "numpy header": "# " + PLAIN,
    "wrapped heading": PLAIN.replace("débit (m³/h)", '"débit\n(m³/h)"'),
    "typographic minus": PLAIN.replace("-", "\u2212"),
    "accountants' negatives": PLAIN.replace("-0.25", "(0.25)").replace("-3.125", "3.125-"),
    "fortran exponents": PLAIN.replace("15.5", "1.55D+01"),
    "totals": PLAIN + "Total,12741,7.875\nEnd of report\n",
    "utf-8 mark": PLAIN.encode("utf-8-sig"),
    "utf-16": PLAIN.replace(",", "\t").encode("utf-16"),
    "utf-16, big end first": ("\ufeff" + PLAIN).encode("utf-16-be"),
    "utf-32": PLAIN.encode("utf-32"),
    "windows": GERMAN.encode("cp1252"),
}


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "log.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, ReadOptions(**options))

    return read


@pytest.fixture(params=["small", "large"])
def size(request, monkeypatch):
    """A file longer than its sampled head is read another way, so both must be tried."""
    if request.param == "large":
        monkeypatch.setattr(delimited, "HEAD_BYTES", 12)


def values(table):
    return table.numbers([column.name for column in table.columns]).to_numpy().tolist()


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_each_spelling_gives_the_same_table(spelling, read, size):
    table = read(SPELLINGS[spelling])
    assert [column.name for column in table.columns] == NAMES
    assert values(table) == ROWS


@pytest.mark.parametrize("encoding", ["cp1251", "shift_jis", "utf-16", "utf-16-be", "utf-8-sig"])
def test_a_stated_encoding_is_obeyed(encoding, read, size):
    table = read(("x,поток\n" + "1,да\n2,нет\n" * 40).encode(encoding), encoding=encoding)
    assert [column.name for column in table.columns] == ["x", "поток"]
    assert table.numbers(["x"])["x"].tolist() == [1, 2] * 40


@pytest.mark.parametrize(
    ("content", "encoding", "cause"),
    [
        (PLAIN.encode("cp1252"), "utf-8", "Line 1 is not text in --encoding utf-8"),
        (b"x,note\n" + b"1,ok\n" * 60 + b"2,\xe9\n", "utf-8", "Line 62 is not text"),
        (PLAIN.encode("utf-8-sig"), "cp1252", "mark it as utf-8, not --encoding cp1252"),
        (b"x,y\n1,2\n", "utf-16", "not text in --encoding utf-16"),
    ],
)
def test_a_stated_encoding_that_is_wrong_is_refused(content, encoding, cause, read, size):
    with pytest.raises(TableError, match=cause):
        read(content, encoding=encoding)


def test_a_late_accent_is_read_as_in_a_small_file(read, size):
    table = read(("x,y\n" + "1,2\n" * 60 + "été,3\n").encode("cp1252"))
    with pytest.raises(TableError, match="line 62 has 'été'"):
        table.numbers(["x"])


def test_a_damaged_byte_late_in_a_large_file_leaves_its_names(read, monkeypatch):
    monkeypatch.setattr(delimited, "HEAD_BYTES", 12)
    table = read("débit,note\n".encode() + b"1,ok\n" * 60 + b"2,\xff\n")
    assert table.numbers(["débit"]).shape == (61, 1)


@pytest.mark.parametrize("decimal", ".,")
def test_every_digit_of_a_number_counts(decimal, read, size, rng):
    numbers = [1.23e-17, *(rng.normal(size=200) * 10.0 ** rng.integers(-30, 15, 200))]
    rows = [f"{np.format_float_positional(x, trim='0')};{x:.17e}\n" for x in numbers]
    table = read("a;b\n" + "".join(rows).replace(".", decimal))
    assert values(table) == [[x, x] for x in numbers]


@pytest.mark.parametrize("content", [BODY, "Rig 4\n" + BODY, "# Rig: 4\n" + BODY.replace(",", " ")])
def test_columns_without_a_header_are_numbered(content, read, size):
    table = read(content)
    assert [column.name for column in table.columns] == ["1", "2", "3"]
    assert values(table) == ROWS


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x\n1,5\n2\n3,25\n", [[1.5], [2], [3.25]]),
        ("Laser run 2\n\nx y\n1 5\n2 6\n", [[1, 5], [2, 6]]),
        ("flow rate\n1.5\n\n2\n", [[1.5], [2]]),
        ('x\n1\n""\nNA\n3\n', [[1], [np.nan], [np.nan], [3]]),
        ("x\nn/a\n1\n2\n", [[np.nan], [1], [2]]),
        ("1,5\n2,6\n", [[1, 5], [2, 6]]),
        ("a,b\n1,5\n2\n3,6\n", [[1, 5], [2, np.nan], [3, 6]]),
        ("#,b\n1,#N/A\n#N/A,2\nNA,NA\n3,4\n", [[1, np.nan], [np.nan, 2], [np.nan] * 2, [3, 4]]),
        ("a,b\n,1\n,2\n3,4\n5,6\n", [[np.nan, 1], [np.nan, 2], [3, 4], [5, 6]]),
        ("on,b\nTRUE,1\nfalse,2\n", [[1, 1], [0, 2]]),
        ("m,s\n1,2\n", [[1, 2]]),
        ("TOA5,a,b\nRECORD,Batt,T\nRN,Volts,Deg C\n,Min,Avg\n1,2,3\n", [[1, 2, 3]]),
        (",,y\n1,2,3\n4,5,6\n", [[1, 2, 3], [4, 5, 6]]),
    ],
)
def test_narrow_and_gappy_tables(content, expected, read):
    np.testing.assert_equal(values(read(content)), expected)


@pytest.mark.parametrize("word", ["ERR", "inf", "1,5", "12 kg", "#DIV/0!"])
def test_a_stray_is_reported_with_its_line_and_retypes_nothing(word, read, size):
    content = '# Rig\n\nx;note;y\n1.5;"two\nlines";2\n\n' + "2.5;ok;3\n" * 40 + f"{word};ok;4\n"
    table = read(content)
    assert table.column("x").kind == "number"
    assert table.numbers(["y"]).shape == (42, 1)
    with pytest.raises(TableError, match=f"line 47 has '{word}'.*--missing"):
        table.numbers(["x"])
    assert read(content, missing=[word]).numbers(["x"])["x"].isna().sum() == 1


def test_a_word_in_most_rows_or_the_first_does_not_retype_a_column(read):
    table = read("a,b\nERR,ERR\n" + "1,ERR\n" * 9 + "2,3\n")
    assert [(c.name, len(c.strays)) for c in table.columns] == [("a", 1), ("b", 10)]


@pytest.mark.parametrize("word", ["ERR", "about 2.5", "<0.1"])
def test_a_stray_below_a_lone_heading_is_not_taken_for_the_heading(word, read):
    assert read(f"x\n{word}\n1\n2\n").column("x").strays == [0]


def test_a_numeric_flag_matches_however_it_is_written(read, size):
    table = read("a;b\n" + "-200,0;-200\n1,5;-2E2\n2,5;7\n" * 9, missing=["-200"])
    assert [table.missing(column).sum() for column in table.columns] == [9, 18]


@pytest.mark.parametrize(
    ("content", "cause", "cure"),
    [
        ("a;b\n1.234;5\n567;6\n", "'1.234' on line 2.*--decimal", {"decimal": ","}),
        ('a,b\n"1,234",5\n567,6\n', "'1,234' on line 2.*--decimal", {"decimal": "."}),
        ("t,400,410\n1234,5,6\n567,6,7\n", "Line 1 .*--header-line 1", {"header_line": 1}),
    ],
)
def test_an_ambiguous_file_is_refused_and_its_option_settles_it(content, cause, cure, read):
    with pytest.raises(TableError, match=cause):
        read(content)
    assert [row[0] for row in values(read(content, **cure))] == [1234, 567]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a,b\n" + "1,2\n" * 500 + "1,2,5\n", "Line 502 has more values"),
        ("a,b\n" + "1,5,2,5\n" * 9, "Line 2 has more values"),
        ("a  b  c\n" + "1  2  3\n" * 40 + "1     3\n", "Line 42 has fewer"),
        ("a b c\n" + "1 2 3\n" * 40 + "1   3\n", "Line 42 has fewer"),
        ("a,note\n" + "1,ok\n" * 40 + '2,"\n3,ok\n4,"\n5,ok\n', "line 42 is not closed"),
        ("a,note\n" + "1,ok\n" * 40 + '2,"oops\n3,ok\n', "line 42 is not closed"),
        ("", "empty"),
        ("a,b\n", "no rows"),
        (bytes(range(256)) * 9, "not text"),
        (b"PK\x03\x04 cut short", "not a readable .xlsx"),
        (b"PAR1\x15 cut short", "not readable Parquet"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_what_is_not_a_table_is_refused_with_the_cause(content, cause, read, size):
    with pytest.raises(TableError, match=f"log.csv: .*{cause}"):
        read(content)


def test_the_column_limit(read):
    for width in (MAX_COLUMNS + 1, 10**6):
        with pytest.raises(TableError, match=f"{width:,} columns, and the limit is 5,000"):
            read(("1," * (width - 1) + "1\n") * 2)


def test_columns_match_whatever_their_case_or_padding(read):
    table = read("De\u0301bit (m³/h) ,T,t,Level\n1,2,3,4\n")
    assert table.numbers([" DÉBIT_(m3/h)", "t", "T"]).to_numpy().tolist() == [[1, 3, 2]]
    assert table.column("d\udcc3\udca9bit (m3/h)") is table.columns[0]
    with pytest.raises(TableError, match=r"no column 'levle' or 'z'.*'Level'"):
        table.numbers(["levle", "z"])
    with pytest.raises(TableError, match="2 columns that could be 'a'"):
        read("a,a,b\n1,2,3\n").numbers(["a"])


def test_a_workbook_is_read_from_its_one_sheet_of_data(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "log.xlsx"
    book.active.append(["Notes from", 2024])
    sheet = book.create_sheet("Run 1")
    for row in [["Rig 4"], [], NAMES, [0, "1250,5", -0.25], *ROWS[1:]]:
        sheet.append([None, *row])
    book.save(path)
    table = read_table(path)
    assert (values(table), table.lines[0]) == (ROWS, 4)
    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(TableError, match=r"'Run 1'.*--sheet"):
        read_table(path)
    assert values(read_table(path, ReadOptions(sheet="run 1"))) == ROWS


def test_parquet_keeps_its_types_and_gaps(tmp_path):
    frame = pd.DataFrame(
        {"a": pd.array([1, None], "Int64"), "b": np.float32([-999.9, 2]), "on": [True, None]},
        index=pd.date_range("2024-01-31", periods=2, name="when", tz="Europe/Paris"),
    )
    frame.to_parquet(tmp_path / "log")
    table = read_table(tmp_path / "log", ReadOptions(missing=["-999.9"]))
    expected = [[1, np.nan, 1], [np.nan, 2, np.nan]]
    np.testing.assert_equal(table.numbers(["a", "b", "on"]).to_numpy(), expected)
    assert table.column("when").kind == "date"


def test_whole_numbers_are_written_in_full():
    stream = io.BytesIO()
    write_csv([("t", [1.7e12, np.nan]), ("x", [0.5, np.inf])], stream)
    assert stream.getvalue() == b"t,x\n1700000000000.0,0.5\n,inf\n"


def test_written_text_stays_text_and_numbers_keep_every_bit(read):
    stream, numbers = io.BytesIO(), [-0.1 - 0.2, np.nan, 1e-300]
    write_csv([("=1+1", numbers), ('<b>, "x"', ["@SUM(A1)", "-1.5", " +A1"])], stream)
    rows = list(csv.reader(stream.getvalue().decode().splitlines()))
    assert rows[0] == ["'=1+1", '<b>, "x"']
    assert [row[1] for row in rows[1:]] == ["'@SUM(A1)", "-1.5", "' +A1"]
    np.testing.assert_equal(read(stream.getvalue()).numbers(["=1+1"]).to_numpy()[:, 0], numbers)
