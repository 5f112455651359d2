"""What `fit` and `density` share: checks first, then the fit, the file and the summary."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from evoplug.cli.console import note
from evoplug.cli.outputs import check_output
from evoplug.cli.summary import say_summary
from evoplug.jobs.about import About
from evoplug.saving import require_codec, save


def check_before_fit(model: Any, files: Sequence[Path], out: Path | None, force: bool) -> None:
    """Refuse now what would otherwise fail, or leak, after a long fit."""
    for at, file in enumerate(files):
        if any(file.samefile(earlier) for earlier in files[:at]):
            raise ValueError(f"{file} is given twice, so its test rows would be trained on.")
    check_output(out, files, force)
    if out is not None:
        require_codec(model)


def finish_fit(
    model: Any, about: About, files: Sequence[Path], out: Path | None, force: bool, as_json: bool
) -> None:
    try:
        if out is None:
            note("The model is not saved. Pass --out to keep it.")
        else:
            _save(model, about, files, out, force)
    finally:
        say_summary(model, about, as_json)


def _save(model: Any, about: About, files: Sequence[Path], out: Path, force: bool) -> None:
    try:
        check_output(out, files, force)
    except ValueError as error:  # It appeared during the fit, and neither file may be lost.
        spare = Path(tempfile.mkdtemp(prefix="evoplug-"), out.name)
        save(model, spare, about=about.stored())
        raise ValueError(f"{error} The new model is in {spare}.") from None
    save(model, out, about=about.stored())
    note(f"Saved {out}.")
