"""Finds which genome of a batch made a user's function raise."""

import traceback
from collections.abc import Callable, Sequence
from typing import Any


def blame(error: Exception, genomes: Sequence[Any], retry: Callable[[int], object]) -> None:
    """Put the culprit on `error`, as its `genome` and in a note. `retry` redoes one position."""
    if hasattr(error, "genome"):
        return
    position = 0 if len(genomes) == 1 else _among_arguments(error, genomes)
    if position is None:
        position = _by_retrying(error, len(genomes), retry)
    if position is None:
        error.add_note(f"Raised for a batch of {len(genomes)} genomes, but for no one of them.")
    else:
        vars(error)["genome"] = genomes[position]
        error.add_note(f"Raised for this genome, kept as error.genome: {genomes[position]!s:.2000}")


def _among_arguments(error: Exception, genomes: Sequence[Any]) -> int | None:
    """A genome that was passed to one of the calls that failed. This costs no evaluation."""
    # Equal small integers are one object, so an unrelated argument could pass for the genome.
    positions = {id(g): position for position, g in enumerate(genomes) if not isinstance(g, int)}
    for frame, _ in traceback.walk_tb(error.__traceback__):
        for name in frame.f_code.co_varnames[: frame.f_code.co_argcount]:
            if (position := positions.get(id(frame.f_locals.get(name)))) is not None:
                return position
    return None


def _by_retrying(error: Exception, count: int, retry: Callable[[int], object]) -> int | None:
    for position in range(count):
        try:
            retry(position)
        except Exception as again:
            if type(again) is type(error):
                return position
    return None
