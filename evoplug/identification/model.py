"""`identify`, and the model that it returns."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from evoplug.engine.checkpoints.file import Journal, saved_seed
from evoplug.engine.fingerprint import fingerprint
from evoplug.engine.parallel.workers import Workers
from evoplug.equations import Equations
from evoplug.errors import require_choice, require_positive
from evoplug.estimators import RandomState, seed_from
from evoplug.flags import FlagSetting
from evoplug.formatting import printable
from evoplug.identification.base import BaseDynamicModel, Estimate
from evoplug.identification.contest import Contest, is_long
from evoplug.identification.equations import averaged
from evoplug.identification.error_growth import ErrorGrowth
from evoplug.identification.fitter import Fitter, installed_kinds, is_tried_by_default
from evoplug.identification.held_back import HeldBack
from evoplug.identification.weighing import trusted_weights
from evoplug.models import DivergenceError, DynamicModel, HasSeasons, Picture, queries, supports
from evoplug.numerics.arrays import Floats
from evoplug.plots.canvas import AS_TEXT, BLUE, GREY, label, labelled
from evoplug.series.running import Series, predict_ahead

if TYPE_CHECKING:
    from matplotlib.axes import Axes

COLUMNS = ("error", "weight", "rows", "note")
_FEWEST_ROWS = 12
_KEPT_AFTER_A_REFIT = 0.5  # Of the logarithm of a widening, which was measured on other models.


def identify(y: Any, u: Any = None, **settings: Any) -> "Identifier":
    """The best dynamic model of all installed kinds: ``Identifier(**settings).fit(y, u)``."""
    return Identifier(**settings).fit(y, u)


class Identifier(BaseDynamicModel):
    """Tries each kind of dynamic model on held-back rows, and keeps the best or an average.

    It takes data, and predicts, simulates, forecasts and validates, as `evoplug.Narx` does.

    Parameters
    ----------
    kinds
        The names of the kinds to try. By default, all that are installed, but that
        ``"seasonal"`` is only for a series with no input, and a kind that `needs_inputs` is not.
    max_time
        Seconds, which are shared among the fits. One that it cuts short does not repeat exactly.
    random_state
        An integer or a NumPy generator. None draws a fresh seed, which is kept as `seed_`.
    n_jobs, checkpoint, progress
        As for `evoplug.run`. The fits keep their checkpoints in a folder beside that file.
    flags
        Values that a logger writes for a gap. By default the usual ones are recognised.

    Attributes
    ----------
    candidates_
        A DataFrame with a row for each kind, the best first: its held-back `error` in standard
        deviations of the outputs, its `weight`, the `rows` that it was fitted to, and a `note`.
    models_, weights_
        The fitted models that are averaged and their weights, by kind, the heaviest first.

    Notes
    -----
    The checkpoint holds the seed, and the folder's name adds `.parts`. A lone cell that is 30 times
    as far out as all others is a gap, as a flag is, and a warning names it.

    If one of `models_` diverges in a later run, or is given too few rows to start from, the others
    take its weight. They also do where it is a whole training range outside that range, and most of
    the weight is not.

    Up to 12 steps ahead, intervals are quantiles of the held-back errors. In a longer free run they
    are those of the whole record's errors and `StateSpace`'s doubt about its weights, scaled by how
    the held-back rows fared.

    Examples
    --------
    >>> y = np.sin(np.arange(60.0))
    >>> list(Identifier(kinds=["arx"]).fit(y).models_)
    ['arx']
    """

    keeps_skipped_rows = True

    def __init__(
        self,
        kinds: Sequence[str] | None = None,
        *,
        max_time: float | None = None,
        random_state: RandomState = None,
        n_jobs: Any = 1,
        checkpoint: Any = None,
        progress: bool = False,
        flags: FlagSetting = "auto",
    ) -> None:
        self.kinds = kinds
        self.max_time = max_time
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.checkpoint = checkpoint
        self.progress = progress
        self.flags = flags

    def fit(self, y: Any, u: Any = None) -> Self:
        """After Ctrl-C the estimator holds the best model so far, and the interrupt is raised."""
        began = time.monotonic()
        kinds = self._checked_kinds()
        record = self.read_training(y, u, self.flags)
        series = Series.of_record(record)
        if self.kinds is None:
            kinds = [kind for kind in kinds if is_tried_by_default(kind, bool(record.inputs))]
        if (count := int((~np.isnan(record.values).any(axis=1)).sum())) < _FEWEST_ROWS:
            raise ValueError(
                f"It takes {_FEWEST_ROWS} complete rows to fit models and compare them, but the "
                f"record has {count}. Give a longer one, or leave out signals that are mostly gaps."
            )
        seed = self._seed(series, kinds)
        folder = None if self.checkpoint is None else Path(f"{self.checkpoint}.parts")
        deadline = began + (self.max_time or math.inf)
        held_back = HeldBack.of(series)
        fitter = Fitter(
            record.names(), seed, is_long(held_back), deadline, folder, self.progress, self.n_jobs,
            record.sampling,
        )  # fmt: skip
        contest = Contest(kinds, held_back, fitter)
        is_interrupted = _is_interrupted(partial(contest.compare, self.kinds is not None))
        if not contest.chosen:
            if is_interrupted:
                raise KeyboardInterrupt
            reasons = " ".join(f"{c.kind} {c.note}" for c in contest.candidates)
            raise ValueError(f"No kind of model could be fitted. {reasons}")
        self.remember(record)
        self.seed_ = seed
        self.horizon_ = "free" if self.input_names_ else 1
        self._hold(contest)
        if self._seasonal is None:
            # Before the refit, while the held-back rows are still new to the models.
            self.error_growth_ = ErrorGrowth.measure(self, held_back.with_history(self.history_))
        if not is_interrupted:
            is_interrupted = _is_interrupted(partial(self._refit, contest))
        self._hold(contest)
        if is_interrupted:
            raise KeyboardInterrupt
        return self

    def estimate_ahead(self, series: Series, steps: int) -> Estimate:
        if (seasonal := self._seasonal) is not None:
            return seasonal.estimate_ahead(series, steps)
        return self._average(lambda model: predict_ahead(model, series, steps).values)

    def estimate_run(self, y: Floats, u: Floats, count: int) -> Estimate:
        if (seasonal := self._seasonal) is not None:
            return seasonal.estimate_run(y, u, count)

        def run(model: DynamicModel) -> Floats | None:
            if not _can_start(model, y):
                return None
            start = y[:, 0] if y.shape[1] == 1 else y
            # Rows before a divergence count, since a stepper could not know that one is coming.
            path = np.full((count, y.shape[1]), np.inf)
            rows = count
            while rows > 0:
                try:
                    own = model.forecast(start, rows, u if u.size else None)
                    path[:rows] = np.reshape(own, (rows, -1))
                    break
                except DivergenceError as error:
                    rows = min(error.step, rows) - 1
            return path

        def spread() -> Floats:
            """The average among the models that know their own."""
            spreads, weights = [], []
            for kind, model in self.models_.items():
                if isinstance(model, BaseDynamicModel) and _can_start(model, y):
                    with suppress(DivergenceError):
                        spreads.append(model.estimate_run(y, u, count).deviations())
                        weights.append(self.weights_[kind])
            if not spreads:
                return estimate.deviations()
            return np.asarray(self.error_growth_.widening * np.average(spreads, 0, weights))

        estimate = self._average(run)
        return estimate._replace(spread=spread) if u.size else estimate

    def plain_equations(self) -> Equations:
        return averaged(self.models_, self.weights_, self.output_range_)

    def describe(self) -> str:
        """The comparison, and then each model that is kept."""
        check_is_fitted(self)
        width = max(map(len, ["kind", *self.candidates_.index]))
        lines = ["Errors on held-back training rows, in standard deviations of the outputs:"]
        lines.append(f"    {'kind':{width}}{'error':>11}{'weight':>8}")
        for kind, error, weight, _, note in self.candidates_.itertuples():
            figure = "" if math.isnan(error) else f"{error:.4g}"
            lines.append(printable(f"    {kind:{width}}{figure:>11}{weight:8.2f}  {note}").rstrip())
        for kind, model in self.models_.items():
            lines += ["", f"{printable(kind)}:", queries.description_of(model)]
        return "\n".join(lines)

    def report_pictures(self, rows: "pd.DataFrame | None" = None) -> list[Picture]:
        """The comparison, and the heaviest model's own pictures."""
        check_is_fitted(self)
        caption = "Each kind's error on held-back training rows. Those in blue are kept."
        comparison = Picture("candidates", caption, partial(_plot_candidates, self.candidates_))
        return [comparison, *queries.pictures_of(next(iter(self.models_.values())), rows)]

    @property
    def logbook_(self) -> Any:
        """The heaviest model's, or None."""
        return queries.logbook_of(next(iter(self.models_.values())))

    @property
    def weights_(self) -> dict[str, float]:
        return {kind: float(self.candidates_.loc[kind, "weight"]) for kind in self.models_}

    @property
    def periods_(self) -> list[int]:
        """The rows in each season. It exists only if the seasonal kind is the one that is kept."""
        if not supports(seasonal := self._seasonal, HasSeasons):
            raise AttributeError("Only a model of trends and seasons has periods_.")
        return seasonal.periods_

    @property
    def _seasonal(self) -> BaseDynamicModel | None:
        """The model that is kept, if it is alone and follows trends. Its intervals are its own."""
        first, *others = self.models_.values()
        is_alone = not others and supports(first, HasSeasons)
        return first if is_alone and isinstance(first, BaseDynamicModel) else None

    def _band(self, estimate: Estimate, steps: Floats, coverage: float) -> Floats:
        if (seasonal := self._seasonal) is not None:
            return seasonal._band(estimate, steps, coverage)
        return super()._band(estimate, steps, coverage)

    def _average(self, predict: Callable[[DynamicModel], Floats | None]) -> Estimate:
        """A model that diverges, or has too little history, leaves its weight to the others."""
        paths = {}
        failure = DivergenceError(1)
        for kind, model in self.models_.items():
            try:
                if (path := predict(model)) is not None:
                    paths[kind] = path
            except DivergenceError as error:
                failure = error
        if not paths:
            raise failure
        values = np.array(list(paths.values()))
        shares = [self.weights_[kind] for kind in paths]
        weights = np.array(trusted_weights(list(values), shares, *self.output_range_))
        with np.errstate(invalid="ignore"):
            mean = (weights * np.where(weights > 0, values, 0.0)).sum(axis=0) / weights.sum(axis=0)
        mean[np.isnan(mean) & np.isinf(values).any(axis=0)] = np.inf
        return Estimate(mean, np.zeros_like(mean))

    def _least_history(self) -> int:
        return min(map(_rows_to_start, self.models_.values()))

    def _refit(self, contest: Contest) -> None:
        """Refit, and size the intervals of a free run by its errors on the whole record.

        The blocks are too short to show a drift, and too few to show a slow disturbance. They do
        show by how much new rows fare worse than fitted ones.
        """
        held_back = contest.held_back
        if not self.input_names_ or self._seasonal is not None:
            contest.refit()
            return
        growth = self.error_growth_
        self.error_growth_ = growth.with_runs(self, held_back.training(), 1.0)
        widening = held_back.widening(self)
        self.error_growth_ = growth
        before = list(self.models_.values())
        contest.refit()
        self._hold(contest)
        if before != list(self.models_.values()):
            widening **= _KEPT_AFTER_A_REFIT
        self.error_growth_ = growth.with_runs(self, held_back.series, widening)

    def _hold(self, contest: Contest) -> None:
        self.models_ = {c.kind: c.model for c in contest.chosen if c.model is not None}
        self.history_ = max(model.history_ for model in self.models_.values())
        if (seasonal := self._seasonal) is not None:
            self.error_growth_ = seasonal.error_growth_
        rows = {c.kind: [getattr(c, column) for column in COLUMNS] for c in contest.candidates}
        self.candidates_ = table_of(rows).sort_values("error", kind="stable")

    def _checked_kinds(self) -> list[str]:
        if self.max_time is not None:
            require_positive("max_time", self.max_time)
        Workers(None, self.n_jobs).close()  # A bad setting must not count as a kind's failure.
        installed = installed_kinds()
        if self.kinds is None:
            return installed
        if not isinstance(self.kinds, list | tuple) or not self.kinds:
            raise ValueError(f"kinds must be a list, such as {installed}, but is {self.kinds!r}.")
        for kind in self.kinds:
            require_choice("A name in kinds", kind, installed)
        return [kind for kind in installed if kind in self.kinds]

    def _seed(self, series: Series, kinds: list[str]) -> int:
        """The checkpoint holds it, and refuses other work."""
        resumed = saved_seed(self.checkpoint) if self.random_state is None else None
        seed = seed_from(self.random_state) if resumed is None else resumed
        if self.checkpoint is not None:
            starts = [stretch.start for stretch in series.stretches]
            identity = {
                "record": fingerprint([series.outputs, series.inputs, starts]),
                "list of kinds": kinds,
            }
            with Journal(self.checkpoint, identity, dict) as journal:
                journal.use_seed(seed)
                journal.changed()
        return seed


