"""The command line's start-up, and a whole default fit."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

SUNSPOTS = Path(__file__).parents[1] / "evoplug" / "data" / "sunspots.csv"


def compare(
    label: str,
    ours: Callable[[], object],
    theirs: Callable[[], object],
    runs: int,
    clock: Callable[[], float] = time.perf_counter,
) -> None:
    """Print median times, taking the two in turn after one run of each to warm up."""
    seconds: tuple[list[float], list[float]] = [], []
    for _ in range(runs + 1):
        for record, call in zip(seconds, (ours, theirs), strict=True):
            began = clock()
            call()
            record.append(clock() - began)
    mine, other = (statistics.median(record[1:]) for record in seconds)
    print(f"{label}: {mine:.3f} s against {other:.3f} s, ratio {mine / other:.2f}")


def python(*arguments: str) -> None:
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=7)
    options = parser.parse_args()

    ours, theirs = partial(python, "-m", "evoplug", "--help"), partial(python, "-c", "import numpy")
    compare("--help against import numpy", ours, theirs, options.runs)

    fit = partial(python, "-m", "evoplug", "fit", str(SUNSPOTS), "--target", "sunspots")
    with tempfile.TemporaryDirectory() as folder:
        reported = partial(fit, "--report", str(Path(folder, "report.html")))
        compare("fit on sunspots with a report, against the default", reported, fit, options.runs)


if __name__ == "__main__":
    main()
