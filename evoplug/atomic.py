"""Write a file so that a crash leaves the old one or the new one, and never a part."""

import errno
import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

FilePath = str | os.PathLike[str]

_WINDOWS_BUSY_CODES = (5, 32)  # Access denied, and a sharing violation.
_BUSY_TRIES = 100
_BUSY_PAUSE_SECONDS = 0.05


class FileBusyError(PermissionError):
    """Windows would not replace a file, as when another program keeps it open."""


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """A stream whose bytes take the place of `path` only once they are all on the disk."""
    if os.path.exists(path) and not os.path.isfile(path):
        # A pipe or a device holds nothing to lose, and must not be swapped for a file.
        with _naming(path), open(path, "wb") as stream:
            yield stream
        return
    target = Path(os.path.realpath(path))
    partial = target.with_name(f".{target.name[:40]}.{secrets.token_hex(4)}.partial")
    try:
        with _naming(path, str(partial)):
            with open(partial, "xb") as stream:
                with suppress(OSError):
                    shutil.copymode(target, partial)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            _replace_when_free(partial, target)
    finally:
        with suppress(OSError):
            partial.unlink()
    _sync_folder(target.parent)


@contextmanager
def _naming(path: FilePath, temporary: str | None = None) -> Iterator[None]:
    """Name `path` in an error that names the temporary file, or none, as a full disk's does."""
    try:
        yield
    except OSError as error:
        if error.errno is None or error.filename not in (None, temporary):
            raise
        raise type(error)(error.errno, error.strerror, os.fspath(path)) from None


def _replace_when_free(partial: Path, target: Path) -> None:
    """Windows refuses while a reader or a virus scanner has the file open, so wait for them."""
    for _ in range(_BUSY_TRIES):
        try:
            return os.replace(partial, target)
        except PermissionError as error:
            if getattr(error, "winerror", None) not in _WINDOWS_BUSY_CODES:
                raise
        time.sleep(_BUSY_PAUSE_SECONDS)
    raise FileBusyError(
        errno.EACCES, "Close the program that has this file open, or make it writable"
    )


def _sync_folder(folder: Path) -> None:
    """Make a rename outlast a power cut, on the systems that can."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
