"""Discovery and the registry, with plugins laid out as pip would install them."""

import re
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import evoplug as ep
from built_ins import built, built_in_names
from evoplug.plugins.registry import KINDS, Registry
from toys import Nudge, Peak, strategy

OPERATOR_PLUGIN = """
import evoplug as ep

@ep.hookimpl
def evoplug_operators():
    return {"acme.nudge": "toys:Nudge"}
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    assert not ep.registry.failures  # The global registry must look before anything is installed.
    monkeypatch.syspath_prepend(tmp_path)
    modules = []

    def install(name, source):
        module = f"made_up_plugin_{len(modules)}"
        modules.append(module)
        (tmp_path / f"{module}.py").write_text(source)
        info = tmp_path / f"{module}-1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {module}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[evoplug]\n{name} = {module}\n")

    yield install
    for module in modules:
        sys.modules.pop(module, None)


def test_an_installed_plugin_is_found_beside_the_built_in_ones(install):
    install("acme", OPERATOR_PLUGIN)
    registry = Registry()
    assert registry.create("operator", "acme.nudge", scale=2.0) == Nudge(2.0)
    assert {"acme.nudge", "tree.crossover"} <= set(registry.names("operator"))


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("import no_such_module", "no_such_module"),
        ("raise SystemExit('goodbye')", "goodbye"),
        ("def broken(:", "SyntaxError"),
        (OPERATOR_PLUGIN.replace("evoplug_operators", "evoplug_operator"), "unknown hook"),
        (OPERATOR_PLUGIN.replace("@ep.hookimpl", ""), "@ep.hookimpl"),
        (OPERATOR_PLUGIN.replace("operators()", "operators(extra)"), "extra"),
        (OPERATOR_PLUGIN.replace("return {", "return 1 / 0, {"), "ZeroDivisionError"),
        (OPERATOR_PLUGIN.replace('": "', '", "'), "must return a dict"),
    ],
)
def test_a_broken_plugin_is_named_and_harms_nothing_else(install, source, reason):
    install("acme", source)
    registry = Registry()
    with pytest.warns(ep.PluginWarning, match=f"(?s)'acme'.*{reason}") as caught:
        assert registry.create("acceptance", "always")(0.0, 0.0, None)
    assert len(caught) == 1
    assert registry.names("operator") == ep.registry.names("operator")
    with pytest.raises(ep.PluginError, match=f"(?s)plugin 'acme', which failed.*{reason}"):
        registry.create("operator", "acme.nudge")


def test_a_lazy_component_that_cannot_load_fails_only_when_used(install):
    install("acme", OPERATOR_PLUGIN.replace("toys:", "no_such_module:"))
    registry = Registry()
    assert "acme.nudge" in registry.names("operator")
    with pytest.raises(ep.PluginError, match=r"plugin 'acme'.*no_such_module"):
        registry.create("operator", "acme.nudge")


@pytest.mark.parametrize(
    ("second", "message"),
    [("rival", "plugin 'acme' and plugin 'rival'"), ("acme", "made_up_plugin_0.*made_up_plugin_1")],
)
def test_a_clash_names_both_plugins(install, second, message):
    install("acme", OPERATOR_PLUGIN)
    install(second, OPERATOR_PLUGIN)
    registry = Registry()
    with pytest.raises(ep.PluginError, match=message):
        registry.create("operator", "acme.nudge")
    assert registry.create("operator", "tree.insert").arity == 1


def test_a_plugin_can_be_registered_and_withdrawn_without_installing():
    plugin = SimpleNamespace(evoplug_operators=ep.hookimpl(lambda: {"mine.nudge": Nudge}))
    ep.registry.register(plugin, "mine")
    ep.registry.register(plugin, "mine")  # As when a notebook cell runs again.
    try:
        result = ep.run(Peak(), strategy(operators=["mine.nudge"]), seed=0, generations=1)
    finally:
        ep.registry.unregister("mine")
    assert result.logbook.chapters["mine.nudge"].select("uses") == [0, 12]
    assert "mine.nudge" not in ep.registry.names("operator")


@pytest.mark.parametrize(
    ("slot", "hint"),
    [
        ({"acceptance": "Metropolys"}, "Did you mean 'metropolis'"),
        ({"operators": ["mutation"]}, "'tree.subtree_mutation'"),
        ({"survival": "zzz"}, "Choose from 'comma', .*'in_place', .*'plus'"),
    ],
)
def test_an_unknown_name_gets_the_nearest_matches(slot, hint):
    with pytest.raises(ep.PluginError, match=hint):
        strategy(**slot)


def test_a_misspelt_setting_is_named():
    with pytest.raises(ep.PluginError, match="colling"):
        ep.registry.create("acceptance", "annealing", colling=0.9)


@pytest.mark.parametrize(
    "kind", sorted(set(KINDS) - {"activation", "codec", "dynamic_model", "model"})
)
def test_every_built_in_name_builds(kind):
    parts = [built(kind, name) for name in built_in_names(kind)]
    assert len({(type(part), repr(part)) for part in parts}) == len(parts) > 1


def test_discovery_loads_neither_numba_nor_scikit_learn(python):
    done = python("""
        import sys, evoplug as ep
        from evoplug_mixture import Mixture
        from evoplug_neural_tree import NeuralTree
        assert "tree.sweep" in ep.registry.names("refiner")
        print(sorted({"numba", "sklearn", "scipy", "rich", "matplotlib"} & set(sys.modules)))
    """)
    assert done.stdout.strip() == "[]"


def test_imports_point_from_plugins_to_public_names():
    root = Path(__file__).parents[2]
    private = r"evoplug\.(engine|plugins)"
    rules = {"evoplug": "evoplug_", "plugins": private, "examples": private}
    for folder, forbidden in rules.items():
        sources = list((root / folder).rglob("*.py"))
        assert sources
        for source in sources:
            assert not re.search(rf"(from|import) {forbidden}", source.read_text("utf-8")), source
