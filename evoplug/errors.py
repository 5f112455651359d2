"""The errors and warnings that evoplug raises, and the checks that share their wording."""

import difflib
import math
from collections.abc import Iterable
from numbers import Integral, Real


class EvoplugError(Exception):
    """Base of evoplug's own errors."""


class CompositionError(EvoplugError, ValueError):
    """The parts of an algorithm do not fit each other or the problem.

    It names the part and the reason, and is raised before anything is scored.
    """


class PluginError(EvoplugError, ValueError):
    """A name is unknown, is claimed twice, or belongs to a broken plugin.

    If two plugins claim a name, ``ep.registry.unregister(plugin)`` withdraws one of them.
    """


class ScoreError(EvoplugError, ValueError):
    """A problem's scores cannot drive a search."""


class CheckpointError(EvoplugError, ValueError):
    """A checkpoint belongs to other work, or this work cannot be kept in one.

    To resume, these must match:

    - The seed and `keep`, if they are given.
    - The algorithm and representation, by the names of their classes and functions, and their
      settings. An edit to a function's body is not noticed. A renamed class can keep its old name
      as `fingerprint_name`.
    - The problem, by scoring saved genomes again: 2 if its attributes and data look unchanged, and
      otherwise up to 33. So it may gain a log line or a cache, but its scores may not change. A
      noisy problem is compared by its attributes, and the global data that its functions name.

    A problem with a `fingerprint` attribute, holding its data and settings, is compared by that
    alone. Give it one if a setting affects only the refiner, since scores would not show a change.

    To be kept, genomes need the representation's `encode` and `decode`, unless they are plain
    values: numbers, strings, arrays, or lists, tuples and dicts of them. Side results must be
    plain. The state of a part may also hold individuals, and the named tuples and dataclasses of
    the part's module or of its first state.
    """


class EquationsError(EvoplugError, ValueError):
    """A model, or a part of it, cannot be written as equations."""


class PluginWarning(UserWarning):
    """An installed plugin raised on import, misspelt a hook or had none, and was left out.

    The rest still load, and ``ep.registry.failures`` keeps the reasons.
    """


class SamplingWarning(UserWarning):
    """A sampler's runs have not converged, so its draws may not follow the posterior."""


def suggest(name: object, known: Iterable[str]) -> str:
    """A sentence that offers the nearest of the `known` names, or all of them if none is near."""
    choices = sorted(known)
    typed = str(name).lower()
    near = difflib.get_close_matches(typed, choices, n=3)
    near += [choice for choice in choices if typed in choice and choice not in near]
    if near:
        return f"Did you mean {' or '.join(map(repr, near))}?"
    return f"Choose from {', '.join(map(repr, choices))}." if choices else "None is available."


def require_choice(name: str, value: object, choices: Iterable[str]) -> None:
    """Raise a `ValueError` with suggestions unless `value` is one of `choices`."""
    known = list(choices)
    if value not in known:
        raise ValueError(f"{name}={value!r} is not known. {suggest(value, known)}")


def require_count(name: str, value: object, least: int = 1, most: float = math.inf) -> None:
    """Raise a `ValueError` unless `value` is an integer from `least` to `most`."""
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        span = f"of at least {least}" if most == math.inf else f"from {least} to {most:,}"
        raise ValueError(f"{name} must be an integer {span}, but is {value!r}.")


def require_positive(name: str, value: object) -> None:
    """Raise a `ValueError` unless `value` is a finite number above zero."""
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise ValueError(f"{name} must be a finite number above 0, but is {value!r}.")


def require_between(name: str, value: object, least: float, most: float) -> None:
    """Raise a `ValueError` unless `value` is a number from `least` to `most`."""
    if not isinstance(value, Real) or not least <= float(value) <= most:
        raise ValueError(f"{name} must be a number from {least:g} to {most:g}, but is {value!r}.")
