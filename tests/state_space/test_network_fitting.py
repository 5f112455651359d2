"""The compiled simulation, its derivatives and its cross-validation, against plain NumPy."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evoplug_state_space import Data, Network
from evoplug_state_space.fitting import LeastSquares
from evoplug_state_space.kernels import disturbance
from evoplug_state_space.kernels.least_squares import held_out_squares, linearise
from evoplug_state_space.kernels.sensitivities import multiply
from evoplug_state_space.kernels.units import KINDS
from evoplug_state_space.model.description import describe
from evoplug_state_space.model.structure import Structure
from evoplug_state_space.network import delayed, one_run

FORMULAS = {
    "smooth": lambda z, shape: np.hypot(1, z) - 1,
    "saturating": lambda z, shape: z / np.hypot(1, z),
    "abs": lambda z, shape: abs(z),
    "friction": lambda z, shape: z / np.hypot(0.02, z),
    "cubic": lambda z, shape: z**3,
    "curve": lambda z, shape: shape @ [z, *np.hypot(z - np.linspace(-2, 2, 5), 1)],
    "factor": lambda z, shape: z,
    "product": lambda z, shape: z,
}


def random_network(rng, slots=1):
    """Every kind of unit, two inputs and outputs, gains on the errors, and some fixed weights."""
    A, B, C, D = (rng.normal(0, 0.2, shape) for shape in [(3, 3), (3, 2), (2, 3), (2, 2)])
    network = Network.linear(A, B, C, D, np.zeros(2, np.int32), slots)
    shapes = [rng.normal(0, 0.2, 6 * (kind == "curve")) for kind in KINDS]
    network = network.with_units(range(len(KINDS)), shapes)
    links = rng.random(network.free.shape) < 0.8
    links[network.sums, network.units.start :] = links[network.outputs, network.errors] = False
    weights = links * rng.normal(0, 0.1, links.shape)
    free = links & (rng.random(links.shape) < 0.9)
    return replace(network, weights=weights, free=free, starts=rng.normal(size=(slots, 3)))


def plain_run(network, u, y):
    state = network.starts[0]
    outputs = []
    for inputs, measured in zip(u, y, strict=True):
        signals = [1, *inputs, *state]
        sums = network.weights[network.sums, : len(signals)] @ signals
        for unit, (kind, z) in enumerate(zip(KINDS, sums, strict=True)):
            value = FORMULAS[kind](z, network.shape_of(unit))
            signals.append(value * signals[-1] if kind == "product" else value)
        outputs.append(network.weights[network.outputs, : len(signals)] @ signals)
        state = network.weights[network.updates] @ [
            *signals,
            *np.nan_to_num(measured - outputs[-1]),
        ]
    return np.array(outputs)


@settings(max_examples=10, deadline=None)
@given(st.integers(0, 10**6))
def test_a_run_follows_the_equations_in_any_basis(seed):
    rng = np.random.default_rng(seed)
    network = random_network(rng)
    u, y = rng.normal(size=(2, 30, 2))
    y[rng.random(y.shape) < 0.2] = np.nan
    turned = network.in_basis(np.eye(3) + rng.normal(0, 0.2, (3, 3)), rng.normal(size=3))
    for same in (network, turned, network.with_states(2)):
        assert same.is_valid()
        assert same.run(one_run(u, y))[:, -2:] == pytest.approx(plain_run(network, u, y), abs=1e-8)


@pytest.mark.parametrize(("seed", "added"), [(0, 0), (1, 0), (2, 0), (3, 20), (4, 35)])
def test_sensitivities_agree_with_finite_differences(seed, added):
    """With many states, a block's results no longer fit in one set of lanes."""
    rng = np.random.default_rng(seed)
    u, y = rng.normal(size=(2, 150, 2))
    y[rng.random(y.shape) < 0.1] = np.nan
    network = random_network(rng, slots=2).with_states(added)
    chain = np.arange(3, 3 + added)
    for links in (chain, chain - 1), (chain * 0, chain):
        network.free[network.updates, network.states][links] = True
        network.weights[network.updates, network.states][links] = rng.uniform(0.6, 0.9, added)
        network.weights[network.updates, network.states][0, 3:] /= 1 + added
    rows = Data(y, u, [slice(0, 60), slice(60, 150)]).windows(1000).rows(network.delays)
    squares = LeastSquares.of(network, rows)
    for output, decay in enumerate([0.9, 0.5]):
        disturbance.whitening(rows, output, decay, 0.3, squares.loss.whitening)
    scales = squares.loss.row_fraction**0.5 / squares.loss.noise

    def residuals(place=0, change=0.0):
        values = network.compiled()[1]
        values[place] += change
        errors = network.with_values(values).run(rows)[:, network.errors].copy()
        whitened = np.empty_like(errors)
        for output in range(2):
            disturbance.whiten(squares.loss.whitening, output, errors, 0, whitened.reshape(-1))
        return (whitened * scales).ravel()

    pairs = zip(squares.coordinates.moved, squares.coordinates.units, strict=True)
    columns = [(residuals(p, -1e-7 * unit) - residuals(p, 1e-7 * unit)) / 2e-7 for p, unit in pairs]
    table = np.array([*columns, residuals()])
    expected = table @ table.T
    assert len(columns) == network.n_parameters + 2 * network.n_states
    assert squares.grams()[0] == pytest.approx(expected, rel=1e-4, abs=1e-6 * expected.max())
    assert squares.grams(9).sum(axis=0) == pytest.approx(squares.grams()[0])


