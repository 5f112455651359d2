"""`ep.identify` on published records and on simulated plants: the test error in free run.

    EVOPLUG_DATA=folder python benchmarks/identification.py [NAME ...] [--seeds 3] [--kinds A,B]

Times are of the processor, on one core, and leave out compiling.
"""

import argparse
import time

import numpy as np

import evoplug as ep
import plants
from records import WARM_UP, table


def _split(name, scale=1.0, n_inputs=1, warm_up=WARM_UP):
    return scale * table(f"{name}_train"), [scale * table(f"{name}_test")], n_inputs, warm_up


def _silverbox():
    rows = 1000 * table("silverbox")
    return rows[40650:105712], [rows[105712:127400], rows[100:40575]], 1, WARM_UP


def _drives(name):
    return table(name)[:400], [table(name)], 1, 400


def _simulated(plant):
    y, u, y_test, u_test = plants.record(plant, seed=100)
    return np.column_stack([u, y]), [np.column_stack([u_test, y_test])], u[0].size, WARM_UP


# Each gives the training rows, the test records, how many first columns are inputs, and how many
# test rows set the state.
PUBLISHED = {
    "tanks": lambda: _split("cascaded_tanks"),  # V
    "drives_2": lambda: _drives("drives_2"),
    "drives_3": lambda: _drives("drives_3"),
    "glass_furnace": lambda: _split("glass_furnace", n_inputs=3),
    "emps": lambda: _split("emps", 1e3, warm_up=20),  # mm
    "bouc_wen": lambda: _split("bouc_wen", 1e5),  # 1e-5 m
    "silverbox": _silverbox,  # mV, of the multisine and then the arrow
    "wiener_hammerstein": lambda: _split("wiener_hammerstein", 1e3),  # mV
    "f16": lambda: _split("f16"),
}
SIMULATED = {f"sim_{p.__name__}": lambda plant=p: _simulated(plant) for p in plants.NOISE}


def measure(name, seed, kinds):
    train, tests, n_inputs, warm_up = (PUBLISHED | SIMULATED)[name]()
    u, y = np.hsplit(train, [n_inputs])
    began = time.process_time()
    model = ep.identify(y, u, kinds=kinds, random_state=seed)
    line = f"{name:24} seed {seed} {time.process_time() - began:6.1f} s"
    scores = []
    for test in tests:
        u, y = np.hsplit(test, [n_inputs])
        errors = (model.simulate(y[:warm_up], u) - y)[warm_up:]
        ends = model.simulate_interval(y[:warm_up], u)
        covered = ((ends[..., 0] <= y) & (y <= ends[..., 1]))[warm_up:].mean()
        scores.append(np.sqrt(np.mean(errors**2, axis=0)).mean())
        line += f"  RMSE {scores[-1]:.4g}, {covered:.0%} in the 90% interval"
    for kind, error, weight, *_ in model.candidates_.itertuples():
        line += f"  {kind} {error:.3g}" + f" x{weight:.2g}" * (weight > 0)
    print(line, flush=True)
    return scores


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(PUBLISHED))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--kinds", type=lambda text: text.split(","))
    options = parser.parse_args()
    ep.identify(*plants.record(plants.wiener, rows=60)[:2], kinds=options.kinds, random_state=0)
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    for name in options.names:
        medians = np.median([measure(name, seed, options.kinds) for seed in seeds], axis=0)
        if options.seeds > 1:
            print(f"{name:24} median", *(f"{score:.4g}" for score in medians), flush=True)


if __name__ == "__main__":
    main()
