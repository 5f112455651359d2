"""Keeps a command from writing over what it should not."""

import os
from collections.abc import Sequence
from pathlib import Path


def check_output(path: Path | None, inputs: Sequence[Path], force: bool) -> None:
    """Raise unless `path` may be written. Call it before the work, and again before writing."""
    if path is None:
        return
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Give a file's name.")
    if path.is_file() and any(source.exists() and path.samefile(source) for source in inputs):
        raise ValueError(f"{path} is an input, so it will not be overwritten. Give another name.")
    if path.is_file() and path.stat().st_size and not force:
        raise ValueError(f"{path} exists. Give another name, or pass --force to replace it.")
    folder = path.resolve().parent
    if (path.is_file() or not path.exists()) and not (
        folder.is_dir() and os.access(folder, os.W_OK)
    ):
        raise ValueError(f"{path} cannot be written: {folder} is missing or read-only.")
