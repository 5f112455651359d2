"""Runs the examples in the docstrings of all public names."""

import doctest
import importlib
import inspect
from pathlib import Path

import numpy as np
import pytest
from matplotlib import pyplot

import evoplug as ep

PACKAGES = (Path(__file__).parents[1] / "docs/site/packages.txt").read_text("utf-8").split()


@pytest.mark.parametrize("package", PACKAGES)
def test_the_examples_in_docstrings_are_true(package, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    module = importlib.import_module(package)
    public = {name: inspect.unwrap(getattr(module, name)) for name in module.__all__}
    given = {"np": np, "ep": ep} | {name: getattr(module, name) for name in public}
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for name, value in public.items():
        if inspect.isclass(value) or inspect.isroutine(value):
            for test in doctest.DocTestFinder().find(value, name, extraglobs=given):
                runner.run(test)
    pyplot.close("all")
    assert runner.failures == 0
