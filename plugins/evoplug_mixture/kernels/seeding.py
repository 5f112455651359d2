"""The compiled step of k-means++."""

from evoplug.jit import kernel
from evoplug.numerics.arrays import Floats


@kernel
def add_centre(columns: Floats, centre: int, distances: Floats, reach: Floats) -> None:
    """Lower each point's squared distance to that from `centre`, and fill in their running sum."""
    d, n = columns.shape
    for point in range(n):
        reach[point] = 0.0
    for a in range(d):
        middle = columns[a, centre]
        for point in range(n):
            gap = columns[a, point] - middle
            reach[point] += gap * gap
    total = 0.0
    for point in range(n):
        distances[point] = nearest = min(distances[point], reach[point])
        total += nearest
        reach[point] = total
