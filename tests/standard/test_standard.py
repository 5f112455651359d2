"""Acceptance rules and schedulers, against values worked out by hand."""

import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evoplug as ep
from evoplug_standard import (
    AdaptivePursuit,
    Always,
    Annealing,
    Greedy,
    IgelKreutz,
    IgelKreutz1999,
    Metropolis,
    ProbabilityMatching,
    SlidingWindowUcb,
)
from toys import Halve, Peak, Shift, strategy, tallies

NAMES = ["a", "b", "c"]
ADAPTIVE = sorted(set(ep.registry.names("scheduler")) - {"fixed"})


def gain(operator, benefit, lead=0.0, evaluations=1):
    return ep.Outcome(operator, True, benefit, lead, evaluations)


def after(scheduler, *generations):
    state = scheduler.init(NAMES)
    for outcomes in generations:
        state = scheduler.update(state, outcomes)
    return state


@pytest.mark.parametrize(
    ("rule", "delta", "log_ratio", "probability"),
    [
        (Metropolis(), -1, 0.5, math.exp(-0.5)),
        (Metropolis(), 1, -2, math.exp(-1)),
        (Metropolis(), 1e9, 0, 1),
        (Metropolis(), math.nan, 0, 0),
        (Metropolis(), math.inf, -math.inf, 0),
        (Metropolis(hastings=False), -1, 5, math.exp(-1)),
        (Metropolis(temperature=2), -1, -1, math.exp(-1.5)),
        (Annealing(start=8, cooling=0.5).at(3), -1, 5, math.exp(-0.5)),
        (Annealing(start=8, cooling=0.5, floor=1).at(30), -1, 0, math.exp(-1)),
        (Annealing().at(10**9), -1e-9, 0, 0),
        (Greedy(), 0, -5, 1),
        (Greedy(), -1e-9, 5, 0),
        (Always(), -math.inf, 0, 1),
    ],
)
def test_acceptance_probability(rule, delta, log_ratio, probability, rng):
    share = np.mean([rule(delta, log_ratio, rng) for _ in range(10_000)])
    assert share == pytest.approx(probability, abs=0.02 if 0 < probability < 1 else 0)


def test_annealing_cools_during_a_run():
    algorithm = strategy(operators=[Shift(-1)], acceptance=Annealing(start=100, cooling=0.5))
    result = ep.run(Peak(lambda x: x), algorithm, seed=0, generations=20)
    accepted = tallies(result, "accepted")["shift -1"]
    assert accepted[1:3].sum() > 20
    assert accepted[12:].sum() == 0


def test_igel_kreutz_updates_once_a_period_from_mean_rewards():
    scheduler = IgelKreutz(floor=0.15)
    period = [[gain(0, 3)], [gain(0, 1), gain(2, 0)], [gain(1, 1)], []]
    assert scheduler.rates(after(scheduler, *period[:3])) == pytest.approx([1 / 3] * 3)
    expected = [0.418333, 0.333333, 0.248333]
    assert scheduler.rates(after(scheduler, *period)) == pytest.approx(expected, abs=1e-6)
    relaxed = [1 / 3 + 0.7 * (rate - 1 / 3) for rate in expected]
    state = after(scheduler, *period, [], [], [], [])
    assert scheduler.rates(state) == pytest.approx(relaxed, abs=1e-6)


def test_the_1999_rule_sums_gains_over_the_populations_best():
    scheduler = IgelKreutz1999(period=1)
    state = after(
        scheduler, [gain(0, 9, lead=1), gain(0, 9, lead=2), gain(1, 9, lead=1), gain(2, 9)]
    )
    unnormalised = 0.5 * np.array([0.75, 0.25, 0.1 / 3]) + 0.5 / 3
    assert scheduler.rates(state) == pytest.approx(unnormalised / unnormalised.sum())


@pytest.mark.parametrize(
    ("settings", "quality"),
    [
        ({}, [0.7 * 0.6 + 0.3, 0.3, 0]),
        ({"per_evaluation": False}, [0.7 * 0.6 + 0.3, 1.2, 0]),
        ({"reward": "success"}, [0.7 * 0.3 + 0.3, 0.075, 0]),
    ],
)
def test_probability_matching(settings, quality):
    scheduler = ProbabilityMatching(**settings)
    state = after(scheduler, [gain(0, 2), gain(1, 4, evaluations=4), gain(0, 1)])
    assert scheduler.rates(state) == pytest.approx(0.2 / 3 + 0.8 * np.divide(quality, sum(quality)))


