"""Experiments in TOML files."""

import csv
import io
import json
import re
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import joblib
import numpy as np
import pytest
from scipy import stats

import evoplug as ep
from evoplug.cli import main
from evoplug.experiments import ExperimentError, load_experiment, run_experiment
from evoplug_standard import Annealing, Greedy
from evoplug_vector import Gaussian

BASE = """
problem = { name = "vector.sphere", size = 3 }
seeds = [4, 1, 7]
stop = { generations = 12 }

[algorithm]
size = 6
mating = "brood"
operators = [{ name = "vector.gaussian", scale = 0.02 }, "vector.sbx"]
"""
VARIANTS = f"""{BASE}
[variants.best]
[variants.aimless]
survival = {{ name = "plus", selector = "selRandom" }}
"""


@pytest.fixture
def load(tmp_path):
    def load(content, old="", new=""):
        assert old in content
        (tmp_path / "trial.toml").write_text(content.replace(old, new, 1), "utf-8")
        return load_experiment(tmp_path / "trial.toml")

    return load


def test_a_file_gives_what_the_same_algorithm_in_python_does(load):
    comparison = run_experiment(load(VARIANTS))
    problem = ep.registry.create("problem", "vector.sphere", size=3)
    algorithm = ep.Algorithm(6, [ep.Step(ep.Brood(), [Gaussian(0.02), "vector.sbx"])])
    states = [ep.run(problem, algorithm, seed=seed, generations=12).state for seed in (4, 1, 7)]
    values = [state.best.genome @ state.best.genome for state in states]
    results = {label: [r.result for r in runs] for label, runs in comparison.by_variant().items()}
    assert results["best"] == pytest.approx(values)
    first, second = comparison.summary()
    assert [first[key] for key in ("best", "median", "worst")] == pytest.approx(sorted(values))
    assert first["evaluations"] == np.median([state.evaluations for state in states])
    assert first["p"] is None
    assert second["p"] == stats.mannwhitneyu(results["aimless"], values).pvalue
    assert "lower is better" in comparison.measure


def test_a_target_is_in_the_problems_own_values(load):
    comparison = run_experiment(load(BASE, "generations = 12", "generations = 99, target = 0.5"))
    assert comparison.summary()[0]["reached"] == 3
    assert all(run.points[-1, 1] <= 0.5 < run.points[-2, 1] for run in comparison.runs)


def test_a_variant_overrides_shared_steps_and_its_own_steps_override_it(load):
    variants = load(f"""{BASE}
        steps = [{{}}, {{ acceptance = "greedy", mating = "disjoint", survival = "in_place" }}]
        [variants.shared]
        [variants.cooled]
        acceptance = "annealing"
        [variants.own]
        size = 4
        acceptance = "annealing"
        steps = [{{ acceptance = "greedy" }}, {{}}]
    """).variants
    rules = {label: [p.acceptance for p in each.parts] for label, each in variants.items()}
    assert rules["shared"][1] == Greedy() != rules["shared"][0]
    assert rules["cooled"] == [Annealing(), Annealing()]
    assert (variants["own"].size, rules["own"]) == (4, [Greedy(), Annealing()])


def test_fronts_are_compared_by_hypervolume(load):
    two_objectives = BASE.replace("vector.sphere", "vector.zdt1")
    comparison = run_experiment(load("reference = [1.1, 3]" + two_objectives))
    for run in comparison.runs:
        first, second = np.minimum(sorted(run.points.tolist()), [1.1, 3]).T
        assert run.result == pytest.approx(np.diff(first, append=1.1) @ (3 - second))
    assert comparison.higher_is_better
    assert comparison.figure().axes[0].get_xlabel() == "Objective 1"
    with pytest.raises(ExperimentError, match=r"2 objectives.*Set reference"):
        run_experiment(load(two_objectives))
    with pytest.raises(ExperimentError, match="needs no reference"):
        run_experiment(load("reference = [1, 1]" + BASE))


def test_workers_change_no_result(load):
    alone = run_experiment(load(VARIANTS))
    with joblib.parallel_config("loky"):
        assert run_experiment(load(VARIANTS), n_jobs=2).rows() == alone.rows()


