"""Conformance checks for a plugin's own tests.

Each is seeded, returns None if the part conforms, and otherwise raises a `ConformanceError`.
"""

from evoplug.testing.equations import check_equations
from evoplug.testing.genomes import check_problem, check_representation
from evoplug.testing.hastings import check_proposal_ratio
from evoplug.testing.models import check_density, check_dynamic_model, check_regressor
from evoplug.testing.rules import check_acceptance, check_scheduler
from evoplug.testing.strategies import check_strategy
from evoplug.testing.support import ConformanceError
from evoplug.testing.variation import check_operator, check_refiner

__all__ = [
    "ConformanceError",
    "check_acceptance",
    "check_density",
    "check_dynamic_model",
    "check_equations",
    "check_operator",
    "check_problem",
    "check_proposal_ratio",
    "check_refiner",
    "check_regressor",
    "check_representation",
    "check_scheduler",
    "check_strategy",
]
