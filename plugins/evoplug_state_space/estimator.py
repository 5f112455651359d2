"""The hidden-state model that users call.

- **Rows.** A long record is searched on four pieces of 1,024 rows, or on one of 12,288 if an output
  is slow or the plant remembers its first state for half a piece. Each stretch has a first state of
  its own, for up to 24 stretches. A missing output is skipped, and a missing input breaks the
  stretch.
- **First models.** Dead times of up to 100 rows come from a small regression. A subspace method,
  which finds the combinations of the past that best predict the future, gives a linear model of
  each order. It also tries the means of 3, 9 and 27 rows, which show the modes of a record that was
  sampled far more often than it needed. A slow model is fitted about 10 and then 100 steps ahead
  before its free run.
- **Operators** are the `state.*` parts. Most of those that add something screen several offers by
  one linearised fit.
- **Fitting** is by Levenberg-Marquardt on the free run's error, with exact compiled derivatives and
  a normal prior. Each output's error is taken for white noise and a disturbance that lingers, whose
  size and time constant are fitted too. So the model need not trace the disturbance.
- **The score** is minus the logarithm of the error, taken a fifth of the way from training to a
  linearised cross-validation over eight blocks, less a price for each parameter. It also falls
  with the spread that doubt about the weights gives to runs on new inputs: those of training played
  backwards and 25% louder, or upside down and 50% louder. A model is refused if its outputs triple
  on the former.
- **The budget** is by default 12 to 20 for each row, times the root of the number of outputs, and
  at most 240,000.
- **Members** near the best are fitted to the whole record, or to 100,000 rows of it. Each runs on
  its own, and the middle half of their values is averaged.
- **The filter** gives each member gains by which its errors correct its state, and two more states
  for each output that carry a lingering error. `predict` runs it. `simulate` fits the first state
  to the last 100 rows of `y_start` or fewer, and filters them. `history_` is smaller if the
  training record has many gaps.
- **Intervals** are quantiles of the training errors at each number of steps ahead, widened by the
  members' disagreement. In a free run they also carry the doubt about the weights along the new
  inputs, so they grow for an integrator and outside the training range.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

import evoplug as ep
from evoplug.equations import Equations
from evoplug.errors import require_choice, require_count, require_positive
from evoplug.estimators import AlgorithmSetting, RandomState, seed_from
from evoplug.flags import FlagSetting
from evoplug.identification import BaseDynamicModel, ErrorGrowth, Estimate
from evoplug.models import Picture
from evoplug.numerics.arrays import Floats
from evoplug.numerics.scaling import Scaling
from evoplug.series import Record
from evoplug.series.running import Series
from evoplug_state_space.equations import ensemble_equations
from evoplug_state_space.fitting import LeastSquares
from evoplug_state_space.model.description import describe
from evoplug_state_space.model.ensemble import Ensemble
from evoplug_state_space.model.filtering import NUDGE, ROWS_TO_START, Filter
from evoplug_state_space.model.pictures import pictures
from evoplug_state_space.model.structure import Structure
from evoplug_state_space.network import MAX_STATES, Network
from evoplug_state_space.search.data import Data
from evoplug_state_space.search.training import Options, train
from evoplug_state_space.search.unit_operators import UNIT_KINDS

MAX_MEMBERS = 64
MAX_SIGNALS = 64
_FEWEST_ROWS = 20
_SHORTEST_STRETCH = 4
_DRAWS = 32  # Of the members' weights, to size intervals.


class StateSpace(BaseDynamicModel):
    """Outputs `y` as the response to inputs `u` of a plant whose state is not measured.

    It takes data, and predicts, simulates, forecasts and validates, as `evoplug.Narx` does.

    Parameters
    ----------
    n_states
        The order, or ``"auto"`` to choose it.
    units
        The kinds of nonlinear unit that may be used. With none the model is linear.
    n_members
        How many models are searched side by side: by default 10, or 6 on a long record. Those that
        end near the best are averaged.
    algorithm
        The search in place of `structure_search`, or a dict of changes to it.
    max_evaluations, max_time
        Budgets, in millions of arithmetic operations and in seconds. By default the first follows
        the data. A fit that `max_time` cuts short does not repeat exactly.
    random_state
        An integer or a NumPy generator. None draws a fresh seed, which is kept as `seed_`.
    n_jobs, checkpoint, progress
        As for `evoplug.run`. No result depends on them.
    warm_start
        Whether another fit carries on from this one's population, on a smaller default budget.
    flags
        Values that a logger writes for a gap. By default the usual ones are recognised.

    Attributes
    ----------
    n_states_, poles_, units_, delays_, chain_
        Of the best member: its order, the poles of its linear part, its units' kinds, each input's
        dead time in rows, and "linear", "Hammerstein", "Wiener", "Hammerstein-Wiener",
        "Wiener-Hammerstein" or None.
    n_members_
        How many members are averaged.
    history_
        The rows from which it finds the state. It uses up to 100, and a run can start from 20.
    seed_, logbook_
        The seed, and the search's history.

    Notes
    -----
    Of its sum z, a ``"smooth"`` unit is ``sqrt(1 + z²) - 1``, a ``"saturating"`` one ``z / sqrt(1 +
    z²)``, and a ``"friction"`` one ``z / sqrt(0.02² + z²)``, which is nearly the sign. ``"abs"`` is
    the absolute value, ``"cubic"`` is z³, and ``"product"`` is z times a second sum. A ``"curve"``
    is a fitted sum of z and of 7, 13 or 25 rounded corners, and is straight beyond them.

    The poles are those of the linear model in which each unit is replaced by its nearest line. A
    model is called a chain if every unit with at least a tenth of the largest one's effect fits
    that chain.
    """

    needs_inputs = True
    _population: Sequence[Network] = ()

    def __init__(
        self,
        n_states: int | str = "auto",
        *,
        units: Sequence[str] = UNIT_KINDS,
        n_members: int | None = None,
        algorithm: AlgorithmSetting = None,
        max_evaluations: float | None = None,
        max_time: float | None = None,
        random_state: RandomState = None,
        n_jobs: Any = 1,
        checkpoint: Any = None,
        progress: bool = False,
        warm_start: bool = False,
        flags: FlagSetting = "auto",
    ) -> None:
        self.n_states = n_states
        self.units = units
        self.n_members = n_members
        self.algorithm = algorithm
        self.max_evaluations = max_evaluations
        self.max_time = max_time
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.checkpoint = checkpoint
        self.progress = progress
        self.warm_start = warm_start
        self.flags = flags

    def fit(self, y: Any, u: Any = None) -> Self:
        """After Ctrl-C the estimator holds the best model so far, and the interrupt is raised."""
        options = self._options()
        record = self.read_training(y, u, self.flags)
        series = Series.of_record(record)
        stretches = _usable_stretches(series)
        scalings = _scaling(series.outputs), _scaling(series.inputs)
        if not scalings[1].unit.any():
            raise ValueError(
                "Every input is constant, so nothing shows how the plant responds. Give a record "
                "in which an input varies, or use ep.identify(y) to forecast y from its own past."
            )
        earlier = self._population if self._carries_on(record) else ()
        if earlier:
            scalings = self.ensemble_.output_scaling, self.ensemble_.input_scaling
        data = Data(scalings[0].apply(series.outputs), scalings[1].apply(series.inputs), stretches)
        members, share, result = train(data, options, earlier)
        self.remember(record)
        self.ensemble_: Ensemble = Ensemble(_filters(members, share, options.seed), *scalings)
        self.structure_ = Structure.of(members[0])
        self.history_ = self.ensemble_.history(series)
        self.horizon_ = "free"
        self.seed_ = options.seed
        self.logbook_ = result.logbook
        self._population = [individual.genome for individual in result.state.population]
        self.error_growth_ = ErrorGrowth.measure(self, series)
        if result.stopped_by == "interrupt":
            raise KeyboardInterrupt
        return self

    def estimate_ahead(self, series: Series, steps: int) -> Estimate:
        return self.ensemble_.ahead(series, self.history_, steps)

    def estimate_run(self, y: Floats, u: Floats, count: int) -> Estimate:
        if np.isnan(y).all():
            raise ValueError("The model needs a measured output to start from, but got none.")
        return self.ensemble_.run(y, u, self.history_)

    def plain_equations(self) -> Equations:
        check_is_fitted(self)
        names = self.output_names_, self.input_names_
        return ensemble_equations(self.ensemble_, *names, self.history_)

    def describe(self) -> str:
        """The best member's order, dead times, poles and units, and the chain that they form."""
        check_is_fitted(self)
        return describe(self.structure_, self.input_names_, self.output_names_, self.n_members_)

    def report_pictures(self, rows: Any = None) -> list[Picture]:
        check_is_fitted(self)
        return pictures(self.structure_, self.input_names_, self.output_names_)

    @property
    def n_states_(self) -> int:
        return self.structure_.network.n_states

    @property
    def poles_(self) -> Any:
        return self.structure_.poles

    @property
    def units_(self) -> list[str]:
        return [unit.kind for unit in self.structure_.units]

    @property
    def delays_(self) -> list[int]:
        return list(map(int, self.structure_.network.delays))

    @property
    def chain_(self) -> str | None:
        return self.structure_.chain

    @property
    def n_members_(self) -> int:
        return len(self.ensemble_.filters)

    def _least_history(self) -> int:
        """If training had few complete rows in a row, a start need have none.

        A run can also do without the rows of a dead time, by taking the inputs as steady before it.
        """
        return 0 if self.history_ == 1 else min(self.history_, ROWS_TO_START)

    def _carries_on(self, record: Record) -> bool:
        if not (self.warm_start and self._population):
            return False
        is_same_order = self.n_states in ("auto", self.n_states_)
        return is_same_order and record.names() == (self.output_names_, self.input_names_)

    def _options(self) -> Options:
        is_auto = isinstance(self.n_states, str) and self.n_states == "auto"
        if not is_auto:
            require_count("n_states, unless it is 'auto',", self.n_states, most=MAX_STATES)
        if not isinstance(self.units, list | tuple):
            raise ValueError(f"units must be a list, such as ['abs'], but is {self.units!r}.")
        for kind in self.units:
            require_choice("A kind in units", kind, UNIT_KINDS)
        if self.n_members is not None:
            require_count("n_members", self.n_members, most=MAX_MEMBERS)
        for name in ("max_evaluations", "max_time"):
            if getattr(self, name) is not None:
                require_positive(name, getattr(self, name))
        resumed = ep.saved_seed(self.checkpoint) if self.random_state is None else None
        return Options(
            None if is_auto else int(self.n_states),
            tuple(dict.fromkeys(self.units)),
            self.n_members,
            self.max_evaluations,
            self.max_time,
            seed_from(self.random_state) if resumed is None else resumed,
            self.algorithm,
            {"n_jobs": self.n_jobs, "checkpoint": self.checkpoint, "progress": self.progress},
        )


