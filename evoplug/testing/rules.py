"""Checks on the parts that see no genome: acceptance rules and schedulers."""

import copy
import math
import pickle
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from evoplug.engine.parts.protocols import Acceptance, Outcome, Scheduler
from evoplug.engine.parts.slots import threshold_of
from evoplug.errors import require_count
from evoplug.testing.support import first_state, frozen, hoeffding_limit, repeated, require, resolve

# An invalid child makes delta -inf, an invalid parent inf, and both together NaN.
_DELTAS = (-math.inf, -1e300, -1e4, -1.0, 0.0, 1.0, 1e4, 1e300, math.inf, math.nan)
_LOG_RATIOS = (-math.inf, -1.0, 0.0, 1.0)
_BALANCED_MOVES = ((-0.3, 0.0), (-1.5, 0.0), (0.0, -0.8), (1.0, -1.7), (-1.7, 1.0))
_DRAWS = 10_000


def check_acceptance(rule: Acceptance | str, *, exact: bool = False, seed: int = 0) -> None:
    """`rule` answers any `delta` with a boolean, takes a huge gain, and repeats under a `seed`.

    Infinities and NaN are included, and any `bar` must agree with the rule. With `exact` it must
    also keep detailed balance, as a rule for sampling does.

    Examples
    --------
    >>> check_acceptance("greedy")
    """
    part = resolve("acceptance", rule, "__call__")
    timed = getattr(part, "at", None)
    for generation in (1, 2, 100, 10**6) if timed else (1,):
        current = timed(generation) if timed else part
        state = first_state(part, None)
        bar = threshold_of(current)
        current = partial(current, **state)
        repeated(part, partial(_answers, part, current), seed)
        if bar:
            _require_true_bar(part, current, partial(bar, **state), np.random.default_rng(seed))
        if exact:
            _require_balance(part, current, np.random.default_rng(seed))


def _answers(part: object, rule: Acceptance, rng: np.random.Generator) -> list[bool]:
    answers = []
    for delta, log_ratio in 10 * list(product(_DELTAS, _LOG_RATIOS)):
        case = f"delta={delta} and log_ratio={log_ratio}"
        try:
            answer: Any = rule(delta, log_ratio, rng)
        except (ArithmeticError, ValueError) as error:
            answer = error
        require(
            isinstance(answer, bool | np.bool_),
            part,
            f"must give True or False for {case}, which a run can meet, but gave {answer!r}.",
        )
        require(
            answer or not (delta >= 1e300 and log_ratio == 0),
            part,
            f"rejected {case}. Higher scores are better, so a positive delta is a gain.",
        )
        answers.append(answer)
    return answers


def _require_true_bar(
    part: object, rule: Acceptance, bar: Callable[..., float], rng: np.random.Generator
) -> None:
    for delta, log_ratio in (*_BALANCED_MOVES, (0.3, 0.0)):
        called = sum(rule(delta, log_ratio, rng) for _ in range(_DRAWS)) / _DRAWS
        barred = sum(delta >= bar(log_ratio, rng) for _ in range(_DRAWS)) / _DRAWS
        deviation = math.sqrt(2 / _DRAWS) / 2
        require(
            abs(called - barred) <= deviation * hoeffding_limit(4 * (len(_BALANCED_MOVES) + 1)),
            part,
            f"accepts {called:.0%} of moves with delta={delta} and log_ratio={log_ratio}, but its "
            f"bar lets {barred:.0%} pass. Make them agree, or remove bar.",
        )


def _require_balance(part: object, rule: Acceptance, rng: np.random.Generator) -> None:
    for delta, log_ratio in _BALANCED_MOVES:
        there, back = (
            sum(rule(sign * delta, sign * log_ratio, rng) for _ in range(_DRAWS)) / _DRAWS
            for sign in (1, -1)
        )
        odds = math.exp(delta + log_ratio)
        deviation = math.sqrt((1 + odds**2) / _DRAWS) / 2
        require(
            abs(there - odds * back) <= deviation * hoeffding_limit(4 * len(_BALANCED_MOVES)),
            part,
            f"breaks detailed balance: it accepts {there:.0%} of moves with delta={delta} and "
            f"log_ratio={log_ratio}, and {back:.0%} of their reverses. The ratio of those must "
            f"be exp(delta + log_ratio) = {odds:.2f}.",
        )


def check_scheduler(
    scheduler: Scheduler | str,
    names: Sequence[str] = ("first", "second", "third"),
    *,
    generations: int = 60,
    seed: int = 0,
) -> None:
    """Rates sum to one whatever the outcomes, states are never modified, and seeds repeat.

    `scheduler` gets outcomes for operators with these `names` for `generations`, drawn from `seed`.

    Examples
    --------
    >>> check_scheduler("igel_kreutz")
    """
    require_count("generations", generations)
    part = resolve("scheduler", scheduler, "init", "rates", "update")
    repeated(part, partial(_schedule, part, list(names), generations), seed)


def _schedule(
    scheduler: Any, names: list[str], generations: int, rng: np.random.Generator
) -> list[Any]:
    state = scheduler.init(names)
    record = []
    for generation in range(generations):
        before = pickle.dumps(copy.deepcopy(state))
        rates = [float(rate) for rate in scheduler.rates(state)]
        require(
            len(rates) == len(names) and min(rates) >= 0 and abs(sum(rates) - 1) < 1e-9,
            scheduler,
            f"must give a rate for each of {len(names)} operators, none negative and summing to "
            f"1, but gave {rates} after {generation} generations.",
        )
        plan = _plan(scheduler, state, rates, int(rng.choice([1, 3, 20])), rng)
        # Runs begin with barren spells, and gains of any size follow.
        size = 0.0 if generation // 10 % 2 == 0 else rng.choice([1e-100, 1.0, 1.0, 1e100])
        following = scheduler.update(state, [_outcome(used, size, rng) for used in plan])
        require(
            pickle.dumps(copy.deepcopy(state)) == before,
            scheduler,
            "changed the state that it was given, which earlier generations still hold. "
            "Return a new one.",
        )
        state = following
        record.append(frozen([rates, plan]))
    return record


def _plan(
    scheduler: Any, state: Any, rates: list[float], count: int, rng: np.random.Generator
) -> list[int]:
    if not hasattr(scheduler, "choose"):
        return list(rng.choice(len(rates), count, p=rates).tolist())
    plan = list(scheduler.choose(state, count, rng))
    require(
        len(plan) == count and set(plan) <= set(range(len(rates))),
        scheduler,
        f"must choose {count} positions from 0 to {len(rates) - 1}, but chose {plan}.",
    )
    return plan


def _outcome(operator: int, size: float, rng: np.random.Generator) -> Outcome:
    if rng.random() < 0.3:  # An impossible move costs no evaluation.
        return Outcome(operator, False, 0.0, 0.0, int(rng.integers(2)))
    benefit = float(size * max(rng.normal(), 0.0))
    return Outcome(operator, True, benefit, benefit * int(rng.integers(2)), 1)