def test_adaptive_pursuit():
    scheduler, least = AdaptivePursuit(), 0.2 / 3
    assert scheduler.rates(after(scheduler, [gain(0, 0)])) == pytest.approx([1 / 3] * 3)
    expected = 0.7 / 3 + 0.3 * np.array([least, 1 - 2 * least, least])
    assert scheduler.rates(after(scheduler, [gain(1, 5)])) == pytest.approx(expected)


def test_ucb_tries_unused_operators_first_and_counts_pending_uses(rng):
    scheduler = SlidingWindowUcb()
    assert sorted(scheduler.choose(after(scheduler, [gain(0, 1)]), 2, rng)) == [1, 2]
    assert Counter(scheduler.choose(after(scheduler), 21, rng)) == {0: 7, 1: 7, 2: 7}


@pytest.mark.parametrize(("uses", "choice"), [(2, 1), (3, 0)])
def test_ucb_weighs_reward_against_uncertainty(uses, choice, rng):
    """With 2 uses the bounds are 1.79 and 1.76 + 0.1; with 3 they are 1.79 and 1.45 + 0.1."""
    scheduler = SlidingWindowUcb()
    outcomes = [gain(0, 50)] * 10 + [gain(1, 5)] * uses + [gain(2, 0)] * 10
    assert scheduler.choose(after(scheduler, outcomes), 1, rng) == [choice]


def test_ucb_forgets_what_leaves_its_window():
    scheduler = SlidingWindowUcb(window=2)
    state = after(scheduler, [gain(0, 9)] * 5, [gain(1, 0)] * 3 + [gain(2, 0)] * 3)
    assert scheduler.rates(state) == [0, 0.5, 0.5]


outcome = st.builds(
    gain, st.integers(0, 2), st.floats(0, 1e200), st.floats(0, 1e200), st.integers(0, 9)
)


@pytest.mark.parametrize("name", ADAPTIVE)
@given(st.lists(st.lists(outcome, max_size=5), max_size=12))
def test_rates_stay_a_distribution(name, generations):
    scheduler = ep.registry.create("scheduler", name)
    rates = scheduler.rates(after(scheduler, *generations))
    assert sum(rates) == pytest.approx(1)
    assert min(rates) >= {"ucb": 0, "igel_kreutz_1999": 0.03}.get(name, 0.2 / 3 - 1e-12)


@pytest.mark.parametrize("name", ADAPTIVE)
def test_a_scheduler_learns_which_operator_helps(name):
    algorithm = strategy(operators=[Shift(-1), Shift(1), Shift(0)], scheduler=name)
    result = ep.run(Peak(lambda x: x), algorithm, seed=0, generations=80)
    assert tallies(result, "uses")["shift +1"][40:].mean() > 0.7 * 12
    assert tallies(result, "rate")["shift +1"][-1] > 0.7


@pytest.mark.parametrize(
    ("part", "setting", "value"),
    [
        (Metropolis, "temperature", 0),
        (Annealing, "cooling", 1.5),
        (IgelKreutz, "period", 0),
        (IgelKreutz1999, "floor", 2),
        (AdaptivePursuit, "step", -1),
        (ProbabilityMatching, "reward", "gain"),
        (SlidingWindowUcb, "window", 0),
    ],
)
def test_impossible_settings_are_named(part, setting, value):
    with pytest.raises(ValueError, match=setting):
        part(**{setting: value})


@pytest.mark.parametrize(("refiner", "ratio"), [(None, 2), (Halve(), 1)])
def test_a_gain_is_shared_among_parents_unless_a_refiner_made_it(refiner, ratio):
    class Leap:
        genome_type = float

        def __init__(self, arity):
            self.arity = arity

        def propose(self, parents, problem, rng):
            return ep.Proposal((max(parents) + 1e-3,))

    scheduler = ep.registry.create("scheduler", "igel_kreutz", reward="success", floor=0, step=1)
    algorithm = strategy(operators=[Leap(1), Leap(2)], scheduler=scheduler, refiner=refiner)
    logbook = ep.run(Peak(lambda x: x), algorithm, seed=0, generations=5).logbook
    alone, paired = (chapter[-1]["rate"] for chapter in logbook.chapters.values())
    assert alone / paired == pytest.approx(ratio)
