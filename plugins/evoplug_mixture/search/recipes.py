"""Algorithms for a `MixtureProblem`."""

from collections.abc import Sequence

import evoplug as ep
from evoplug_mixture.search.operators import Condense
from evoplug_mixture.search.refiners import ShrunkEm

OPERATORS = (
    "mixture.crossover",
    "mixture.split",
    "mixture.split_widest",
    "mixture.merge",
    "mixture.merge_cheapest",
    "mixture.merge_split",
    "mixture.insert",
    "mixture.delete",
    "mixture.keep",
)


def mixture_ea(
    operators: Sequence[ep.Operator | str] = OPERATORS,
    scheduler: ep.Scheduler | str = "igel_kreutz",
    refiner: ep.Refiner | str = "mixture.em",
) -> ep.Algorithm:
    """Kreutz, Busse and Sendhoff's (4, 20) strategy with one elitist. They ran 500 generations.

    `operators`, `scheduler` and `refiner` are as for `ep.Step`. No operator here is reversible.
    """
    step = ep.Step(
        mating=ep.Brood(20),
        operators=operators,
        acceptance="always",
        refiner=refiner,
        survival=ep.Comma(elite=1),
        scheduler=scheduler,
    )
    return ep.Algorithm(4, [step])


def merge_path(em_steps: int, size: int = 1) -> ep.Algorithm:
    """One mixture that loses its cheapest components each generation, down to `size`.

    Starting with too many components avoids most of the local optima of EM.
    """
    step = ep.Step(
        mating=ep.Disjoint(),
        operators=[Condense(size=size)],
        refiner=ShrunkEm(em_steps),
        survival=ep.InPlace(),
    )
    return ep.Algorithm(1, [step])
