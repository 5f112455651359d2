"""Shows a run's progress on standard error."""

import math
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from evoplug.engine.individual import as_tuple
from evoplug.engine.state import State
from evoplug.engine.stopping import Limits

Show = Callable[[State, float, bool], None]
"""Takes the state, the seconds so far, and whether the run ends there."""

_SECONDS_BETWEEN_REDRAWS = 0.1
_SECONDS_BETWEEN_LINES = 10


def progress_display(wanted: bool | None, limits: Limits) -> AbstractContextManager[Show | None]:
    """A bar on a terminal unless `wanted` is False; elsewhere plain lines if it is True."""
    if wanted is not False and sys.stderr is not None and sys.stderr.isatty():
        return _bar(limits)
    return nullcontext(_lines(limits) if wanted else None)


def _describe(state: State) -> str:
    best = ", ".join(f"{score:.6g}" for score in as_tuple(state.best.score))
    if violation := state.best.violation:
        best = f"infeasible by {violation:.3g}"
    return f"generation {state.generation:,}, {state.evaluations:,} evaluations, best {best}"


@contextmanager
def _bar(limits: Limits) -> Iterator[Show]:
    from rich import console, progress  # Here, to keep it out of the cost of importing evoplug.

    bar = progress.Progress(
        progress.BarColumn(bar_width=15),
        progress.TaskProgressColumn(),
        progress.TextColumn("{task.description}"),
        console=console.Console(stderr=True),
        transient=True,
        auto_refresh=False,
        redirect_stdout=sys.stdout.isatty(),  # Or a hook's print() would leave a piped stdout.
    )
    task = bar.add_task("starting", total=None)
    due = 0.0

    def show(state: State, elapsed: float, is_last: bool) -> None:
        nonlocal due
        if elapsed >= due:
            due = elapsed + _SECONDS_BETWEEN_REDRAWS
            share = limits.share_spent(state, elapsed)
            total = None if share is None else 1
            bar.update(
                task, total=total, completed=share, description=_describe(state), refresh=True
            )

    with bar:
        yield show


def _lines(limits: Limits) -> Show:
    shown = -1

    def show(state: State, elapsed: float, is_last: bool) -> None:
        nonlocal shown
        share = limits.share_spent(state, elapsed)
        mark = math.floor(elapsed / _SECONDS_BETWEEN_LINES if share is None else 10 * share)
        if is_last and share != 1:
            print("done", _describe(state), file=sys.stderr, flush=True)
        elif mark > shown:
            shown = mark
            lead = f"{elapsed:.0f} s" if share is None else f"{share:4.0%}"
            print(lead, _describe(state), file=sys.stderr, flush=True)

    return show
