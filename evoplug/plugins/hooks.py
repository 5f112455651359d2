"""The hooks through which a plugin names its components.

Each returns ``{name: factory}``. A factory is a class or function that builds the component from
keyword settings, or a ``"module:attribute"`` string for one, which is imported on first use.
"""

from collections.abc import Callable, Mapping
from typing import Any, Literal

import pluggy

hookspec = pluggy.HookspecMarker("evoplug")
hookimpl = pluggy.HookimplMarker("evoplug")

Factory = Callable[..., Any] | str
Factories = Mapping[str, Factory]
Kind = Literal[
    "problem",
    "representation",
    "mating",
    "operator",
    "acceptance",
    "refiner",
    "survival",
    "scheduler",
    "activation",
    "model",
    "dynamic_model",
    "codec",
]


@hookspec
def evoplug_problems() -> Factories | None:
    """Name things to optimise, each a `Problem`."""


@hookspec
def evoplug_representations() -> Factories | None:
    """Name kinds of genome, each a `Representation`."""


@hookspec
def evoplug_matings() -> Factories | None:
    """Name ways to choose parents, each a `Mating`."""


@hookspec
def evoplug_operators() -> Factories | None:
    """Name ways to vary genomes, each an `Operator`."""


@hookspec
def evoplug_acceptances() -> Factories | None:
    """Name rules that keep or reject a proposal, each an `Acceptance`."""


@hookspec
def evoplug_refiners() -> Factories | None:
    """Name local searches, each a `Refiner`."""


@hookspec
def evoplug_survivals() -> Factories | None:
    """Name ways to form the next population, each a `Survival`."""


@hookspec
def evoplug_schedulers() -> Factories | None:
    """Name ways to set operator rates, each a `Scheduler`."""


@hookspec
def evoplug_activations() -> Factories | None:
    """Name functions of one number that a model's units may apply."""


@hookspec
def evoplug_models() -> Factories | None:
    """Name kinds for ``--model``, each a `Regressor` or a `Density` of `evoplug.models`.

    ``--model acme`` means ``acme.regressor`` or plain ``acme``, and ``acme.density`` to `density`.
    """


@hookspec
def evoplug_dynamic_models() -> Factories | None:
    """Name kinds of model for ``fit --model``, each an `evoplug.models.DynamicModel`."""


@hookspec
def evoplug_codecs() -> Factories | None:
    """Name the types that a model file may hold, each by its `evoplug.saving.Codec`."""
