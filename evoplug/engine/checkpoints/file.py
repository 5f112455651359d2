"""A checkpoint file: read once, and then rewritten as often as is cheap."""

import os
import time
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from typing import Any, NoReturn, Self

from evoplug.atomic import FileBusyError, FilePath
from evoplug.errors import CheckpointError
from evoplug.saving.archive import Archive, read_archive, reporting_damage, write_archive

VERSION = 2

_WORK_FOR_EACH_WRITE = 20  # Times the length of the write.
_SHARE_AT_RISK = 0.1
_MOST_SECONDS_AT_RISK = 30


class Journal:
    """Keeps the latest `content()` at `path`. Use it in a ``with``, which writes once more at exit.

    `identity` holds plain values that the file must share with this work, each under a name that
    can follow "another". `saved` is the content that was found there, or None.

    A file in an earlier `version` of the format may differ in the names that are `revisable`, since
    the work itself may have changed. `revised` lists those that do.

    Notes
    -----
    Every checkpoint is written this way. Writes are spaced to take at most 5% of the time. If that
    allows, a kill loses at most a tenth of the time so far, up to 30 s. Each write is atomic, and a
    kill during one may leave a hidden ``.partial`` file, which can be deleted.

    The file is the container of saved models, of kind ``checkpoint`` and version 2, with the keys
    `identity`, `seed` and `content`. A run's identity is digests of its algorithm, representation
    and any `fingerprint`. Its content is:

    - `digest`, of the problem, and `witnesses`: up to 16 of the first genomes with their scores.
    - `state`: the `genomes` and `scores` of the distinct individuals, with `violations` and
      `extras` if any has one; `population`, `hall_of_fame` and `pending` as positions among them;
      `State`'s other fields; `keep`; and in `islands` a list of the same. Its `history` has the
      `stride`, `rows` with the logbook's six columns, and `tallies` with four for each operator.
    - `draws`, for `sample_posterior`: each run's distinct `genomes` and `scores`, and `order`.

    Version 1 lacks `part_states`, `pending`, `violations` and `extras`.

    Examples
    --------
    >>> with ep.Journal("job.ckpt", {"size": 10}, lambda: {"done": 4}) as journal:
    ...     journal.use_seed(1)
    ...     journal.changed()
    >>> ep.Journal("job.ckpt", {"size": 10}, dict).saved
    {'done': 4}
    """

    def __init__(
        self,
        path: FilePath,
        identity: dict[str, Any],
        content: Callable[[], Any],
        revisable: Collection[str] = (),
    ) -> None:
        self.path = path
        self._identity = identity
        self._content = content
        self._began = time.perf_counter()
        self._due = 0.0
        self._stale = False
        self.saved: Any = None
        self.seed: int | None = None
        self.version = VERSION
        self.revised: list[str] = []
        if (archive := _read(path)) is not None:
            with self.decoding():
                self.version = archive.version
                stored = archive.content["identity"]
                self.revised = [name for name in identity if stored.get(name) != identity[name]]
                for name in self.revised:
                    if archive.version == VERSION or name not in revisable:
                        self.refuse(f"another {name}")
                self.saved = archive.content["content"]
                self.seed = _seed(archive.content)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._stale:
            self._write()

    def use_seed(self, seed: int) -> None:
        """Say which seed the work has. A file from another is refused."""
        if self.seed not in (None, seed):
            self.refuse(f"the seed {self.seed}, not {seed}")
        self.seed = seed

    def refuse(self, origin: str) -> NoReturn:
        raise CheckpointError(
            f"{self.path} was made with {origin}, and has been left as it is. To resume, pass what "
            f"made it. To start afresh, name another file or delete this one."
        )

    def decoding(self) -> AbstractContextManager[None]:
        """A context in which any fault is reported as damage to the file."""
        return reporting_damage(self.path, Exception)

    def changed(self) -> None:
        """Say that there is new content. It is written now, unless a write was recent."""
        self._stale = True
        if time.perf_counter() >= self._due:
            try:
                self._write()
            except FileBusyError:  # A reader holds it, which must not end the run.
                self._due = time.perf_counter() + _MOST_SECONDS_AT_RISK
            except Exception:
                self._stale = False  # It would fail again on the way out.
                raise

    def write_now(self) -> None:
        """Write at once, for content that would be costly to make again."""
        self._write()

    def _write(self) -> None:
        began = time.perf_counter()
        whole = {"identity": self._identity, "seed": self.seed, "content": self._content()}
        write_archive(self.path, whole, kind="checkpoint", version=VERSION)
        now = time.perf_counter()
        self._stale = False
        at_risk = min(_SHARE_AT_RISK * (now - self._began), _MOST_SECONDS_AT_RISK)
        self._due = now + max(_WORK_FOR_EACH_WRITE * (now - began), at_risk)


def saved_seed(checkpoint: FilePath | None) -> int | None:
    """The seed in a checkpoint, if there is one yet. A fit without a seed resumes by it.

    Examples
    --------
    >>> ep.saved_seed("not-yet-written.ckpt") is None
    True
    """
    if checkpoint is None or (archive := _read(checkpoint)) is None:
        return None
    with reporting_damage(checkpoint, Exception):
        return _seed(archive.content)


def _read(path: FilePath) -> Archive | None:
    if not isinstance(path, str | os.PathLike) or not os.fspath(path):
        raise ValueError(f"checkpoint must be the path of a file, but is {path!r}.")
    if not os.path.exists(path):
        return None
    return read_archive(path, kind="checkpoint", version=VERSION)


def _seed(content: dict[str, Any]) -> int:
    if type(seed := content["seed"]) is not int or seed < 0:
        raise ValueError("it has no seed")
    return seed
