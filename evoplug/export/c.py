"""A model as one C99 file."""

from collections.abc import Mapping, Sequence
from typing import Any

from evoplug.equations import Equations, Expression, as_expression, substituted
from evoplug.equations.expressions import CONDITIONS, in_order
from evoplug.export.listing import ATOM, CHOICE, LOGIC, SUM, Listing, Text, indented, wrapped
from evoplug.export.names import Scope, quoted
from evoplug.export.rendering import rendered

_SPELLINGS = {"abs": "fabs", "power": "pow", "is_missing": "isnan"}
_HELPERS = {"sigmoid", "minimum", "maximum"}

Arrays = Mapping[str, Sequence[Expression]]


class _Body(Listing):
    infinity = "INFINITY"
    not_a_number = "NAN"

    def __init__(self, file: "_File", *arguments: Any) -> None:
        self._file = file
        super().__init__(*arguments)

    def call(self, node: Expression, values: list[str]) -> Text:
        operation = node.operation
        prefix = self._file.name
        if operation == "ranked_mean":
            first, stop, *ranked = values
            array = f"(double[]){{{', '.join(ranked)}}}, {len(ranked)}"
            return Text(f"{prefix}_ranked_mean({array}, {first}, {stop})")
        if node.numbers:
            table = self._file.tables.setdefault(node.numbers, len(self._file.tables) + 1)
            array = f"(double[]){{{', '.join(values)}, 0.0}}, {len(values)}"
            is_mean = int(operation == "normal_expectation")
            self._file.widest = max(self._file.widest, len(values) + 1)
            return Text(f"{prefix}_given_known({array}, {prefix}_covariance_{table}, {is_mean})")
        if operation == "is_missing":  # The macro may give any value but 0.
            return Text(f"isnan({values[0]}) != 0", LOGIC + 1)
        name = f"{prefix}_{operation}" if operation in _HELPERS else operation
        return Text(f"{_SPELLINGS.get(name, name)}({', '.join(values)})")

    def logic(self, operation: str, conditions: list[Text]) -> Text:
        if operation == "not":
            return Text(f"!{conditions[0].within(ATOM)}", LOGIC + 1)
        sign = " && " if operation == "and" else " || "
        return Text(sign.join(condition.within(LOGIC + 1) for condition in conditions), LOGIC)

    def choice(self, condition: Text, if_true: Text, if_false: Text) -> Text:
        parts = condition.within(LOGIC), if_true.within(SUM), if_false.within(SUM)
        return Text("{} ? {} : {}".format(*parts), CHOICE)

    def assignment(self, node: Expression, name: str, code: str, is_declared: bool) -> str:
        return f"{name} = {code};" if is_declared else f"const {_type(node)} {name} = {code};"

    def declaration(self, node: Expression, name: str) -> str:
        return f"{_type(node)} {name} = 0;"

    def block(self, condition: Text, lines: list[str]) -> list[str]:
        return [f"if ({condition.code}) {{", *indented(lines), "}"]


class _File:
    """Writes functions' bodies, and notes the helpers and tables that they need."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.tables: dict[tuple[float, ...], int] = {}
        self.operations: set[str] = set()
        self.widest = 0

    def body(self, given: Arrays, results: Sequence[Expression], targets: Sequence[str]) -> str:
        """All is read before anything is written, so a target may be one of the `given` arrays."""
        scope = Scope()
        used = set(in_order(results))
        names = {}
        lines = []
        for array, symbols in given.items():
            own = [(place, symbol) for place, symbol in enumerate(symbols) if symbol in used]
            lines += [f"(void){array};"] * (not own)
            for place, symbol in own:
                names[symbol] = scope.prefixed(array, symbol.name)
                lines.append(f"const double {names[symbol]} = {array}[{place}];")
        body = _Body(self, results, names, scope)
        self.operations |= body.operations
        ends = [f"{target} = {code};" for target, code in zip(targets, body.results, strict=True)]
        return wrapped(lines + body.lines + ends)


def c_source(equations: Equations, name: str) -> str:
    file = _File(name)
    outputs = [f"y[{place}]" for place in range(len(equations.outputs))]
    if equations.is_dynamic:
        parts = _dynamic_parts(equations, file, outputs)
    else:
        results = substituted(list(map(as_expression, equations.outputs.values())), {})
        parts = {"predict": file.body({"x": equations.inputs}, results, outputs)}
    return rendered(
        "dynamic.c" if equations.is_dynamic else "regressor.c",
        name=name,
        NAME=name.upper(),
        equations=equations,
        places=_places(equations, name.upper()),
        operations=file.operations,
        tables={place: _array(numbers) for numbers, place in file.tables.items()},
        widest=file.widest,
        **parts,
    )


def _dynamic_parts(equations: Equations, file: _File, outputs: list[str]) -> dict[str, Any]:
    given = {"x": equations.state, "u": equations.inputs}
    every = given | {"measured": equations.measured}
    size = len(equations.state)
    targets = [f"x[{place}]" for place in range(size)] + outputs
    parts: dict[str, Any] = {
        "advance": file.body(every, equations.corrected.results, targets),
        "initial": _array([*equations.initial_state.tolist()] or [0.0]),
        "predict": None,
        "groups": [],
    }
    if program := equations.after_measurement:
        parts["predict"] = file.body(given, program.results[size:], outputs)
    for hidden, (program, places) in zip(equations.hidden, equations.searches, strict=True):
        targets = [f"x[{place}]" for place in range(len(places))]
        targets += [f"misfits[{place}]" for place in range(len(hidden.misfits))]
        group = {
            "hidden": hidden,
            "advance": file.body(every | {"x": program.state}, program.results, targets),
            "places": wrapped([", ".join(map(str, places))]),
            "n_places": len(places),
            "guesses": _array(hidden.guesses.ravel().tolist()),
        }
        parts["groups"].append(group)
    return parts


def _places(equations: Equations, prefix: str) -> list[tuple[str, list[str]]]:
    """For each enumeration, its comment and its lines."""
    scope = Scope()

    def listed(kind: str, names: Sequence[object]) -> list[str]:
        constants = [scope.prefixed(f"{prefix}_{kind}", str(name).upper()) for name in names]
        return [
            f"{constant} = {place}, /* {quoted(name)} */"
            for place, (constant, name) in enumerate(zip(constants, names, strict=True))
        ]

    names = equations.input_names
    lists = [
        ("Each input's place.", listed("IN", names)),
        ("Each output's place.", listed("OUT", list(equations.outputs))),
    ]
    for column, levels in equations.levels.items():
        comment = f"What to pass for each category of {quoted(names[column])}; -1 for any other."
        lists.append((comment, listed(f"IN_{column}_IS", levels)))
    return [(comment, lines) for comment, lines in lists if lines]


def _array(numbers: Sequence[float]) -> str:
    spelt = (repr(float(number)) for number in numbers)
    return wrapped([", ".join(spelt).replace("inf", "INFINITY").replace("nan", "NAN")])


def _type(node: Expression) -> str:
    return "int" if node.operation in CONDITIONS else "double"
