"""The weighted average of several dynamic models as equations."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from evoplug.equations import (
    Equations,
    EquationsError,
    Expression,
    Value,
    as_expression,
    equations_of,
    total,
    where,
)
from evoplug.identification.weighing import trusted_weights
from evoplug.models import DynamicModel
from evoplug.numerics.arrays import Floats


def averaged(
    models: Mapping[str, DynamicModel], weights: Mapping[str, float], ranges: tuple[Floats, Floats]
) -> Equations:
    """Each model keeps its own state. `ranges` are the outputs' least and greatest in training."""
    first, *others = (_equations_of(kind, model) for kind, model in models.items())
    if not others:
        return first
    parts = [first, *(own.reading(first.inputs, first.inputs, first.measured) for own in others)]
    shares = [weights[kind] for kind in models]

    def average(each: Sequence[Sequence[Value]]) -> list[Expression]:
        by_output = zip(zip(*each, strict=True), *ranges, strict=True)
        return [_average(values, shares, low, high) for values, low, high in by_output]

    outputs = [list(part.outputs.values()) for part in parts]
    predictions = [part.predictions or own for part, own in zip(parts, outputs, strict=True)]
    return replace(
        first,
        outputs=dict(zip(first.outputs, average(outputs), strict=True)),
        predictions=average(predictions) if any(part.predictions for part in parts) else None,
        updates={state: value for part in parts for state, value in part.updates.items()},
        initial={state: value for part in parts for state, value in part.initial.items()},
        history=max(part.history for part in parts),
        hidden=[hidden for part in parts for hidden in part.hidden],
        n_members=sum(part.n_members for part in parts),
    )


def _equations_of(kind: str, model: DynamicModel) -> Equations:
    try:
        return equations_of(model)
    except EquationsError as error:
        other = "arx" if kind == "narx" else "narx"
        raise EquationsError(
            f"The kind {kind!r} is in the way. {error} Pass kinds=[{other!r}] to "
            f"ep.identify, or --model {other} to evoplug fit."
        ) from None


def _average(given: Sequence[Value], shares: list[float], low: float, high: float) -> Expression:
    values = list(map(as_expression, given))
    weights = [weight.named("weight") for weight in trusted_weights(values, shares, low, high)]
    terms = [where(w > 0, w * value, 0.0) for w, value in zip(weights, values, strict=True)]
    return where(total(weights) > 0, total(terms) / total(weights), math.inf).named("average")
