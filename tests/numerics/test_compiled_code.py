"""Compile caches and Ctrl-C, each seen from a new process."""

import platform
import shutil
from pathlib import Path
from textwrap import dedent
from types import SimpleNamespace

import numba
import numpy as np
import pytest
from numba.core import event

import evoplug
import evoplug_neural_tree
from evoplug.jit import helper, kernel
from evoplug.numerics import compiling

FIT_ALL = """
    import time
    from numba.core import event
    with event.install_recorder("numba:compile") as compiles:
        from evoplug import datasets
        from evoplug_neural_tree import NeuralTreeRegressor
        on_import = len(compiles.buffer)
        X, y, *_ = datasets.sunspot_task()
        time.perf_counter = lambda: len(compiles.buffer)  # Only compiling takes time.
        limits = {"max_depth": 3, "max_evaluations": 60_000, "max_time": 1}
        timed = NeuralTreeRegressor(FIRST, **limits, random_state=0).fit(X, y)
        assert len(timed.logbook_) > 10, "compiling used up the time"
        for method in ("emcmc", "mcmc", "ea"):
            model = NeuralTreeRegressor(method, max_evaluations=9000, max_depth=3, random_state=0)
            assert model.fit(X, y).score(X, y) > 0
    print(on_import, len(compiles.buffer))
"""


def test_import_compiles_nothing_and_a_second_run_reuses_the_first(python, tmp_path):
    cache, code = str(tmp_path / "cache"), FIT_ALL.replace("FIRST", "'auto'")
    first, second = (python(code, NUMBA_CACHE_DIR=cache).stdout.split() for _ in range(2))
    assert first[0] == "0"
    assert int(first[1]) > 0
    assert second == ["0", "0"]


def test_fitting_works_where_no_cache_can_be_written(python, tmp_path):
    """Files stand where the cache folders would go, which stops even the root user."""
    for package in (evoplug, evoplug_neural_tree):
        folder = tmp_path / package.__name__
        shutil.copytree(package.__path__[0], folder, ignore=shutil.ignore_patterns("__pycache__"))
        for place in [folder, *filter(Path.is_dir, folder.rglob("*"))]:
            (place / "__pycache__").touch()
    (tmp_path / "home").touch()
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(tmp_path / "home"))
    code = FIT_ALL.replace("FIRST", "'emcmc'")
    done = python(code + "    import evoplug; print(evoplug.__file__)", **nowhere)
    _, compiled, location = done.stdout.split(maxsplit=2)
    assert int(compiled) > 0
    assert tmp_path.resolve() in Path(location.strip()).resolve().parents
    assert not list(tmp_path.rglob("*.nbi"))


def test_a_change_in_a_helper_reaches_a_cached_kernel(python, tmp_path):
    (tmp_path / "outer.py").write_text(
        "from evoplug.jit import kernel\nfrom inner import value\n"
        "@kernel\ndef answer():\n    return value()\n"
    )
    for value in ("1", "22"):
        (tmp_path / "inner.py").write_text(
            f"from evoplug.jit import helper\n@helper\ndef value():\n    return {value}\n"
        )
        assert python("import outer; print(outer.answer())").stdout.strip() == value


def test_an_index_that_points_at_another_signatures_code_is_mended(python, tmp_path):
    """Two processes that each find no index both write file 1, and either may write it last."""
    (tmp_path / "twice.py").write_text(
        "from evoplug.jit import kernel\n@kernel\ndef twice(x):\n    return 2 * x\n"
    )

    def call(argument, cache):
        code = f"from twice import twice; print(twice({argument}), len(twice.stats.cache_hits))"
        return python(code, NUMBA_CACHE_DIR=str(tmp_path / cache)).stdout.split()

    assert (call(1, "loser"), call(0.75, "winner")) == (["2", "0"], ["1.5", "0"])
    (for_integers,), (for_floats,) = ((tmp_path / c).rglob("*.nbc") for c in ("loser", "winner"))
    for_integers.replace(for_floats)
    assert [call(0.75, "winner") for _ in range(2)] == [["1.5", "0"], ["1.5", "1"]]


