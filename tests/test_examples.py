"""The examples, the manual's code and the benchmarks' baseline."""

import os
import re
import runpy
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy.signal import lfilter

import deap_emcmc
from evoplug import datasets
from evoplug.experiments import load_experiment, run_experiment
from evoplug_mixture import MixtureRegressor
from evoplug_neural_tree import PI, SIGMA, NeuralTree, TreePrior, TreeProblem

ROOT = Path(__file__).parents[1]
MANUAL = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PAGES = [page for page in MANUAL if "```python" in page.read_text("utf-8")]


@pytest.fixture
def script(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(path, *arguments):
        monkeypatch.setattr(sys, "argv", [path, *arguments])
        runpy.run_path(str(ROOT / path), run_name="__main__")
        return capsys.readouterr()

    return run


def test_the_laser_example_at_its_full_budget(script, tmp_path):
    out, err = script("examples/laser.py")
    scores = dict(re.findall(r"^(neural tree|linear) +\S+ +(\S+)$", out, re.MULTILINE))
    assert float(scores["neural tree"]) < 0.1
    assert float(scores["linear"]) == pytest.approx(0.398, abs=0.001)
    assert "sigmoid(sum)" in out
    assert "100%" in err
    assert (tmp_path / "laser.png").read_bytes().startswith(b"\x89PNG")


def test_the_papers_experiments_in_brief(script, tmp_path):
    out, _ = script("examples/paper_experiments.py", "--seeds=1", "--evaluations=500", "--jobs=1")
    assert out.count("| eMCMC | 50 |") == 2
    assert len(list(tmp_path.glob("*.png"))) == 4


@pytest.mark.parametrize(("name", "least"), [("density_2d", -1.1), ("two_modes", 0.4)])
def test_a_mixture_example(name, least, script, tmp_path):
    out, _ = script(f"examples/{name}.py")
    assert float(re.search(r"Mean log density of fresh rows: (\S+)", out)[1]) > least
    assert (tmp_path / f"{name}.png").exists()


def test_the_predictive_control_example_in_brief(script, tmp_path):
    out, _ = script("examples/mpc.py", "--quick")
    identified, linear = map(float, re.findall(r"Mean tracking error .*: (\S+)", out))
    assert identified < linear
    assert (tmp_path / "mpc.png").exists()


def test_the_pareto_example(script, tmp_path):
    out, _ = script("examples/pareto_front.py")
    assert "from 0.000 to 1.000" in out
    assert float(re.search(r"exact front: (\S+)", out)[1]) < 0.02
    assert (tmp_path / "pareto_front.png").exists()


def test_the_particle_swarm_example(script):
    assert float(script("examples/particle_swarm.py").out.split()[-1]) < 1e-8


def test_the_map_elites_example(script, tmp_path):
    filled = int(script("examples/map_elites.py").out.split()[0])
    assert 0.8 < filled / (np.pi * 50**2) < 1.03  # The arm reaches a disc.
    assert (tmp_path / "map_elites.png").exists()


@pytest.mark.skipif("EVOPLUG_DATA" not in os.environ, reason="needs EVOPLUG_DATA")
def test_the_santa_fe_example_in_brief(script, tmp_path):
    out, _ = script("examples/santa_fe_b.py", "--generations=3")
    assert re.search(r"1 +persistence +0.641 +0.807 +0.414", out)
    assert all(float(e) < 0.75 for e in re.findall(r"mixture, auto +\S+ +(\S+)", out))
    assert out.count("mixture, auto") == 2
    assert (tmp_path / "santa_fe_b.png").exists()


def test_the_santa_fe_example_on_a_made_up_record(script, tmp_path, monkeypatch, rng):
    drift = lfilter([1], [1, -0.95], rng.normal(size=(2000, 3)), axis=0)
    record = drift + np.array([75, 5000, 6000])
    record[1500:1520, 0] = 0  # A sensor dropout in the test half.
    np.savetxt(tmp_path / "santa_fe_b.csv", record, delimiter=",", header="made up")
    monkeypatch.setenv("EVOPLUG_DATA", str(tmp_path))
    small = partial(MixtureRegressor, max_components=2)
    monkeypatch.setattr("evoplug_mixture.MixtureRegressor", small)
    out, _ = script("examples/santa_fe_b.py", "--generations=3")
    cleaned = re.findall(r"mixture, auto +\S+ +(\S+)", out)
    assert [float(error) < 0.9 for error in cleaned] == [True, True]
    assert (tmp_path / "santa_fe_b.png").exists()


def test_the_santa_fe_example_says_where_to_get_its_data(script, monkeypatch):
    monkeypatch.delenv("EVOPLUG_DATA", raising=False)
    with pytest.raises(SystemExit, match="PhysioNet"):
        script("examples/santa_fe_b.py")


def test_the_experiment_example_in_brief(tmp_path):
    text = (ROOT / "examples/experiment.toml").read_text("utf-8")
    assert "15_000" in text
    (tmp_path / "brief.toml").write_text(text.replace("15_000", "200"), "utf-8")
    assert len(run_experiment(load_experiment(tmp_path / "brief.toml")).summary()) == 3


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_and_anchor_resolves():
    broken = []
    for page in [*MANUAL, ROOT / "CHANGELOG.md"]:
        for link in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', prose(page)):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert not broken


def test_the_readme_lists_every_page():
    readme = prose(MANUAL[0])
    assert not [page.name for page in MANUAL[1:] if f"(docs/{page.name})" not in readme]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_code_runs(page, python):
    blocks = re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    assert python("\n".join(blocks)).stdout


def as_tree(node):
    children = [as_tree(child) if child.children else child.label for child in node.children]
    pairs = zip(node.weights[1:], children, strict=True)
    return NeuralTree.build(SIGMA if node.label == "sigma" else PI, node.weights[0], *pairs)


@pytest.mark.parametrize("cached", [False, True])
def test_the_baseline_keeps_the_score_that_evoplug_gives(cached):
    X, y, *_ = datasets.laser_task(scaled=True)
    problem = TreeProblem(X, y, TreePrior(3))
    deap_emcmc.random.seed(0)
    np.random.seed(0)
    individual = min((deap_emcmc.sample() for _ in range(9)), key=lambda i: i.root.depth())
    individual.fitness.values = (before,) = deap_emcmc.evaluate(individual, X.T, y)
    spent = deap_emcmc.sweep(individual, X.T, y, cached)
    tree = as_tree(individual.root)
    assert spent == len(tree) - 1
    assert before < individual.fitness.values[0] == pytest.approx(problem.score([tree])[0])
