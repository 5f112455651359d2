"""Fits each draft, and lets it challenge its parent."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

import evoplug as ep
from evoplug.errors import require_count, require_positive
from evoplug_neural_tree.auto.branch_selection import log_prior, pruned, with_best_branches
from evoplug_neural_tree.auto.fitting import fit
from evoplug_neural_tree.auto.member import Draft, Member
from evoplug_neural_tree.auto.problem import EvidenceProblem
from evoplug_neural_tree.kernels.branching import node_info_of

_MOST_WEIGHTS = 200  # Beyond those of the line.


@dataclass(frozen=True)
class EvidenceFit:
    """Up to `steps` of Levenberg-Marquardt, then the Metropolis rule on the evidence.

    The rule is applied here because a structure can be judged only once its weights are fitted.
    A draft that loses, or whose free run is unstable, gives way to its parent.
    """

    steps: int = 6
    temperature: float = 1.0
    genome_type: ClassVar[type] = Member

    def __post_init__(self) -> None:
        require_count("steps", self.steps)
        require_positive("temperature", self.temperature)

    def refine(
        self, individuals: Sequence[ep.Individual], problem: EvidenceProblem, seeds: Sequence[int]
    ) -> list[ep.Refined]:
        settled = (
            self._settle(genome, problem, seed) if isinstance(genome, Draft) else (genome, 0)
            for genome, seed in zip((each.genome for each in individuals), seeds, strict=True)
        )
        return [ep.Refined(member, member.score, spent) for member, spent in settled]

    def _settle(self, draft: Draft, problem: EvidenceProblem, seed: int) -> tuple[Member, int]:
        parent = draft.parent
        tree = draft.tree
        spent = 0
        rows = problem.bag_rows(parent.bag)
        hyperparameters = parent.hyperparameters
        if draft.wake or draft.prune:
            trial = fit(tree, rows, hyperparameters, steps=0)
            spent = trial.evaluations
            if draft.wake:
                tree = with_best_branches(trial, problem.n_inputs, draft.wake)
            elif trial.evidence > -math.inf:
                jitter = np.random.default_rng(seed).gumbel(size=len(trial.free))
                tree = pruned(trial, draft.prune, jitter)
        prior = log_prior(tree, node_info_of(tree, problem.n_outputs), problem.n_inputs)
        bar = parent.evidence - prior + self.temperature * math.log((seed + 1) / 2**63)
        found = fit(tree, rows, hyperparameters, self.steps, bar)
        spent += found.evaluations
        fits = len(found.free) <= _MOST_WEIGHTS + problem.n_inputs * problem.n_outputs
        if not (found.evidence > bar and fits and problem.is_stable(found.tree)):
            return parent, spent
        score = parent.score + found.evidence + prior - parent.evidence
        child = problem.member(problem.revised(found, rows), parent.bag, score)
        return child if math.isfinite(child.evidence + score) else parent, spent
