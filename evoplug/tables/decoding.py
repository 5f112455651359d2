"""Turns a text file's bytes into text."""

import codecs
from contextlib import suppress

from evoplug.tables.options import TableError

# UTF-32's marks come first, as one starts with UTF-16's.
_MARKED = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be", "utf-8")
_UNMARKED = ("utf-8", "cp1252")


def decode(data: bytes, stated: str | None, is_whole: bool = True) -> tuple[str, str]:
    """The text and its encoding. The start of a file may end within a character."""

    def text_in(encoding: str, errors: str = "strict") -> str:
        return codecs.getincrementaldecoder(encoding)(errors).decode(data, is_whole)

    marked = next((name for name in _MARKED if data.startswith("\ufeff".encode(name))), None)
    if stated is None:
        if marked:
            return text_in(marked, "replace"), marked
        for encoding in _UNMARKED:
            with suppress(UnicodeError):
                return text_in(encoding), encoding
        return text_in("latin-1"), "latin-1"  # Every byte is a character in it.
    advice = "Name the encoding that it was saved in, or leave the option out."
    if marked and codecs.lookup(stated).name.removesuffix("-sig") not in (marked, marked[:6]):
        raise TableError(f"Its first bytes mark it as {marked}, not --encoding {stated}. {advice}")
    try:
        return text_in(stated), stated
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(stated, "replace").count("\n") + 1
        raise TableError(f"Line {line} is not text in --encoding {stated}. {advice}") from None
    except UnicodeError as error:
        raise TableError(f"It is not text in --encoding {stated} ({error}). {advice}") from None
