"""The density estimator."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import DensityMixin
from sklearn.utils.validation import check_array, check_is_fitted

from evoplug.control import DensityTools
from evoplug.errors import require_choice, require_count
from evoplug.estimators import RandomState, checked_weights, require_numbers, seed_from
from evoplug.numerics.arrays import Floats, Indices
from evoplug_mixture.base import ACCEPTED, MixtureEstimator
from evoplug_mixture.genome.mixture import Mixture


class MixtureDensity(DensityTools, DensityMixin, MixtureEstimator):  # type: ignore[misc]
    """The density of a table's rows, as a normal mixture. NaN is missing at random.

    Parameters
    ----------
    method
        ``"auto"`` chooses size, covariance type and smoothing by cross-validation, and averages
        the mixtures that help. ``"evolve"`` is the strategy of Kreutz, Busse and Sendhoff (2000).
        ``"posterior"`` samples mixtures of unknown size, as Richardson and Green (1997) do.
    n_components
        Fixes the size, but only bounds it for ``"evolve"``. ``"auto"`` drops a component that ends
        up empty.
    max_components
        The most components that a chosen mixture may have. None stands for 200, but lets a density
        by ``"auto"`` grow to 2,000 where held-out rows clearly gain.
    covariance
        ``"diag"``, ``"full"``, or ``"auto"``, with which the default method tries both,
        ``"evolve"`` takes the paper's diagonal, and ``"posterior"`` full.
    validation
        Hold out ``"blocked"`` stretches, as a series needs, or ``"shuffled"`` rows. ``"auto"``
        takes blocks if each row resembles the next more than those a dozen places on, unless the
        table is sorted by a column. ``"posterior"`` always takes rows to be independent.
    criterion, gamma, generations
        For ``"evolve"``: ``"bic"``, ``"held_out"``, ``"smooth"`` with its weight `gamma`, or
        ``"entropy"``; and the length of the run.
    draws, sweeps, prior
        For ``"posterior"``: the draws kept from each of four runs, after 500 are discarded; the
        sweeps between draws, by default 100 for up to 400 values and falling to 2 for 20,000; and
        a dict of `MixturePrior` settings, in which a column's range is 1. The probabilities of the
        sizes are sensitive to its ``mean_spread``.
    algorithm
        An `ep.Algorithm` to run, or a dict of changes to the method's own: `mixture_ea` for
        ``"evolve"``, and `reversible_jump` for ``"posterior"``. Cross-validation has no search to
        change, so given one, ``"auto"`` evolves, with full covariances where the rows support
        them, or samples if the algorithm is exact. A model file does not keep the algorithm.
    flags
        ``"auto"`` recognises values such as -999 that a logger writes in place of a measurement.
        Or list them, with ``[]`` for none. They count as missing, in fitting and in prediction.
        A value that could be a flag or a measurement raises `evoplug.flags.FlagError`.
    max_time
        Seconds after which the search ends with what it has. Such a fit does not repeat exactly.
        Compiling counts. ``"auto"`` then starts from 11 components, and triples that while the next
        round should end in time, so even a generous limit gives another model than none. It always
        finishes the first round, or with `n_components` the whole fit. ``"evolve"`` finishes the
        generation in hand, and ``"posterior"`` its warm-up and four draws.
    progress
        Whether to show progress on standard error.
    random_state
        An integer or a NumPy generator. None takes a checkpoint's seed or a fresh one, which is
        kept as `seed_`. With an integer, every call of `sample` gives the same draws.
    n_jobs
        How many threads, or workers of a joblib backend, share the fit. It changes no result.
    checkpoint
        A file that keeps the fit's progress. Fitting again with it resumes, or extends to more
        `generations` or `draws`. It belongs to one table and one choice of settings, so leave it
        out of a grid search.

    Attributes
    ----------
    mixture_, n_components_
        The fitted `Mixture` in the data's units, and its size.
    blocked_
        Whether the rows were treated as a series.
    column_flags_
        A row (column, value) for each value that counts as a flag. Targets follow the inputs.
    members_
        With ``"auto"``, the size, covariance type and smoothing of each fit that was averaged.
    logbook_
        The history of the algorithm's run. None after cross-validation.
    component_posterior_, modal_mixture_, diagnostics_
        With ``"posterior"``: ``{size: probability}``, the best draw of the likeliest size, and the
        `ep.Diagnostics`. `mixture_` is then the posterior predictive density, an average of up to
        1,000 draws, and `n_components_` the likeliest size.
    posterior_
        With ``"posterior"``, the `ep.Posterior`, on columns scaled to a range of 1. Not saved.

    Notes
    -----
    **The default method** is five-fold cross-validation on up to 20,000 rows, and no evolution,
    which on simulated mixtures made its result no better.

    1. For each fold and covariance type it merges down from up to 96 components to one, with eight
       steps of expectation maximisation (EM) at each size. If the largest wins, it starts higher.
    2. It scores each size on held-out rows under several smoothings: covariances pulled toward
       their average, a blur by the data's covariance, regression lines pulled toward the linear
       model, and with few rows a ridge and wider residuals.
    3. It takes the simplest candidate that is as good as the best, and adds up to three that each
       improve the average by a standard error. Some candidate always fits chance clumps, so
       doubling the size must gain 5.5 in log likelihood over all the rows. A regression on a series
       instead averages up to 14 good sizes, with a validated residual variance.
    4. It averages them over the folds, after more EM on any rows not yet used, and merges
       components that the data cannot tell apart.

    **Ctrl-C** leaves the best model so far in the estimator, if there is one, and is then raised,
    so a grid search stops.

    **Gross errors** count as missing, with a warning. A cell's lead is its distance from the
    column's median over that of the next farthest cell. In 10 rows or more, up to three cells of a
    column are errors if they lead by 10 or more, a power-law tail like the column's would give that
    lead in under one table in 1,000, and the rest of the row does not account for them. A density
    by ``"auto"`` keeps a cell up to a lead of 10,000, since a component holds it at no cost.

    **Ties.** A component could gain without limit by shrinking onto a repeated value. So in a
    column with ties none is narrower than half the typical step, and a variance can be too large
    by a quarter of that step squared. A value tied far more often than its neighbours raises this
    floor, to at most a tenth of the column's deviation. A constant column gets a width of 1e-6 of
    its value. ``"posterior"`` spreads tied values at random over their step.

    **Weights** matter only by their ratios. Repeated rows become one weighted row, so that none is
    validated against its copy, and a row as heavy as 20 others is shared among the folds. A table
    with very few distinct values keeps its repeats, or if it has none is read as a histogram.

    **Limits.** There must be two distinct rows, a value in every column, and no infinity. There may
    be 2,000 components, and 200 columns with full covariances or 5,000 with diagonal ones. No
    standard deviation is under 1e-6 of its column's. Dozens of columns with scattered gaps make a
    fit far slower. ``"posterior"`` takes 100,000 rows of 20 columns, with whole weights, and for a
    density no gaps. Its size mixes slowly with many rows, and very slowly with several columns.

    **Growth.** Averaging removes much of a large fit's noise. So the default method last tries an
    average of fits three times the chosen size, and triples that while held-out rows clearly gain
    over 0.02 each in log density. The smaller model keeps a tenth to a half of the weight.

    **A given size** needs no cross-validation if the rows are independent and number four for each
    parameter. The fit then merges down from twice the size on a sample, chooses the covariance
    type by Akaike's criterion, and runs EM on all the rows until it converges.

    Examples
    --------
    >>> rows = np.random.default_rng(0).normal(size=(100, 2))
    >>> MixtureDensity(random_state=0).fit(rows).n_components_
    1
    """

    def fit(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the rows of `X`, each of which counts `sample_weight` times. `y` is ignored."""
        require_numbers(X=X)
        rows = check_array(X, input_name="X", estimator=self, **ACCEPTED)
        names = list(getattr(X, "columns", range(rows.shape[1])))
        parts, weights, flags = self._screened([rows], sample_weight, names)
        request, result = self._fit_mixture(parts, weights, names)
        self._keep(X, request, result, flags)
        if result.interrupted:
            raise KeyboardInterrupt
        return self

    def score_samples(self, X: ArrayLike) -> Floats:
        """The log density of each row's observed values."""
        rows = self._unflagged(self._checked(X))
        return self.mixture_.log_density(rows)

    def score(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> float:
        """The mean log density."""
        scores = self.score_samples(X)
        return float(np.average(scores, weights=checked_weights(sample_weight, len(scores))))

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Responsibilities: for each row, the probability that each component produced it."""
        rows = self._unflagged(self._checked(X))
        return self._clusters.responsibilities(rows)

    def predict(self, X: ArrayLike) -> Indices:
        """Each row's likeliest component. In an average, several may describe one cluster."""
        return np.asarray(self.predict_proba(X).argmax(axis=1))

    def sample(self, n: int = 1, random_state: RandomState = None) -> Floats:
        """`n` rows, drawn with `random_state` or else with the estimator's."""
        check_is_fitted(self)
        require_count("n", n)
        state = self.random_state if random_state is None else random_state
        return self.mixture_.sample(n, seed_from(state))

    def marginal(self, columns: Sequence[int | str]) -> Mixture:
        """The density of some columns, given by name or position."""
        positions = [self._position(column) for column in columns]
        return self.mixture_.marginal(positions)

    def conditional(self, given: Mapping[int | str, float]) -> Mixture:
        """The density of the other columns, in their order, given values by name or position."""
        row = np.full(len(self._column_names()), np.nan)
        row[[self._position(column) for column in dict(given)]] = list(dict(given).values())
        return self.mixture_.conditional(self._unflagged(row[None])[0])

    def describe(self) -> str:
        """The components as a table, and a posterior's sizes and diagnostics.

        Of over 200 it shows the heaviest 20. ``print(model.mixture_)`` shows them all.
        """
        return self._described(self._column_names())

    def _position(self, column: int | str) -> int:
        names = self._column_names()
        if isinstance(column, str):
            require_choice("column", column, names)
            return names.index(column)
        require_count("A column's position", column, least=-len(names), most=len(names) - 1)
        return column
