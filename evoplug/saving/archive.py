"""The container of saved models and checkpoints: a zip of JSON and plain arrays, with no pickle.

Each of its two members is stored or deflated. `manifest.json` holds `format` (``"evoplug"``),
`kind` (``"model"`` or ``"checkpoint"``), that kind's `version`, and `content`. `arrays.bin` holds
the bytes of every array and NumPy scalar, little-endian, in the order of the manifest. Unpacked,
they may take 32 MiB and 512 MiB.

`content` is plain JSON, with these tags:

- ``{"$array": [dtype, shape, order]}`` is the next array, such as ``["<f8", [2, 3], "C"]``. It
  holds only numbers, booleans or times.
- ``{"$scalar": dtype}`` is the next NumPy scalar.
- ``{"$float": "7ff0000000000000"}`` is an infinity or NaN, as its big-endian bits.
- ``{"$tuple": [...]}`` is a tuple.
- ``{"$dict": [[key, value], ...]}`` is a dict with a key that is not a string, or starts with `$`.
"""

import io
import json
import math
import os
import re
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

import numpy as np

from evoplug.atomic import FilePath, replacing
from evoplug.errors import EvoplugError

MANIFEST = "manifest.json"
ARRAYS = "arrays.bin"
# Parsed JSON can take 25 times its size in memory, hence the lower limit.
MAX_UNPACKED_BYTES = {MANIFEST: 32 * 2**20, ARRAYS: 512 * 2**20}

_PLAIN_DTYPE = re.compile(r"\|[biu]1|<([iuf][248]|c8|c16|[mM]8(\[\w+\])?)")
_READ_BYTES = 2**20
# What zipfile, json and NumPy raise when they are given nonsense.
_SIGNS_OF_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    struct.error,
    ArithmeticError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)


class ArchiveError(EvoplugError, ValueError):
    """A value cannot be saved, or a file is damaged, foreign, too large or too new."""


class Archive(NamedTuple):
    """What a file holds, and the version of its kind's format that it was written in."""

    content: Any
    version: int


def write_archive(path: FilePath, content: object, *, kind: str, version: int = 1) -> None:
    """Save `content` at `path`, atomically and durably.

    Parameters
    ----------
    content
        None, bools, ints, floats, strings, NumPy's numeric arrays and scalars, and lists, tuples
        and dicts of these. Each comes back with its type and every bit. A subclass would not, so
        it is refused.
    kind, version
        What the file is ("model", "checkpoint"), and the version of that kind's format.
    """
    arrays = io.BytesIO()
    manifest = {"format": "evoplug", "kind": kind, "version": version}
    text = json.dumps({**manifest, "content": _pack(content, arrays)}, separators=(",", ":"))
    members = {MANIFEST: text.encode(), ARRAYS: arrays.getvalue()}
    for name, data in members.items():
        _require_within_limit(path, name, len(data))
    with replacing(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        for name, data in members.items():
            # Floats hardly compress. A bare ZipInfo has a fixed date, so equal content is equal.
            method = zipfile.ZIP_DEFLATED if name == MANIFEST else zipfile.ZIP_STORED
            archive.writestr(zipfile.ZipInfo(name), data, method, compresslevel=1)


def read_archive(path: FilePath, *, kind: str, version: int = 1) -> Archive:
    """Read a file of this `kind`, in this `version` of its format or an earlier one.

    A file that cannot be opened raises `OSError`; every other fault is an `ArchiveError`.
    """
    with open(path, "rb") as stream, reporting_damage(path, *_SIGNS_OF_DAMAGE):
        foreign = ArchiveError(f"{path} is not an evoplug {kind} file. Check the file's name.")
        if stream.read(2) != b"PK":
            raise foreign
        if os.fstat(stream.fileno()).st_size > 1.01 * sum(MAX_UNPACKED_BYTES.values()):
            raise ArchiveError(f"{path} is larger than the limit of any evoplug {kind} file.")
        with zipfile.ZipFile(stream) as archive:
            if MANIFEST not in archive.namelist():
                raise foreign
            with _open_member(path, archive, MANIFEST) as member:
                manifest = json.loads(member.read(archive.getinfo(MANIFEST).file_size))
            if not isinstance(manifest, dict) or manifest.get("format") != "evoplug":
                raise foreign
            _require_readable(path, manifest, kind, version)
            with _open_member(path, archive, ARRAYS) as member:
                arrays = _ArrayReader(member, archive.getinfo(ARRAYS).file_size)
                content = _unpack(manifest["content"], arrays)
                if arrays.bytes_left:
                    raise ValueError("it holds array data that nothing refers to")
    return Archive(content, manifest["version"])


@contextmanager
def reporting_damage(path: FilePath, *signs: type[Exception]) -> Iterator[None]:
    """Turn these exceptions, met while a file is decoded, into one plain error."""
    try:
        yield
    except EvoplugError:
        raise
    except signs as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise ArchiveError(
            f"{path} is damaged ({cause[:200]}). Restore it from a copy, or make it again."
        ) from error


def mapped(function: Callable[[Any], Any], values: dict[Any, Any]) -> dict[Any, Any]:
    """With `function` applied to each value, or the same dict if all are numbers, which it skips.

    A logbook has thousands of such dicts.
    """
    if {int, float}.issuperset(map(type, values.values())):
        return values
    return {key: function(item) for key, item in values.items()}


def _require_readable(path: FilePath, manifest: dict[str, Any], kind: str, version: int) -> None:
    if manifest["kind"] != kind:
        raise ArchiveError(f"{path} holds a {manifest['kind']!r:.40}, but a {kind!r} is needed.")
    found = manifest["version"]
    if type(found) is not int or found < 1:
        raise ValueError(f"its version is {found!r}")
    if found > version:
        raise ArchiveError(
            f"{path} is in version {found} of the {kind} format, which is newer than this "
            f"release reads (up to {version}). Upgrade evoplug."
        )


def _require_within_limit(path: FilePath, name: str, size: int) -> None:
    if size > MAX_UNPACKED_BYTES[name]:
        raise ArchiveError(
            f"{path} is too large: its {name} unpacks to {size:,} bytes, and the limit is "
            f"{MAX_UNPACKED_BYTES[name]:,}."
        )


def _open_member(path: FilePath, archive: zipfile.ZipFile, name: str) -> IO[bytes]:
    """Open a member whose stated size is allowed.

    A header that understates gains nothing: `read(n)` inflates n bytes at most, stops at the
    stated size, and then fails the checksum. That holds for no other method of compression.
    """
    info = archive.getinfo(name)
    _require_within_limit(path, name, info.file_size)
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name} is compressed by an unknown method")
    return archive.open(info)


