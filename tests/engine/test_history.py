"""The logbook."""

import pickle

import numpy as np
import pytest

import evoplug as ep
from evoplug.engine import history
from evoplug_standard import Fixed
from toys import Peak, Shift, strategy, tallies


def climb(generations):
    operators, rates = [Shift(2), Shift(-1)], Fixed({"shift -1": 1, "shift +2": 3})
    algorithm = strategy(operators=operators, acceptance="greedy", scheduler=rates)
    return ep.run(Peak(lambda x: x), algorithm, seed=0, generations=generations)


def test_each_operator_has_its_rate_uses_acceptances_and_benefit():
    result = climb(200)
    rate, uses, accepted, benefit = (tallies(result, field) for field in history.Tally._fields)
    assert result.logbook.select("gen") == list(range(201))
    assert set(rate["shift +2"]) == {0.75}
    assert (uses["shift +2"] + uses["shift -1"]).tolist() == [0] + [12] * 200
    assert uses["shift +2"].sum() / 2400 == pytest.approx(0.75, abs=0.03)
    assert accepted["shift +2"].tolist() == uses["shift +2"].tolist()
    assert benefit["shift +2"] == pytest.approx(2 * uses["shift +2"])
    assert accepted["shift -1"].sum() == benefit["shift -1"].sum() == 0


def test_rows_describe_the_population_and_print():
    result = climb(3)
    scores = [individual.score for individual in result.state.population]
    assert result.logbook[-1]["max"] == max(scores)
    assert result.logbook[-1]["median"] == pytest.approx(np.median(scores))
    assert "shift +2" in str(result.logbook)


def test_a_long_history_is_thinned_without_losing_counts(monkeypatch):
    whole = climb(1003)
    monkeypatch.setattr(history, "MAX_ROWS", 100)
    thinned = climb(1003)
    assert thinned.logbook.select("gen") == [*range(0, 1003, 16), 1003]
    assert thinned.logbook == [whole.logbook[gen] for gen in thinned.logbook.select("gen")]
    for field in ("uses", "accepted", "benefit"):
        for name, counts in tallies(thinned, field).items():
            assert counts.sum() == pytest.approx(tallies(whole, field)[name].sum())
    assert len(pickle.dumps(thinned.state)) < 1.1 * len(pickle.dumps(climb(100).state))
