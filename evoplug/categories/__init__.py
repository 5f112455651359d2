"""Turns a table with categories and missing inputs into the numbers that a model reads."""

from evoplug.categories.cells import (
    MAX_LEVELS,
    UNSEEN,
    UNSEEN_WIDENING,
    CategoryWarning,
    Level,
    Levels,
    read_cells,
    read_new_cells,
)
from evoplug.categories.encoding import Encoding, Feature, FeatureName
from evoplug.categories.filling import DRAWS, Filling
from evoplug.categories.fitting import Encoded, encode
from evoplug.categories.screening import checked_cells, flags_as_gaps, gross_cells, numbers_only

__all__ = [
    "DRAWS",
    "MAX_LEVELS",
    "UNSEEN",
    "UNSEEN_WIDENING",
    "CategoryWarning",
    "Encoded",
    "Encoding",
    "Feature",
    "FeatureName",
    "Filling",
    "Level",
    "Levels",
    "checked_cells",
    "encode",
    "flags_as_gaps",
    "gross_cells",
    "numbers_only",
    "read_cells",
    "read_new_cells",
]
