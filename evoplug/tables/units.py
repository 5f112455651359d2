"""Units, as they are written in a row below the names or beside each number."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evoplug.tables.cells import ANY_NUMBER, matches, plain

TIME_UNIT = r"[mµμun]?s|m?secs?|(?:milli)?seconds?|min(?:ute)?s?|h|hrs?|hours?|days?"
_PREFIXES = {"n": -9, "µ": -6, "μ": -6, "u": -6, "m": -3, "k": 3, "K": 3, "M": 6, "G": 9, "T": 12}
_PREFIXED = r"(?:s|m|g|V|A|Ah|W|Wh|VA|Hz|Pa|bar|Nm?|J|[Ll]|K|[\u03a9\u2126]|[Oo]hms?|S|B|b|bps)"
UNIT = re.compile(
    r"[\[(].*[\])]|[-\u2013]+|(?:[Dd]eg(?:rees?)?|[°º])[ _]?[CF]?|[CF℃℉‰]|%.{0,4}|RH ?%?"
    r"|(?![nN]/[aA])(?:[^\W_]{1,4}\^?\d?/)+\w{1,3}\^?\d?|[ck]?m?m\^?[23²³]|cm|hPa"
    rf"|[{''.join(_PREFIXES)}]?{_PREFIXED}|(?:V|A) ?[AD]C|rpm|RPM|pp[mb]|psi[ag]?|dB\w?|rad"
    r"|lbf?|mph"
    r"|(?i:volts?|amp(?:ere)?s?|watts?|celsius|kelvin|percent|met(?:er|re)s?|counts|units?:?|lux"
    rf"|hh:mm\S*|yyyy.*|utc)|{TIME_UNIT}|Seconds?|"
    r"Sek\.?|Grad|TS|RN|Avg|Smp|Tot|Min|Max|Std"
)
_CURRENCY = r"[a-z]{0,2}[$€£¥₹₩]|(?:usd|eur|gbp|chf) "
_AFTER = r"(?:deg |° )?[a-z%‰°º$€£¥₹₩µμω℃℉][^ ,;\t]{0,11}(?: rh| [ad]c)?"
QUANTITY = rf"[-+(]?(?:{_CURRENCY}) ?(?:{ANY_NUMBER})\)?|(?:{ANY_NUMBER}) ?(?:{_AFTER})"
_PARTS = r"^([-+(\u2212]?)([^-+\u2212\d.,]*)(.*)$"
_NUMBER = r"^([-+\u2212]?(?:[\d.,'\u2019]|\s\d)+(?:[eE][-+]?\d+)?\)?)(.*)$"
_FEW_LEVELS = 10


class Quantities(NamedTuple):
    """A column's `plain` numbers without their `unit`, and each one's prefix as a power of ten."""

    numbers: pd.Series
    unit: str
    powers: NDArray[Any]


def is_units(cells: Sequence[str]) -> bool:
    return 2 * sum(bool(UNIT.fullmatch(cell)) for cell in cells) > len(cells)


def are_quantities(cells: pd.Series) -> NDArray[np.bool_]:
    """Which `plain` cells are a number with a unit or a currency."""
    return matches(cells, QUANTITY) & ~matches(cells, ANY_NUMBER)


def shared_unit(cells: pd.Series, missing: NDArray[np.bool_]) -> Quantities | None:
    """Take off the unit that a column shares. None if its cells are labels, such as 1A and 2B.

    Where prefixes differ, as in 980 W and 1.2 kW, the unit is the one with no prefix.
    """
    codes, distinct = pd.factorize(cells.str.strip())
    written = pd.Series(distinct)
    is_quantity = are_quantities(plain(written))
    sign, before, rest = (part for _, part in written.astype(object).str.extract(_PARTS).items())
    number, after = (part.fillna("") for _, part in rest.str.extract(_NUMBER).items())
    units = (before + after).str.strip().where(is_quantity, "")
    powers = np.zeros(len(units), int)
    found = units[is_quantity].unique()
    bases = {
        unit: re.sub(f"^[{''.join(_PREFIXES)}](?={_PREFIXED}(/.+)?$)", "", unit) for unit in found
    }
    if len(found) > 1 and len(set(bases.values())) == 1:
        prefixes = {unit: _PREFIXES[unit[0]] for unit in found if bases[unit] != unit}
        powers = units.map(prefixes).fillna(0).to_numpy(int)
        units = units.map(bases).fillna("")
    unit = units[is_quantity].mode().iloc[0]
    has_it = (units == unit).to_numpy()
    numbers = plain(written.where(~has_it, sign + number))
    others = np.unique(codes[~missing & ~matches(numbers, ANY_NUMBER)[codes]])
    is_set_off = (
        after[has_it].str.match(r"\s").all() or not unit[0].isalpha() or before[has_it].any()
    )
    is_label = len(others) and has_it.sum() <= max(_FEW_LEVELS, 2 * len(others))
    if is_label or not (is_set_off or UNIT.fullmatch(unit)):
        return None
    return Quantities(numbers.take(codes).reset_index(drop=True), unit, powers[codes])


def without_units(cells: pd.Series) -> pd.Series:
    """Just the digits and marks of `plain` quantities."""
    return cells.str.replace(r"^[^0-9]*?([0-9][0-9.,]*).*$", r"\1", regex=True)
