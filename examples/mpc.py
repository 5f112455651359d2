"""Identify a nonlinear tank from a CSV, and control it by model-predictive control with CasADi.

The same controller is run on the identified model and on the linear baseline, against the true
plant. It needs CasADi: pip install casadi
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import casadi
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import evoplug as ep

SECONDS = 2.0  # Between samples.
NOISE = 0.004
HORIZON = 12
MOVE_COST = 0.02
SET_POINTS = (0.3, 1.6, 0.15, 0.9)
HOLD = 60  # Samples for each.


class Tanks:
    """A pump fills a tank that drains into another. Its flow is the square of its command."""

    def __init__(self, seed: int) -> None:
        self.levels = np.full(2, 0.3)
        self.rng = np.random.default_rng(seed)

    def measure(self) -> float:
        return float(self.levels[1] + NOISE * self.rng.normal())

    def run(self, pump: float) -> None:
        for _ in range(10):
            outflows = 0.1 * np.sqrt(self.levels)
            inflows = np.array([0.2 * pump**2, outflows[0]])
            self.levels = np.maximum(self.levels + SECONDS / 10 * (inflows - outflows), 0.0)


def log_an_experiment(path: Path, rows: int) -> None:
    tanks = Tanks(seed=0)
    commands = tanks.rng.uniform(0.2, 1.0, rows).repeat(tanks.rng.integers(2, 25, rows))[:rows]
    levels = []
    for pump in commands:
        levels.append(tanks.measure())
        tanks.run(pump)
    log = {"time": SECONDS * np.arange(rows), "pump": commands, "level": levels}
    pd.DataFrame(log).to_csv(path, index=False)


def controller(model: Any) -> Callable[[np.ndarray, float, float], float]:
    """Maps a state, the last command and a set point to the first of the best commands."""
    step = model.to_casadi()
    start = casadi.MX.sym("state", step.size1_in("state"))
    last, wanted = casadi.MX.sym("last"), casadi.MX.sym("wanted")
    plan = casadi.MX.sym("plan", 1, HORIZON)
    _, levels = step.mapaccum(HORIZON)(start, plan)
    moves = casadi.diff(casadi.horzcat(last, plan), 1, 1)
    cost = casadi.sumsqr(levels - wanted) + MOVE_COST * casadi.sumsqr(moves)
    problem = {"x": plan.T, "p": casadi.vertcat(start, last, wanted), "f": cost}
    ipopt = {"print_level": 0, "sb": "yes", "hessian_approximation": "limited-memory"}
    ipopt |= {"tol": 1e-4, "max_iter": 30}
    solver = casadi.nlpsol("mpc", "ipopt", problem, {"print_time": False, "ipopt": ipopt})

    def command(state: np.ndarray, last: float, wanted: float) -> float:
        best = solver(x0=last, p=[*state, last, wanted], lbx=0.2, ubx=1.0)
        return float(best["x"][0])

    return command


def closed_loop(model: Any, set_points: np.ndarray) -> pd.DataFrame:
    tanks = Tanks(seed=1)
    pump = 0.523  # It holds the first level.
    rows = model.history_
    stepper = model.stepper([tanks.measure() for _ in range(rows)], [pump] * rows)
    command = controller(model)
    log = []
    for wanted in set_points:
        level = tanks.measure()
        pump = command(stepper.state, pump, wanted)
        stepper.step(pump, level)  # The measurement corrects the state.
        tanks.run(pump)
        log.append((level, pump))
    return pd.DataFrame(log, SECONDS * np.arange(len(log)), ["level", "pump"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a small model and a short run")
    parser.add_argument("--plot", type=Path, default=Path("mpc.png"), help="where to save it")
    options = parser.parse_args()

    path = options.plot.with_suffix(".csv")
    log_an_experiment(path, 600 if options.quick else 1500)
    log = pd.read_csv(path, index_col="time")
    if options.quick:
        from evoplug_state_space import StateSpace

        model = StateSpace(2, n_members=2, max_evaluations=1500, random_state=0)
        model.fit(log["level"], log[["pump"]])
    else:
        model = ep.identify(log["level"], log[["pump"]], random_state=0)
    for pump in (0.4, 0.8):
        system = model.linearize(pump)
        gain = system.C @ np.linalg.solve(np.eye(len(system.A)) - system.A, system.B) + system.D
        print(f"At pump = {pump} the gain is {gain.item():.2f}, and truly {16 * pump**3:.2f}.")

    set_points = np.repeat(SET_POINTS[-1:] if options.quick else SET_POINTS, HOLD)
    is_settled = np.arange(len(set_points)) % HOLD >= HOLD // 2
    figure = Figure(figsize=(9, 5.5), layout="constrained")
    top, bottom = figure.subplots(2, sharex=True, height_ratios=(2, 1))
    top.plot(SECONDS * np.arange(len(set_points)), set_points, "k:", label="set point")
    for name, own in (("identified model", model), ("linear baseline", model.linear_baseline())):
        run = closed_loop(own, set_points)
        error = np.abs(run["level"] - set_points)[is_settled].mean()
        print(f"Mean tracking error once settled, on the {name}: {error:.4f}")
        top.plot(run["level"], label=f"MPC on the {name}")
        bottom.plot(run["pump"], drawstyle="steps-post")
    top.set(ylabel="level (m)")
    top.legend()
    bottom.set(xlabel="time (s)", ylabel="pump")
    figure.savefig(options.plot, dpi=110)
    print(f"Saved {options.plot}")


if __name__ == "__main__":
    main()
