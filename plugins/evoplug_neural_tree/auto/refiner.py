"""Fits each child's weights, so that the acceptance rule can judge its structure."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

import evoplug as ep
from evoplug.errors import require_count
from evoplug_neural_tree.auto.branch_selection import log_prior, pruned, with_best_branches
from evoplug_neural_tree.auto.fitting import fit
from evoplug_neural_tree.auto.member import Draft, Member
from evoplug_neural_tree.auto.own_score import climbed
from evoplug_neural_tree.auto.problem import EvidenceProblem
from evoplug_neural_tree.genome.tree import NeuralTree
from evoplug_neural_tree.kernels.branching import node_info_of

_MOST_WEIGHTS = 200  # Beyond those of the line. A step's cost grows as their square.


@dataclass(frozen=True)
class EvidenceFit:
    """Chooses among a draft's branches, and takes up to `steps` of Levenberg-Marquardt.

    It gives up on a child that cannot reach the acceptance rule's bar, that has too many weights,
    or whose free run is unstable. If the problem has a score of its own, the weights then climb it.
    """

    steps: int = 6
    genome_type: ClassVar[type] = Member
    refine_first: ClassVar[bool] = True

    def __post_init__(self) -> None:
        require_count("steps", self.steps)

    def refine(
        self, individuals: Sequence[ep.Individual], problem: EvidenceProblem, seeds: Sequence[int]
    ) -> list[ep.Refined]:
        pairs = zip(individuals, seeds, strict=True)
        return [self._refined(individual, problem, seed) for individual, seed in pairs]

    def _refined(
        self, individual: ep.Individual, problem: EvidenceProblem, seed: int
    ) -> ep.Refined:
        if not isinstance(individual, ep.Candidate):  # It was fitted before it was accepted.
            return ep.Refined(individual.genome, individual.score, 0)
        draft = individual.genome
        if not isinstance(draft, Draft):  # A copy of a member still holds that member's score.
            draft = Draft(individual.parent.genome, draft.tree)
        parent = draft.parent
        tree, spent = _with_chosen_branches(draft, problem, seed)
        prior = log_prior(tree, node_info_of(tree, problem.n_outputs), problem.n_inputs)
        score_offset = parent.score - parent.evidence + prior  # The score less the fit's evidence.
        least_evidence = -math.inf if problem.has_own_score else individual.bar - score_offset
        rows = problem.bag_rows(parent.bag)
        fitted = fit(tree, rows, parent.hyperparameters, self.steps, least_evidence)
        spent += fitted.evaluations
        is_small = len(fitted.free) <= _MOST_WEIGHTS + problem.n_inputs * problem.n_outputs
        if not (fitted.evidence > least_evidence and is_small and problem.is_stable(fitted.tree)):
            return ep.Refined(None, -math.inf, spent)
        revised = problem.revised(fitted, rows)
        child = problem.member(revised, parent.bag, fitted.evidence + score_offset)
        if not math.isfinite(child.evidence + child.score):
            return ep.Refined(None, -math.inf, spent)
        if not problem.has_own_score:
            return ep.Refined(child, child.score, spent)
        child, score, evaluations = climbed(child, revised, problem)
        return ep.Refined(child, score, spent + evaluations)


def _with_chosen_branches(
    draft: Draft, problem: EvidenceProblem, seed: int
) -> tuple[NeuralTree, int]:
    """The draft's tree once one linearised fit has chosen its branches, and the evaluations."""
    if not (draft.wake or draft.prune):
        return draft.tree, 0
    trial = fit(draft.tree, problem.bag_rows(draft.bag), draft.hyperparameters, steps=0)
    tree = draft.tree
    if draft.wake:
        tree = with_best_branches(trial, problem.n_inputs, draft.wake)
    elif trial.evidence > -math.inf:
        jitter = np.random.default_rng(seed).gumbel(size=len(trial.free))
        tree = pruned(trial, draft.prune, jitter)
    return tree, trial.evaluations
