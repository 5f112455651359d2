"""The container gives back exactly what it was given, or one plain error."""

import errno
import json
import os
import struct
import tracemalloc
import zipfile
from collections import OrderedDict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from evoplug import atomic
from evoplug.saving import archive
from evoplug.saving.archive import ArchiveError, read_archive, write_archive

DTYPES = st.sampled_from(["?", "i1", "u8", "i4", "f4", "f8", "c16", "M8[ns]"]).map(np.dtype)
ARRAYS = hnp.arrays(DTYPES, hnp.array_shapes(min_dims=0, min_side=0, max_side=3))
KEYS = st.text(max_size=3) | st.integers() | st.sampled_from(["$array", "$tuple", (1, "a")])
VALUES = st.recursive(
    st.one_of(
        st.none(),
        st.booleans(),
        st.integers(),
        st.floats(),
        st.text(),
        ARRAYS,
        ARRAYS.map(np.transpose),
        DTYPES.flatmap(hnp.from_dtype),
    ),
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(KEYS, inner),
    max_leaves=8,
)
SAMPLE = {"a": np.arange(6.0).reshape(2, 3), "b": (1, float("inf"), "é"), 3: [np.int32(4)]}


def fingerprint(value):
    if isinstance(value, np.ndarray | np.generic):
        return type(value), value.dtype, value.shape, np.isfortran(value), value.tobytes()
    if isinstance(value, dict):
        return dict, fingerprint(list(value.items()))
    if isinstance(value, list | tuple):
        return type(value), [fingerprint(item) for item in value]
    return type(value), struct.pack("d", value) if isinstance(value, float) else value


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("archive") / "file.zip"


def forge(path, content, arrays=b"", method=zipfile.ZIP_DEFLATED):
    manifest = {"format": "evoplug", "kind": "model", "version": 1, "content": content}
    with zipfile.ZipFile(path, "w", method) as forged:
        forged.writestr("manifest.json", json.dumps(manifest))
        forged.writestr("arrays.bin", arrays)


@settings(deadline=None, max_examples=60)
@given(VALUES)
def test_values_come_back_with_their_types_and_bits(path, value):
    write_archive(path, value, kind="model")
    assert fingerprint(read_archive(path, kind="model").content) == fingerprint(value)


def test_many_small_arrays_and_a_large_one_cost_little_more_than_their_bytes(path):
    rng = np.random.default_rng(0)
    arrays = [*rng.random((5000, 8)), rng.random((500, 700)).T, rng.random(9).astype(">f8")[::2]]
    write_archive(path, arrays, kind="checkpoint")
    assert all(map(np.array_equal, read_archive(path, kind="checkpoint").content, arrays))
    assert path.stat().st_size < 1.01 * sum(array.nbytes for array in arrays)


@pytest.mark.parametrize("value", [print, np.array([None]), OrderedDict(), np.ma.array([1.0])])
def test_what_would_not_come_back_is_refused_and_the_old_file_stays(path, value):
    write_archive(path, "old", kind="model")
    with pytest.raises(ArchiveError, match="cannot be saved"):
        write_archive(path, [value], kind="model")
    assert read_archive(path, kind="model").content == "old"


def test_an_interrupted_write_leaves_the_old_file_and_no_litter(tmp_path, monkeypatch):
    def interrupt(descriptor):
        raise KeyboardInterrupt

    path = tmp_path / "run"
    write_archive(path, "old", kind="checkpoint")
    monkeypatch.setattr(atomic.os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_archive(path, "new", kind="checkpoint")
    assert read_archive(path, kind="checkpoint").content == "old"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("name", ["model.evo", "/dev/full"])
def test_a_full_disk_names_the_file(name, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = tmp_path / name
    if not (name == "model.evo" or path.exists()):
        pytest.skip("no device that is always full")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space") as caught, atomic.replacing(path) as stream:
        stream.write(b"new")
    assert caught.value.filename == str(path)


@pytest.mark.parametrize(("refusals", "content"), [(20, b"new"), (10**6, b"old")])
def test_a_write_waits_for_a_reader_on_windows(refusals, content, tmp_path, monkeypatch):
    def replace_unless_held(source, target, replace=os.replace):
        if len(pauses) < refusals:
            error = PermissionError(errno.EACCES, "Access is denied", str(source))
            error.winerror = 5
            raise error
        replace(source, target)

    path, pauses, errors = tmp_path / "run.ckpt", [], []
    path.write_bytes(b"old")
    monkeypatch.setattr(os, "replace", replace_unless_held)
    monkeypatch.setattr(atomic.time, "sleep", pauses.append)
    try:
        with atomic.replacing(path) as stream:
            stream.write(b"new")
    except atomic.FileBusyError as error:
        errors.append(error.filename)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [content]
    assert errors == ([str(path)] if content == b"old" else [])


def test_foreign_and_newer_files_are_named(path):
    write_archive(path, None, kind="checkpoint", version=2)
    assert read_archive(path, kind="checkpoint", version=3).version == 2
    with pytest.raises(ArchiveError, match=r"version 2 .* Upgrade"):
        read_archive(path, kind="checkpoint")
    with pytest.raises(ArchiveError, match="holds a 'checkpoint'"):
        read_archive(path, kind="model")
    path.write_text("a,b\n1,2\n")
    with pytest.raises(ArchiveError, match="not an evoplug model"):
        read_archive(path, kind="model")


def test_any_cut_or_changed_byte_is_harmless_or_a_plain_error(path):
    write_archive(path, SAMPLE, kind="model")
    whole = path.read_bytes()
    refused = 0
    for at, byte in enumerate(whole):
        for damaged in whole[:at], whole[:at] + bytes([byte ^ 0x81]) + whole[at + 1 :]:
            path.write_bytes(damaged)
            try:
                content = read_archive(path, kind="model").content
            except ArchiveError:
                refused += 1
            else:
                assert fingerprint(content) == fingerprint(SAMPLE)
    assert refused > 1.5 * len(whole)


@pytest.mark.parametrize(
    "content",
    [
        {"$array": ["|O", [1], "C"]},
        {"$array": ["<f8", [10**12], "C"]},
        {"$array": ["<f8", [-1], "C"]},
        [{"$array": ["<f8", [1], "C"]}] * 2,
        {"$pickle": "os.system"},
        None,
    ],
)
def test_a_manifest_must_account_for_its_arrays(path, content):
    forge(path, content, bytes(8))
    with pytest.raises(ArchiveError, match="damaged"):
        read_archive(path, kind="model")


@pytest.mark.parametrize("stated", [None, 100])
def test_the_size_limit_holds_whatever_the_header_says(path, monkeypatch, stated):
    monkeypatch.setitem(archive.MAX_UNPACKED_BYTES, "manifest.json", 2**20)
    forge(path, " " * 20_000_000)
    if stated:
        with zipfile.ZipFile(path) as honest:
            size = struct.pack("<I", honest.getinfo("manifest.json").file_size)
        path.write_bytes(path.read_bytes().replace(size, struct.pack("<I", stated)))
    tracemalloc.start()
    with pytest.raises(ArchiveError, match="damaged" if stated else "limit"):
        read_archive(path, kind="model")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5_000_000
    with pytest.raises(ArchiveError, match="limit"):
        write_archive(path, " " * 2**20, kind="model")
