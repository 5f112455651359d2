"""Reads a user's values as the numbers that equations take."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from evoplug.categories import read_new_cells
from evoplug.equations import Equations, equations_of
from evoplug.numerics.arrays import Floats

_UNNAMED = re.compile(r"[yu]\d*")


def dynamic_equations(model: Any) -> Equations:
    """Those of a model, or the equations themselves. A regressor's are refused."""
    equations = model if isinstance(model, Equations) else equations_of(model)
    if not equations.is_dynamic:
        raise ValueError(
            "This takes a dynamic model, and a regressor has no state. Fit one with ep.identify "
            "or ep.Narx."
        )
    return equations


def read_outputs(equations: Equations, given: Any, role: str) -> Floats:
    """Rows x outputs."""
    return _read_rows(given, role, list(equations.outputs), {})


def read_inputs(equations: Equations, given: Any, role: str, n_rows: int = 1) -> Floats:
    """Rows x inputs, with each category's position. A model without inputs gets `n_rows`."""
    if (given is None) != (not equations.inputs):
        cure = f"so pass {role}" if given is None else f"so leave {role} out"
        raise ValueError(f"The model has {len(equations.inputs)} input(s), {cure}.")
    if given is None:
        return np.empty((n_rows, 0))
    return _read_rows(given, role, equations.input_names, equations.levels)


def as_row(given: Any, names: Sequence[str], role: str) -> Any:
    """One sample as a table of one row. It is a value, a sequence, or values by name."""
    if given is None:
        return None
    is_named = hasattr(given, "keys") and any(isinstance(key, str) for key in given.keys())  # noqa: SIM118
    if isinstance(given, Mapping) or (is_named and not all(map(_UNNAMED.fullmatch, names))):
        if absent := [name for name in names if name not in given]:
            raise ValueError(f"{role} has no value for {absent[0]!r}.")
        given = [given[name] for name in names]
    return np.array(given, object).reshape(1, -1)


def _read_rows(
    given: Any, role: str, names: list[str], levels: Mapping[int, Sequence[Any]]
) -> Floats:
    labels = list(getattr(given, "columns", ()))
    is_named = labels and all(isinstance(label, str) for label in labels)
    if is_named and labels != names and not all(map(_UNNAMED.fullmatch, names)):
        raise ValueError(f"{role} has the columns {labels}, not {names} in that order.")
    table = np.asarray(given, object if levels else None)
    table = table[:, None] if table.ndim == 1 else table
    if table.ndim != 2 or table.shape[1] != len(names):
        raise ValueError(
            f"{role} must have a value for each of {names} in a row, but has shape {table.shape}."
        )
    if levels:
        own = [tuple(levels[place]) if place in levels else None for place in range(len(names))]
        return np.asarray(read_new_cells(table, own), np.float64)
    try:
        return np.array(table, np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{role} must hold only numbers, but: {error}.") from None