def _pack(value: Any, arrays: IO[bytes]) -> Any:
    """`value` as JSON. Its arrays are appended to `arrays`, in the order of the text."""
    kind = type(value)
    if value is None or kind in (bool, int, str, np.str_):
        return value
    if kind is float:
        return value if math.isfinite(value) else {"$float": struct.pack(">d", value).hex()}
    if kind is list:
        return [_pack(item, arrays) for item in value]
    if kind is tuple:
        return {"$tuple": [_pack(item, arrays) for item in value]}
    if kind is dict:
        if all(type(key) is str and not key.startswith("$") for key in value):
            return {key: _pack(item, arrays) for key, item in value.items()}
        return {"$dict": [_pack(list(pair), arrays) for pair in value.items()]}
    if kind is np.ndarray or isinstance(value, np.generic):
        dtype = value.dtype.newbyteorder("<")
        if not _PLAIN_DTYPE.fullmatch(dtype.str):
            raise ArchiveError(f"An array of {value.dtype} cannot be saved. Make it a list.")
        # The order is kept because it can change the last bit of a matrix product.
        order: Any = "F" if np.isfortran(value) else "C"
        arrays.write(np.asarray(value, dtype).tobytes(order))
        if kind is np.ndarray:
            return {"$array": [dtype.str, value.shape, order]}
        return {"$scalar": dtype.str}
    raise ArchiveError(
        f"A {kind.__name__} cannot be saved, because files hold no code. Use numbers, strings, "
        "NumPy arrays, and lists, tuples and dicts of those."
    )


class _ArrayReader:
    """Hands out each byte once, so that the arrays cannot outgrow the member."""

    def __init__(self, member: IO[bytes], size: int) -> None:
        self.member = member
        self.bytes_left = size

    def take(self, dtype: str, shape: list[int], order: Any) -> np.ndarray[Any, Any]:
        sized = len(shape) <= 32 and all(type(n) is int and 0 <= n < 2**63 for n in shape)
        if not (sized and _PLAIN_DTYPE.fullmatch(dtype) and order in ("C", "F")):
            raise ValueError("an array has no valid type or shape")
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if size > self.bytes_left:
            raise ValueError("an array is longer than its data")
        self.bytes_left -= size
        array = np.empty(shape, dtype, order)
        raw = array.reshape(-1, order=order).view(np.uint8).data
        for start in range(0, size, _READ_BYTES):
            raw[start : start + _READ_BYTES] = self.member.read(min(_READ_BYTES, size - start))
        return array


def _unpack(node: Any, arrays: _ArrayReader) -> Any:
    if type(node) is list:
        return [_unpack(item, arrays) for item in node]
    if type(node) is not dict:
        return node
    if len(node) == 1:
        match next(iter(node.items())):
            case "$array", [dtype, shape, order]:
                return arrays.take(dtype, shape, order)
            case "$scalar", dtype:
                return arrays.take(dtype, [], "C")[()]
            case "$float", bits:
                return struct.unpack(">d", bytes.fromhex(bits))[0]
            case "$tuple", list(items):
                return tuple(_unpack(items, arrays))
            case "$dict", list(pairs):
                return dict(_unpack(pairs, arrays))
    if "$" in "".join(node) and any(key.startswith("$") for key in node):
        raise ValueError("a value has an unknown tag")
    return mapped(lambda item: _unpack(item, arrays), node)
