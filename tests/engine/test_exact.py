"""Exact algorithms: what they refuse, and what adapts and then freezes."""

import math
from dataclasses import dataclass, replace
from itertools import islice

import joblib
import numpy as np
import pytest
from deap import tools

import evoplug as ep
import toys
from evoplug import testing
from evoplug_standard import Metropolis
from evoplug_vector import Box, FunctionProblem, Gaussian, Guided
from words import Resize, SwapTails, Table, distance


class Greedy(ep.Disjoint):
    exact = False


@pytest.mark.parametrize(
    ("slots", "reason"),
    [
        ({"survival": "plus"}, "survival Plus.* truncate"),
        ({"survival": "comma"}, "survival Comma.* truncate"),
        ({"mating": "brood"}, "one child of a crossover"),
        ({"mating": Guided()}, "by fitness"),
        ({"mating": Greedy()}, "overlapping"),
        ({"operators": [toys.Blend()]}, "'Blend'.* ratio is unknown"),
        ({"acceptance": "metropolis_no_hastings"}, "Hastings term"),
        ({"acceptance": Metropolis(temperature=2)}, "temperature 1"),
        ({"acceptance": "annealing"}, "fixed rule"),
        ({"acceptance": "greedy"}, "detailed balance"),
        ({"refiner": toys.Halve()}, "may optimise"),
    ],
)
def test_a_part_that_would_bias_the_chain_is_refused(slots, reason):
    step = replace(ep.Step.metropolis([toys.Nudge()]), **slots)
    ep.Algorithm(4, [step])
    with pytest.raises(ep.CompositionError, match=reason):
        ep.Algorithm(4, [step], exact=True)


def sampler(size=4, operators=None, scheduler="fixed", refiner=None, **settings):
    step = ep.Step.metropolis(operators or [Resize(), SwapTails()], refiner, scheduler)
    return ep.Algorithm(size, [step], exact=True, **settings)


@pytest.mark.parametrize("alias", ["accept", "score", "refine", "survive", "propose_Resize"])
def test_a_toolbox_slot_cannot_be_replaced(alias):
    algorithm = sampler()
    algorithm.toolbox.register(alias, lambda *arguments: None)
    with pytest.raises(ep.CompositionError, match=f"toolbox's '{alias}'"):
        ep.run(Table(), algorithm, generations=1)


def test_chains_may_start_anywhere():
    algorithm = sampler()
    algorithm.toolbox.register("sample", lambda problem, rng: (1, 1))
    assert toys.genomes(next(ep.iterate(Table(), algorithm))) == [(1, 1)] * 4


class Overlapping(ep.Disjoint):
    def mate(self, population, arities, select, rng):
        return [[0], [0]]


def test_other_faults_are_named():
    with pytest.raises(ep.CompositionError, match="migration"):
        ep.Islands(sampler())
    with pytest.raises(ep.CompositionError, match="multiple of 3"):
        sampler(ladder=ep.Ladder(3))
    with pytest.raises(ep.CompositionError, match="Pass exact=True"):
        ep.Algorithm(4, sampler().steps, ladder=ep.Ladder(2))
    with pytest.raises(ep.CompositionError, match="log_prior"):
        ep.run(toys.Peak(), sampler(2, [toys.Nudge()], ladder=ep.Ladder(2)), generations=1)
    with pytest.raises(ep.ScoreError, match="2 objectives"):
        ep.run(toys.Peak(lambda x: (x, x)), sampler(2, [toys.Nudge()]), generations=1)
    liar = ep.Algorithm(2, [ep.Step.metropolis([Resize()], mating=Overlapping())], exact=True)
    with pytest.raises(ep.CompositionError, match="overlapping"):
        ep.run(Table(), liar, generations=1)
    optimised = ep.run(Table(), ep.Algorithm(4, sampler().steps), generations=1).state
    with pytest.raises(ep.CompositionError, match="both be exact"):
        ep.run(Table(), sampler(), start=optimised, generations=2)
    for rungs in (0, 101, [], [0.5, 0.1], [1, 1], [1, -1], [1, "a"], 2.5):
        with pytest.raises(ValueError, match="rungs must be"):
            ep.Ladder(rungs)


@dataclass(frozen=True)
class Redraw:
    """A Gibbs step, whose tuning counts its calls."""

    exact = True

    def refine(self, chains, problem, seeds):
        results = []
        for chain, seed in zip(chains, seeds, strict=True):
            words, chances = zip(*problem.target(chain.beta).items(), strict=True)
            word = words[np.random.default_rng(seed).choice(len(words), p=chances)]
            calls = (chain.tuning or 0) + (1 if chain.warming_up else 1000)
            results.append(ep.Tuned(word, problem.score([word])[0], 1, calls))
        return results


def test_an_exact_refiner_knows_its_temperature_and_learns_only_in_warm_up():
    problem = Table(spread=3)
    testing.check_refiner(Redraw(), problem)
    step = ep.Step.metropolis(refiner=Redraw())
    algorithm = ep.Algorithm(2, [step], exact=True, warmup=7, ladder=ep.Ladder([1, 0.1]))
    states = list(islice(ep.iterate(problem, algorithm, seed=0), 2000))
    assert [state.tuning.refiners for state in states[::1000]] == [{}, {"0": 7, "1": 7}]
    for place, beta in enumerate([1, 0.1]):
        assert distance([s.population[place].genome for s in states], problem.target(beta)) < 0.04
    with pytest.raises(ep.CompositionError, match="Pass exact=True"):
        ep.Algorithm(2, [step])


