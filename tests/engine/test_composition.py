"""The toolbox, and mistakes in putting an algorithm together."""

import functools
import pickle
from itertools import islice
from types import SimpleNamespace

import pytest
from deap import base, tools

import evoplug as ep
from evoplug_standard import Fixed
from toys import Blend, Halve, Nudge, Peak, genomes, strategy


def test_the_loop_calls_everything_on_the_toolbox():
    algorithm, called = strategy(refiner=Halve(), scheduler="igel_kreutz"), set()
    assert isinstance(algorithm.toolbox, base.Toolbox)

    def watching(alias):
        def decorator(function):
            def watched(*arguments, **keywords):
                called.add(alias)
                return function(*arguments, **keywords)

            return functools.wraps(function)(watched)

        return decorator

    aliases = set(vars(algorithm.toolbox))
    for alias in aliases:
        algorithm.toolbox.decorate(alias, watching(alias))
    ep.run(Peak(), algorithm, seed=0, generations=2)
    assert called == aliases
    assert aliases == {
        *("sample", "score", "select_parents", "group", "propose_Nudge", "propose_Blend"),
        *("accept", "refine", "select", "survive", "rates", "update_rates"),
    }


def test_registering_again_changes_only_that_algorithm():
    step = ep.Step("brood", [Nudge()])
    worsening, plain = ep.Algorithm(5, [step]), ep.Algorithm(5, [step])
    worsening.toolbox.register("select", tools.selWorst)
    down, up = (ep.run(Peak(), a, seed=0, generations=20).logbook for a in (worsening, plain))
    assert down[-1]["max"] < down[0]["median"] < up[-1]["median"]


@pytest.mark.parametrize(("slot", "name"), [("acceptance", "annealing"), ("scheduler", "ucb")])
def test_decorating_a_part_keeps_its_behaviour(slot, name):
    plain, decorated = strategy(**{slot: name}), strategy(**{slot: name})
    for alias in set(vars(plain.toolbox)) & {"accept", "accept_at", "choose", "rates"}:
        decorated.toolbox.decorate(alias, lambda part: lambda *arguments: part(*arguments))
    first, second = (ep.run(Peak(), a, seed=0, generations=80) for a in (plain, decorated))
    assert genomes(first.state) == genomes(second.state)


def test_later_steps_have_numbered_aliases():
    step = ep.Step("disjoint", [Nudge()], survival="in_place")
    algorithm = ep.Algorithm(2, [step, step])
    algorithm.toolbox.register("accept_2", lambda delta, log_ratio, rng: False)
    chapters = ep.run(Peak(), algorithm, seed=0, generations=3).logbook.chapters
    assert chapters["Nudge"].select("accepted") == [0, 2, 2, 2]
    assert chapters["Nudge#2"].select("accepted") == [0, 0, 0, 0]


def test_a_replaced_score_also_rules_refined_genomes():
    algorithm = strategy(refiner=Halve())
    algorithm.toolbox.register("score", lambda genomes, problem: [-abs(x) for x in genomes])
    for state in islice(ep.iterate(Peak(), algorithm, seed=0), 3):
        assert all(individual.score == -abs(individual.genome) for individual in state.population)


def test_an_alias_that_the_loop_would_ignore_is_refused():
    algorithm = strategy()
    algorithm.toolbox.register("mutate", tools.mutGaussian)
    with pytest.raises(ep.CompositionError, match=r"\['mutate'\].*never call.*propose_Nudge"):
        ep.run(Peak(), algorithm, generations=1)
    algorithm.toolbox.unregister("accept")
    with pytest.raises(ep.CompositionError, match=r"lost \['accept'\]"):
        ep.run(Peak(), algorithm, generations=1)


def test_an_algorithm_prints_and_pickles():
    algorithm = strategy(acceptance="metropolis_no_hastings", scheduler="ucb")
    algorithm.toolbox.register("select", tools.selTournament, tournsize=2)
    twin = pickle.loads(pickle.dumps(algorithm))
    first, second = (ep.run(Peak(), a, seed=0, generations=5) for a in (algorithm, twin))
    assert genomes(first.state) == genomes(second.state)
    assert "metropolis_no_hastings" in repr(algorithm)


