"""Reads a user's formula. The text is parsed, and never run."""

import ast
import math
from collections.abc import Container, Sequence
from difflib import get_close_matches

import numpy as np

from evoplug_neural_tree.formula.kernels.codes import COS, EXP, GROUP, LOG, SIN
from evoplug_neural_tree.formula.language.algebra import simplified
from evoplug_neural_tree.formula.language.expression import (
    MOST_DEPTH,
    Factor,
    Program,
    Sum,
    Term,
    function_names,
    scaled,
)

_LONGEST = 2000  # Characters.
_ALIASES = {"ln": "log", "arcsin": "asin", "arctan": "atan", "Abs": "abs"}
# Where an unknown constant starts. Not 1, at which ``1 - a`` would vanish.
_UNKNOWN = 0.9
_UNKNOWN_EXPONENT = 1.01  # Any value that is not a simple fraction is fitted.


def parse(text: str, names: Sequence[str], positive: Container[int] = ()) -> Sum:
    """Whole numbers and pi are exact. Decimals, and names that are not inputs, are to be fitted."""
    if not isinstance(text, str) or len(text) > _LONGEST:
        raise ValueError(
            f"A formula must be text of up to {_LONGEST} characters, not {text!r:.60}."
        )
    try:
        tree = ast.parse(text.strip().replace("^", "**"), mode="eval")
        terms = simplified(_Reader(names).read(tree.body), positive, keeps_ties=True)
    except (SyntaxError, ValueError, OverflowError, RecursionError, MemoryError) as error:
        reason = getattr(error, "msg", error)
        raise ValueError(f"Cannot read the formula {text!r:.80}: {reason}.") from None
    if _depth(terms) > MOST_DEPTH or not np.isfinite(Program(terms).values).all():
        raise ValueError(
            f"The formula {text!r:.80} is nested too deeply, or a number is not finite."
        )
    return terms


def _depth(terms: Sum) -> int:
    return 2 + max((_depth(f.terms) for term in terms for f in term.factors if f.terms), default=0)


def _one(*factors: Factor) -> Sum:
    return (Term(factors, 1.0, True),)


class _Reader:
    def __init__(self, names: Sequence[str]) -> None:
        self.columns = {name: column for column, name in enumerate(names)}
        self.functions = {name: code for code, name in function_names().items()}
        self.unknowns: set[str] = set()

    def read(self, node: ast.expr) -> Sum:
        match node:
            case ast.Compare() | ast.Call() if ast.unparse(node) in self.columns:
                return _one(Factor(self.columns[ast.unparse(node)]))  # Such as alloy == 'brass'.
            case ast.Constant(value=int() | float() as number):
                return (Term((), float(number), isinstance(number, int)),)
            case ast.Name(id=name) | ast.Constant(value=str() as name) if name in self.columns:
                return _one(Factor(self.columns[name]))
            case ast.Name(id="pi"):
                return (Term((), math.pi, True),)
            case ast.Name(id=name):
                return self._unknown(name)
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
                return scaled(self.read(operand), -1.0 if isinstance(sign, ast.USub) else 1.0)
            case ast.BinOp(left=left, op=ast.Add() | ast.Sub() as sign, right=right):
                multiple = -1.0 if isinstance(sign, ast.Sub) else 1.0
                return self.read(left) + scaled(self.read(right), multiple)
            case ast.BinOp(left=left, op=ast.Mult() | ast.Div() as sign, right=right):
                exponent = -1.0 if isinstance(sign, ast.Div) else 1.0
                return _one(
                    Factor(GROUP, self.read(left)), Factor(GROUP, self.read(right), exponent)
                )
            case ast.BinOp(left=left, op=ast.Pow(), right=right):
                return self._power(self.read(left), simplified(self.read(right)))
            case ast.Call(func=ast.Name(id=name), args=[argument], keywords=[]):
                return self._call(_ALIASES.get(name, name), self.read(argument))
        raise ValueError(f"{ast.unparse(node)!r:.60} is not arithmetic on {list(self.columns)}")

    def _unknown(self, name: str) -> Sum:
        if alike := get_close_matches(name, list(self.columns), 1, cutoff=0.75):
            raise ValueError(
                f"there is no input {name!r}. Write {alike[0]!r}, or rename it if it is a constant"
            )
        if name in self.unknowns:
            raise ValueError(
                f"{name!r} is not one of the inputs {list(self.columns)}, and as a constant it can "
                f"stand in only one place. Rewrite the formula so, or name it anew in each place"
            )
        self.unknowns.add(name)
        return (Term((), _UNKNOWN),)

    def _power(self, base: Sum, exponent: Sum) -> Sum:
        if not exponent:
            return _one()
        if len(exponent) > 1 or exponent[0].factors:
            return _one(Factor(EXP, _one(Factor(GROUP, exponent), Factor(LOG, base))))
        value = exponent[0].coefficient
        is_unknown = abs(value) == _UNKNOWN
        return _one(
            Factor(GROUP, base, math.copysign(_UNKNOWN_EXPONENT, value) if is_unknown else value)
        )

    def _call(self, name: str, argument: Sum) -> Sum:
        if name == "sqrt":
            return _one(Factor(GROUP, argument, 0.5))
        if name == "tan":
            return _one(Factor(SIN, argument), Factor(COS, argument, -1.0))
        if name not in self.functions:
            raise ValueError(f"{name!r} is not one of {['sqrt', 'tan', *self.functions]}")
        return _one(Factor(self.functions[name], argument))
