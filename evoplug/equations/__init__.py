"""The expressions in which a fitted model describes itself. docs/models.md explains them."""

from evoplug.equations.description import (
    Equations,
    HasEquations,
    HasMemberEquations,
    Hidden,
    Members,
)
from evoplug.equations.estimation import most_probable
from evoplug.equations.expressions import (
    Expression,
    Value,
    apply,
    as_expression,
    substituted,
    symbol,
    weighted_sum,
    where,
)
from evoplug.equations.finding import equations_of
from evoplug.equations.functions import (
    any_of,
    clip,
    is_finite,
    is_flag,
    is_missing,
    maximum,
    mean,
    minimum,
    normal_expectation,
    normal_log_density,
    or_else,
    product,
    ranked_mean,
    scaled,
    softmax,
    total,
    unscaled,
)
from evoplug.equations.lags import Past
from evoplug.equations.tracing import traced
from evoplug.errors import EquationsError

__all__ = [
    "Equations", "EquationsError", "Expression", "HasEquations", "HasMemberEquations", "Hidden",
    "Members", "Past", "Value", "any_of", "apply", "as_expression", "clip", "equations_of",
    "is_finite", "is_flag", "is_missing", "maximum", "mean", "minimum", "most_probable",
    "normal_expectation", "normal_log_density", "or_else", "product", "ranked_mean", "scaled",
    "softmax", "substituted", "symbol", "total", "traced", "unscaled", "weighted_sum", "where",
]  # fmt: skip