@pytest.mark.parametrize("slot", [{"operators": ["tree.insert"]}, {"refiner": "tree.sweep"}])
def test_a_part_for_another_genome_is_refused_before_any_scoring(slot):
    problem = Peak()
    with pytest.raises(ep.CompositionError, match=r"works on NeuralTree genomes.*are float"):
        ep.iterate(problem, strategy(**slot))
    assert problem.scored == []


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"size": 0}, "population size must"),
        ({"size": 10**9}, "population size must"),
        ({"size": 1}, "'Blend' needs 2 parents"),
        ({"size": 20}, "cannot fill a population of 20 from 12"),
        ({"survival": ep.Comma(elite=7)}, "Lower elite"),
        ({"operators": []}, "one or more operators"),
        ({"operators": "tree.insert"}, "must be a list"),
        ({"operators": [Nudge]}, r"Pass Nudge\(\)"),
        ({"operators": [object()]}, "lacks genome_type, arity, propose"),
        ({"survival": ep.Comma(selector="best")}, "select must be a function"),
        ({"survival": tools.selBest}, "lacks survive"),
        ({"scheduler": Fixed([1, 2, 3])}, "one weight for each"),
        ({"scheduler": Fixed({"Nudge": 1, "Blnd": 1})}, "one weight for each"),
    ],
)
def test_impossible_algorithms_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        ep.iterate(Peak(), strategy(**settings))


def test_swapped_arguments_are_named():
    with pytest.raises(ep.CompositionError, match="second argument"):
        ep.run(strategy(), Peak(), generations=1)
    with pytest.raises(ep.CompositionError, match="A problem needs"):
        ep.run(SimpleNamespace(score=len), strategy(), generations=1)


@pytest.mark.parametrize(
    ("alias", "faulty", "message"),
    [
        ("score", lambda genomes, problem: [0.0], "one number for each"),
        ("score", lambda genomes, problem: None, "one number for each"),
        ("propose_Blend", lambda parents, problem, rng: 1.0, "'Blend' must return"),
        ("propose_Blend", lambda parents, problem, rng: ep.Proposal(1.0), "'Blend' must return"),
        ("propose_Blend", lambda parents, problem, rng: ep.Proposal((1.0,) * 3), "at most one"),
        ("refine", lambda individuals, problem, seeds: [], "one ep.Refined for each"),
        ("select", lambda individuals, k: [], "must return a list of the individuals"),
        ("survive", lambda *arguments: [], "keep the population at 6"),
        ("score", lambda genome: (0.0,), r"'score' is called with \(genomes, problem\)"),
        ("select", tools.selTournament, "tournsize"),
        ("refine", lambda individuals, problem, seeds: individuals, "one ep.Refined for each"),
        ("rates", lambda state: [0.9, 0.9], "summing to 1"),
    ],
)
def test_a_part_that_breaks_its_protocol_is_named(alias, faulty, message):
    algorithm = strategy(operators=[Blend()] if "Blend" in alias else [Nudge(), Blend()])
    algorithm.toolbox.register(alias, faulty)
    with pytest.raises(ep.EvoplugError, match=message):
        ep.run(Peak(), algorithm, seed=0, generations=1)


def in_place(edit):
    def propose(parents, problem, rng):
        edit(parents[0])
        return ep.Proposal(parents)

    return SimpleNamespace(name="InPlace", genome_type=object, arity=1, propose=propose)


@pytest.mark.parametrize(
    ("genome", "edit"),
    [
        (lambda: [0.5], lambda genome: genome.append(1)),
        (lambda: {"x": [0.5]}, lambda genome: genome["x"].append(1)),
        (lambda: ([0.5], 1), lambda genome: genome[0].append(1)),
        (set, lambda genome: genome.add(len(genome))),
        (lambda: SimpleNamespace(x=0), lambda genome: setattr(genome, "x", genome.x + 1)),
    ],
)
def test_a_rare_operator_that_edits_its_parent_is_caught(genome, edit):
    problem = Peak(lambda genome: 0.0)
    problem.representation = SimpleNamespace(sample=lambda rng: genome())
    rarely = ep.registry.create("scheduler", "fixed", weights=(1, 99))
    algorithm = strategy(operators=[in_place(edit), in_place(id)])
    with pytest.raises(ep.CompositionError, match=r"changed in place.*InPlace"):
        ep.run(problem, algorithm.replace(scheduler=rarely), seed=1, generations=50)


def test_a_cache_that_a_genome_fills_later_is_no_edit():
    problem = Peak(lambda genome: 0.0)
    problem.representation = SimpleNamespace(sample=lambda rng: SimpleNamespace(x=0, size=None))
    algorithm = strategy(operators=[in_place(lambda genome: setattr(genome, "size", 1))])
    assert ep.run(problem, algorithm, seed=0, generations=2).stopped_by == "generations"


def test_initial_genomes_begin_the_first_population():
    algorithm = strategy().replace(initial=[3.0, 4.0])
    population = ep.run(Peak(), algorithm, seed=0, generations=0).state.population
    assert [individual.score for individual in population[:2]] == [0, -1]
    assert len(population) == 6