def test_checkpoints_extend_an_experiment_and_refuse_another(load, tmp_path):
    folder = tmp_path / "saved"
    run_experiment(load(VARIANTS, "generations = 12", "generations = 5"), checkpoints=folder)
    extended, unbroken = (run_experiment(load(VARIANTS), checkpoints=f) for f in (folder, None))
    assert extended.rows() == unbroken.rows()
    assert np.array_equal(extended.runs[0].points, unbroken.runs[0].points)
    for smaller in ("generations = 11", "evaluations = 100"):
        with pytest.raises(ExperimentError, match="past the budget"):
            run_experiment(load(VARIANTS, "generations = 12", smaller), checkpoints=folder)
    with pytest.raises(ExperimentError, match=r"variant 'best', seed 4: .*other data"):
        run_experiment(load(VARIANTS, "sphere", "rastrigin"), checkpoints=folder)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seeds", "seed", "trial.toml: The key 'seed' is not known. Did you mean 'seeds'"),
        ("generations", "generation", "stop: .*Did you mean 'generations'"),
        ("mating", "matting", "algorithm: .*Did you mean 'mating'"),
        ("survival", "survivor", "variant 'aimless': .*Did you mean 'survival'"),
        ("scale", "scael", "operators: .*Did you mean 'scale'"),
        ("size = 3", "sise = 3", "problem: .*Did you mean 'size'"),
        ("vector.sbx", "vector.sxb", "Did you mean 'vector.sbx'"),
        ("selRandom", "selRandum", "selector: .*Did you mean 'selRandom'"),
        ("selRandom", "selTournament", "Add a value for tournsize"),
        ("size = 6", "steps = [{ sise = 6 }]", "step 1: The key 'sise'"),
        ("size = 6", "", "Add a value for size"),
        ("size = 6", "size = 1", "needs 2 parents"),
        ("size = 6", "size = 1_000_000_000_000", "from 1 to 1,000,000"),
        ("size = 6", "acceptance = {name = 'metropolis', hastings = 'false'}", "true or false"),
        ('name = "plus", ', "", "survival: Add a value for name"),
        ("size = 6", "size = 6\nscheduler = {name = 'fixed', weights = 3}", "wrong type"),
        ('"brood"', "3", "mating: A name must be"),
        ("0.02", "'big'", "scale must be a finite number"),
        ("generations = 12", "target = 0", "so that every run ends"),
        ("{ generations = 12 }", "12", "stop: This must be a table"),
        ("[4, 1, 7]", "1_000_000_000_000", "from 1 to 1,000"),
        ("[4, 1, 7]", "[4, 4]", "listed twice"),
        ("[4, 1, 7]", "[", "not valid TOML.*line"),
        ("[4, 1, 7]", "[" * 5000, "not valid TOML"),
        ("seeds", "#" * 100_000, "above the limit of 100,000 bytes"),
        ("variants.best", r'variants."\u001b[31m"', "printable"),
        ("[variants.best]", "".join(f"[variants.v{n}]\n" for n in range(20)), "from 1 to 20"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_named_with_its_place(load, old, new, message):
    with pytest.raises(ExperimentError, match=message):
        load(VARIANTS, old, new)


@pytest.mark.parametrize("name", ["vector.sphere", "brood", "vector.sbx", "selRandom"])
def test_a_file_cannot_name_code(load, name):
    with pytest.raises(ExperimentError, match="is named 'colorsys:rgb_to_hsv'"):
        load(VARIANTS, name, "colorsys:rgb_to_hsv")


def test_a_variant_that_does_not_suit_the_problem_is_named(load):
    with pytest.raises(ExperimentError, match=r"variant 'trees', seed 4: .*NeuralTree"):
        run_experiment(load(VARIANTS + "[variants.trees]\noperators = ['tree.insert']"))


def test_a_value_that_does_more_than_change_signs_is_refused(load):
    experiment = load(BASE)
    inner = experiment.problem
    problem = SimpleNamespace(representation=inner.representation, score=inner.score, value=np.exp)
    with pytest.raises(ExperimentError, match="may only change signs"):
        run_experiment(replace(experiment, problem=problem))


def test_an_interrupted_run_is_not_reported_as_a_result(load, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Gaussian, "propose", interrupt)
    with pytest.raises(KeyboardInterrupt):
        run_experiment(load(BASE))


def test_the_users_text_stays_text_in_the_figure(load):
    odd = r"_$\nonsense{$"
    figure = run_experiment(load(f"title = '{odd}'{VARIANTS}", ".best", f".'{odd}'")).figure()
    figure.savefig(io.BytesIO(), dpi=30)
    assert figure.get_suptitle() == figure.axes[1].get_yticklabels()[0].get_text() == odd


def test_the_manuals_file_and_the_example_load(load):
    root = Path(__file__).parents[2]
    page = (root / "docs" / "experiments.md").read_text("utf-8")
    assert list(load(page.split("```toml")[1].split("```")[0]).variants) == ["fixed", "adaptive"]
    assert len(load_experiment(root / "examples" / "experiment.toml").variants) == 3


def test_the_command_prints_and_writes_the_comparison(load, tmp_path, monkeypatch, capsys):
    odd = "=1+[red]../x"
    expected = run_experiment(load(VARIANTS, ".best", f".'{odd}'"))
    monkeypatch.chdir(tmp_path)

    def command(*arguments, status=0):
        with pytest.raises(SystemExit) as ended:
            main(["run", "trial.toml", "--out=a/b", "--checkpoints=saved", *arguments])
        assert ended.value.code == status
        return capsys.readouterr()[status]

    assert f"{odd}  {expected.summary()[0]['median']:.5g}" in re.sub(" +", "  ", command())
    rows = list(csv.DictReader(Path("a/b/runs.csv").read_text("utf-8").splitlines()))
    assert [float(row["result"]) for row in rows] == [run.result for run in expected.runs]
    assert rows[0]["variant"] == "'" + odd
    assert Path("a/b/comparison.png").read_bytes().startswith(b"\x89PNG")
    assert len(list(Path("saved").glob("*.checkpoint"))) == 6
    assert "pass --force" in command(status=1)
    assert json.loads(command("--force", "--json", "--jobs=2"))["summary"] == expected.summary()
