"""Turns a table with categories and missing inputs into the numbers that a model reads."""

from evoplug.categories.cells import (
    MAX_LEVELS,
    UNSEEN,
    CategoryWarning,
    Level,
    Levels,
    read_cells,
    read_new_cells,
)
from evoplug.categories.encoding import Encoding, Feature, FeatureName
from evoplug.categories.filling import Filling
from evoplug.categories.fitting import Encoded, encode

__all__ = [
    "MAX_LEVELS",
    "UNSEEN",
    "CategoryWarning",
    "Encoded",
    "Encoding",
    "Feature",
    "FeatureName",
    "Filling",
    "Level",
    "Levels",
    "encode",
    "read_cells",
    "read_new_cells",
]
