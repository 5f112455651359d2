"""What `fit` and `density` share: checks first, then progress, the files and the summary."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

from evoplug.cli.console import note, working
from evoplug.cli.outputs import check_output
from evoplug.cli.summary import say_summary
from evoplug.jobs.flagged import leave_flags_to_the_command
from evoplug.jobs.result import FitResult
from evoplug.models import Model
from evoplug.models.settings import set_everywhere
from evoplug.saving import require_codec, save


@dataclass(frozen=True)
class Outputs:
    """The `files` that a fit reads, and those that it is to write."""

    files: Sequence[Path]
    model: Path | None
    report: Path | None
    checkpoint: Path | None
    force: bool
    algorithm: Path | None = None

    @property
    def inputs(self) -> list[Path]:
        return [*self.files, *filter(None, [self.algorithm])]

    def check_before_fit(self, model: Model) -> None:
        """Refuse now what would otherwise fail, or leak, after a long fit."""
        for earlier, file in combinations(self.files, 2):
            if file.samefile(earlier):
                raise ValueError(f"{file} is given twice, so its test rows would be trained on.")
        for one, other in combinations(filter(None, [self.model, self.report, self.checkpoint]), 2):
            if one.resolve() == other.resolve():
                raise ValueError(f"{other} is named for two outputs. Give each its own name.")
        check_output(self.model, self.inputs, self.force)
        check_output(self.report, self.inputs, self.force or _is_a_report(self.report))
        check_output(self.checkpoint, self.inputs, force=True)  # The engine refuses a foreign one.
        if self.model is not None:
            require_codec(model)
            inner = model.get_params(deep=False).get("estimator")
            if inner is not None:
                require_codec(inner)

    def finish_fit(self, result: FitResult, as_json: bool) -> None:
        try:
            if self.model is None:
                note("The model is not saved. Pass --out to keep it.")
            else:
                write = partial(save, result.model, about=result.card.stored())
                self._write(self.model, write, self.force)
        finally:
            say_summary(result.model, result.card, as_json)
        if self.report is not None:
            from evoplug.report import write_report

            write = partial(write_report, result, [file.name for file in self.files])
            self._write(self.report, write, self.force or _is_a_report(self.report))

    def _write(self, path: Path, write: Callable[[Path], None], force: bool) -> None:
        try:
            check_output(path, self.inputs, force)
        except ValueError as error:  # It appeared during the fit, and neither file may be lost.
            write(spare := Path(tempfile.mkdtemp(prefix="evoplug-"), path.name))
            raise ValueError(f"{error} The new file is {spare}.") from None
        write(path)
        note(f"Saved {path}.")


def _is_a_report(path: Path | None) -> bool:
    """An earlier report can be made again, so it is replaced without --force."""
    if path is None or not path.is_file():
        return False
    with path.open("rb") as stream:
        return b'<meta name="generator" content="evoplug' in stream.read(500)


@contextmanager
def fitting(model: Model, activity: str) -> Iterator[None]:
    """Show the model's own progress if it has any, and say when numba is compiling."""
    leave_flags_to_the_command(model)
    has_progress = set_everywhere(model, "progress", True)
    if has_progress:
        note(activity)
    try:
        with nullcontext() if has_progress else working(activity), _announcing_compilation():
            yield
    except KeyboardInterrupt:
        note("Interrupted. No model or report was written. A fit with --checkpoint can resume.")
        raise


def _announcing_compilation() -> AbstractContextManager[Any]:
    from numba.core import event

    class Announcer(event.Listener):  # type: ignore[misc]
        has_spoken = False

        def on_start(self, _: Any) -> None:
            if not self.has_spoken:
                self.has_spoken = True
                note("Compiling for this machine, which can take a minute. Later runs skip this.")

        def on_end(self, _: Any) -> None:
            pass

    return event.install_listener("numba:compile", Announcer())  # type: ignore[no-any-return]
