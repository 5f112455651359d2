"""Keeps users' names as text in exported code: in identifiers, and in comments."""

import json
import re
import unicodedata
from collections import Counter

_LONGEST = 40
# Between the characters that would end a comment, open one, or begin a trigraph.
_IN_C_SYNTAX = re.compile(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)")


def require_name(name: object) -> None:
    if not (isinstance(name, str) and re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,62}", name)):
        raise ValueError(
            f"The name must be up to 63 letters, digits and underscores, with a letter first, but "
            f"is {name!r:.80}."
        )


def words(text: object) -> str:
    """Its ASCII letters and digits, joined by underscores. It may be empty."""
    plain = unicodedata.normalize("NFKD", str(text)).encode("ascii", "ignore").decode()
    return "_".join(re.findall(r"[A-Za-z0-9]+", plain))[:_LONGEST].rstrip("_")


def quoted(text: object) -> str:
    """In quotes, on one line, and harmless within a C comment."""
    escaped = json.dumps(str(text), ensure_ascii=False)
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in escaped)
    return _IN_C_SYNTAX.sub(r"\\", shown)


class Scope:
    """Hands out identifiers, none twice. A prefix or a number keeps each clear of any keyword."""

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._counts: Counter[str] = Counter()

    def prefixed(self, prefix: str, text: object) -> str:
        name = f"{prefix}_{words(text)}"
        if name in self._taken or name.endswith("_"):
            return self.numbered(name)
        self._taken.add(name)
        return name

    def numbered(self, stem: str) -> str:
        while True:
            self._counts[stem] += 1
            name = f"{stem.rstrip('_')}_{self._counts[stem]}"
            if name not in self._taken:
                self._taken.add(name)
                return name
