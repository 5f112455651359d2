"""Save and load models. A file names each type by its registered codec, and never by a module.

A model's `content`, in version 1, has `release` (of evoplug), `model` and `about`. The model, and
each object inside it, is ``{"@codec": name, "plugin": name, "version": n, "fields": {...}}``. A
plain dict that has the key `@codec` is wrapped as ``{"@codec": null, "fields": {...}}``.

Every estimator has the fields `settings`, `n_inputs` and `input_names` (or null). The settings
leave out `algorithm`, `n_jobs`, `checkpoint` and `progress`, and a generator given as
`random_state` becomes the seed used.
"""

from collections.abc import Mapping
from functools import cache
from importlib import metadata
from typing import Any, NamedTuple, Protocol

import numpy as np

from evoplug.atomic import FilePath
from evoplug.errors import PluginError
from evoplug.plugins.registry import Offer, registry
from evoplug.saving.archive import (
    ArchiveError,
    mapped,
    read_archive,
    reporting_damage,
    write_archive,
)
from evoplug.saving.fields import Fields, estimator_fields

__all__ = ["Codec", "Fields", "Saved", "estimator_fields", "load", "read_saved", "save"]

_VERSION = 1
_TAG = "@codec"
_PLAIN = (type(None), bool, int, float, str, np.ndarray, np.generic)


class Codec(Protocol):
    """How one class is stored. A plugin names it in ``evoplug_codecs``.

    Raise `version` whenever the fields change, and keep `decode` able to read every earlier one.
    """

    type: type
    version: int

    def encode(self, model: Any) -> Mapping[str, Any]:
        """Named fields: plain values, arrays, and objects that have codecs of their own."""

    def decode(self, fields: Fields) -> Any:
        """The object again. Any exception reports the file as damaged."""


class Saved(NamedTuple):
    """A model, and whatever was saved `about` it.

    Examples
    --------
    >>> Saved(model=None, about={"site": "north"}).about
    {'site': 'north'}
    """

    model: Any
    about: dict[str, Any]


def save(model: object, path: FilePath, *, about: Mapping[str, Any] | None = None) -> None:
    """Write a fitted model to `path`, atomically replacing any file there.

    `about` is kept beside the model, for `read_saved` to return. The command line keeps the
    columns, scores and verdict there.
    """
    encoder = _Encoder()
    content = {
        "release": _release(),
        "model": encoder.encode_object(model),
        "about": encoder.encode(dict(about or {})),
    }
    write_archive(path, content, kind="model", version=_VERSION)


def load(path: FilePath) -> Any:
    """The model saved at `path`. Nothing in the file is run as code."""
    return read_saved(path).model


def read_saved(path: FilePath) -> Saved:
    """The model saved at `path`, with what was saved about it.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> ep.save(Ridge().fit([[0], [1]], [1, 3]), "line.evoplug", about={"site": "north"})
    >>> read_saved("line.evoplug").about
    {'site': 'north'}
    """
    content = read_archive(path, kind="model", version=_VERSION).content
    with reporting_damage(path, Exception):
        if content["model"][_TAG] is None:
            raise ValueError("it holds no model")
        decoder = _Decoder(path)
        return Saved(decoder.decode(content["model"]), dict(decoder.decode(content["about"])))


def require_codec(model: object) -> None:
    """Raise now the error that `save` would raise for want of a codec."""
    _find_codec(type(model))


@cache
def _release() -> str:
    return metadata.version("evoplug")


def _codec_offers() -> list[Offer]:
    return [offer for offer in registry.offers() if offer.kind == "codec"]


def _find_codec(kind: type) -> tuple[Offer, Codec]:
    """The codec of exactly this class, since a subclass would not come back as itself."""
    package = kind.__module__.partition(".")[0]
    faults = ""
    # Building a codec imports its plugin, so the class's own package is asked first.
    for offer in sorted(_codec_offers(), key=lambda offer: package not in str(offer.factory)):
        try:
            codec: Codec = registry.create("codec", offer.name)
        except PluginError as error:
            faults += f" {error}"
            continue
        if getattr(codec, "type", None) is kind:
            return offer, codec
    raise ArchiveError(
        f"A {kind.__name__} cannot be saved, because no plugin offers a codec for it and model "
        f"files hold no code. Register one with the evoplug_codecs hook.{faults}"
    )


class _Encoder:
    def __init__(self) -> None:
        self.codecs: dict[type, tuple[Offer, Codec]] = {}

    def encode(self, value: Any) -> Any:
        if isinstance(value, _PLAIN):
            return value
        if type(value) in (list, tuple):
            return type(value)(map(self.encode, value))
        if type(value) is dict:
            items = mapped(self.encode, value)
            return {_TAG: None, "fields": items} if _TAG in items else items
        return self.encode_object(value)

    def encode_object(self, value: object) -> dict[str, Any]:
        if type(value) not in self.codecs:
            self.codecs[type(value)] = _find_codec(type(value))
        offer, codec = self.codecs[type(value)]
        fields = {name: self.encode(item) for name, item in codec.encode(value).items()}
        source = {"plugin": offer.plugin, "version": codec.version}
        return {_TAG: offer.name, **source, "fields": fields}


class _Decoder:
    def __init__(self, path: FilePath) -> None:
        self.path = path
        self.codecs: dict[str, Codec] = {}

    def decode(self, node: Any) -> Any:
        if type(node) in (list, tuple):
            return type(node)(map(self.decode, node))
        if type(node) is not dict:
            return node
        codec = None if node.get(_TAG) is None else self._codec_for(node)
        stored = node["fields"] if _TAG in node else node
        values = mapped(self.decode, stored)
        return values if codec is None else codec.decode(Fields(values, node["version"]))

    def _codec_for(self, node: dict[str, Any]) -> Codec:
        header = Fields(node)
        name = header.get(_TAG, str)
        plugin = header.get("plugin", str)
        if name not in self.codecs:
            if name not in registry.names("codec"):
                fault = registry.failures.get(plugin)
                state = f"failed to load: {fault}" if fault else "is not installed, or is too old"
                raise PluginError(
                    f"{self.path} holds a {name!r:.80}, which needs the plugin {plugin!r:.80}. "
                    f"That plugin {state}. Install its latest release."
                )
            self.codecs[name] = registry.create("codec", name)
        codec = self.codecs[name]
        version = header.get("version", int)
        if version < 1:
            raise ValueError(f"the version of {name!r} is {version}")
        if version > codec.version:
            raise ArchiveError(
                f"{self.path} holds version {version} of {name!r}, which is newer than the plugin "
                f"{plugin!r:.80} reads here (up to {codec.version}). Upgrade it."
            )
        return codec
