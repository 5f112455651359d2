"""Pivots long format, with a row for each sensor and time, into a column for each sensor."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evoplug.errors import suggest
from evoplug.series.spacing import JITTER
from evoplug.tables.cells import as_text
from evoplug.tables.grid import describe_units, is_numeric, typed
from evoplug.tables.layout import list_lines
from evoplug.tables.options import MAX_SENSORS, TableError, require_cells, require_width
from evoplug.tables.side_by_side import stacked
from evoplug.tables.table import Column, Table, list_names, name_key, tidy_name
from evoplug.tables.times import Times, find_times, has_a_times_name

_SENSOR = re.compile(
    r"(sensor|tag|entity|channel|signal|variable|var|parameter|metric|field|point|series|item"
    r"|measurement|element|datatype|topic|indicator)(name|id|index|code|path)?"
)
_VALUE = re.compile(
    r"(obs|var|tag|measured?|sensor|num|float)?(value|val)|state|reading|[a-z]*wert"
)
_QUALITY = re.compile(r"quality|status(code)?")
_DETAIL = re.compile(r"quality|status|validity|time|^(id|index|\d*)$")
_MOST_LEVELS = 10 * MAX_SENSORS  # That are searched for a name.
_SAME_SCAN = 0.1  # Of the fastest sensor's step.
_MOST_REPEATS = 0.05  # A logger may write a value again when it restarts.
_SLOWER = 1.5
_SMOOTH = 0.6  # The correlation of each reading with the next.
_CURE = "Export fewer sensors or a shorter period, or pass --pivot none."


def widened(table: Table, wanted: Sequence[str]) -> Table:
    """`table`, pivoted if it is in long format and the `wanted` columns do not say otherwise."""
    stated = table.options.pivot
    if stated is not None and stated.lower() == "none":
        return table
    if stated is None and (stack := stacked(table)):
        time, sensor, value = stack.columns
        lead = "Each sensor has a time column of its own, so their readings are matched by time"
        return _Pivot(stack, sensor, Times(stack, [time]), [value]).table(lead, must_fit=True)
    absent = {name_key(name) for name in wanted if not table.has(name)}
    key = table.column(stated) if stated else _holder_of(absent, table)
    is_asked = key is not None
    if key is None and not any(map(table.has, wanted)):
        key = _sensor_column(table)
    times = key and _times(table, key)
    values = _value_columns(table, key, times) if key and times else []
    named = [column for column in values if _VALUE.fullmatch(name_key(column.name))][:1]
    if key and times and (values if is_asked else named and len(values) == 1):
        lead = f"It is in long format, so each {key.name!r} is made a column"
        return _Pivot(table, key, times, named or values).table(lead, must_fit=is_asked)
    if stated:
        raise TableError(f"--pivot {stated} needs a column of times and one of values.")
    return table


def _holder_of(absent: set[str], table: Table) -> Column | None:
    """The column that has one of these names in its cells, alone or as its first words."""
    for is_match in (str.__eq__, str.startswith) if absent else ():
        for column in table.columns:
            if column.kind == "text" or _SENSOR.fullmatch(name_key(column.name)):
                levels = [name_key(level) for level in _levels(column)[1][:_MOST_LEVELS]]
                if any(level and is_match(name, level) for level in levels for name in absent):
                    return column
    return None


def _sensor_column(table: Table) -> Column | None:
    """One that is called a sensor, in a table that has one called a value."""
    keys = {name_key(column.name) for column in table.columns}
    if not any(map(_VALUE.fullmatch, keys)):
        return None
    for column in sorted(table.columns, key=lambda column: column.kind != "text"):
        name = name_key(column.name)
        if _SENSOR.fullmatch(name) or (name == "name" and "value" in keys):
            is_label = column.values is None or not (column.values % 1).any()
            if is_label and 1 < column.cells.nunique() <= len(table) / 2:
                return column
    return None


def _levels(column: Column) -> tuple[NDArray[Any], list[str]]:
    """A code for each row, and the name for each code."""
    codes, cells = pd.factorize(column.cells.astype(str).str.strip())
    return codes, cells.tolist()


def _times(table: Table, key: Column) -> Times | None:
    """In long format the times repeat or start again, so that they need not rise."""
    others = [c for c in table.columns if c is not key and not _VALUE.fullmatch(name_key(c.name))]
    stamps = [column for column in others if column.kind == "date"]
    stamps = stamps or [c for c in others if c.kind == "clock" or has_a_times_name(c)]
    if not stamps:
        return None
    return find_times(table, max(stamps, key=lambda column: column.cells.nunique()).name)


def _value_columns(table: Table, key: Column, times: Times) -> list[Column]:
    """Those that hold readings, and not a sensor's details, a quality or the row's number."""
    codes, _ = _levels(key)
    others = [c for c in table.columns if c is not key and c not in times.columns]
    named = [column for column in others if _VALUE.fullmatch(name_key(column.name))]
    others = [c for c in others if c not in named and not _DETAIL.search(name_key(c.name))]
    others = [c for c in others if c.kind in ("number", "text") and not _follows(c, codes)]
    named.sort(key=lambda column: column.kind != "number")
    return named[:1] + [column for column in others if column.kind == "number"] or others


def _follows(column: Column, codes: NDArray[Any]) -> bool:
    """Whether it has one value for each code, as a sensor's unit has."""
    return bool(column.cells.groupby(codes).nunique().max() <= 1)


