"""Finds which genome of a batch made a user's function raise."""

import traceback
from collections.abc import Sequence
from typing import Any


def blame(error: Exception, genomes: Sequence[Any]) -> None:
    """Put the culprit on `error` as its `genome`, or else None there and the batch as `genomes`.

    Nothing is evaluated again to find it, since an evaluation may be costly or have effects.
    """
    if hasattr(error, "genome"):
        return
    position = 0 if len(genomes) == 1 else _among_arguments(error, genomes)
    if position is None:
        vars(error).update(genome=None, genomes=list(genomes))
        error.add_note(f"Raised for a batch of {len(genomes)} genomes, kept as error.genomes.")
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
