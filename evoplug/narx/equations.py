"""A `Narx` as equations, for any regressor that has its own."""

from collections.abc import Sequence
from dataclasses import replace

from evoplug.equations import (
    Equations,
    EquationsError,
    Expression,
    HasMemberEquations,
    Members,
    Past,
    Value,
    as_expression,
    equations_of,
    or_else,
)
from evoplug.models import fits_free_run, supports
from evoplug.narx.dynamics import Dynamics
from evoplug.series.differences import Differences
from evoplug.series.linear.equations import Lagged


def narx_equations(dynamics: Dynamics, outputs: Sequence[str], inputs: Sequence[str]) -> Equations:
    """It simulates as `Dynamics.run` does, and after a measurement predicts as `one_step` does."""
    differences = dynamics.differences
    lagged = Lagged(outputs, inputs, dynamics.lags)
    regressors = [
        lagged.pasts[signal][lag] - lagged.pasts[signal][lag + 1]
        if signal in differences.outputs
        else lagged.pasts[signal][lag]
        for signal, lag in differences.lags.pairs
    ]
    bases = [
        lagged.pasts[output][1] if output in differences.outputs else as_expression(0.0)
        for output in range(len(outputs))
    ]
    changes = [
        change
        for estimator in dynamics.estimators
        for change in equations_of(estimator).applied(regressors, complete=True)
    ]
    if (members := _members_of(dynamics)) is None:
        return lagged.equations(_levels(bases, changes))
    own_changes: list[Expression] = []
    updates: dict[Expression, Value] = {}
    for number, member in enumerate(members.each, 1):
        pasts = _own_pasts(differences, [f"member {number} {name}" for name in outputs])
        own = [
            pasts[signal][lag] if signal < len(outputs) else shared
            for (signal, lag), shared in zip(differences.lags.pairs, regressors, strict=True)
        ]
        values = member.applied(own, complete=True)
        own_changes += values
        for past, measured, base, value in zip(pasts, lagged.measured, bases, values, strict=True):
            updates |= past.updates(or_else(measured - base, value))
    equations = lagged.equations(_levels(bases, members.combined.applied(own_changes)))
    return replace(
        equations,
        updates={**equations.updates, **updates},
        predictions=_levels(bases, changes),
        n_members=len(members.each),
    )


def _members_of(dynamics: Dynamics) -> Members | None:
    """None if the free run is just the estimator's predictions, fed back."""
    estimator = dynamics.estimators[0]
    if not fits_free_run(estimator):
        return None
    if supports(estimator, HasMemberEquations):
        return estimator.member_equations(dynamics.differences.lags.loops)
    if estimator.n_members_ > 1:
        raise EquationsError(
            f"{type(estimator).__name__} is in the way: its members run apart, but it has no "
            f"member_equations() method."
        )
    return None


def _own_pasts(differences: Differences, names: Sequence[str]) -> list[Past]:
    lags = zip(names, differences.lags.by_signal, strict=False)
    return [Past(name, max(own, default=0)) for name, own in lags]


def _levels(bases: Sequence[Expression], changes: Sequence[Expression]) -> list[Expression]:
    return [(base + change).named("output") for base, change in zip(bases, changes, strict=True)]
