"""Runs the commands in this process, with a third party's models installed."""

import io
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator
from sklearn.linear_model import LinearRegression, Ridge

import evoplug as ep
from evoplug.cli import main
from evoplug_mixture import MixtureRegressor
from evoplug_neural_tree import NeuralTreeRegressor

FLOW = "débit (m³/h)"


class Spy(BaseEstimator):
    """A third party's model with no codec, which predicts zero and records what it is shown."""

    def fit(self, X, y):
        Spy.trained, Spy.targets = X, y
        return self

    def predict(self, X):
        Spy.tested = X
        return np.zeros(len(X))


@pytest.fixture(name="evoplug")
def command_runner(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    models = {
        "ridge": Ridge,
        "line": LinearRegression,
        "linear": lambda: Ridge(1e9),
        "sapling": lambda: NeuralTreeRegressor(n_members=3, max_evaluations=3000),
        "spy.regressor": Spy,
        "small": lambda: MixtureRegressor(max_components=6),
    }
    ep.registry.register(SimpleNamespace(evoplug_models=ep.hookimpl(lambda: models)), "acme")

    def run(command, *more, status=0):
        with pytest.raises(SystemExit) as stop:
            main([*command.split(), *more])
        captured = capsys.readouterr()
        assert stop.value.code == status, captured.err
        return captured

    yield run
    ep.registry.unregister("acme")


def table(captured):
    return pd.read_csv(io.StringIO(captured.out))