def noisy_run(rng, rows=300):
    """A network without gains, and rows that it explains but for noise."""
    network = random_network(rng)
    network.weights[:, network.errors] = network.free[:, network.errors] = 0
    u = rng.normal(size=(rows, 2))
    y = rng.normal(plain_run(network, u, np.zeros((rows, 2))), 0.01)
    return network, Data(y, u, [slice(0, rows)]).windows(rows).rows(network.delays)


def test_doubt_is_the_variance_of_runs_by_networks_drawn_from_the_posterior(rng):
    squares = LeastSquares.of(*noisy_run(rng))
    other = squares.on_inputs(2 * rng.normal(size=squares.rows.inputs.shape))
    runs = np.array([own.run(other.rows)[:, -2:] for own in squares.draws(1500, 1e-4, rng)])
    variance = (runs.var(axis=0) / squares.loss.noise**2).mean() / 1e-4**2
    doubt, of_a_wild_run = squares.doubts([other, None])
    assert doubt / squares.observations == pytest.approx(variance, rel=0.15)
    assert of_a_wild_run == np.inf


def test_kept_derivatives_give_the_gradient_of_the_normal_equations(rng):
    u, y = rng.normal(size=(2, 400, 2))
    network = random_network(rng, slots=2)
    rows = Data(y, u, [slice(0, 170), slice(170, 400)]).windows(400).rows(network.delays)
    squares = LeastSquares.of(network, rows)
    coordinates, loss = squares.coordinates, squares.loss
    kept = np.empty((coordinates.n_free + 3, 800), np.float32)
    scales, grams, whitened = np.empty(2), squares.grams(), np.empty((400, 2))
    linearise(*network.compiled(), coordinates, rows, loss, squares.trace, grams, scales, kept)
    for output in range(2):
        errors_at = network.errors.start
        disturbance.whiten(loss.whitening, output, squares.trace, errors_at, whitened.reshape(-1))
    products = np.empty(len(coordinates.units))
    multiply(kept, coordinates.n_free, rows, (whitened * scales).ravel(), products)
    assert products * coordinates.units == pytest.approx(grams[0, -1, :-1], rel=1e-3, abs=1e-5)


def test_a_states_size_does_not_change_the_fit(rng):
    network, rows = noisy_run(rng)
    network = replace(network, free=network.links)
    scaled = network.in_basis(np.diag([1e3, 1, 1e-3]), np.zeros(3))
    costs = [LeastSquares.of(own, rows).fit(3, 0).cost for own in (network, scaled)]
    assert costs[0] == pytest.approx(costs[1], abs=1e-3)


def test_coarser_data_are_means_within_stretches_that_skip_gaps():
    y = np.array([1, np.nan, 3, 5, 9, np.nan, np.nan, 2, 4.0])[:, None]
    u = np.arange(9.0)[:, None]
    coarse = Data(y, u, [slice(0, 5), slice(5, 9)]).coarser(2, np.array([1]))
    assert coarse.outputs[:, 0] == pytest.approx([1, 4, np.nan, 3], nan_ok=True)
    assert coarse.inputs[:, 0].tolist() == [0, 1.5, 5, 6.5]
    assert coarse.stretches == [slice(0, 2), slice(2, 4)]


