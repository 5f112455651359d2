"""Arguments and options that several commands share."""

import functools
import inspect
import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option
from typer.core import TyperArgument, TyperCommand

from evoplug.cli.console import note

if TYPE_CHECKING:
    from evoplug.tables import Table

Read = Callable[..., "Table"]  # Takes a path, and the names of the columns that are wanted.


def text_option(name: str, metavar: str, description: str) -> Any:
    return Option(name, metavar=metavar, help=description, show_default=False)


def argument(metavar: str, description: str) -> Any:
    """`Command` lists it, since Typer would add its Python type."""
    return Argument(metavar=metavar, help=description, hidden=True)


File = Annotated[Path, argument("FILE", "CSV or other text, Excel or Parquet.")]
Files = Annotated[list[Path], argument("FILE", "One or more of CSV, other text, Excel or Parquet.")]
ModelFile = Annotated[Path, argument("MODEL", "A model that was saved with --out.")]
AsJson = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Force = Annotated[bool, Option("--force", help="Replace an existing output.")]
Kind = Annotated[str, Option("--model", metavar="NAME", help="The kind of model; see below.")]
Method = Annotated[str | None, text_option("--method", "NAME", "How that kind is fitted.")]
Seed = Annotated[
    int, Option(metavar="N", min=0, max=2**32 - 1, help="Seeds the split and the fit.")
]
ModelOut = Annotated[Path | None, text_option("--out", "MODEL", "Save the model here.")]
Report = Annotated[Path | None, text_option("--report", "PAGE", "Write an HTML report here.")]
Jobs = Annotated[int | None, text_option("--jobs", "N", "Workers to use, or -1 for all cores.")]
Checkpoint = Annotated[
    Path | None, text_option("--checkpoint", "FILE", "Keep the search here, and resume from it.")
]
AlgorithmFile = Annotated[
    Path | None, text_option("--algorithm", "FILE", "A TOML file that changes parts of the search.")
]
MaxTime = Annotated[float | None, text_option("--max-time", "SECONDS", "End the search by then.")]
TestShare = Annotated[float, Option(metavar="SHARE", help="The share of rows to hold out, or 0.")]
Split = Annotated[
    str,
    Option(metavar="HOW", help="Hold out the last rows, or random ones; auto: last for a series."),
]
Time = Annotated[
    str | None, text_option("--time", "COLUMN", "The time column, or none. Found if not given.")
]
Group = Annotated[
    str | None, text_option("--group", "COLUMN", "Hold out its groups of rows whole.")
]

_READING: dict[str, tuple[Any, str, str]] = {
    "missing": (list[str], "FLAG", "A value or word that marks a gap, such as -200. Repeatable."),
    "measured": (list[str], "VALUE", "A value such as 9999 that is no logger's flag. Repeatable."),
    "separator": (str, "NAME", "comma, semicolon, tab, pipe or space."),
    "decimal": (str, "MARK", "The decimal mark: . or ,"),
    "header_line": (int, "N", "The line with the columns' names, or 0 if there is none."),
    "encoding": (str, "NAME", "If not UTF-8, UTF-16 or Windows-1252."),
    "sheet": (str, "NAME", "The sheet of a workbook."),
    "date_order": (str, "ORDER", "dmy, mdy or ymd, for dates such as 01/02/03."),
    "pivot": (str, "COLUMN", "In long format, the column that names the sensors; or none."),
    "held": (list[str], "NAMES", "In long format, the sensors logged only on change; or none."),
}


def reads_tables(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options for reading files, and pass a function that obeys them as `read`."""

    @functools.wraps(command)
    def with_reader(**given: Any) -> None:
        from evoplug.tables import ReadOptions, read_table

        stated = {name: given.pop(name) for name in _READING}
        missing = _listed("--missing", stated.pop("missing") or [])
        measured = _numbers(_listed("--measured", stated.pop("measured") or []))
        held = _listed("--held", stated.pop("held") or []) or None
        options = ReadOptions(missing=missing, measured=measured, held=held, **stated)

        def read(path: Path, wanted: Sequence[str] = ()) -> "Table":
            table = read_table(path, options, wanted)
            note(*(f"{path}: {remark}" for remark in table.notes))
            return table

        command(read, **given)

    own = list(inspect.signature(command).parameters.values())[1:]
    added = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[kind | None, text_option(f"--{name.replace('_', '-')}", *texts)],
        )
        for name, (kind, *texts) in _READING.items()
    ]
    signature = inspect.Signature([*own, *added])
    vars(with_reader)["__signature__"] = signature
    with_reader.__annotations__ = {name: p.annotation for name, p in signature.parameters.items()}
    return with_reader


def _listed(option: str, given: Sequence[str]) -> list[str]:
    for text in given:
        if re.fullmatch(r"-?\d+,\d+", text):
            raise ValueError(
                f"{option} {text} could be one number or two. Write one with a decimal point, "
                f"or repeat {option} for each."
            )
    return [flag.strip() for text in given for flag in text.split(",")]


def _numbers(texts: Sequence[str]) -> list[float]:
    try:
        return list(map(float, texts))
    except ValueError:
        raise ValueError(f"--measured takes numbers, but is {', '.join(texts)!r}.") from None


class Command(TyperCommand):
    """Names its arguments plainly, and refuses a second value for an option that takes one."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        # Click would keep the last value, and say nothing.
        _, _, given = self.make_parser(ctx).parse_args(args=list(args))
        for option, count in Counter(given).items():
            if count > 1 and not option.multiple and not getattr(option, "is_flag", False):
                ctx.fail(f"{option.opts[0]} is given {count} times, but takes one value. Keep one.")
        return super().parse_args(ctx, args)

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [re.sub("[{}]", "", piece) for piece in super().collect_usage_pieces(ctx)]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        if arguments := [one for one in self.params if isinstance(one, TyperArgument)]:
            with formatter.section("Arguments"):
                formatter.write_dl([(one.metavar, one.help or "") for one in arguments])
        super().format_options(ctx, formatter)


class ListsModels(Command):
    """A command whose help names the installed kinds of model, and only then looks for them."""

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        from evoplug.jobs.kinds import installed_kinds

        if self.name == "density":
            kinds = installed_kinds("density")
        else:
            kinds = installed_kinds("regressor") | installed_kinds("dynamic model")
        formatter.write_paragraph()
        formatter.write_text(f"Installed kinds for --model: {', '.join(kinds)}.")
