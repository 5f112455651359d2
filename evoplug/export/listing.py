"""Lays a graph out as statements, for any language whose operators look like C's or Python's."""

import math
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from evoplug.equations.expressions import CONDITIONS, Expression, in_order
from evoplug.export.names import Scope, words

WIDTH = 100
_MOST_INLINED = 8  # Operands in one statement, unless a single sum has more.
_FEWEST_IN_A_BLOCK = 6
_TERMS_IN_BRACKETS = 100  # Python's compiler recurses on a longer sum.
CHOICE, LOGIC, COMPARISON, SUM, PRODUCT, ATOM = range(6)  # How tightly each form of text binds.
_INFIX = {"less": "<", "less_equal": "<=", "equal": "=="}

Guard = tuple[Expression, bool]
"""A condition, and the value that it has wherever some node is needed."""


class Text(NamedTuple):
    code: str
    binding: int = ATOM

    def within(self, binding: int) -> str:
        return self.code if self.binding >= binding else f"({self.code})"


class Listing:
    """The statements that compute `results` from the symbols in `names`.

    A node that is used once is written where it is used. Long work that only one side of a `where`
    needs goes under an ``if``. A subclass says how its language spells things.
    """

    infinity: str
    not_a_number: str

    def __init__(
        self, results: Sequence[Expression], names: Mapping[Expression, str], scope: Scope
    ) -> None:
        self._scope = scope
        self._texts = {symbol: Text(name) for symbol, name in names.items()}
        self._reads: dict[Expression, set[Expression]] = {}
        nodes = in_order(results)
        uses = Counter([*results, *(operand for node in nodes for operand in node.operands)])
        kept = _variables(nodes, uses)
        guards = _guards(nodes, results)
        self._statements: dict[Expression, str] = {}
        for node in nodes:
            if node.operation != "symbol":
                self._write(node, node in kept)
        self.results = [self.value(result).code for result in results]
        self.operations = {node.operation for node in nodes}
        self._readers = Counter(
            read for node in self._statements for read in self._reads_of(node.operands)
        )
        self._readers.update(self._reads_of(results))
        self.lines = list(self._laid_out(nodes, guards))

    def call(self, node: Expression, values: list[str]) -> Text:
        """A function of numbers, such as ``exp``."""
        raise NotImplementedError

    def logic(self, operation: str, conditions: list[Text]) -> Text:
        """``and``, ``or`` or ``not``."""
        raise NotImplementedError

    def choice(self, condition: Text, if_true: Text, if_false: Text) -> Text:
        raise NotImplementedError

    def assignment(self, node: Expression, name: str, code: str, is_declared: bool) -> str:
        raise NotImplementedError

    def declaration(self, node: Expression, name: str) -> str:
        """Of a variable that a block sets."""
        raise NotImplementedError

    def block(self, condition: Text, lines: list[str]) -> list[str]:
        raise NotImplementedError

    def number(self, value: float) -> str:
        if math.isfinite(value):
            return repr(value)
        return self.not_a_number if math.isnan(value) else "-" * (value < 0) + self.infinity

    def value(self, node: Expression) -> Text:
        """As a float, since conditions would divide in C, and add in NumPy, otherwise."""
        text = self._texts[node]
        return Text(f"1.0 * {text.within(ATOM)}", PRODUCT) if node.operation in CONDITIONS else text

    def _condition(self, node: Expression) -> Text:
        text = self._texts[node]
        if node.operation in CONDITIONS:
            return text
        return Text(f"{text.within(SUM)} != 0", COMPARISON)

    def _write(self, node: Expression, is_variable: bool) -> None:
        text = self._text(node)
        self._reads[node] = {node} if is_variable else self._reads_of(node.operands)
        if is_variable:
            self._statements[node] = text.code
            stem = words(node.name).lower().lstrip("0123456789_")
            text = Text(self._scope.numbered(stem or "v"))
        self._texts[node] = text

    def _reads_of(self, nodes: Sequence[Expression]) -> set[Expression]:
        """The variables that their texts mention."""
        return {read for node in nodes for read in self._reads.get(node, ())}

    def _text(self, node: Expression) -> Text:
        operation = node.operation
        if operation == "constant":
            code = self.number(node.numbers[0])
            return Text(code, SUM if code.startswith("-") else ATOM)
        if operation == "sum":
            return self._sum(node)
        if operation in ("and", "or", "not"):
            return self.logic(operation, list(map(self._condition, node.operands)))
        values = list(map(self.value, node.operands))
        if operation == "where":
            return self.choice(self._condition(node.operands[0]), *values[1:])
        if operation in _INFIX:
            left, right = (value.within(SUM) for value in values)
            return Text(f"{left} {_INFIX[operation]} {right}", COMPARISON)
        if operation in ("multiply", "divide"):
            sign = "*" if operation == "multiply" else "/"
            return Text(f"{values[0].within(PRODUCT)} {sign} {values[1].within(ATOM)}", PRODUCT)
        return self.call(node, [value.code for value in values])

    def _sum(self, node: Expression) -> Text:
        *weights, offset = node.numbers
        terms: list[str] = []
        for weight, operand in zip(weights, node.operands, strict=True):
            if abs(weight) == 1:
                code = self.value(operand).within(PRODUCT if terms or weight < 0 else SUM)
            else:
                code = f"{self.number(abs(weight))} * {self._texts[operand].within(ATOM)}"
            terms.append(f"{'-' if weight < 0 else '+'} {code}")
        if offset:
            terms.append(f"{'-' if offset < 0 else '+'} {self.number(abs(offset))}")
        groups = [
            " ".join(terms[first : first + _TERMS_IN_BRACKETS]).removeprefix("+ ")
            for first in range(0, len(terms), _TERMS_IN_BRACKETS)
        ]
        groups = [f"-{group[2:]}" if group.startswith("- ") else group for group in groups]
        code = " + ".join(f"({group})" for group in groups) if len(groups) > 1 else groups[0]
        return Text(code, PRODUCT if len(terms) == 1 and weights[0] not in (1, -1) else SUM)

    def _laid_out(
        self, nodes: list[Expression], guards: dict[Expression, Guard | None]
    ) -> Iterator[str]:
        waiting: defaultdict[tuple[int, bool], list[Expression]] = defaultdict(list)
        for node in nodes:
            if guard := guards[node]:
                waiting[id(guard[0]), guard[1]] += [node] * (node in self._statements)
                continue
            if node.operation == "where":
                for side in (True, False):
                    own = waiting.pop((id(node.operands[0]), side), [])
                    yield from self._guarded(own, node.operands[0], side)
            if node in self._statements:
                yield self._statement(node)

    def _guarded(self, nodes: list[Expression], condition: Expression, side: bool) -> list[str]:
        if len(nodes) < _FEWEST_IN_A_BLOCK:
            return list(map(self._statement, nodes))
        inside = Counter(read for node in nodes for read in self._reads_of(node.operands))
        shared = dict.fromkeys(node for node in nodes if self._readers[node] > inside[node])
        text = self._condition(condition)
        lines = [self._statement(node, node in shared) for node in nodes]
        declarations = [self.declaration(node, self._texts[node].code) for node in shared]
        return declarations + self.block(text if side else self.logic("not", [text]), lines)

    def _statement(self, node: Expression, is_declared: bool = False) -> str:
        return self.assignment(node, self._texts[node].code, self._statements[node], is_declared)


