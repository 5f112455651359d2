"""How a fitted model describes itself: `Equations`, and the protocol that asks for them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from evoplug.equations.expressions import Expression, Value, as_expression, in_order, substituted
from evoplug.errors import EquationsError
from evoplug.numerics.arrays import Floats, Ints

if TYPE_CHECKING:
    from evoplug.equations.program import Program


class Hidden(NamedTuple):
    """States that replaying a few measured rows does not reveal, so they are fitted to those rows.

    The fit, which is `most_probable`'s, lowers the sum of the squares of the `states` and of each
    row's `misfits`. It takes the last `rows` rows, but never the first `skip`. Each row of
    `guesses` holds values of the states from which it may set out.

    Examples
    --------
    >>> level, measured = symbol("level"), symbol("measured")
    >>> hidden = Hidden([level], [(measured - level) / 0.1], np.zeros((1, 1)), rows=20)
    """

    states: Sequence[Expression]
    misfits: Sequence[Expression]
    guesses: Floats
    rows: int
    skip: int = 0


class Search(NamedTuple):
    """The part of a model that gives one group's misfits, and its states' places in the whole.

    The hidden states come first.
    """

    program: "Program"
    places: list[int]


@dataclass(frozen=True, eq=False)
class Equations:
    """A fitted model as expressions, in the data's own units. A regressor needs only two fields.

    A dynamic model starts from its `initial` state, and replays the measured rows that it is given.

    Parameters
    ----------
    inputs
        A symbol for each input column, which bears the column's name.
    outputs
        Each output's expression by name, over the inputs of the same row and the state.
    updates
        For each symbol of the state, its value in the next row. That may use `measured`.
    measured
        A symbol for each output's measurement in this row, which is NaN in a free run. Updates
        such as ``or_else(measured, output)`` correct the state. Every dynamic model has these.
    predictions
        The outputs in a row that follows a measured one, if `predict` gives others than `simulate`.
    initial
        The state's values before the first row. Those that are left out are 0.
    history
        The fewest measured rows from which the state can be found.
    hidden
        Groups of states that are fitted to those rows.
    levels
        The categories of each input that has some, by its position. Its symbol stands for a
        position in that list, or is -1 for any other category.
    n_members
        How many models of the same plant run side by side.
    takes_gaps
        Whether a regressor's outputs allow for missing inputs. Exported code says if they do not.

    Examples
    --------
    >>> from evoplug.equations import or_else, symbol
    >>> flow, level, seen = map(symbol, ["flow", "level", "measured level"])
    >>> update = 0.9 * or_else(seen, level) + flow
    >>> tank = Equations([flow], {"level": level}, {level: update}, [seen], history=1)
    >>> from evoplug.control import Stepper
    >>> Stepper(tank, [10.0], [0.0]).step(0.0)
    9.0
    """

    inputs: Sequence[Expression]
    outputs: Mapping[str, Value]
    updates: Mapping[Expression, Value] = field(default_factory=dict)
    measured: Sequence[Expression] = ()
    predictions: Sequence[Value] | None = None
    initial: Mapping[Expression, float] = field(default_factory=dict)
    history: int = 0
    hidden: Sequence[Hidden] = ()
    levels: Mapping[int, Sequence[Any]] = field(default_factory=dict)
    n_members: int = 1
    takes_gaps: bool = False

    def __post_init__(self) -> None:
        if (self.updates or self.measured) and len(self.measured) != len(self.outputs):
            raise EquationsError("A dynamic model needs a symbol in `measured` for each output.")
        for given in (*self.inputs, *self.updates, *self.measured):
            if getattr(given, "operation", None) != "symbol":
                raise EquationsError(f"Inputs, states and measurements are symbols, not {given!r}.")

    @property
    def is_dynamic(self) -> bool:
        return len(self.measured) > 0

    @property
    def input_names(self) -> list[str]:
        return [given.name for given in self.inputs]

    @property
    def state(self) -> list[Expression]:
        return list(self.updates)

    @property
    def initial_state(self) -> Floats:
        return np.array([self.initial.get(state, 0.0) for state in self.updates], np.float64)

    def applied(self, inputs: Sequence[Value], complete: bool = False) -> list[Expression]:
        """A regressor's outputs for these inputs, which are `complete` if none can be missing."""
        values = dict(zip(self.inputs, inputs, strict=True))
        return substituted(list(map(as_expression, self.outputs.values())), values, complete)

    def predict(self, X: ArrayLike) -> Floats:
        """A regressor's outputs, as rows x outputs, for rows x inputs of numbers."""
        rows = np.asarray(X, np.float64)
        if self.is_dynamic or rows.ndim != 2 or rows.shape[1] != len(self.inputs):
            raise ValueError(f"This takes a regressor, and rows of {len(self.inputs)} input(s).")
        return np.asarray(self.free.run(np.empty((1, 0)), rows[None])[0])

    def reading(
        self,
        inputs: Sequence[Expression],
        values: Sequence[Value],
        measurements: Sequence[Value] | None = None,
    ) -> "Equations":
        """The same model over other `inputs`, from which its own have these `values`.

        `measurements` are expressions of its `measured` symbols that take their place.
        """
        new: dict[Expression, Value] = dict(zip(self.inputs, values, strict=True))
        new |= zip(self.measured, measurements or self.measured, strict=True)
        groups = [self.outputs.values(), self.updates.values(), self.predictions or ()]
        groups += [hidden.misfits for hidden in self.hidden]
        flat = iter(substituted([as_expression(root) for group in groups for root in group], new))
        outputs, updates, predictions, *misfits = ([next(flat) for _ in group] for group in groups)
        return replace(
            self,
            inputs=inputs,
            outputs=dict(zip(self.outputs, outputs, strict=True)),
            updates=dict(zip(self.updates, updates, strict=True)),
            predictions=predictions or None,
            hidden=[h._replace(misfits=own) for h, own in zip(self.hidden, misfits, strict=True)],
        )

    @cached_property
    def free(self) -> "Program":
        """From the state and the inputs to the next state and the outputs, with no measurement."""
        results = [*self.updates.values(), *self.outputs.values()]
        return _program(self.state, self.inputs, results, dict.fromkeys(self.measured, math.nan))

    @cached_property
    def corrected(self) -> "Program":
        """From the state, the inputs and the measurements to the next state and the outputs."""
        results = [*self.updates.values(), *self.outputs.values()]
        return _program(self.state, [*self.inputs, *self.measured], results, {})

    @cached_property
    def after_measurement(self) -> "Program | None":
        """From the state and the inputs to the same state and the `predictions`, if any."""
        if self.predictions is None:
            return None
        return _program(self.state, self.inputs, [*self.state, *self.predictions], {})

    @cached_property
    def searches(self) -> list[Search]:
        """One for each group of `hidden`."""
        places = {state: place for place, state in enumerate(self.updates)}
        searches = []
        for hidden in self.hidden:
            own = dict.fromkeys(hidden.states)
            roots: list[Value] = [*hidden.misfits, *map(self.updates.__getitem__, own)]
            while roots:
                nodes = in_order(map(as_expression, roots))
                found = [node for node in nodes if node in places and node not in own]
                own |= dict.fromkeys(found)
                roots = [self.updates[state] for state in found]
            results = [*map(self.updates.__getitem__, own), *hidden.misfits]
            program = _program(list(own), [*self.inputs, *self.measured], results, {})
            searches.append(Search(program, [places[state] for state in own]))
        return searches


