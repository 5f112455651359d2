"""Tables as people save them: delimited text, Excel and Parquet."""

from evoplug.tables.options import MAX_COLUMNS, ReadOptions, TableError
from evoplug.tables.reading import read_table
from evoplug.tables.sampling import Stretches, even_stretches
from evoplug.tables.table import Column, Table
from evoplug.tables.times import Times, find_times
from evoplug.tables.writing import write_csv

__all__ = [
    "MAX_COLUMNS",
    "Column",
    "ReadOptions",
    "Stretches",
    "Table",
    "TableError",
    "Times",
    "even_stretches",
    "find_times",
    "read_table",
    "write_csv",
]
