"""Fits a draft's constants and exponents, and drops the terms that turn out idle."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

import evoplug as ep
from evoplug.errors import require_count
from evoplug.numerics.arrays import Bools, Floats
from evoplug_neural_tree.formula.kernels.codes import ABS, GROUP, NOISE_KINDS
from evoplug_neural_tree.formula.language.expression import Program, Sum, exponent_cost, loosened
from evoplug_neural_tree.formula.search.data import EXACT, Fitted, FormulaData
from evoplug_neural_tree.formula.search.problem import Formula, FormulaProblem

_OVERHEAD = 100  # A try's work outside its fits, in passes over a block.
_TOLERANCE = 0.3  # Of the log likelihood.
_POLISHING_STEPS = 4
_SHARE_WITH_OTHER_NOISE = 0.15  # Another scale of error leads to other formulas.
_SHARE_LOOSENED = 0.3  # Of drafts, whose exact coefficients are fitted too.
_SHARE_WITH_SET_EXPONENTS = 0.2
_FEWEST_ROWS_COUNTED = 3.0
_IDLE = 3.0  # A term is idle if its coefficient's square is below this many variances.
_MOST_PRUNINGS = 6
_ROUNDING_STAGES = (0.04, 0.12, 0.25, 0.5)  # How far an exponent may move to a whole number.
_REACH_OF_A_HALF = 0.4  # As a share of that.


@dataclass(frozen=True)
class FormulaFit:
    """Takes up to `steps` of Levenberg-Marquardt with free exponents, then rounds them in stages.

    It works on one block of rows, and goes on to all of them if the child has promise.
    """

    steps: int = 16
    genome_type: ClassVar[type] = Formula
    refine_first: ClassVar[bool] = True

    def __post_init__(self) -> None:
        require_count("steps", self.steps, least=2)

    def refine(
        self, individuals: Sequence[ep.Individual], problem: FormulaProblem, seeds: Sequence[int]
    ) -> list[ep.Refined]:
        pairs = zip(individuals, seeds, strict=True)
        return [self._refined(one, problem, np.random.default_rng(seed)) for one, seed in pairs]

    def _refined(
        self, individual: ep.Individual, problem: FormulaProblem, rng: np.random.Generator
    ) -> ep.Refined:
        data = problem.data
        draft: Formula = individual.genome
        is_candidate = isinstance(individual, ep.Candidate)
        parent: Formula = (
            individual.parent.genome if isinstance(individual, ep.Candidate) else draft
        )
        if rng.random() < _SHARE_LOOSENED:
            draft = replace(draft, terms=loosened(draft.terms))
        noise = draft.noise
        if rng.random() < _SHARE_WITH_OTHER_NOISE:
            noise = int(rng.random() * len(NOISE_KINDS))
        first = int(rng.random() * len(data.blocks))
        blocks = data.blocks if draft.needs_all_rows else data.blocks[first : first + 1]
        to_beat = data.fit(parent.program, noise, 0, _TOLERANCE, blocks=blocks).squares
        has_grown = len(draft.program.term_nodes) > len(parent.program.term_nodes)
        bar = to_beat * math.exp(-_IDLE / blocks[:, 0].size) if has_grown else math.inf
        fitted = self._with_exponents(draft, problem, blocks, noise, bar, rng)
        spent = _OVERHEAD + fitted.passes
        terms: Sum = ()
        if fitted.squares < bar:
            terms = draft.program.with_values(fitted.values.tolist())
            if problem.dimensions:
                terms = problem.dimensions.repaired(terms, rng)
            terms, squares, passes = pruned(terms, problem, blocks, noise)
            spent += passes
        child = Formula(terms, noise)
        if (
            terms
            and len(blocks) < len(data.blocks)
            and (squares < to_beat or child.size < parent.size)
        ):
            polished = data.fit(child.program, noise, _POLISHING_STEPS, _TOLERANCE)
            spent += polished.passes
            child = Formula(child.program.with_values(polished.values.tolist()), noise)
        if problem.log_prior(child) == 0:
            assessment = data.assess(child.program)
            child = Formula(child.terms, assessment.noise)
            score = problem.score([child])[0] if problem.has_own_score else assessment.score
            if assessment.score > -math.inf:
                return ep.Refined(child, score, spent + 2 * len(data.blocks))
        if is_candidate:
            return ep.Refined(None, -math.inf, spent)
        return ep.Refined(individual.genome, individual.score, spent)

    def _with_exponents(
        self, draft: Formula, problem: FormulaProblem, blocks: Floats, noise: int, bar: float,
        rng: np.random.Generator,
    ) -> Fitted:  # fmt: skip
        data = problem.data
        program = draft.program
        is_free = data.adjustable(program, blocks)
        kind = rng.random()
        if kind < _SHARE_WITH_SET_EXPONENTS:
            is_free = program.is_constant | (is_free & (program.values == 0))
        elif kind < 0.6:  # A bracket's exponent trades off against all that is in it.
            is_free[program.sum_nodes] = program.is_constant[program.sum_nodes]
        # The fewer rows count, the more an exponent must gain to stay unrounded.
        n_rows = len(blocks) * blocks.shape[2]
        rows_counted = _FEWEST_ROWS_COUNTED * (n_rows / _FEWEST_ROWS_COUNTED) ** rng.random()
        best = math.inf, Fitted(program.values, program.values, math.inf, 0)
        passes = 0
        for fitted in _stages(program, is_free, data, blocks, noise, self.steps, bar):
            passes += fitted.passes
            exponents = filter(None, fitted.values[program.factor_nodes].tolist())
            cost = sum([data.input_cost + exponent_cost(exponent) for exponent in exponents])
            cost += 0.5 * rows_counted * math.log(max(fitted.squares, EXACT**2))
            if cost < best[0]:
                best = cost, fitted
        return best[1]._replace(passes=passes)


def _stages(
    program: Program, is_free: Bools, data: FormulaData, blocks: Floats, noise: int, steps: int,
    bar: float,
) -> Iterator[Fitted]:  # fmt: skip
    """Fits of the coefficients, then of the free exponents too, then with those rounded in stages.

    There is no rounding if the error with free exponents is above `bar`.
    """
    loose = [node for node in program.factor_nodes if is_free[node]]
    moving = is_free.copy()
    moving[loose] = False
    yield (fitted := data.fit(program, noise, steps // 2, _TOLERANCE, moving, blocks))
    if not (loose and fitted.squares < math.inf):
        return
    yield (fitted := data.fit(program, noise, steps, _TOLERANCE, is_free, blocks, fitted.values))
    if fitted.squares > bar:
        return
    moving = is_free.copy()
    for reach in _ROUNDING_STAGES:
        if not fitted.squares < math.inf:
            return
        start = fitted.values.copy()
        count = len(loose)
        for node in tuple(loose):
            if (simple := _rounded(start.item(node), reach)) is not None:
                start[node] = simple
                moving[node] = False
                loose.remove(node)
        if len(loose) < count:
            yield (
                fitted := data.fit(program, noise, steps // 2, _TOLERANCE, moving, blocks, start)
            )


def _rounded(exponent: float, reach: float) -> float | None:
    """The half or the whole number that is within reach, if there is one."""
    if not math.isfinite(exponent):
        return None
    half = math.floor(exponent) + 0.5
    if abs(exponent - half) <= _REACH_OF_A_HALF * min(reach, 0.4):
        return half
    whole = round(exponent)
    return whole if abs(exponent - whole) <= reach else None


def pruned(
    terms: Sum, problem: FormulaProblem, blocks: Floats, noise: int
) -> tuple[Sum, float, int]:
    """In standard form and without idle terms; with its squared error, and the passes spent."""
    data = problem.data
    n_rows = len(blocks) * blocks.shape[2]
    rounding = (EXACT * data.spreads[noise]) ** 2
    passes = 0
    best: tuple[Sum, float] = (), math.inf
    for _ in range(_MOST_PRUNINGS):
        program = Program(problem.tidied(terms))
        if len(program) == 1 or not np.isfinite(program.values).all():
            break
        fitted = data.fit(program, noise, 6, _TOLERANCE, _identifiable(program), blocks)
        passes += fitted.passes
        variance = max(fitted.squares / n_rows, rounding)
        if not fitted.squares < best[1] + 4 * _IDLE * max(best[1] / n_rows, rounding):
            break
        values = fitted.values.tolist()
        best = program.with_values(values), fitted.squares
        variances = fitted.variances.tolist()
        tests = [
            (values[node] * values[node] / variances[node] / variance, node)
            for node in program.term_nodes
            if variances[node] > 0
        ]
        if len(tests) < 2 or not min(tests)[0] < _IDLE:
            break
        values[min(tests)[1]] = 0.0
        terms = program.with_values(values)
    return *best, passes


def _identifiable(program: Program) -> Bools:
    """The constants, less each bracket's largest coefficient, which one outside can replace."""
    is_free = program.is_constant.copy()
    for node in program.sum_nodes[1:]:
        if program.links[node][0] in (GROUP, ABS):
            inside = program.children(node)
            if is_free[inside].all():
                is_free[max(inside, key=lambda n: abs(program.parts[n].coefficient))] = False
    return is_free
