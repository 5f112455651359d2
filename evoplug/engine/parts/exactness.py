"""What an exact algorithm refuses, and why."""

from typing import NoReturn

from evoplug.engine.parts.slots import Parts
from evoplug.errors import CompositionError, require_between


def is_exact(part: object) -> bool:
    return getattr(part, "exact", False) is True


def tempers(refiner: object) -> bool:
    return bool(getattr(refiner, "tempers", True))


def check_exact(parts: Parts, rungs: int) -> None:
    """Refuse a step unless each of its parts vouches that it leaves the target as it is."""
    if not parts.mating.keeps_siblings:
        refuse(
            f"the mating {parts.mating!r:.80}",
            "keeps one child of a crossover, and may pick parents by fitness or use one twice",
            "Use 'disjoint'",
        )
    if not is_exact(parts.mating):
        refuse(
            f"the mating {parts.mating!r:.80}",
            "may pick parents by fitness, or put one chain in overlapping groups",
            "Use 'disjoint', or give it exact = True if it does neither",
        )
    for name, operator in parts.operators.items():
        if not getattr(operator, "reversible", False):
            refuse(
                f"the operator {name!r}",
                "is not reversible: its proposal ratio is unknown",
                "Remove it, or give it a true log_ratio and reversible = True",
            )
        if (goal := getattr(operator, "target_acceptance", None)) is not None:
            require_between(f"The target_acceptance of {name!r}", goal, 0.01, 0.99)
    if not is_exact(parts.acceptance) or hasattr(parts.acceptance, "at"):
        refuse(
            f"the acceptance {parts.acceptance!r:.80}",
            "is not a fixed rule in detailed balance, with the Hastings term and at temperature 1",
            "Use 'metropolis', with an ep.Ladder for temperatures",
        )
    if parts.refine_first:
        refuse(
            "refine_first=True",
            "moves a child after its proposal ratio is known",
            "Refine after accepting",
        )
    if parts.refiner is not None and not is_exact(parts.refiner):
        refuse(
            f"the refiner {parts.refiner!r:.80}",
            "may optimise, which pulls chains toward the modes",
            "Remove it, or give it exact = True if it preserves each chain's tempered target",
        )
    if rungs > 1 and not tempers(parts.refiner):
        refuse(
            f"the refiner {parts.refiner!r:.80}",
            "holds only for the untempered likelihood",
            "Leave the ladder out",
        )
    if not is_exact(parts.survival):
        refuse(
            f"the survival {parts.survival!r:.80}",
            "may truncate or copy chains by their scores",
            "Use 'in_place'",
        )


def refuse(part: str, fault: str, cure: str) -> NoReturn:
    raise CompositionError(
        f"exact=True refuses {part}, which {fault}, so the chain would not sample the posterior. "
        f"{cure}; or pass exact=False to optimise."
    )
