"""Runs a model's exported forms, as their users would."""

import ctypes
import shutil
import subprocess
from types import ModuleType

import numpy as np
import pytest

from evoplug.export import source_code

_POINTER = ctypes.POINTER(ctypes.c_double)
_ROOM = 100_000  # Doubles, which is more than any state takes.


def assert_same(found, expected):
    expected = np.asarray(expected, float)
    size = np.abs(expected[np.isfinite(expected)]).max()
    np.testing.assert_allclose(np.reshape(found, expected.shape), expected, 1e-9, 1e-9 * size)


def as_module(model):
    module = ModuleType("exported")
    exec(compile(source_code(model, "python"), "exported.py", "exec"), vars(module))
    return module


def as_library(model, folder, optimisation="-O0"):
    if shutil.which("gcc") is None:
        pytest.skip("needs gcc")
    source = folder / f"model{len(list(folder.iterdir()))}.c"
    source.write_text(source_code(model, "c", "plant"), "utf-8")
    library = source.with_suffix(".so")
    flags = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", optimisation]
    command = ["gcc", *flags, "-shared", "-fPIC", source, "-o", library, "-lm"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr[:3000]
    return ctypes.CDLL(str(library))


def c_predictions(library, X, n_outputs=1):
    y = np.empty((len(X), n_outputs))
    for row, result in zip(np.asarray(X, float), y, strict=True):
        library.plant_predict(_address(row.copy()), _address(result))
    return y


def c_steps(library, y, u, start, corrected):
    """The rows after the first `start`. `y` and `u` are rows x signals of numbers."""
    y, u = (np.array(values, float, order="C").reshape(len(y), -1) for values in (y, u))
    state = np.zeros(_ROOM)
    assert library.plant_reset(_address(state), _address(y), _address(u), start) == 0
    outputs = np.empty_like(y[start:])
    for row, result in enumerate(outputs, start):
        library.plant_step(_address(state), _address(u[row]), _address(result))
        if corrected:
            library.plant_correct(_address(state), _address(y[row]))
    return outputs


def casadi_run(model, state, u):
    run = model.to_casadi().mapaccum(len(u))
    return np.array(run(state, np.reshape(u, (len(u), -1)).T)[1]).T


def _address(values):
    return values.ctypes.data_as(_POINTER)
