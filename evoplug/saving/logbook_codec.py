"""How DEAP's logbook is stored."""

from typing import Any

from deap import tools

from evoplug.saving.fields import Fields


class LogbookCodec:
    """`header`, `records`, and `chapters`, which are logbooks by name."""

    type = tools.Logbook
    version = 1

    def encode(self, logbook: tools.Logbook) -> dict[str, Any]:
        return {
            "header": None if logbook.header is None else list(logbook.header),
            "records": list(logbook),
            "chapters": dict(logbook.chapters),
        }

    def decode(self, fields: Fields) -> tools.Logbook:
        logbook = tools.Logbook()
        logbook.header = fields.get("header", list, None) and fields.list("header", str)
        logbook.extend(fields.list("records", dict))
        chapters = Fields(fields.get("chapters", dict))
        for name in chapters.values:
            logbook.chapters[name] = chapters.get(name, tools.Logbook)
        return logbook
