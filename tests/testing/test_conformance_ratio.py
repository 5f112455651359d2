"""The check on proposal ratios passes true Hastings terms, and catches the usual wrong ones."""

import math
from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np
import pytest

import evoplug as ep
from evoplug.testing import ConformanceError, check_proposal_ratio
from evoplug_vector import Box, Stretch

CUBE = SimpleNamespace(representation=Box(0, 1, size=3))


class Lists:
    """From one to five exponential numbers, each length as likely as any other."""

    def sample(self, rng):
        return rng.exponential(size=rng.integers(1, 6))

    def log_prior(self, genome):
        return -genome.sum() if 1 <= len(genome) <= 5 and genome.min() > 0 else -math.inf

    def encode(self, genome):
        return {"numbers": genome}


LISTS = SimpleNamespace(representation=Lists())


def scale(parents, problem, rng):
    factors = np.exp(0.5 * rng.normal(size=len(parents[0])))
    return ep.Proposal((parents[0] * factors,), np.log(factors).sum())


def birth_or_death(parents, problem, rng):
    (numbers,) = parents
    if rng.random() < 0.6:
        born = rng.exponential()
        return ep.Proposal((np.append(numbers, born),), born + math.log(0.4 / 0.6))
    return ep.Proposal((numbers[:-1],), -numbers[-1] + math.log(0.6 / 0.4))


def share_out(parents, problem, rng):
    """Two children that divide the product of their parents' first numbers anew."""
    first, second = (parent.copy() for parent in parents)
    up, down = np.exp(0.7 * rng.normal(size=2))
    first[0], second[0] = second[0] * up, first[0] * down
    return ep.Proposal((first, second), math.log(up * down))


@dataclass
class Move:
    move: object
    arity: int = 1
    claim: object = float

    def propose(self, parents, problem, rng):
        proposal = self.move(parents, problem, rng)
        return proposal and ep.Proposal(proposal.children, self.claim(proposal.log_ratio))


SOUND = {
    "scale": (Move(scale), LISTS),
    "birth or death": (Move(birth_or_death), LISTS),
    "share out": (Move(share_out, 2), LISTS),
    "stretch": (Move(Stretch().propose, 2), CUBE),
}


@pytest.mark.parametrize("name", SOUND)
def test_a_true_ratio_passes(name):
    assert check_proposal_ratio(*SOUND[name], seed=1) is None


@pytest.mark.parametrize("factor", [0, -1, 2], ids=["missing", "upside down", "doubled"])
@pytest.mark.parametrize("name", SOUND)
def test_a_wrong_ratio_fails(name, factor):
    move, problem = SOUND[name]
    with pytest.raises(ConformanceError, match="does not recover the prior"):
        check_proposal_ratio(replace(move, claim=lambda true: factor * true), problem, chains=700)


def forget_the_odds_of_birth(parents, problem, rng):
    proposal = birth_or_death(parents, problem, rng)
    growth = len(proposal.children[0]) - len(parents[0])
    return ep.Proposal(proposal.children, proposal.log_ratio - growth * math.log(0.4 / 0.6))


def clip(parents, problem, rng):
    return ep.Proposal((np.clip(rng.normal(parents[0], 0.1), 0, 1),))


def go_round(parents, problem, rng):
    return ep.Proposal((np.roll(parents[0], 1),))


def copy_from_partner(parents, problem, rng):
    return ep.Proposal((np.where(rng.random(3) < 0.2, *parents[::-1]),))


@pytest.mark.parametrize(
    ("move", "problem"),
    [
        (Move(forget_the_odds_of_birth), LISTS),
        (Move(clip), CUBE),
        (Move(go_round), CUBE),
        (Move(copy_from_partner, 2), CUBE),
    ],
)
def test_a_subtler_fault_fails(move, problem):
    """The last two leave each parent's own distribution as it was."""
    with pytest.raises(ConformanceError, match="does not recover the prior"):
        check_proposal_ratio(move, problem, chains=1000)


def test_a_move_that_is_never_accepted_proves_nothing():
    with pytest.raises(ConformanceError, match="moved only 0 of 200 chains"):
        check_proposal_ratio(Move(scale, claim=lambda true: -math.inf), LISTS, chains=200)
