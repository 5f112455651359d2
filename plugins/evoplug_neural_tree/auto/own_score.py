"""Moves a tree's weights uphill on a user's own score, of which only values are known."""

import math
from dataclasses import replace

import numpy as np

import evoplug as ep
from evoplug.numerics.arrays import Floats
from evoplug_neural_tree.auto.fitting import Fit
from evoplug_neural_tree.auto.member import Member
from evoplug_neural_tree.auto.problem import EvidenceProblem
from evoplug_neural_tree.genome.tree import NeuralTree

_ROUNDS = 3
# In standard deviations of the weights:
_PROBE = 0.05
_STEP_LENGTHS = 2.0 ** np.arange(-1, 9)
_DAMPINGS = (0.0, 1.0, 30.0)  # Of the curvature's geometric mean.


def climbed(member: Member, fitted: Fit, problem: EvidenceProblem) -> ep.Refined:
    """The member after a few line searches from its least-squares weights, which `fitted` holds.

    They run where the weights' posterior is a unit ball. Any loss of the residuals curves much as
    the squared error does, so there its gradient points at its optimum.
    """
    size = len(fitted.free)

    def moved(shift: Floats) -> Member:
        tree = member.tree
        weights = tree.weights.copy()
        weights[fitted.free] += np.einsum("ij,j->i", fitted.root, shift)
        loss = float(shift @ shift) / 2  # Of log evidence, by Laplace's approximation.
        tree = NeuralTree(tree.labels, tree.depths, weights)
        return replace(
            member, tree=tree, evidence=member.evidence - loss, score=member.score - loss
        )

    def scores(shifts: Floats) -> Floats:
        values = np.asarray(problem.score(list(map(moved, shifts))), np.float64)
        return np.fmax(values.reshape(len(shifts), -1)[:, 0], -math.inf)

    here = np.zeros(size)
    probes = _PROBE * np.eye(size)
    best, aside = scores(np.array([here, here + 1])).tolist()
    spent = 3
    # A penalty on structure alone leaves the least-squares weights the best ones.
    follows_evidence = math.isclose(best - aside, size / 2, rel_tol=1e-6) or best == aside
    for _ in range(0 if follows_evidence else _ROUNDS):
        with np.errstate(invalid="ignore"):
            gradient = scores(here + probes) - scores(here - probes)
        spent += 2 * size
        if not 0 < np.linalg.norm(gradient) < math.inf:
            break
        trials = here + _steps(gradient, fitted.root)
        values = scores(trials)
        spent += len(trials)
        place = int(values.argmax())
        if values[place] <= best or not problem.is_stable(moved(trials[place]).tree):
            break
        here = trials[place]
        best = values[place]
    child = moved(here)
    return ep.Refined(child, problem.score([child])[0], spent)


def _steps(gradient: Floats, root: Floats) -> Floats:
    """Steps of each length and damping. Damping keeps off ill-determined, curved directions."""
    _, deviations, axes = np.linalg.svd(root)
    variances = (deviations / np.exp(np.log(deviations).mean())) ** 2
    directions = (axes @ gradient / (1 + np.outer(_DAMPINGS, variances))) @ axes
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    return np.asarray(np.multiply.outer(_STEP_LENGTHS, directions).reshape(-1, len(gradient)))
