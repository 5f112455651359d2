"""Published and simulated records of plants, read without evoplug so that peers can use them."""

from functools import partial
from typing import NamedTuple

import numpy as np

import plants
from records import WARM_UP, table


class Task(NamedTuple):
    """Tables whose first `n_inputs` columns are inputs. `warm_up` test rows set the state."""

    train: np.ndarray
    tests: list[np.ndarray]
    n_inputs: int = 1
    warm_up: int = WARM_UP

    def signals(self, rows):
        """y and u."""
        return np.hsplit(rows, [self.n_inputs])[::-1]

    def errors(self, simulate):
        """Each test's RMSE in free run, averaged over the outputs."""
        misses = [simulate(y[: self.warm_up], u) - y for y, u in map(self.signals, self.tests)]
        return [np.sqrt(np.nanmean(m[self.warm_up :] ** 2, axis=0)).mean() for m in misses]


def _split(name, scale=1.0, **layout):
    return Task(scale * table(f"{name}_train"), [scale * table(f"{name}_test")], **layout)


def _silverbox():
    rows = 1000 * table("silverbox")
    return Task(rows[40650:105712], [rows[105712:127400], rows[100:40575]])


def _carried_on(name, rows):
    return Task(table(name)[:rows], [table(name)], warm_up=rows)


def _simulated(plant, seed):
    record = plants.record if plant in plants.NOISE else plants.long_record
    y, u, y_test, u_test = record(plant, seed=100 + seed)
    # The last row that sets the state has every output.
    return Task(np.column_stack([u, y]), [np.column_stack([u_test, y_test])], u[0].size, 51)


PUBLISHED = {
    "tanks": partial(_split, "cascaded_tanks"),  # V
    "drives_2": partial(_carried_on, "drives_2", 400),
    "drives_3": partial(_carried_on, "drives_3", 400),
    "glass_furnace": partial(_split, "glass_furnace", n_inputs=3),
    "emps": partial(_split, "emps", 1e3, warm_up=20),  # mm
    "bouc_wen": partial(_split, "bouc_wen", 1e5),  # 1e-5 m
    "silverbox": _silverbox,  # mV, of the multisine and then the arrow
    "wiener_hammerstein": partial(_split, "wiener_hammerstein", 1e3),  # mV
    "f16": partial(_split, "f16"),
    "gas_furnace": partial(_carried_on, "gas_furnace", 148),
}
SIMULATED = {
    f"sim_{plant.__name__}": partial(_simulated, plant)
    for plant in plants.NOISE | plants.NOISE_IF_LONG
}


def task(name, seed=0):
    """A simulated plant has another record for each seed."""
    return PUBLISHED[name]() if name in PUBLISHED else SIMULATED[name](seed)
