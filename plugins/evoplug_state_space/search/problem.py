"""What the search looks for: the network whose simulation cross-validates best."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evoplug.numerics.arrays import Floats
from evoplug.saving import Fields
from evoplug_state_space.fitting import LeastSquares
from evoplug_state_space.network import MAX_STATES, Network, one_run
from evoplug_state_space.search.data import Data, Windows
from evoplug_state_space.search.first_models import Budget, linear_models, restarted
from evoplug_state_space.search.subspace import estimate_delays

SEARCH_ROWS = 4096
MAX_UNITS = 24
_MOST_PARAMETERS = 400  # Beyond those of the first models. A step's cost grows as their square.
_PRICE = 1.5  # Of a parameter, in log likelihood. Cross-validation already charges about 1.
_LEAST_PRICE = 2e-4  # The share of the error that a parameter must remove on the longest record.
_ADOPTING_STEPS = 12
# Linearised refits overshoot, so only this much of the optimism that they show is charged.
_TRUST_IN_REFITS = 0.2
_PRICE_IF_CORRELATED = 0.5  # Of a parameter, for each independent observation: Akaike's, nearly.
_STANDARD_ERRORS = 5.0
_LEAST_MARGIN = 0.12  # In score. Members so near the best still improve an average.
# New inputs are the training inputs played backwards and louder, and upside down and far louder.
_LOUDER = 1.25
_FAR_LOUDER = 1.5
_MOST_FAR_DOUBT = 1e4  # The plant itself may run away so far out, so a long record can outweigh it.
_CARE_FOR_NEW_INPUTS = 0.5  # The share of the error's growth on them that is charged.
_TAME = 3.0  # Times the largest output in training.
_TAME_IF_INTEGRATING = 1e4
_REMEMBERED = 1.25  # Times the error, if the first states are left out.
_LEAST_ERROR = 1e-6  # In standard deviations. No structure is added to get below it.
_NEAR_THE_BEST = 0.1  # In score. So much worse a first model is drawn e times less often.


class NetworkSpace:
    """Networks, of which the first population is drawn from `firsts` with these `chances`."""

    def __init__(self, firsts: Sequence[Network], chances: Floats) -> None:
        # Private, since they depend on the budget, which a checkpoint must not hold a run to.
        self._firsts = list(firsts)
        self._chances = chances.tolist()

    def sample(self, rng: np.random.Generator) -> Network:
        return self._firsts[rng.choice(len(self._firsts), p=self._chances)]

    def sample_grown(self, rng: np.random.Generator) -> Network:
        """A first model with a weak unit on its outputs."""
        network = self.sample(rng).with_units([int(rng.integers(4))], [np.empty(0)])
        network.free[0, : network.states.stop] = network.free[network.outputs, network.units] = True
        changes = network.free * rng.normal(0, 0.01, network.free.shape)
        return replace(network, weights=network.weights + changes)

    def log_prior(self, genome: Network) -> float:
        return 0.0 if genome.is_valid() else -math.inf

    def encode(self, genome: Network) -> Mapping[str, NDArray[Any]]:
        return dict(vars(genome))

    def decode(self, arrays: Mapping[str, NDArray[Any]]) -> Network:
        return Network.from_fields(Fields(arrays))


class SimulationProblem:
    """Scores a network by minus the log of its simulation error, in training and held out.

    The score is averaged over the outputs, and each parameter has a price. So a gain of 0.01 is
    worth an error that is 1% lower. A network that is unstable under other inputs scores ``-inf``.

    Parameters
    ----------
    data
        Scaled signals. A long record is searched on a few windows of it.
    n_states
        The order, unless it is to be chosen.
    budget
        Once it is spent, no first model of a higher order is made.
    earlier
        Networks of another fit to the same signals, to start from in place of linear ones.

    Attributes
    ----------
    leaders
        The best linear model, or all the earlier networks that are stable here.

    Examples
    --------
    >>> from scipy.signal import lfilter
    >>> u = np.random.default_rng(0).normal(size=(100, 1))
    >>> y = lfilter([0, 0.8], [1, -0.6], u, axis=0)
    >>> problem = SimulationProblem(Data(y, u, [slice(0, 100)]), n_states=1)
    >>> ep.run(problem, structure_search(), seed=0, generations=1).best.genome.n_states
    1
    """

    prefers_threads = True

    def __init__(
        self,
        data: Data,
        n_states: int | None = None,
        budget: Budget | None = None,
        earlier: Sequence[Network] = (),
    ) -> None:
        delays = estimate_delays(data.windows(SEARCH_ROWS))
        self.lead = int(delays.max())
        self.orders = (
            range(1, MAX_STATES + 1) if n_states is None else range(n_states, n_states + 1)
        )
        self.fingerprint = (data.outputs, data.inputs, data.ages, n_states)
        self._largest = max(float(np.nanmax(np.abs(data.outputs))), 1.0)
        choices = [0 * delays, delays] if self.lead else [delays]
        for windows in data.search_windows(SEARCH_ROWS, self.lead):
            self.windows = windows
            self.price = max(_PRICE / np.count_nonzero(~np.isnan(windows.targets)), _LEAST_PRICE)
            adopted = self._adopted(earlier)
            firsts = adopted or linear_models(
                windows, choices, n_states, self.judged, budget or Budget()
            )
            if firsts and _forgets(max(firsts, key=lambda pair: pair[1])[0], windows):
                break
        if not firsts:
            raise ValueError(
                f"No stable model with {n_states or 'any'} state(s) could be fitted to these "
                f"{data.n_rows:,} rows. Give a longer record, or fewer states."
            )
        networks = [network for network, _ in firsts]
        scores = np.array([score for _, score in firsts])
        chances = np.exp((scores - scores.max()) / _NEAR_THE_BEST)
        # A linear model's further states often only imitate a nonlinearity, and they slow a search.
        enough = int(np.argmax(scores > scores.max() - _NEAR_THE_BEST))
        if networks[enough].n_states == 1 and enough + 1 < len(networks):
            enough += 1  # One state hides nothing, and a member seldom gets beyond it later.
            chances[enough] = chances[enough - 1]
            chances[enough - 1] /= 4
        chances[enough:] /= np.arange(1, len(scores) - enough + 1) ** 2
        self.leaders = networks if adopted else [networks[scores.argmax()]]
        self.representation = NetworkSpace(networks, chances / chances.sum())

    def _adopted(self, networks: Sequence[Network]) -> list[tuple[Network, float]]:
        """Those that are stable after a refit to these windows, the best first."""
        starts = [squares for n in networks if (squares := restarted(n, self.windows))]
        judged = [self.judged(squares.fit(_ADOPTING_STEPS, 0.0).network) for squares in starts]
        return sorted((pair for pair in judged if pair[1] > -math.inf), key=lambda pair: -pair[1])

    def least_squares(self, network: Network) -> LeastSquares | None:
        return LeastSquares.of(network, self.windows.rows(network.delays))

    def allows(self, network: Network) -> bool:
        return (
            network.n_states in self.orders
            and network.n_units <= MAX_UNITS
            and network.n_parameters <= self.leaders[0].n_parameters + _MOST_PARAMETERS
        )

    def score(self, genomes: Sequence[Network]) -> list[float]:
        return [self.score_on(self.least_squares(network), self.windows) for network in genomes]

    def judged(self, network: Network, bar: float = -math.inf) -> tuple[Network, float]:
        """The network with standardised states, and its score: ``-inf`` if far below `bar`."""
        squares = self.least_squares(network)
        if squares is None or self.score_in_training(squares) < bar:
            return network, -math.inf
        network = squares.standardised()
        return network, self.score_on(self.least_squares(network), self.windows)

    def score_in_training(self, squares: LeastSquares) -> float:
        error = np.log(np.hypot(squares.loss.noise, _LEAST_ERROR)).mean()
        network = squares.network
        size = network.n_parameters + np.log2(1 + network.delays).sum()
        return float(
            -error - (self.price + _PRICE_IF_CORRELATED / self._observations(squares)) * size
        )

    def margin(self, squares: LeastSquares) -> float:
        """How far below this network's score another's may be, and yet be as good."""
        return max(_LEAST_MARGIN, _STANDARD_ERRORS / math.sqrt(self._observations(squares)))

    def _observations(self, squares: LeastSquares) -> float:
        """In the whole record, to which the network will be fitted in the end."""
        return squares.observations * self.windows.data.n_rows / len(squares.trace)

    def score_on(self, squares: LeastSquares | None, windows: Windows) -> float:
        """The score of a network on these windows, which may be other than the search's."""
        if squares is None:
            return -math.inf
        inputs = squares.rows.inputs
        louder = squares.on_inputs(_LOUDER * inputs[::-1])
        if louder is None or not self._is_tame(louder):
            return -math.inf
        near, far = squares.doubts([louder, squares.on_inputs(-_FAR_LOUDER * inputs)])
        doubt = (near + min(far, _MOST_FAR_DOUBT)) / 2
        widening = math.sqrt(1 + doubt / self._observations(squares))
        optimism = 1 + _TRUST_IN_REFITS * (squares.optimism(windows.starts_share) - 1)
        penalty = math.log(optimism) + _CARE_FOR_NEW_INPUTS * math.log(widening)
        return self.score_in_training(squares) - penalty

    def _is_tame(self, squares: LeastSquares) -> bool:
        """In one unbroken run, since a short stretch ends before a slow divergence shows."""
        network = squares.network
        trace = network.run(one_run(squares.rows.inputs, squares.rows.targets))
        limit = _TAME_IF_INTEGRATING if network.integrators.any() else _TAME
        return bool(np.abs(trace[:, -network.n_outputs :]).max() < limit * self._largest)


def _forgets(network: Network, windows: Windows) -> bool:
    """Whether the first states have all but ceased to matter in the windows' second halves.

    If not, they can stand in for dynamics, and even for a pole that is unstable.
    """
    rows = windows.rows(network.delays)
    lengths = np.diff(windows.firsts, append=len(windows))
    is_late = np.arange(len(windows)) >= np.repeat(windows.firsts + lengths // 2, lengths)
    runs = (own.run(rows) for own in (network, replace(network, starts=0 * network.starts)))
    fitted, from_rest = (np.linalg.norm(run[is_late, network.errors]) for run in runs)
    return bool(from_rest < _REMEMBERED * fitted)
