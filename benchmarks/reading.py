"""The CPU time to read a large clean file, against pandas.read_csv."""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from command_line import compare
from evoplug.tables import read_table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=7)
    options = parser.parse_args()

    rng = np.random.default_rng(0)
    numbers = pd.DataFrame(rng.normal(size=(options.rows, 10)).round(6), columns=list("abcdefghij"))
    dates = pd.date_range("2024-01-01", periods=options.rows, freq="s")
    files = {
        "commas": (numbers, {}),
        "semicolons and decimal commas": (numbers, {"sep": ";", "decimal": ","}),
        "a column of dates": (numbers.assign(a=dates), {}),
        "a column of words": (numbers.assign(b=rng.choice(["on", "off"], options.rows)), {}),
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, (frame, dialect) in files.items():
            frame.to_csv(path, index=False, **dialect)
            ours, theirs = partial(read_table, path), partial(pd.read_csv, path, **dialect)
            label = f"{options.rows:,} x 10, {name}, against read_csv"
            compare(label, ours, theirs, options.runs, time.process_time)


if __name__ == "__main__":
    main()
