"""Which toolboxes of DEAP's own examples run here unchanged, and why the others are refused.

Give it the examples folder of DEAP's source distribution: pip download --no-binary deap deap.
An example that fills its toolbox only in `main` is run until its own loop begins. Two of them
import pymop and scoop.
"""

import argparse
import contextlib
import io
import os
import sys
import types
import warnings
from collections import Counter
from pathlib import Path

from deap import base

import evoplug as ep

_STARTS_OF_A_LOOP = ("generate", "varOr", "eaGenerateUpdate", "eaSimple")


class Begun(BaseException):
    """The example has reached its own loop, so its toolbox is complete."""


def toolboxes_of(path):
    names = {}

    def stop_at_the_loop(frame, event, argument):
        if frame.f_code.co_name in _STARTS_OF_A_LOOP:
            names.update(frame.f_back.f_locals)
            raise Begun

    source = path.read_text("utf-8")
    sys.modules[path.stem] = module = types.ModuleType(path.stem)
    sys.settrace(stop_at_the_loop)
    try:
        with contextlib.suppress(Begun), contextlib.redirect_stdout(io.StringIO()):
            exec(compile(source, str(path), "exec"), vars(module))
            if '"generate"' in source:
                module.main(*[0] * ("def main(seed)" in source))
            elif "multiprocessing.Pool" in source:
                module.main(0)
    finally:
        sys.settrace(None)
    if "trail_file" in source:  # The ant's main loads its trail.
        with open("ant/santafe_trail.txt") as trail:
            module.ant.parse_matrix(trail)
    return {n: t for n, t in (vars(module) | names).items() if isinstance(t, base.Toolbox)}


def verdict(toolbox):
    try:
        problem, algorithm = ep.from_deap(toolbox, 12)
    except ep.CompositionError as error:
        return "refused", str(error)
    return "runs", ep.run(problem, algorithm, seed=0, generations=4, progress=False).best.score


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("examples", type=Path)
    folder = parser.parse_args().examples.resolve()
    warnings.simplefilter("ignore")
    counts = Counter()
    for path in sorted(folder.rglob("*.py")):
        if "oolbox" not in path.read_text("utf-8"):
            continue
        os.chdir(path.parent)
        sys.path.insert(0, str(path.parent))
        try:
            verdicts = {name: verdict(toolbox) for name, toolbox in toolboxes_of(path).items()}
        except Exception as error:
            verdicts = {"": ("fails", f"{type(error).__name__}: {error}")}
        sys.path.pop(0)
        for name, (kind, detail) in verdicts.items():
            counts[kind] += 1
            print(f"{path.relative_to(folder)} {name} {kind}: {detail!s:.110}", flush=True)
    print(dict(counts))


if __name__ == "__main__":
    main()
