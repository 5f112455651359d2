"""What a fitted `Narx` holds, and what it tells of itself."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Self, TypeVar

from sklearn.utils.metaestimators import available_if

from evoplug.equations import Equations
from evoplug.models import Front, HasFormula, HasFront, Horizon, Part, Renamable, supports
from evoplug.narx import formulas
from evoplug.narx.dynamics import Dynamics
from evoplug.narx.equations import narx_equations
from evoplug.narx.intervals import Errors
from evoplug.narx.training import training_errors
from evoplug.numerics.arrays import Floats, Ints
from evoplug.series.linear.baseline import TunedLinear, tuned_models
from evoplug.series.linear.stability import Behaviour
from evoplug.series.linear.tuning import LinearModel
from evoplug.series.signals.model import ValidatedModel

Method = TypeVar("Method")


def _estimator_is(protocol: Callable[..., object]) -> Callable[[Method], Method]:
    return available_if(lambda self: supports(self.estimator, protocol))  # type: ignore[no-any-return]


class FittedMixin(ValidatedModel):
    """Errors and the baseline are found on first use, from rows that a model file does not hold."""

    dynamics_: Dynamics
    estimator: Any
    _errors: Errors | None
    _linear_models: dict[Horizon, LinearModel] | None
    _recent_rows: tuple[Floats, Floats, Ints | None] | None = None
    _rows_to_tune_on: tuple[Floats, Ints]
    _behaviours: Sequence[Behaviour] = ()

    @_estimator_is(HasFormula)
    def to_text(self, **settings: Any) -> Any:
        """The estimator's formula, in the signals' names."""
        return self._formula(self.estimator_.to_text, settings, formulas.text)

    @_estimator_is(HasFormula)
    def to_latex(self, **settings: Any) -> Any:
        return self._formula(self.estimator_.to_latex, settings, formulas.latex)

    @_estimator_is(HasFormula)
    def to_sympy(self, **settings: Any) -> Any:
        return self._formula(self.estimator_.to_sympy, settings, formulas.symbolic)

    @_estimator_is(HasFront)
    def size_front(self) -> Front:
        """The first estimator's."""
        return self._with_fronts[0].size_front()

    @_estimator_is(HasFront)
    def pick(self, nodes: int | None = None) -> Self:
        """This model around ``estimator_.pick(nodes)``: one readable formula for each output."""
        picked = copy.copy(self)
        estimators = [estimator.pick(nodes) for estimator in self._with_fronts]
        picked.dynamics_ = replace(self.dynamics_, estimators=estimators)
        picked._errors = None
        if self._recent_rows is None:  # A loaded model has no rows, so its own errors stand in.
            ratio = picked.size_front().train_mse / (self.size_front().train_mse or 1.0)
            growth = max(ratio, 1.0) ** 0.5
            picked._errors = Errors(*(growth * errors for errors in self.errors_))
        return picked

    def linear_baseline(self) -> TunedLinear:
        """Linear models with lags of their own, tuned on the training record."""
        if self._linear_models is None:
            self._linear_models = tuned_models(
                *self._rows_to_tune_on, len(self.output_names_), [self.horizon_], self._behaviours
            )
        baseline = TunedLinear(self.horizon_)
        baseline.holding(self._linear_models, self.output_names_, self.input_names_)
        return baseline.reading(self.layout_)

    def plain_equations(self) -> Equations:
        return narx_equations(self.dynamics_, self.output_names_, self.input_names_)

    def named_parts(self) -> list[Part]:
        """The estimators, in the signals' names where they can take them."""
        inputs = self.regressor_names_
        outputs = [f"{name}[t]" for name in self._fitted_names[: len(self.output_names_)]]
        parts = []
        for place, estimator in enumerate(self.dynamics_.estimators):
            targets = outputs if len(self.dynamics_.estimators) == 1 else [outputs[place]]
            if supports(estimator, Renamable):
                parts.append(Part(estimator.with_names(inputs, targets), inputs))
            else:
                parts.append(Part(estimator, inputs))
        return parts

    @property
    def output_range_(self) -> tuple[Floats, Floats]:
        return self.dynamics_.low, self.dynamics_.high

    @property
    def estimator_(self) -> Any:
        estimators = self.dynamics_.estimators
        return estimators[0] if len(estimators) == 1 else estimators

    @property
    def history_(self) -> int:  # type: ignore[override]
        return self.dynamics_.lags.history

    @property
    def y_lags_(self) -> list[list[int]]:
        return list(map(list, self.dynamics_.lags.by_signal[: len(self.output_names_)]))

    @property
    def u_lags_(self) -> list[list[int]]:
        return list(map(list, self.dynamics_.lags.by_signal[len(self.output_names_) :]))

    @property
    def regressor_names_(self) -> list[str]:
        return self.dynamics_.differences.lags.names(self._fitted_names)

    @property
    def errors_(self) -> Errors:
        """Those of the last training rows. Finding them may take refits."""
        if self._errors is None:
            assert self._recent_rows is not None  # A loaded model has its errors.
            self._errors = training_errors(self.dynamics_, *self._recent_rows)
        return self._errors

    @property
    def one_step_errors_(self) -> Floats:
        return self.errors_.one_step

    @property
    def _fitted_names(self) -> list[str]:
        """Those of the signals that the estimator sees."""
        changed = self.dynamics_.differences.outputs
        names = enumerate(self.output_names_ + self.input_names_)
        return [f"Δ{name}" if signal in changed else name for signal, name in names]

    @property
    def _with_fronts(self) -> list[HasFront]:
        return [
            estimator for estimator in self.dynamics_.estimators if supports(estimator, HasFront)
        ]

    def _formula(
        self, write: Callable[..., Any], settings: dict[str, Any], in_levels: Callable[..., Any]
    ) -> Any:
        differences = self.dynamics_.differences
        if not differences.outputs:
            return write(self.regressor_names_, **settings)
        signals = self.output_names_ + self.input_names_
        return in_levels(lambda names: write(names, **settings), differences, signals)