def zero_the_machine_code(content):
    start = content.index(b"twice", len(content) // 8)
    return content[:start] + bytes(500) + content[start + 500 :]


def test_a_damaged_or_unwritable_cache_is_a_miss(tmp_path, monkeypatch):
    """Each `kernel(twice)` knows only what is on the disk, as in a new process."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))

    def new_kernel():
        def twice(x):
            return 2 * x

        return kernel(twice)

    def hits(compiled):
        assert compiled(4) == 8
        return len(compiled.stats.cache_hits)

    assert [hits(new_kernel()), hits(new_kernel())] == [0, 1]
    for pattern, damage in [
        ("*.nbc", lambda content: b""),
        ("*.nbc", zero_the_machine_code),
        ("*.nbi", lambda content: content[:40]),
    ]:
        (path,) = tmp_path.rglob(pattern)
        path.write_bytes(damage(path.read_bytes()))
        assert [hits(new_kernel()), hits(new_kernel())] == [0, 1]
    compiled = new_kernel()
    shutil.rmtree(tmp_path / "cache")
    (tmp_path / "cache").touch()
    assert hits(compiled) == 0


@pytest.mark.parametrize("name", ["_cache", "_cache._cache_file"])
def test_a_kernel_is_made_without_numbas_private_names(name, monkeypatch):
    disk_cache = SimpleNamespace(load_overload=None, save_overload=None)
    renamed = SimpleNamespace(enable_caching=lambda: None)
    if name != "_cache":
        renamed._cache = disk_cache
    monkeypatch.setattr(compiling, "_jit", lambda function: renamed)
    assert kernel(lambda: None) is renamed


def test_kernels_run_as_python_when_compiling_is_disabled(python):
    python(
        """
        import math
        from evoplug import jit

        halved = jit.kernel(lambda x: jit.exp2(x - 1))
        assert math.isclose(halved(-3.3), 2**-4.3) and math.isclose(halved(700.5), 2**699.5)
        assert math.isclose(jit.sigmoid(1.0), 1 / (1 + math.exp(-1)))
        from evoplug_mixture import MixtureDensity
        from evoplug_neural_tree import NeuralTreeRegressor
        """,
        NUMBA_DISABLE_JIT="1",
    )


def test_ctrl_c_is_seen_after_a_bounded_part_of_a_long_sweep(python):
    """A compiled call does not see the signal, so its work is what bounds the wait."""
    done = python("""
        import signal
        import numpy as np
        import evoplug as ep
        from evoplug_neural_tree import TreePrior, TreeProblem, mcmc
        from evoplug_neural_tree.zhang_cho import refiners

        signal.signal(signal.SIGINT, signal.default_int_handler)
        rng, space = np.random.default_rng(0), TreePrior(3, 2, 11, 11, mean_depth=11)
        problem = TreeProblem(rng.random((20_000, 3)), rng.random(20_000), space)
        compiled, visits = refiners.sweep, []

        def interrupted_sweep(labels, depths, weights, starts, seeds, blocks, first, last, *rule):
            visits.append(last - first)
            compiled(labels, depths, weights, starts, seeds, blocks, first, last, *rule)
            signal.raise_signal(signal.SIGINT)

        refiners.sweep = interrupted_sweep
        result = ep.run(problem, mcmc(), seed=2, generations=50)
        assert problem.score([result.best.genome]) == [result.best.score]
        print(result.stopped_by, len(result.best.genome), sum(visits))
    """)
    stopped_by, nodes, visits = done.stdout.split()
    assert stopped_by == "interrupt"
    assert int(nodes) > 4000
    assert 0 < int(visits) * 20_000 * 11 <= 200_000_000


def test_a_helper_is_compiled_once_for_constants_and_all_integers():
    @helper
    def doubled(count):
        return 2 * count

    @numba.njit
    def total(narrow, wide):
        return doubled(1) + doubled(2) + doubled(narrow) + doubled(wide)

    with event.install_recorder("numba:compile") as compiles:
        assert total(np.int32(3), 2**40) == 12 + 2**41
    started = [step.data["dispatcher"].__name__ for _, step in compiles.buffer if step.is_start]
    assert started.count("doubled") == 1
    assert doubled(0.25) == 0.5


def test_compiled_callees_recurse_raise_and_free_their_arrays(python, tmp_path):
    """A function that only borrows its arrays counts no references, and the others must."""
    (tmp_path / "chain.py").write_text(
        dedent("""
        import numpy as np
        from evoplug.jit import helper, kernel

        @kernel
        def factorial(n):
            if n < 0:
                raise ValueError("negative")
            return 1 if n == 0 else n * factorial(n - 1)

        @helper
        def last_row(table):
            return table[-1]

        @kernel
        def shift(table):
            table[0, 1:] = table[0, :-1]

        @kernel
        def chosen(table, places):
            return table[0][places][0]

        @helper
        def corner(table):
            row = table[0]
            return row[-1]

        @kernel
        def total(n, places):
            row = last_row(np.full((2, 3), 5.0))
            table = np.arange(6.0).reshape(2, 3)
            shift(table)
            return factorial(n) + row[0] + corner(table) + chosen(table, places)
        """)
    )
    code = """
        import numpy as np, pytest
        from numba.core.runtime import rtsys
        from chain import total
        assert total(4, np.array([2])) == 24 + 5 + 1 + 1
        counts = rtsys.get_allocation_stats()
        assert counts.alloc == counts.free > 0
        with pytest.raises(ValueError, match="negative"):
            total(-1, np.array([2]))
    """
    python(code, NUMBA_NRT_STATS="1")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="The processor named is an x86.")
def test_loops_use_the_whole_width_of_avx_512(python):
    """The code is only read, so this machine need not be able to run it."""
    code = """
        from evoplug.jit import dot
        dot.compile("(float64[:, ::1], int64, float64[:, ::1], int64, int64)")
        assert "zmm" in dot.inspect_asm(dot.signatures[0])
    """
    python(code, NUMBA_CPU_NAME="skylake-avx512", NUMBA_CPU_FEATURES="")
