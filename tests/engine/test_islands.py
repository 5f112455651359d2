"""Islands with migration."""

from itertools import islice

import joblib
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evoplug as ep
from toys import Bowl, Peak, Shift, adaptive, genomes, strategy, summary


@given(st.integers(1, 4), st.integers(1, 5), st.integers(0, 6), st.integers(0, 11))
def test_the_totals_add_up_at_any_generation(count, every, migrants, generations):
    problem, islands = Peak(), ep.Islands(strategy(), count, every, migrants)
    result = ep.run(problem, islands, seed=0, generations=generations)
    assert result.logbook.select("gen") == list(range(generations + 1))
    assert result.logbook[-1]["evaluations"] == result.state.evaluations == len(problem.scored)
    assert (
        result.logbook[-1]["best"] == result.best.score == max(map(problem.shape, problem.scored))
    )
    assert len(result.state.population) == 6 * count


def test_without_migrants_each_island_is_a_run_of_its_own():
    state = ep.run(Bowl(), ep.Islands(adaptive(), 3, 2, migrants=0), seed=0, generations=5).state
    assert len({island.seed for island in state.islands}) == 3
    for island in state.islands:
        alone = ep.run(Bowl(), adaptive(), seed=island.seed, generations=5)
        assert genomes(island) == genomes(alone.state)


def test_the_best_replace_the_worst_of_the_next_island():
    still = ep.Algorithm(5, [ep.Step("disjoint", [Shift(0.0)], survival="in_place")])
    states = ep.iterate(Peak(lambda x: x), ep.Islands(still, 3, every=4, migrants=2), seed=0)
    _, before, after = islice(states, 3)
    assert (before.generation, after.generation) == (4, 8)
    for number, island in enumerate(after.islands):
        own, source = (sorted(genomes(before.islands[n])) for n in (number, number - 1))
        assert sorted(genomes(island)) == sorted(own[2:] + source[-2:])


def test_islands_on_processes_give_the_same_result():
    islands = ep.Islands(adaptive(survival="plus"), 3, every=3, migrants=2)
    with joblib.parallel_config(backend="loky"):
        spread = ep.run(Bowl(), islands, seed=0, generations=10, keep=4, n_jobs=2)
    assert summary(spread.state) == summary(
        ep.run(Bowl(), islands, seed=0, generations=10, keep=4).state
    )


@pytest.mark.parametrize("setting", [{"count": 0}, {"count": 10**9}, {"every": 0}, {"migrants": 7}])
def test_bad_settings_are_refused(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        ep.Islands(strategy(), **setting)


def test_a_state_of_other_islands_is_refused():
    state = ep.run(Bowl(), ep.Islands(strategy(), 2), generations=1).state
    for algorithm in (strategy(size=12), ep.Islands(strategy(), 3)):
        with pytest.raises(ep.CompositionError, match="algorithm that made it"):
            ep.run(Bowl(), algorithm, start=state, generations=2)
