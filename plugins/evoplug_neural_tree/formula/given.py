"""Fits the constants of a formula that the user gives."""

import numpy as np

from evoplug.numerics.arrays import Floats
from evoplug_neural_tree.formula.finishing import rescaled
from evoplug_neural_tree.formula.kernels.codes import ABSOLUTE, GROUP
from evoplug_neural_tree.formula.language.expression import Program, Sum
from evoplug_neural_tree.formula.search.data import FormulaData, typical_sizes

_STARTS = 40


def fitted_as_given(terms: Sum, data: FormulaData) -> Sum:
    """The best fit from the formula's own constants, and from others that suit the inputs."""
    program = Program(terms)
    coefficients = [node for node in program.term_nodes if program.is_constant[node]]
    is_linear = np.zeros(len(program), np.bool_)
    is_linear[program.children(0)] = program.is_constant[program.children(0)]
    natural = _natural_coefficients(program, typical_sizes(data.X))[coefficients]
    rng = np.random.default_rng(0)
    best = data.assess(program).score, terms
    for start in range(_STARTS if coefficients else 1):
        values = program.values.copy()
        if start:
            signs = np.where(rng.random(len(natural)) < 0.2, -1, np.sign(values[coefficients]))
            values[coefficients] = natural * signs * np.exp(rng.normal(0, 1.5, len(natural)))
        trial = Program(program.with_values(values.tolist()))
        trial = data.refitted(trial, ABSOLUTE, is_linear)
        trial = data.refitted(trial, ABSOLUTE, program.is_constant)
        trial = data.refitted(trial, data.assess(trial).noise, program.is_constant)
        if (score := data.assess(trial).score) > best[0]:
            best = score, trial.terms
    return best[1]


def _natural_coefficients(program: Program, x_units: Floats) -> Floats:
    """Those that make each term about 1, or in a bracket as large as a term that is given."""
    values = program.values.copy()
    values[program.term_nodes] = 1.0
    natural = Program(rescaled(program.with_values(values.tolist()), 1 / x_units)).values
    for node in program.sum_nodes[1:]:
        inside = program.children(node)
        exact = [child for child in inside if not program.is_constant[child]]
        if exact and program.links[node][0] == GROUP:
            natural[inside] *= abs(program.values[exact[0]] / natural[exact[0]])
    return natural
