import os
import random
import signal
import subprocess
import sys
import textwrap
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")
# Or its examples would include constants from whichever modules the earlier tests imported.
with suppress(ImportError):  # The module is private.
    from hypothesis.internal.conjecture import providers

    providers.is_local_module_file = lambda path: False


def pytest_configure(config):
    if config.getoption("numprocesses", None):
        os.environ.setdefault("OMP_NUM_THREADS", "1")  # The workers already fill the cores.
    # A shell's background job ignores Ctrl-C, and so would the processes that the tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _no_luck(monkeypatch):
    """What a test leaves unseeded differs from call to call, but not from run to run."""
    monkeypatch.setattr(np.random.bit_generator, "randbits", random.Random(0).getrandbits)
    random.seed(271828)  # Not a seed that the code under test could leave behind.
    np.random.seed(271828)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def python(tmp_path):
    """Run code in a new interpreter, in an empty folder that is also on its path."""

    def run(code, **environment):
        folders = [source.get("PYTHONPATH") for source in (environment, os.environ)]
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
        done = subprocess.run(
            [sys.executable, "-c", textwrap.dedent(code)],
            cwd=tmp_path,
            env=os.environ | environment,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == 0, done.stderr
        return done

    return run