def indented(lines: Sequence[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def wrapped(lines: Sequence[str]) -> str:
    """Statements within a function, broken at spaces where they are too long."""
    broken = []
    for line in indented(lines):
        if len(line) <= WIDTH:
            broken.append(line)
            continue
        margin = " " * (len(line) - len(line.lstrip()) + 4)
        # Each term stays whole, and a line begins with its operator.
        for sign in "+-*":
            line = line.replace(f" {sign} ", f" {sign}\0" if sign != "*" else "\0*\0")
        pieces = textwrap.wrap(
            line, WIDTH, subsequent_indent=margin, break_long_words=False, break_on_hyphens=False
        )
        broken += [piece.replace("\0", " ") for piece in pieces]
    return "\n".join(broken)


def _variables(nodes: list[Expression], uses: Counter[Expression]) -> set[Expression]:
    """The nodes that get a statement of their own."""
    kept = {node.operands[0] for node in nodes if node.operation == "where"}
    kept = {node for node in kept if any(operand.operands for operand in node.operands)}
    sizes: dict[Expression, int] = {}
    for node in nodes:
        if sum(sizes[operand] for operand in node.operands) > _MOST_INLINED:
            kept.update(operand for operand in node.operands if sizes[operand] > 2)
        size = sum(1 if operand in kept else sizes[operand] for operand in node.operands)
        if node.operands and (uses[node] > 1 or node.name):
            kept.add(node)
        # A chain of functions of one value counts too, so that brackets do not nest deeply.
        sizes[node] = 1 if node in kept or not node.operands else size + (len(node.operands) == 1)
    return kept


def _guards(
    nodes: list[Expression], results: Sequence[Expression]
) -> dict[Expression, Guard | None]:
    """For each node, the outermost side of a `where` through which alone it is needed."""
    guards: dict[Expression, Guard | None] = dict.fromkeys(results)
    for node in reversed(nodes):
        for place, operand in enumerate(node.operands):
            guard = guards[node]
            if guard is None and node.operation == "where" and place:
                guard = node.operands[0], place == 1
            earlier = guards.setdefault(operand, guard)
            if not (earlier and guard and earlier[0] is guard[0] and earlier[1] == guard[1]):
                guards[operand] = None
    return guards