def table_of(rows: dict[str, list[Any]]) -> pd.DataFrame:
    """`candidates_`, from each kind's values in the order of `COLUMNS`."""
    return pd.DataFrame.from_dict(rows, orient="index", columns=COLUMNS).rename_axis("kind")


def _rows_to_start(model: DynamicModel) -> int:
    return model._least_history() if isinstance(model, BaseDynamicModel) else model.history_


def _can_start(model: DynamicModel, y: Floats) -> bool:
    first = len(y) - _rows_to_start(model)
    return first >= 0 and not np.isnan(y[first:]).any()


def _is_interrupted(work: Callable[[], None]) -> bool:
    with suppress(KeyboardInterrupt):
        work()
        return False
    return True


def _plot_candidates(candidates: pd.DataFrame, ax: "Axes | None" = None) -> "Axes":
    ax = labelled(ax, "error, in standard deviations", "")
    shown = candidates[::-1]
    errors = np.where(np.isfinite(shown["error"]), shown["error"], 0.0)
    bars = ax.barh(range(len(shown)), errors, color=np.where(shown["weight"] > 0, BLUE, GREY))
    ax.bar_label(
        bars, [f"{e:.3g}" if e < math.inf else "failed" for e in shown["error"]], padding=3
    )
    ax.set_yticks(range(len(shown)), list(map(label, shown.index)), **AS_TEXT)
    return ax
