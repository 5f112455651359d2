"""``evoplug inspect``.

``inspect --json`` gives `rows` and `columns`. Each column has its `name`, `kind`, `missing`,
`mean`, `min`, `max`, and `strays`, which are its first 20 words among numbers.
"""

from evoplug.cli import options
from evoplug.cli.console import note, say, say_json, say_table

_SHOWN = ("name", "kind", "missing", "mean", "min", "max")


@options.reads_tables
def inspect(
    read: options.Read,
    file: options.File,
    as_json: options.AsJson = False,
    time: options.Time = None,
) -> None:
    """Show how a file is read."""
    from evoplug.jobs.categories import describe_text
    from evoplug.jobs.inspection import describe_column, describe_flags, describe_sampling

    table = read(file)
    note(*(f"{file}: {table.describe_strays(c)}" for c in table.columns if c.strays))
    note(*(f"{file}: {remark}" for remark in (*describe_flags(table), *describe_text(table))))
    columns = [describe_column(table, column) for column in table.columns]
    if as_json:
        say_json({"rows": len(table), "columns": columns})
        return
    sampling = describe_sampling(table, time)
    say(f"{len(table):,} rows\n")
    say_table(_SHOWN, [[column[key] for key in _SHOWN] for column in columns])
    if sampling:
        say(f"\n{sampling}")
