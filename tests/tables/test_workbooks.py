"""What only workbooks and Parquet can hold."""

from datetime import time, timedelta
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pytest

from evoplug.tables import ReadOptions, TableError, find_times, read_table


@pytest.fixture
def read(tmp_path):
    def read(sheets, hidden=(), **options):
        book = openpyxl.Workbook()
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            sheet.sheet_state = "hidden" if title in hidden else "visible"
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "log.xlsx")
        return read_table(tmp_path / "log.xlsx", ReadOptions(**options))

    return read


def test_hidden_sheets_and_settings_are_no_candidates(read):
    sheets = {
        "lookup": [["code", "factor"], *([n, 2 * n] for n in range(9))],
        "setup": [[f"gain {n}", n] for n in range(9)],
        "run": [["u", "y"], *([n, 0.5] for n in range(6))],
    }
    table = read(sheets, hidden=["lookup"])
    assert (len(table), "hidden: 'lookup'" in " ".join(table.notes)) == (6, True)
    assert len(read(sheets, hidden=["lookup"], sheet="lookup")) == 9


def test_durations_run_past_a_day(read):
    rows = [[time(18), 1], *([timedelta(hours=18 * n), n] for n in range(2, 9))]
    times = find_times(read({"run": [["elapsed", "y"], *rows]}))
    assert times.values.tolist() == [18 * 3600 * n for n in range(1, 9)]


def test_a_formula_with_no_stored_value_is_not_a_gap(read):
    table = read({"run": [["u", "y"], *([n, f"=2*A{n + 2}"] for n in range(6)), ["Total", "=1"]]})
    assert table.numbers(["u"]).shape == (6, 1)
    with pytest.raises(TableError, match=r"'y' has a formula with no stored value on line 2.*save"):
        table.numbers(["y"])


def test_a_flag_is_found_among_parquet_decimals(tmp_path):
    pd.DataFrame({"x": [Decimal("0.3"), Decimal("-999.9"), None]}).to_parquet(tmp_path / "log")
    table = read_table(tmp_path / "log", ReadOptions(missing=["-999.9"]))
    np.testing.assert_equal(table.column("x").values, [0.3, np.nan, np.nan])


def test_a_cell_merged_down_counts_in_each_row_of_data(tmp_path):
    book = openpyxl.Workbook()
    sheet = book.active
    for row in [["batch", "u", "y"], [None, "V", "mm"], *(["ab"[n // 4], n, n] for n in range(8))]:
        sheet.append(row)
    for cells in ("A1:A2", "A3:A6", "A7:A10"):
        sheet.merge_cells(cells)
    book.save(tmp_path / "merged.xlsx")
    assert read_table(tmp_path / "merged.xlsx").text("batch").tolist() == list("aaaabbbb")