def covariance(times, decay, ratio):
    lags = np.abs(np.subtract.outer(times, times))
    return np.eye(len(times)) + ratio / (1 - decay**2) * decay**lags


@settings(max_examples=10, deadline=None)
@given(st.integers(0, 10**6), st.floats(0, 0.999), st.floats(0, 1))
def test_whitening_gives_the_exact_likelihood_of_a_disturbance(seed, decay, ratio):
    rng = np.random.default_rng(seed)
    y = rng.normal(size=(90, 1)).cumsum(axis=0)
    y[rng.random(90) < 0.2] = np.nan
    rows = Data(y, y * 0, [slice(0, 40), slice(40, 90)]).windows(1000).rows(np.zeros(1, np.int32))
    known = np.flatnonzero(~np.isnan(y))
    K = covariance(known, decay, ratio) * np.equal.outer(known < 40, known < 40)
    squares = y[known, 0] @ np.linalg.solve(K, y[known, 0])
    expected = squares * np.exp(np.linalg.slogdet(K)[1] / len(known))
    errors, variance, table = np.nan_to_num(y[:, 0]), np.empty(1), np.empty((90, 1, 3))
    disturbance.misfits(rows, 0, errors, np.array([decay]), np.array([ratio]), variance)
    disturbance.whitening(rows, 0, decay, ratio, table)
    assert variance[0] * len(known) == pytest.approx(expected)
    whitened = disturbance.whiten(table, 0, errors[:, None], 0, np.empty(90))
    assert whitened == pytest.approx(expected)


def test_held_out_squares_are_those_of_real_refits_of_a_line():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(4, 10, 3)), rng.normal(size=(4, 10))

    def ridge(folds):
        design = X[folds].reshape(-1, 3)
        return np.linalg.solve(design.T @ design + 2 * np.eye(3), design.T @ y[folds].ravel())

    residuals = y - X @ ridge([0, 1, 2, 3])
    held_out = [y[k] - X[k] @ ridge(np.delete(range(4), k)) for k in range(3)]
    tables = np.dstack([X, residuals])
    found = held_out_squares(tables.transpose(0, 2, 1) @ tables, np.full(3, 2.0))
    assert found == pytest.approx(np.sum(np.square([*held_out, residuals[3]])))


@pytest.mark.parametrize(
    ("driven", "chain", "place"), [(1, "Wiener-Hammerstein", "inside"), (0, None, "loop")]
)
def test_a_unit_between_two_filters_is_a_chain_unless_it_feeds_back(driven, chain, place):
    A, B, C = np.diag([0.5, 0.8]), np.array([[1.0], [0.0]]), np.array([[0.1, 1.0]])
    network = Network.linear(A, B, C, np.zeros((1, 1)), np.zeros(1, np.int32), 1)
    network = network.with_units([KINDS.index("abs")], [np.empty(0)])
    network.weights[0, network.states.start] = 1.0
    network.weights[network.updates.start + driven, network.units] = 0.4
    u, y = np.random.default_rng(0).normal(size=(2, 300, 1))
    structure = Structure.of(LeastSquares.of(network, one_run(u, y)))
    assert (structure.chain, structure.units[0].place) == (chain, place)
    assert ("u -> linear dynamics -> curve" in describe(structure, ["u"], ["y"], 1)) == bool(chain)


def test_a_delayed_input_never_reaches_into_another_stretch():
    inputs = np.arange(12.0).reshape(6, 2)
    found = delayed(inputs, np.array([2, 0]), ages=np.array([0, 1, 2, 3, 0, 1]))
    assert found.T.tolist() == [[0, 0, 0, 2, 8, 8], [1, 3, 5, 7, 9, 11]]


@pytest.mark.parametrize("period", [1000, 1030])
def test_the_windows_of_a_periodic_record_show_different_rows(period, rng):
    one = rng.normal(size=(period, 1))
    one[300:400] *= 1.3  # The liveliest piece of every period.
    u = np.tile(one, (4, 1))
    windows = Data(u, u, [slice(0, len(u))]).windows(400)
    assert len(windows) == 400
    assert len(set(windows.positions % period)) > 300
