"""Times every feature through each interface, beside the fastest peer, as a Markdown table.

It needs Linux, and the peers: pip install ".[peers]".
"""

import argparse
import os
import re
import warnings

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ[variable] = "1"

from features import commands, densities, engine, series, trees  # noqa: E402
from features.measuring import Cost, Row, measure  # noqa: E402

PEER_SECONDS, PEER_FACTOR = 4.0, 1.5  # A peer is stopped once it is past both.
LEAST_MEGABYTES = 5  # Growth from less is only the allocator's.
HEADER = "Feature", "Input", "Time", "MB", "Growth", "Fastest peer", "Time", "MB", "Speed"
UNITS = (1, "s"), (1e3, "ms"), (1e6, "µs")
INTERFACES = {
    "Neural trees": trees,
    "Mixtures": densities,
    "Narx": series,
    "The engine": engine,
    "The command line": commands,
}


def duration(cost: Cost) -> str:
    scale, unit = next(pair for pair in UNITS if cost.seconds * pair[0] >= 1 or pair is UNITS[-1])
    score = "" if cost.score is None else f" ({cost.score:.3g})".replace("nan", "diverged")
    return f"{'over ' * (cost.megabytes is None)}{figure(cost.seconds * scale)} {unit}{score}"


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 9.95 else f"{value:#.2g}"


def memory(cost: Cost) -> str:
    return "" if cost.megabytes is None else f"{cost.megabytes:,.0f}"


def growth(cost: Cost, smaller: Cost | None) -> str:
    """Of time and memory, since a tenth of the rows."""
    if smaller is None:
        return ""
    ratios = [cost.seconds / smaller.seconds]
    if smaller.megabytes >= LEAST_MEGABYTES:
        ratios.append(cost.megabytes / smaller.megabytes)
    return ", ".join(f"**{figure(r)}**" if r > 12 else figure(r) for r in ratios)


def line(row: Row, earlier: dict[tuple[str, int, str], Cost], with_peers: bool) -> list[str]:
    ours, peers = row.make()
    cost = earlier[row[:3]] = measure(ours, row.judge)
    size = f"{row.rows:,}" * bool(row.rows)
    form = f"{size}{' ' if row.form[:1] == '×' else ', '}{row.form}".strip(", ")
    smaller = earlier.get((row.feature, row.rows // 10 or None, row.form))
    cells = [row.feature, form, duration(cost), memory(cost), growth(cost, smaller)]
    if not (peers and with_peers):
        return [*cells, "none", "", "", ""]
    limit = max(PEER_SECONDS, PEER_FACTOR * cost.seconds)
    costs = {name: measure(job, row.judge, limit) for name, job in peers.items()}
    name, best = min(costs.items(), key=lambda item: item[1].seconds)
    speed = figure(best.seconds / cost.seconds)
    if best.megabytes is None:
        name, speed = ", ".join(costs), f"over {speed}"
    speed = f"**{speed}**" if best.seconds < cost.seconds else speed
    return [*cells, name, duration(best), memory(best), speed]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for features")
    parser.add_argument("--most-rows", type=int, default=1_000_000)
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    earlier: dict[tuple[str, int, str], Cost] = {}
    for title, interface in INTERFACES.items():
        rows = [row for row in interface.rows() if re.search(options.pattern, row.feature, re.I)]
        if rows := [row for row in rows if row.rows <= options.most_rows]:
            print(f"\n## {title}\n\n| {' | '.join(HEADER)} |\n{'|---' * len(HEADER)}|")
        for row in rows:
            print("|", " | ".join(line(row, earlier, not options.no_peers)), "|", flush=True)


if __name__ == "__main__":
    main()
