"""Checks on representations and problems, and on the genomes that other parts make."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evoplug.engine.individual import Scored
from evoplug.engine.parts.protocols import Problem, Representation
from evoplug.engine.scoring import violation_of
from evoplug.errors import require_count
from evoplug.testing.support import frozen, repeated, require, resolve

Validity = Callable[[Any], object]


@dataclass(frozen=True)
class Inspector:
    """Looks into genomes through their representation."""

    space: Representation
    valid: Validity | None = None

    def __post_init__(self) -> None:
        resolve("representation", self.space, "sample", "log_prior", "encode", "decode")

    def snapshot(self, genomes: Sequence[Any]) -> Any:
        return frozen([self.space.encode(genome) for genome in genomes])

    def require_valid(self, genome: Any, maker: object) -> None:
        log_prior = self.space.log_prior(genome)
        require(
            math.isfinite(log_prior),
            maker,
            f"made an invalid genome, whose log prior is {log_prior}: {genome!r:.200}. Keep "
            f"within the representation; an operator may return None instead.",
        )
        require(
            self.valid is None or self.valid(genome),
            maker,
            f"made an invalid genome, which valid() refuses: {genome!r:.200}.",
        )

    def require_unchanged(self, genomes: Sequence[Any], snapshot: Any, user: object) -> None:
        require(
            self.snapshot(genomes) == snapshot,
            user,
            "changed a genome that it was given. Copy a genome before editing it.",
        )


def check_representation(
    representation: Representation | str,
    *,
    valid: Validity | None = None,
    trials: int = 50,
    seed: int = 0,
) -> None:
    """Samples are valid and repeat under a `seed`, and come back whole from plain arrays.

    `representation` draws `trials` genomes. One is valid if its log prior is finite and `valid`, if
    given, is true of it.
    """
    require_count("trials", trials)
    space = resolve("representation", representation)
    inspector = Inspector(space, valid)
    genomes = repeated(
        space, lambda rng: [space.sample(rng) for _ in range(trials)], seed, inspector.snapshot
    )
    for genome in genomes:
        inspector.require_valid(genome, space)
        arrays = space.encode(genome)
        require(
            isinstance(arrays, Mapping) and all(map(_is_plain, arrays.items())),
            space,
            f"must encode a genome as a dict from names to NumPy arrays that hold no objects, "
            f"but gave {arrays!r:.200}.",
        )
        decoded = space.decode({name: array.copy() for name, array in arrays.items()})
        require(
            type(decoded) is type(genome)
            and inspector.snapshot([decoded]) == frozen([arrays])
            and frozen(decoded) == frozen(genome)
            and space.log_prior(decoded) == space.log_prior(genome),
            space,
            f"does not round-trip: {genome!r:.200} came back from encode and decode as "
            f"{decoded!r:.200}. Encode every part of a genome at full precision.",
        )


def check_problem(problem: Problem | str, *, trials: int = 20, seed: int = 0) -> None:
    """Each genome gets one score, which depends on neither the batch nor the call.

    `problem` scores `trials` genomes, drawn from `seed`, and must leave them unchanged.

    Examples
    --------
    >>> check_problem("vector.sphere")
    """
    require_count("trials", trials)
    part = resolve("problem", problem, "representation", "score")
    inspector = Inspector(part.representation)
    rng = np.random.default_rng(seed)
    genomes = [part.representation.sample(rng) for _ in range(trials)]
    before = inspector.snapshot(genomes)

    def score(_: np.random.Generator) -> Any:
        scores = part.score(genomes)
        inspector.require_unchanged(genomes, before, part)
        return scores

    scores = repeated(part, score, seed)
    require(
        hasattr(scores, "__len__") and len(scores) == trials,
        part,
        f"must give one score for each of {trials} genomes, but gave {scores!r:.200}.",
    )
    require(
        all(close(part.score([g])[0], score) for g, score in zip(genomes, scores, strict=True)),
        part,
        "scores a genome differently alone and in a batch, so results would depend on the "
        "number of workers. Score each genome by itself.",
    )


def plain_score(score: Any) -> Any:
    """A `Scored` as a row of its values and its violation, or as its value if it is feasible."""
    if not isinstance(score, Scored):
        return score
    violation = violation_of(score.violation)
    return np.append(score.value, violation) if violation else score.value


def close(first: Any, second: Any) -> bool:
    """Whether two scores agree but for rounding. The engine reads NaN as ``-inf``."""
    one, other = (np.fmax(plain_score(score), -np.inf) for score in (first, second))
    return one.shape == other.shape and np.allclose(one, other, rtol=1e-6, atol=1e-9)


def _is_plain(entry: tuple[Any, Any]) -> bool:
    name, array = entry
    return isinstance(name, str) and isinstance(array, np.ndarray) and not array.dtype.hasobject
