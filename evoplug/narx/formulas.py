"""Writes the formula of an output's change as one of its level."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from evoplug.series.differences import Differences

_STAND_IN = re.compile(r"\\text\{v(\d+)v\}|v(\d+)v")


def text(write: Callable[[list[str]], Any], differences: Differences, names: Sequence[str]) -> Any:
    """`write` gives the estimator's formula, or a list of them, in the names that it is given."""

    def value(signal: int, lag: int) -> str:
        name = names[signal]
        return f"{name if name.isidentifier() else f'X[{name!r}]'}[t{f'-{lag}' if lag else ''}]"

    return _in_levels(write, differences, value)


def regressors(differences: Differences, names: Sequence[str]) -> tuple[str, ...]:
    """Each of the estimator's columns as `text` writes it."""
    levels = differences.levels
    written = dict(zip(levels.pairs, levels.names(names), strict=True))
    return tuple(
        f"({written[signal, lag]} - {written[signal, lag + 1]})"
        if signal in differences.outputs
        else written[signal, lag]
        for signal, lag in differences.lags.pairs
    )


def latex(write: Callable[[list[str]], Any], differences: Differences, names: Sequence[str]) -> Any:
    def value(signal: int, lag: int) -> str:
        plain = re.sub(r"([#$%&_{}])", r"\\\1", re.sub(r"[\\^~\s]+", " ", names[signal]))
        return rf"\text{{{plain}}}_{{t{f'-{lag}' if lag else ''}}}"

    return _in_levels(write, differences, value)


def symbolic(
    write: Callable[[list[str]], Any], differences: Differences, names: Sequence[str]
) -> Any:
    import sympy

    levels = differences.levels
    symbols = dict(zip(levels.pairs, map(sympy.Symbol, levels.names(names)), strict=True))
    values = {
        sympy.Symbol(stand_in): symbols[signal, lag]
        - (symbols[signal, lag + 1] if signal in differences.outputs else 0)
        for stand_in, (signal, lag) in zip(
            _stand_ins(differences), differences.lags.pairs, strict=True
        )
    }

    def level(output: int, formula: Any) -> Any:
        base = symbols[output, 1] if output in differences.outputs else 0
        with sympy.evaluate(False):  # Simplifying a large formula can take minutes.
            rewritten = formula.xreplace(values)
        return base + rewritten

    return _for_each_output(level, write(_stand_ins(differences)))


def _in_levels(
    write: Callable[[list[str]], Any], differences: Differences, value: Callable[[int, int], str]
) -> Any:
    def regressor(match: re.Match[str]) -> str:
        signal, lag = differences.lags.pairs[int(match[1] or match[2])]
        if signal in differences.outputs:
            return f"({value(signal, lag)} - {value(signal, lag + 1)})"
        return value(signal, lag)

    def level(output: int, formula: str) -> str:
        written = _STAND_IN.sub(regressor, formula)
        return f"{value(output, 1)} + ({written})" if output in differences.outputs else written

    return _for_each_output(level, write(_stand_ins(differences)))


def _stand_ins(differences: Differences) -> list[str]:
    return [f"v{column}v" for column in range(len(differences.lags.pairs))]


def _for_each_output(change: Callable[[int, Any], Any], formulas: Any) -> Any:
    if isinstance(formulas, list):
        return [change(output, formula) for output, formula in enumerate(formulas)]
    return change(0, formulas)
