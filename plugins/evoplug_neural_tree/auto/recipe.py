"""The default learner's algorithm."""

from collections.abc import Sequence

import evoplug as ep

ACTIVATIONS = ("tanh", "ramp", "hinge", "bump")


def evidence_search(size: int = 16, activations: Sequence[str] = ACTIVATIONS) -> ep.Algorithm:
    """Independent chains that share their operator rates, for an `EvidenceProblem`.

    There are `size` chains, whose new units have these `activations`.
    """
    operators = ["grow.inputs", "grow.products", "grow.multiply", "grow.gate"]
    operators += [ep.registry.create("operator", "grow.unit", activation=a) for a in activations]
    operators += ["grow.wrap"] * ("tanh" in activations)
    if limits := tuple(name for name in activations if name in ("tanh", "ramp", "hinge")):
        operators.append(ep.registry.create("operator", "grow.limit", activations=limits))
    step = ep.Step(
        mating=ep.Disjoint(),
        operators=[*operators, "grow.simplify", "grow.prune"],
        refiner="grow.fit",
        acceptance="metropolis",
        survival=ep.InPlace(),
        scheduler="igel_kreutz",
    )
    return ep.Algorithm(size, [step])