def narrow(x):
    return -0.5 * (x @ x) / 1e-4


NARROW = FunctionProblem(narrow, Box(-10, 10, 3), goal="max", add_prior=True)


@pytest.mark.parametrize("scheduler", ["igel_kreutz", "adaptive_pursuit", "ucb"])
def test_rates_steps_and_temperatures_adapt_and_then_freeze(scheduler):
    algorithm = sampler(3, [Gaussian(), "vector.nudge"], scheduler, warmup=60, ladder=ep.Ladder(3))
    states = list(islice(ep.iterate(NARROW, algorithm, seed=0), 100))
    first, warm, last = states[0], states[60], states[-1]
    assert first.tuning == (algorithm.first_betas, {"vector.gaussian": (1, 1, 1)}, {})
    assert states[59].tuning.betas != warm.tuning.betas
    assert first.tuning.scales != warm.tuning.scales
    assert first.scheduler_states != warm.scheduler_states
    assert (warm.tuning, warm.scheduler_states) == (last.tuning, last.scheduler_states)
    (rate,) = set(last.logbook.chapters["vector.gaussian"].select("rate")[61:])
    assert 0.1 <= rate <= 0.9


def test_the_reward_is_movement_and_not_gain():
    class Rare(toys.Nudge):
        def propose(self, parents, problem, rng):
            return super().propose(parents, problem, rng) if rng.random() < 0.1 else None

    algorithm = sampler(10, [toys.Nudge(), Rare()], "igel_kreutz")
    result = ep.run(toys.Peak(lambda x: 0.0), algorithm, seed=0, generations=100)
    assert toys.tallies(result, "rate")["Nudge"][-1] > 0.7


@pytest.mark.parametrize("rungs", [4, [1, 0.9, 0.8, 1e-3], [1, 0.9, 0.8, 0.7, 0.6, 0.5, 0]])
def test_warm_up_meets_its_goals(rungs):
    ladder = ep.Ladder(rungs)
    algorithm = sampler(len(ladder.first_betas), [Gaussian()], warmup=2000, ladder=ladder)
    result = ep.run(NARROW, algorithm, seed=0, generations=4000)
    kept, uses = (toys.tallies(result, field) for field in ("accepted", "uses"))
    moves, *exchanges = [kept[name][2001:].sum() / uses[name][2001:].sum() for name in uses]
    assert moves == pytest.approx(0.3, abs=0.06)
    assert exchanges == pytest.approx(
        [0.3 if rungs == 4 else np.mean(exchanges)] * len(exchanges), abs=0.1
    )
    assert rungs == 4 or result.state.tuning.betas[-1] == rungs[-1]


@pytest.mark.parametrize("hastings", [True, False])
def test_the_prior_is_recovered_only_with_the_hastings_terms(hastings):
    problem = Table(longest=3, spread=0)
    operators = [Resize(hastings), SwapTails(hastings)]
    algorithm = sampler(12, operators, "igel_kreutz", warmup=50, ladder=ep.Ladder(3))
    states = islice(ep.iterate(problem, algorithm, seed=0), 50, 2500)
    words = [word for state in states for word in toys.genomes(state)]
    assert (distance(words, problem.target()) < 0.04) == hastings


def test_an_impossible_genome_stays_impossible_at_any_heat():
    problem = FunctionProblem(lambda x: math.nan if x[0] < 0 else 0, Box(-1, 1, 1), goal="max")
    algorithm = sampler(2, [Gaussian(0.5)], warmup=0, ladder=ep.Ladder([1, 0]))
    states = islice(ep.iterate(problem, algorithm, seed=0), 50, 300)
    assert min(x[0] for state in states for x in toys.genomes(state)) >= 0


def test_partners_within_reach_are_near_and_disjoint(rng):
    def groups(mating):
        return np.array([mating.mate([None] * 20, [2] * 10, tools.selBest, rng) for _ in range(50)])

    near, far = groups(ep.Disjoint(reach=2)), groups(ep.Disjoint())
    assert (np.sort(near.reshape(50, 20)) == np.arange(20)).all()
    assert np.ptp(near, axis=2).mean() < 2 < 5 < np.ptp(far, axis=2).mean()


def test_workers_and_a_resume_in_warm_up_change_nothing(tmp_path):
    def algorithm(warmup=15):
        return sampler(6, None, "ucb", Redraw(), warmup=warmup, ladder=ep.Ladder(3))

    whole = ep.run(Table(), algorithm(), seed=1, generations=30).state
    path = tmp_path / "run.ckpt"
    ep.run(Table(), algorithm(), seed=1, generations=9, checkpoint=path)
    with joblib.parallel_config(backend="threading"):
        resumed = ep.run(Table(), algorithm(), generations=30, checkpoint=path, n_jobs=2).state
    assert (toys.summary(resumed), resumed.tuning) == (toys.summary(whole), whole.tuning)
    with pytest.raises(ep.CheckpointError, match="another algorithm"):
        ep.run(Table(), algorithm(warmup=16), generations=30, checkpoint=path)