def _program(
    state: Sequence[Expression],
    given: Sequence[Expression],
    results: Sequence[Value],
    values: Mapping[Expression, float],
) -> "Program":
    from evoplug.equations.program import Program  # Here, as it loads numba.

    return Program(state, given, substituted(list(map(as_expression, results)), values))


@runtime_checkable
class HasEquations(Protocol):
    """For a regressor or a dynamic model, which can then be stepped, linearised and exported.

    Examples
    --------
    >>> isinstance(ep.Narx(), HasEquations)
    True
    """

    def equations(self) -> Equations:
        """The fitted model. Raises `EquationsError`, naming the part, if one is in the way."""


class Members(NamedTuple):
    """The equations of `each` member, and those that combine the members' outputs.

    The inputs of `combined` are the first member's outputs, then the second's, and so on.

    Examples
    --------
    >>> x, a, b = map(symbol, "xab")
    >>> each = [Equations([x], {"y": gain * x}) for gain in (1.9, 2.1)]
    >>> members = Members(each, Equations([a, b], {"y": mean([a, b])}))
    """

    each: Sequence[Equations]
    combined: Equations


@runtime_checkable
class HasMemberEquations(Protocol):
    """For a `FreeRunRegressor` whose members run apart."""

    def member_equations(self, loops: Ints) -> Members | None:
        """What ``simulate(X, loops)`` runs, or None if that is just `equations` fed back."""
