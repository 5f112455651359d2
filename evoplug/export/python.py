"""A model as one module that needs only NumPy."""

import inspect
import pprint
from collections.abc import Mapping, Sequence
from typing import Any

from evoplug.equations import Equations, Expression, as_expression, most_probable, substituted
from evoplug.equations.expressions import CONDITIONS, OPERATIONS, in_order
from evoplug.export.listing import ATOM, LOGIC, WIDTH, Listing, Text, indented, wrapped
from evoplug.export.names import Scope
from evoplug.export.rendering import rendered

_HELPERS = {"sigmoid", "erf"}
_LONGEST_UNBRACKETED = WIDTH - 8


class _Body(Listing):
    infinity = "np.inf"
    not_a_number = "np.nan"

    def __init__(self, file: "_File", *arguments: Any) -> None:
        self._file = file
        super().__init__(*arguments)

    def call(self, node: Expression, values: list[str]) -> Text:
        operation = node.operation
        if operation == "ranked_mean":
            first, stop, *ranked = values
            return Text(f"_ranked_mean([{', '.join(ranked)}], {first}, {stop})")
        if node.numbers:
            table = self._file.tables.setdefault(node.numbers, len(self._file.tables) + 1)
            is_mean = operation == "normal_expectation"
            return Text(f"_given_known([{', '.join(values)}], _COVARIANCE_{table}, {is_mean})")
        name = f"_{operation}" if operation in _HELPERS else f"np.{OPERATIONS[operation].__name__}"
        return Text(f"{name}({', '.join(values)})")

    def logic(self, operation: str, conditions: list[Text]) -> Text:
        if operation == "not":
            return Text(f"~{conditions[0].within(ATOM)}")
        sign = " & " if operation == "and" else " | "
        return Text(sign.join(condition.within(ATOM) for condition in conditions), LOGIC)

    def choice(self, condition: Text, if_true: Text, if_false: Text) -> Text:
        return Text(f"np.where({condition.code}, {if_true.code}, {if_false.code})")

    def assignment(self, node: Expression, name: str, code: str, is_declared: bool) -> str:
        return _assignment(name, code)

    def declaration(self, node: Expression, name: str) -> str:
        return f"{name} = np.False_" if node.operation in CONDITIONS else f"{name} = np.float64(0)"

    def block(self, condition: Text, lines: list[str]) -> list[str]:
        return [f"if np.any({condition.code}):", *indented(lines)]


class _File:
    """Writes functions' bodies, and notes the helpers and tables that they need."""

    def __init__(self) -> None:
        self.tables: dict[tuple[float, ...], int] = {}
        self.operations: set[str] = set()

    def body(self, given: Mapping[str, Sequence[Expression]], results: Sequence[Expression]) -> str:
        scope = Scope()
        used = set(in_order(results))
        names = {}
        lines = []
        for array, symbols in given.items():
            for place, symbol in enumerate(symbols):
                if symbol in used:
                    names[symbol] = scope.prefixed(array, symbol.name)
                    lines.append(f"{names[symbol]} = {array}[{place}]")
        body = _Body(self, results, names, scope)
        self.operations |= body.operations
        ends = ["return [", *indented([f"{code}," for code in body.results]), "]"]
        return wrapped(lines + body.lines + ends)


def python_source(equations: Equations, name: str) -> str:
    file = _File()
    if equations.is_dynamic:
        parts = _dynamic_parts(equations, file)
    else:
        results = substituted(list(map(as_expression, equations.outputs.values())), {})
        parts = {"predict": file.body({"x": equations.inputs}, results)}
    levels = {place: list(map(_plain, own)) for place, own in equations.levels.items()}
    return rendered(
        "dynamic.py" if equations.is_dynamic else "regressor.py",
        name=name,
        equations=equations,
        inputs=_literal(list(map(str, equations.input_names))),
        outputs=_literal(list(map(str, equations.outputs))),
        levels=_literal(levels),
        operations=file.operations,
        tables={place: _numbers(numbers) for numbers, place in file.tables.items()},
        **parts,
    )


def _dynamic_parts(equations: Equations, file: _File) -> dict[str, Any]:
    given = {"x": equations.state, "u": equations.inputs}
    every = given | {"measured": equations.measured}
    program = equations.after_measurement
    groups = [
        {
            "hidden": hidden,
            "advance": file.body(every | {"x": search.program.state}, search.program.results),
            "places": wrapped([", ".join(map(str, search.places))]),
            "guesses": _numbers(hidden.guesses.ravel().tolist()),
        }
        for hidden, search in zip(equations.hidden, equations.searches, strict=True)
    ]
    return {
        "advance": file.body(every, equations.corrected.results),
        "predict": program and file.body(given, program.results[len(equations.state) :]),
        "initial": _numbers(equations.initial_state.tolist()),
        "groups": groups,
        "most_probable": inspect.getsource(most_probable) if groups else "",
    }


def _assignment(name: str, code: str) -> str:
    """In brackets if it may be broken."""
    line = f"{name} = {code}"
    return line if len(line) <= _LONGEST_UNBRACKETED else f"{name} = ({code})"


def _plain(level: Any) -> str | float:
    """As a built-in type, whose `repr` is a literal."""
    return level if type(level) in (bool, int, float) else str.__str__(str(level))


def _literal(value: object) -> str:
    return pprint.pformat(value, width=WIDTH - 12, compact=True)


def _numbers(numbers: Sequence[float]) -> str:
    spelt = ", ".join(repr(float(number)) for number in numbers)
    return wrapped([spelt.replace("inf", "np.inf").replace("nan", "np.nan")])
