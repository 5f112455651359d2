"""A graph of expressions laid out in arrays, which one compiled kernel runs."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from evoplug.equations.expressions import Expression, in_order
from evoplug.equations.kernels import interpreter
from evoplug.errors import EquationsError
from evoplug.numerics.arrays import Floats

_CODES = {name: code for code, name in enumerate(interpreter.NAMES)}
_LINKS_PER_CALL = 100_000_000  # A fraction of a second, since a kernel does not see Ctrl-C.


class _Tables(NamedTuple):
    codes: interpreter.Places
    bounds: interpreter.Places
    operands: interpreter.Places
    weights: Floats
    results: interpreter.Places


class Program:
    """Maps the `state` and the `given` symbols to `results`: the next state, and then outputs."""

    def __init__(
        self,
        state: Sequence[Expression],
        given: Sequence[Expression],
        results: Sequence[Expression],
    ) -> None:
        self.state = state
        self.given = given
        self.results = results
        self.nodes = in_order(results)
        declared = {*state, *given}
        for node in self.nodes:
            if node.operation == "symbol" and node not in declared:
                raise EquationsError(
                    f"The symbol {node.name!r} is neither an input nor a state. A measurement may "
                    f"be used only in `updates`."
                )

    @property
    def n_outputs(self) -> int:
        return len(self.results) - len(self.state)

    def runner(self) -> Callable[[Floats, Floats, Floats], None]:
        """The kernel with working space of its own. It takes states, inputs and outputs."""
        return partial(interpreter.run, *self._tables, self._values.copy())

    def run(self, states: Floats, inputs: Floats) -> Floats:
        """Paths x rows x outputs, for such `inputs`. It advances `states`, a row for each path."""
        n_paths, n_rows, width = inputs.shape
        if states.shape != (n_paths, len(self.state)) or width != len(self.given):
            raise ValueError("The states or the inputs do not fit the equations.")
        run = self.runner()
        outputs = np.empty((n_paths, n_rows, self.n_outputs))
        stride = max(_LINKS_PER_CALL // (1 + n_paths * len(self._tables.operands)), 1)
        for first in range(0, n_rows, stride):
            rows = slice(first, first + stride)
            piece = np.ascontiguousarray(outputs[:, rows])
            run(states, np.array(inputs[:, rows], np.float64, order="C"), piece)
            outputs[:, rows] = piece
        return outputs

    def linearized(self, state: Floats, given: Floats) -> tuple[Floats, Floats]:
        """The results at one point, and their exact derivatives by the state and the given."""
        tables = self._tables
        values = self._values.copy()
        inputs = np.array(given, np.float64).reshape(1, 1, len(self.given))
        states = np.array(state, np.float64).reshape(1, len(self.state))
        interpreter.run(*tables, values, states, inputs, np.empty((1, 1, 0)))
        jacobian = np.empty((len(self.results), len(self.state) + len(self.given)))
        interpreter.differentiate(*tables, values, jacobian)
        return values[tables.results], jacobian

    @property
    def _tables(self) -> _Tables:
        return self._arrays[0]

    @property
    def _values(self) -> Floats:
        return self._arrays[1]

    @cached_property
    def _arrays(self) -> tuple[_Tables, Floats]:
        symbols = [*self.state, *self.given]
        steps = [node for node in self.nodes if node.operands]
        constants = [node for node in self.nodes if node.operation == "constant"]
        matrices = dict.fromkeys(n.numbers for n in steps if n.numbers and n.operation != "sum")
        numbers = [0.0] * len(symbols) + [node.numbers[0] for node in constants] + [1.0]
        one = len(numbers) - 1
        starts = {}
        for table in matrices:
            starts[table] = len(numbers)
            numbers += table
        places = {node: place for place, node in enumerate(symbols + constants)}
        places |= {node: place for place, node in enumerate(steps, len(numbers))}
        operands: list[int] = []
        weights: list[float] = []
        bounds = [0]
        for node in steps:
            operands += [places[operand] for operand in node.operands]
            if node.operation == "sum":
                operands.append(one)
                weights += node.numbers
            else:
                if node.numbers:
                    operands += range(
                        starts[node.numbers], starts[node.numbers] + len(node.numbers)
                    )
                weights += [0.0] * (len(operands) - len(weights))
            bounds.append(len(operands))
        codes = [_CODES[node.operation] for node in steps]
        tables = _Tables(
            np.array(codes, np.uint32),
            np.array(bounds, np.uint32),
            np.array(operands, np.uint32),
            np.array(weights, np.float64),
            np.array([places[result] for result in self.results], np.uint32),
        )
        return tables, np.array(numbers + [0.0] * len(steps))