class _Pivot:
    """The readings of a long table, in the order of their sensors and then their times."""

    def __init__(self, long: Table, key: Column, times: Times, values: Sequence[Column]) -> None:
        self.long = long
        self.key = key
        self.times = times
        self.values = values
        self.notes: list[str] = []
        self.used = [key, *times.columns, *values]
        self.codes, self.names = _levels(key)
        self._join_spellings()
        self._require_few_sensors()

    def _join_spellings(self) -> None:
        """Flow and FLOW are one sensor under its commoner name, but P and p are two."""
        counts = pd.Series(np.bincount(self.codes[self.codes >= 0], minlength=len(self.names)))
        keys = [name_key(name) if len(name) > 2 else name for name in self.names[:_MOST_LEVELS]]
        if len(set(keys)) < len(keys) == len(self.names):
            commonest = counts.groupby(np.array(keys)).transform("idxmax").to_numpy()
            self.codes, kept = pd.factorize(np.append(commonest, len(keys))[self.codes])
            self.names = [[*self.names, ""][code] for code in kept]
            self.notes.append("Sensors' names that differ only in case or spacing are joined.")

    def _require_few_sensors(self) -> None:
        if len(self.names) > MAX_SENSORS:
            raise TableError(
                f"Column {self.key.name!r} names {len(self.names):,} sensors, and the limit is "
                f"{MAX_SENSORS:,}. {_CURE}"
            )
        require_width(len(self.names) * len(self.values))

    def table(self, lead: str, must_fit: bool) -> Table:
        """`lead` begins the note that says what was done."""
        long = self.long
        try:
            seconds = self._seconds()
            self._tell_sensors_apart(seconds)
            order = self._readings(seconds)
        except TableError as error:
            if must_fit:
                raise
            reason = str(error).removeprefix(f"{long.source}: ")
            return replace(long, notes=[*long.notes, f"It is not pivoted. {reason}"])
        readings = np.split(order, np.flatnonzero(np.diff(self.codes[order])) + 1)
        step = min((np.median(np.diff(seconds[r])) for r in readings if len(r) > 1), default=0.0)
        rows, firsts = self._scans(seconds, order, step)
        require_cells(len(firsts), len(self.names) * len(self.values), _CURE)
        pace = min((np.diff(seconds[r]).mean() for r in readings if len(r) > 1), default=0.0)
        is_bad = self._bad_readings()
        columns = []
        for own in readings:
            for value in self.values:
                name = tidy_name(self.names[self.codes[own[0]]])
                name += f" {value.name}" * (len(self.values) > 1)
                cells = value.cells.take(own).reset_index(drop=True)
                cells = cells.mask(is_bad[own], np.nan if is_numeric(cells) else "")
                column = typed(name, cells, long.decimal, long.options)
                column = replace(column, lines=long.lines[own])
                is_held = self._is_held(column, seconds[own], step, pace)
                columns.append(_spread(column, rows[own], len(firsts), is_held))
        self._describe(lead, columns)
        stamps = [_taken(column, firsts) for column in self.times.columns]
        notes = [*long.notes, *self.notes]
        return replace(
            long,
            columns=[*stamps, *columns],
            lines=long.lines[firsts],
            notes=notes,
            is_pivoted=True,
        )

    def _seconds(self) -> NDArray[np.float64]:
        seconds = self.times.values
        lacking = np.isnan(seconds) | np.isin(
            self.codes, [-1, *(i for i, n in enumerate(self.names) if not n)]
        )
        if lacking.any():
            raise TableError(
                f"Line {self.long.lines[lacking.argmax()]} lacks its time or its "
                f"{self.key.name!r}. Fill it in, or remove the line."
            )
        if self.times.columns[0].kind == "clock":
            # A clock that starts again for the next sensor has not passed midnight.
            restarts = np.diff(self.codes, prepend=-1) != 0
            if restarts.sum() == len(self.names):
                seconds = seconds - (seconds[restarts] // 86_400 * 86_400)[self.codes]
        return seconds

    def _tell_sensors_apart(self, seconds: NDArray[np.float64]) -> None:
        """Where a name is used at several sites, the site becomes part of it."""
        for column in self.long.columns:
            pairs = pd.DataFrame({"sensor": self.codes, "time": seconds})
            if not (repeats := pairs.duplicated().sum()):
                return
            if column.kind != "text" or column in self.used:
                continue
            codes, names = _levels(column)
            is_site = repeats > _MOST_REPEATS * len(pairs) and len(names) <= MAX_SENSORS
            if is_site and pairs.assign(site=codes).duplicated().sum() < 0.9 * repeats:
                self.codes, both = pd.factorize(self.codes * len(names) + codes)
                self.names = [
                    f"{self.names[n // len(names)]} {names[n % len(names)]}" for n in both
                ]
                self.used.append(column)
                self._require_few_sensors()

    def _readings(self, seconds: NDArray[np.float64]) -> NDArray[Any]:
        """Of a sensor's readings at one time the last counts, so long as such repeats are rare."""
        order = np.lexsort((seconds, self.codes))
        repeats = np.append(
            (np.diff(self.codes[order]) == 0) & (np.diff(seconds[order]) == 0), False
        )
        differs = np.zeros(len(order), bool)
        for value in self.values:
            differs[:-1] |= np.diff(pd.factorize(value.cells)[0][order]) != 0
        if (repeats & differs).mean() > _MOST_REPEATS:
            at = (repeats & differs).argmax()
            raise TableError(
                f"{self.names[self.codes[order[at]]]!r} has two values at one time, on "
                f"{list_lines(self.long.lines[order[at : at + 2]])}, as at many others. Give each "
                f"sensor a name of its own, export finer times, or pass --pivot none."
            )
        if repeats.any():
            lines = list_lines(np.sort(self.long.lines[order[repeats]]))
            self.notes.append(f"Skipped {lines}: a later line has the same sensor and time.")
        return np.asarray(order[~repeats])

    def _scans(
        self, seconds: NDArray[np.float64], order: NDArray[Any], step: float
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """The new row of each reading, and the first reading of each new row."""
        moments, firsts, rows = np.unique(seconds, return_index=True, return_inverse=True)
        opens = np.diff(moments, prepend=-np.inf) > _SAME_SCAN * step
        scans = opens.cumsum() - 1
        delay = (moments - moments[opens][scans]).max()
        collides = (np.diff(scans[rows[order]]) == 0) & (np.diff(self.codes[order]) == 0)
        if opens.all() or collides.any() or delay > step / 2:
            return rows, firsts
        unit = " s" * (self.times.is_dated or self.times.columns[0].kind == "clock")
        self.notes.append(f"Readings up to {delay:.3g}{unit} apart share a row, as one scan.")
        return scans[rows], firsts[opens]

    def _bad_readings(self) -> NDArray[np.bool_]:
        """Those that a column of quality calls bad, as OPC servers do."""
        is_bad = np.zeros(len(self.long), bool)
        for column in self.long.columns:
            if column.kind == "text" and _QUALITY.fullmatch(name_key(column.name)):
                is_bad |= np.asarray(column.cells.str.match(r"(?i)\s*bad"), bool)
                self.used.append(column)
        if is_bad.any():
            self.notes.append(
                f"Readings marked bad are gaps: {list_lines(self.long.lines[is_bad])}."
            )
        return is_bad

    def _is_held(
        self, column: Column, seconds: NDArray[np.float64], step: float, pace: float
    ) -> bool:
        """Whether it is logged only on change. `step` and `pace` are the least median and mean."""
        if (stated := self.long.options.held) is not None:
            return name_key(column.name) in map(name_key, stated)
        if len(seconds) == 1:
            return True
        numbers = pd.factorize(column.cells)[0] if column.values is None else column.values
        changes = np.abs(np.diff(numbers))
        if (changes == 0).sum() > max(_MOST_REPEATS * len(changes), len(changes) > 5):
            return False
        steps = np.diff(seconds)
        changes = changes[changes > 0]
        if (np.abs(steps / np.median(steps) - 1) <= JITTER).mean() >= 0.8:
            # A smooth signal at a steady, slow rate is sampled, and one that jumps is a setting.
            with np.errstate(all="ignore"):
                is_smooth = len(changes) > 3 and pd.Series(numbers).autocorr() > _SMOOTH
            return bool(np.median(steps) > _SLOWER * step and not is_smooth)
        # A sampled signal that so often moves by its least step would sometimes not move.
        is_coarse = len(changes) and (changes < 1.5 * changes.min()).mean() > 0.25
        return bool(is_coarse or steps.mean() > _SLOWER * pace)

    def _describe(self, lead: str, columns: Sequence[Column]) -> None:
        names = [column.name for column in columns]
        for name in self.long.options.held or ():
            if name_key(name) not in ("none", *map(name_key, names)):
                raise TableError(
                    f"--held names {name!r}, which is no sensor. {suggest(name, names)}"
                )
        listed = list_names(list(map(repr, names)))
        self.notes.insert(0, f"{lead}: {listed}. --pivot none keeps the rows as they are.")
        if others := [repr(c.name) for c in self.long.columns if c not in self.used]:
            self.notes.append(f"Columns that are not carried over: {list_names(others)}.")
        if held := [repr(column.name) for column in columns if column.is_held]:
            self.notes.append(
                f"Logged only on change, so each value is held until the next: {list_names(held)}. "
                f"To choose for yourself, pass --held NAMES or --held none."
            )
        if not any(value.has_unit_in_cells for value in self.values):
            self.notes += describe_units(columns)


def _spread(column: Column, rows: NDArray[Any], n_rows: int, is_held: bool) -> Column:
    """A sensor's readings at these `rows` of the new table."""
    sources = np.full(n_rows, -1)
    sources[rows] = np.arange(len(rows))
    spread = _taken(column, np.maximum.accumulate(sources) if is_held else sources)
    return replace(spread, strays=rows[list(column.strays)].tolist(), is_held=is_held)


def _taken(column: Column, sources: NDArray[Any]) -> Column:
    """These rows of a column, with a gap for each -1."""
    cells = column.cells.reindex(sources).reset_index(drop=True)
    return replace(
        column,
        cells=cells if is_numeric(column.cells) else as_text(cells),
        values=None if column.values is None else np.append(column.values, np.nan)[sources],
        lines=None if column.lines is None else column.lines[sources],
    )
