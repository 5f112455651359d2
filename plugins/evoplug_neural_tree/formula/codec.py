"""What a model file holds of one target's formulas. `codecs.RegressorCodec` lists the fields."""

from typing import Any

import numpy as np

import evoplug as ep
from evoplug.saving import Fields
from evoplug_neural_tree.formula.kernels.codes import GROUP, NOISE_KINDS
from evoplug_neural_tree.formula.language.expression import FUNCTIONS, function_names, terms_from
from evoplug_neural_tree.formula.model import FittedFormula, FormulaFront

_MOST_NODES = 5000


def encode_front(formulas: FormulaFront) -> dict[str, Any]:
    return {
        "front": list(map(_encode_formula, formulas.front)),
        "best": formulas.best,
        "relevance": formulas.relevance,
        "given": list(map(_encode_formula, formulas.given)),
    }


def decode_front(fields: Fields, n_inputs: int) -> FormulaFront:
    front, given = (
        tuple(_decode_formula(Fields(entry), n_inputs) for entry in fields.list(name, dict))
        for name in ("front", "given")
    )
    best = fields.get("best", int)
    if not 0 <= best < len(front):
        raise ValueError("a front has no best formula")
    return FormulaFront(front, best, fields.array("relevance", float, n_inputs), given)


def _encode_formula(formula: FittedFormula) -> dict[str, Any]:
    names = function_names()
    used = {names[code] for code, _ in formula.program.links if code < GROUP}
    numbers: tuple[str, ...] = ("noise", "floor", "deviation", "spare", "root", "rmse", "score")
    numbers += ("outlier_share", "outlier_deviation")
    fields = {name: getattr(formula, name) for name in numbers}
    return formula.program.arrays() | fields | {"activations": sorted(used - set(FUNCTIONS))}


def _decode_formula(fields: Fields, n_inputs: int) -> FittedFormula:
    for name in fields.list("activations", str):
        if name not in ep.registry.names("activation"):
            raise ep.PluginError(
                f"A formula uses the function {name!r:.80}, whose plugin is not installed. "
                f"Install it."
            )
    nodes = fields.array("nodes", np.int32, None, 2)
    if len(nodes) > _MOST_NODES:
        raise ValueError("a formula is larger than any that a fit makes")
    values = fields.array("values", float, len(nodes))
    formula = FittedFormula(
        terms_from(nodes, values, fields.array("is_exact", np.bool_, len(nodes)), n_inputs),
        fields.get("noise", int),
        fields.get("floor", float),
        fields.get("deviation", float),
        fields.get("spare", int),
        fields.array("root", float, None, None),
        fields.get("rmse", float),
        fields.get("score", float),
        fields.get("outlier_share", float),
        fields.get("outlier_deviation", float),
    )
    is_sized = formula.root.shape == (formula.program.is_constant.sum(),) * 2
    has_noise = formula.noise in NOISE_KINDS and formula.floor > 0 and formula.deviation > 0
    share = formula.outlier_share
    has_noise &= share == 0 or (
        0 < share < 1 and formula.deviation <= formula.outlier_deviation < np.inf
    )
    if not (is_sized and has_noise and formula.spare > 0):
        raise ValueError("a formula has no noise, or no covariance for its constants")
    return formula
