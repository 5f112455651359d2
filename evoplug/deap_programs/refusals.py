"""What `from_deap` cannot honour, and how to do each thing here."""

import inspect
from typing import Any

from deap import base

from evoplug.engine.algorithm import bare
from evoplug.engine.parts.selection import innermost
from evoplug.errors import CompositionError

_ISLANDS = (
    "Unregister it, and run ep.Islands(algorithm, count, every, migrants) with the algorithm that "
    "from_deap returns."
)
_COEVOLUTION = (
    "If its value depends on another population, that is coevolution, which a run cannot follow: "
    "a score is computed once. Bind the other side with toolbox.register('evaluate', function, "
    "others=...), and alternate short runs that start from population=."
)
_STRATEGY = (
    "A loop that moves individuals itself is an ep.Strategy here: see examples/particle_swarm.py, "
    "or evoplug_vector's cma_es() and the operator 'vector.one_fifth'."
)
_DIFFERENTIAL = (
    "For differential evolution, use evoplug_vector's differential_evolution() or shade(). Any "
    "other move with several parents is an ep.Operator."
)
_BINDING = "Bind any other argument in toolbox.register, or wrap the function."
_CALLS = {
    "individual": ((), _BINDING),
    "generate": ((), _BINDING),
    "update": (("population",), _STRATEGY),
    "evaluate": (("individual",), f"{_BINDING} {_COEVOLUTION}"),
    "select": (("individuals", "k"), f"Leave k unbound. {_DIFFERENTIAL}"),
    "mate": (("first", "second"), _BINDING),
    "mutate": (("individual",), f"{_BINDING} {_DIFFERENTIAL}"),
}


def check_loop(toolbox: base.Toolbox) -> None:
    """Refuse a toolbox whose program is plainly another loop than those that run here."""
    for alias, function in vars(toolbox).items():
        if alias.startswith("migrat") or getattr(innermost(function), "__name__", "") == "migRing":
            raise CompositionError(f"from_deap would never call toolbox.{alias}. {_ISLANDS}")
    if hasattr(toolbox, "update") and not hasattr(toolbox, "generate"):
        raise CompositionError(f"The toolbox has 'update' but no 'generate'. {_STRATEGY}")


def function_of(toolbox: base.Toolbox, alias: str, role: str | None = None) -> Any:
    """What is registered as `alias`, which must take the arguments of its `role`."""
    if not callable(function := getattr(toolbox, alias, None)):
        advice = f" {_COEVOLUTION}" if alias == "evaluate" else ""
        raise CompositionError(
            f"from_deap needs a toolbox with {alias!r}. "
            f"Add toolbox.register({alias!r}, ...).{advice}"
        )
    function = bare(function)
    arguments, advice = _CALLS.get(role or alias, (("individual",), _BINDING))
    try:
        # A decorator's own parameters count, since it may supply those of what it wraps.
        inspect.signature(function, follow_wrapped=False).bind(*arguments)
    except TypeError as error:
        raise CompositionError(
            f"toolbox.{alias} is called with ({', '.join(arguments)}), which does not fit it: "
            f"{error}. {advice}"
        ) from None
    except ValueError:  # A built-in function may have no signature.
        return function
    return function


def no_variation() -> CompositionError:
    return CompositionError(
        f"Nothing would vary the individuals. Register 'mate' or 'mutate', and keep its cxpb or "
        f"mutpb above 0. {_DIFFERENTIAL}"
    )


def check_individual(example: Any, select: Any = None) -> None:
    fitness = getattr(example, "fitness", None)
    if not isinstance(fitness, base.Fitness):
        raise CompositionError(
            f"toolbox.individual() gave {example!r:.60}, which has no fitness. Make it an instance "
            f"of a class such as creator.create('Individual', list, fitness=creator.FitnessMax)."
        )
    if isinstance(fitness, base.ConstrainedFitness):
        raise CompositionError(
            "A ConstrainedFitness gets its violation from the program's own loop. Use a plain "
            "Fitness, and have evaluate return ep.Scored(values, violation)."
        )
    attribute = getattr(select, "keywords", {}).get("fit_attr", "fitness")
    value = getattr(example, attribute, None)
    if attribute != "fitness" and (value is None or not getattr(value, "valid", True)):
        raise CompositionError(
            f"toolbox.select ranks by {attribute!r}, which only the program's own loop sets. "
            f"Register a 'select' of your own that sets it on the individuals and then selects."
        )
