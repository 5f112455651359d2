"""The test error against processor time, for jax-sysid and for `StateSpace`.

    python benchmarks/jax_peer.py jax-sysid [NAME ...]     in a venv with: pip install jax-sysid
    python benchmarks/jax_peer.py evoplug [NAME ...]

jax-sysid fits the residual network of its README with a direct term, and is told the order. It runs
Adam and then rounds of L-BFGS on up to 8,192 rows. Its times include compiling, which every round
repeats.
"""

import argparse
import contextlib
import io
import time

import numpy as np

import plants
from plant_records import task

ORDERS = {"tanks": 2, "bouc_wen": 3, "silverbox": 2}
UNITS = 12
ROWS = 8192


def jax_sysid_fits(name, y, u, seed):
    """A function that simulates, after each round, with the seconds so far."""
    import jax
    from jax_sysid.models import Model

    jax.config.update("jax_enable_x64", True)
    y, u = y[:ROWS], u[:ROWS]

    def scaled(values, like):
        return (values - like.mean()) / like.std()

    def next_state(x, u, params):
        A, B, _, W1, W2, W3, b1, b2, *_ = params
        return A @ x + B @ u + W3 @ jax.nn.sigmoid(W1 @ x + W2 @ u + b1) + b2

    def output(x, u, params):
        _, _, C, *_, D, W4, W5, b3, b4 = params
        return C @ x + D @ u + W5 @ jax.nn.sigmoid(W4 @ x + b3) + b4

    def simulate(y_start, inputs):
        inputs = scaled(inputs, u)
        first = model.learn_x0(
            inputs[: len(y_start)], scaled(y_start, y), verbosity=False, LBFGS_refinement=True
        )
        return np.asarray(model.predict(first, inputs)[0]) * y.std() + y.mean()

    n = ORDERS[name]
    rng = np.random.default_rng(seed)
    spreads_and_shapes = [
        (0.1, (n, 1)), (0.1, (1, n)), (0.1, (UNITS, n)), (0.5, (UNITS, 1)), (0.1, (n, UNITS)),
        (0, UNITS), (0, n), (0, (1, 1)), (0.5, (UNITS, n)), (0.1, (1, UNITS)), (0, UNITS), (0, 1),
    ]  # fmt: skip
    model = Model(n, 1, 1, state_fcn=next_state, output_fcn=output)
    model.init(params=[0.5 * np.eye(n), *(rng.normal(0, *pair) for pair in spreads_and_shapes)])
    # The README's penalty suits a short record. A long and clean one needs far less.
    model.loss(rho_x0=1e-4, rho_th=1e-4 if len(y) < ROWS else 1e-8)
    seconds = 0.0
    for adam_steps in (1000, *[0] * 100):
        model.optimization(adam_epochs=adam_steps, lbfgs_epochs=1000, iprint=-1)
        began = time.process_time()
        model.fit(scaled(y, y), scaled(u, u))
        seconds += time.process_time() - began
        yield simulate, seconds


def evoplug_fits(name, y, u, seed):
    """Each is a fit of its own, on the same rows and a larger budget."""
    from evoplug_state_space import StateSpace

    StateSpace(max_evaluations=200).fit(*plants.record(plants.wiener, rows=60)[:2])
    for evaluations in 1000 * 3 ** np.arange(6):
        began = time.process_time()
        model = StateSpace(max_evaluations=evaluations, random_state=seed).fit(y[:ROWS], u[:ROWS])
        yield model.simulate, time.process_time() - began


def main():
    tools = {"jax-sysid": jax_sysid_fits, "evoplug": evoplug_fits}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", choices=tools)
    parser.add_argument("names", nargs="*", default=list(ORDERS))
    parser.add_argument("--seconds", type=float, default=60, help="start no more after so long")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for name in options.names:
        own = task(name)
        fits = tools[options.tool](name, *own.signals(own.train), options.seed)
        seconds = 0.0
        while seconds < options.seconds:
            with (
                contextlib.redirect_stdout(io.StringIO()),
                contextlib.redirect_stderr(io.StringIO()),
            ):
                if (fit := next(fits, None)) is None:
                    break
                simulate, seconds = fit
                errors = own.errors(simulate)
            print(f"{name:12}{seconds:7.1f} s ", *(f"{error:.3g}" for error in errors), flush=True)


if __name__ == "__main__":
    main()
