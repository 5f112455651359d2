"""A formula as text, LaTeX and SymPy."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from evoplug_neural_tree.formula.kernels.codes import ABS, GROUP
from evoplug_neural_tree.formula.language.constants import Simple, simple_form
from evoplug_neural_tree.formula.language.expression import (
    FUNCTIONS,
    Factor,
    Sum,
    Term,
    factors_in,
    function_names,
    is_fitted,
)
from evoplug_neural_tree.kernels.plugin_activations import link
from evoplug_neural_tree.model import expressions

READABLE = 300  # Characters.


def _symbol(code: int) -> str:
    name = function_names()[code]
    return name if name in FUNCTIONS else link(name).symbol


def _simple(term: Term) -> Simple | None:
    return simple_form(term.coefficient) if term.is_exact else None


def _fraction(exponent: float) -> Fraction:
    return Fraction(exponent).limit_denominator(12)


class Text:
    """Writes a formula for a reader, with odd names in quotes. `digits` None is exact."""

    style = expressions.Text
    pi = "pi"
    root = "sqrt({})"
    size = "abs({})"

    def __init__(self, names: Sequence[str], digits: int | None = None) -> None:
        self.names = names
        self.words = self.style(names, digits)

    def write(self, terms: Sum) -> str:
        ordered = in_order(terms)
        text = "".join((" - " if t.coefficient < 0 else " + ") + self._term(t) for t in ordered)
        return ("-" if text.startswith(" - ") else "") + text[3:] or "0"

    def _term(self, term: Term) -> str:
        simple = _simple(term)
        above, below = self._simple(simple) if simple else ([self._number(term)], [])
        for factor in sorted(term.factors, key=lambda f: (f.code < 0, abs(f.code))):
            (above if factor.exponent > 0 else below).append(self._factor(factor))
        top = self.words.times.join(above) or "1"
        return self.quotient(top, below) if below else top

    def _number(self, term: Term) -> str:
        """An exact one, such as the time from which an input is measured, keeps all its digits."""
        size = abs(term.coefficient)
        if not term.is_exact:
            return self.words.number(size)
        digits = len(repr(size).partition("e")[0].replace(".", "").strip("0"))
        return min((self.style([], count).number(size) for count in (digits, None)), key=len)

    def _simple(self, simple: Simple) -> tuple[list[str], list[str]]:
        sides = []
        for number, power in (
            (simple.numerator, simple.pi_power),
            (simple.denominator, -simple.pi_power),
        ):
            parts = [str(number)] * (number != 1)
            if power > 0:
                parts.append(self.pi if power == 1 else self.words.power.format(self.pi, power))
            is_root = simple.is_root and parts
            sides.append([self.root.format(self.words.times.join(parts))] if is_root else parts)
        return sides[0], sides[1]

    def _factor(self, factor: Factor) -> str:
        """With the size of its exponent."""
        size = abs(factor.exponent)
        if factor.code >= 0:
            bare = base = self.words.name(self.names[factor.code])
        elif factor.code == GROUP:
            bare = self.write(factor.terms)
            base = self.words.brackets.format(bare)
        elif factor.code == ABS:
            bare = base = self.size.format(self.write(factor.terms))
        else:
            bare = base = self.function(factor.code) + self.words.brackets.format(
                self.write(factor.terms)
            )
        if size == 0.5:
            return self.root.format(bare)
        return base if size == 1 else self.words.power.format(base, self.exponent(size))

    def exponent(self, size: float) -> str:
        if is_fitted(size):
            return self.words.number(size)
        return f"{size:g}" if size % 0.25 == 0 else f"({_fraction(size)})"

    def function(self, code: int) -> str:
        return _symbol(code)

    def quotient(self, top: str, below: list[str]) -> str:
        return f"{top}/{below[0]}" if len(below) == 1 else f"{top}/({'*'.join(below)})"


def in_order(terms: Sum) -> list[Term]:
    """As they are printed, which is with a positive term first if there is one."""
    ordered = sorted(terms, key=_reading_order)
    if ordered and ordered[0].coefficient < 0:
        ordered.sort(key=lambda term: term.coefficient < 0)
    return ordered


def _reading_order(term: Term) -> tuple[bool, list[tuple[int, float]]]:
    """The constant, products of inputs, and then the rest."""
    has_function = any(factor.code < 0 for factor in term.factors)
    return has_function, [(abs(factor.code), factor.exponent) for factor in term.factors]


class Python(Text):
    """Writes a Python expression. A column whose name can be no variable is ``X['its name']``."""

    def __init__(self, names: Sequence[str], digits: int | None, formula: Sum) -> None:
        super().__init__(names, digits)
        called = [_symbol(factor.code) for factor in factors_in(formula) if factor.code < GROUP]
        self.words = expressions.Python(names, digits, [*called, *["pi"] * _has_pi(formula)])


def as_python(formula: Sum, names: Sequence[str], digits: int | None = None) -> str:
    return Python(names, digits, formula).write(formula)


def is_readable(formula: Sum, names: Sequence[str]) -> bool:
    return len(as_python(formula, names)) <= READABLE


def _has_pi(terms: Sum) -> bool:
    inner = [term for factor in factors_in(terms) for term in factor.terms]
    return any(simple and simple.pi_power for simple in map(_simple, [*terms, *inner]))


class Latex(Text):
    style = expressions.Latex
    pi = r"\pi"
    root = r"\sqrt{{{}}}"
    size = r"\left|{}\right|"

    def exponent(self, size: float) -> str:
        return self.words.number(size) if is_fitted(size) else str(_fraction(size))

    def function(self, code: int) -> str:
        return rf"\operatorname{{{_symbol(code)}}}"

    def quotient(self, top: str, below: list[str]) -> str:
        return rf"\frac{{{top}}}{{{self.words.times.join(below)}}}"


def as_sympy(formula: Sum, names: Sequence[str]) -> Any:
    """Fitted constants are floats, and simple ones exact."""
    try:
        import sympy
    except ImportError as error:
        raise ImportError("to_sympy() needs SymPy. Install it with: pip install sympy") from error
    from sympy.utilities.lambdify import implemented_function

    def number(value: float) -> Any:
        # SymPy's own 15 digits would not keep every bit of a longer constant.
        return sympy.Float(repr(value), 15 if float(f"{value:.15g}") == value else 17)

    def of_coefficient(term: Term) -> Any:
        if not (simple := _simple(term)):
            return number(term.coefficient)
        size = sympy.Rational(simple.numerator, simple.denominator) * sympy.pi**simple.pi_power
        return (sympy.sqrt(size) if simple.is_root else size) * (1 if term.coefficient > 0 else -1)

    def of_factor(factor: Factor) -> Any:
        base = sympy.Symbol(names[factor.code]) if factor.code >= 0 else of_sum(factor.terms)
        if factor.code < GROUP:
            symbol = "Abs" if factor.code == ABS else _symbol(factor.code)
            known = getattr(sympy.functions, symbol, None)
            name = function_names()[factor.code]
            base = (known or implemented_function(symbol, link(name).function))(base)
        exponent = factor.exponent
        return base ** (
            number(exponent) if is_fitted(exponent) else sympy.Rational(_fraction(exponent))
        )

    def of_sum(terms: Sum) -> Any:
        return sympy.Add(*(sympy.Mul(of_coefficient(t), *map(of_factor, t.factors)) for t in terms))

    return of_sum(formula)