def _filters(members: Sequence[LeastSquares], share: float, seed: int) -> list[Filter]:
    rng = np.random.default_rng(seed)
    count = max(_DRAWS // len(members), _DRAWS // 8)
    return [Filter.fit(own, own.draws(count, NUDGE * share**0.5, rng)) for own in members]


def _usable_stretches(series: Series) -> list[slice]:
    """Rows with no break and no missing input, which begin with a measured output."""
    n_signals = series.outputs.shape[1] + series.inputs.shape[1]
    if not series.inputs.shape[1]:
        raise ValueError("StateSpace needs u. Narx and Seasonal forecast y from its own past.")
    if n_signals > MAX_SIGNALS:
        raise ValueError(
            f"StateSpace takes up to {MAX_SIGNALS} signals, but y and u have {n_signals}."
        )
    is_measured = np.asarray(~np.isnan(series.outputs).all(axis=1))
    any_output = np.where(is_measured, 0.0, np.nan)[:, None]
    runs = Series(any_output, series.inputs, series.stretches).free_runs(1)
    runs = [run for run in runs if is_measured[run].sum() >= _SHORTEST_STRETCH]
    if (count := sum(int(is_measured[run].sum()) for run in runs)) < _FEWEST_ROWS:
        raise ValueError(
            f"StateSpace needs {_FEWEST_ROWS} rows, in unbroken stretches of {_SHORTEST_STRETCH} "
            f"or more, but the record has {count}. Give a longer one, or use ep.Narx."
        )
    return runs


def _scaling(signals: Floats) -> Scaling:
    columns = [column[~np.isnan(column), None] for column in signals.T]
    scalings = [Scaling.to_standard(column, np.ones(len(column))) for column in columns]
    centres = np.concatenate([scaling.centre for scaling in scalings])
    return Scaling(centres, np.concatenate([scaling.unit for scaling in scalings]), 0.0)
