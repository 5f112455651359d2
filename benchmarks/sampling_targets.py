"""The targets of sampling.py, written as a user of evoplug would write them."""

import math
from dataclasses import dataclass

import numpy as np

import evoplug as ep
from evoplug.jit import LOG2_E, exp2, kernel

# Richardson and Green (1997), Table 1, as the R package sBIC quotes it.
_GALAXY = 0, 0, 0.061, 0.128, 0.182, 0.199, 0.160, 0.109, 0.071, 0.040, 0.023, 0.013, 0.006, 0.003
GALAXY_TABLE = dict(enumerate(_GALAXY, 1))

# An unknown number of bell-shaped pulses in noise. A pulse is a height, a place and a width.
LOW, HIGH = np.array([0.8, -1.0, 0.03]), np.array([2.0, 1.0, 0.15])
STEP = np.array([0.3, 0.03, 0.03])  # About the posterior's deviations.
MOST_PULSES = 8
TIMES = np.linspace(-1, 1, 100)
_TRUTH = (1.8, -0.5, 0.1), (1.5, 0.1, 0.08), (1.1, 0.6, 0.06)
RECORD = np.random.default_rng(0).normal(size=len(TIMES)) + sum(
    height * np.exp(-0.5 * ((TIMES - place) / width) ** 2) for height, place, width in _TRUTH
)


@kernel
def pulses_log_likelihood(pulses):
    residuals = RECORD.copy()
    for j in range(len(pulses)):
        height, place, fall = pulses[j, 0], pulses[j, 1], -0.5 * LOG2_E / pulses[j, 2] ** 2
        for i in range(len(TIMES)):
            residuals[i] -= height * exp2(max(fall * (TIMES[i] - place) ** 2, -200.0))
    return -0.5 * np.sum(residuals * residuals)


@kernel
def grouped_log_likelihood(pulses, owners):
    """For Eryn's vectorised call, which has every walker's pulses in one table."""
    found, start = np.empty(owners[-1] + 1), 0
    for stop in range(1, len(owners) + 1):
        if stop == len(owners) or owners[stop] != owners[start]:
            found[owners[start]], start = pulses_log_likelihood(pulses[start:stop]), stop
    return found


class Pulses:
    """Their number is uniform, and so is each one within its bounds."""

    log_volume = float(np.log(HIGH - LOW).sum())

    def sample(self, rng):
        return rng.uniform(LOW, HIGH, (rng.integers(1, MOST_PULSES + 1), 3))

    def log_prior(self, pulses):
        return -math.log(MOST_PULSES) - len(pulses) * self.log_volume


@dataclass(frozen=True)
class BirthOrDeath:
    genome_type, arity, reversible = np.ndarray, 1, True

    def propose(self, parents, problem, rng):
        (pulses,), size = parents, len(parents[0])
        if rng.random() < 0.5:
            at, born = int(rng.random() * (size + 1)), LOW + (HIGH - LOW) * rng.random((1, 3))
            child, log_ratio = np.concatenate([pulses[:at], born, pulses[at:]]), Pulses.log_volume
        else:
            at = int(rng.random() * size)
            child, log_ratio = np.concatenate([pulses[:at], pulses[at + 1 :]]), -Pulses.log_volume
        return ep.Proposal((child,), log_ratio) if 1 <= len(child) <= MOST_PULSES else None


@dataclass(frozen=True)
class Jiggle:
    """A normal step in one pulse."""

    genome_type, arity, reversible, target_acceptance = np.ndarray, 1, True, 0.3

    def propose(self, parents, problem, rng, scale=1.0):
        child = parents[0].copy()
        pulse = child[int(rng.random() * len(child))]
        pulse += scale * STEP * rng.standard_normal(3)
        inside = np.count_nonzero((pulse >= LOW) & (pulse <= HIGH)) == 3
        return ep.Proposal((child,)) if inside else None


@kernel
def _walk(pulses, size, steps, rng):
    """The moves of `Jiggle` and `BirthOrDeath` in turn. Return the size and the log likelihood."""
    current, trial = pulses_log_likelihood(pulses[:size]), pulses.copy()
    for step in range(2 * steps):
        change = step % 2 * (1 if rng.random() < 0.5 else -1)
        at, possible = int(rng.random() * size), 1 <= size + change <= MOST_PULSES
        for c in range(3):
            for j in range(size):
                trial[j, c] = pulses[j, c]
            if change > 0:
                trial[size, c] = LOW[c] + (HIGH[c] - LOW[c]) * rng.random()
            elif change < 0:
                trial[at, c] = trial[size - 1, c]
            else:
                trial[at, c] += STEP[c] * rng.standard_normal()
                possible &= LOW[c] <= trial[at, c] <= HIGH[c]
        offered = pulses_log_likelihood(trial[: size + change]) if possible else -math.inf
        if offered - current > -rng.standard_exponential():
            size, current = size + change, offered
            for j in range(size):
                for c in range(3):
                    pulses[j, c] = trial[j, c]
    return size, current


@dataclass(frozen=True)
class CompiledWalk:
    steps: int = 60
    exact, tempers = True, False

    def refine(self, chains, problem, seeds):
        results = []
        for chain, seed in zip(chains, seeds, strict=True):
            pulses, rng = np.resize(chain.genome, (MOST_PULSES + 1, 3)), np.random.default_rng(seed)
            size, log_likelihood = _walk(pulses, len(chain.genome), self.steps, rng)
            score = log_likelihood + problem.representation.log_prior(pulses[:size])
            results.append(ep.Refined(pulses[:size], score, 2 * self.steps + 1))
        return results


# Three normal modes of unequal weight and width, over 15 deviations apart.
WEIGHTS = np.array([0.6, 0.3, 0.1])
CENTRES = np.array([[-5.0, -5], [5, 5], [5, -5]])
WIDTHS = np.array([0.4, 0.6, 0.5])
BOUND = 10


def _log_terms(x):
    squares = np.square(x[..., None, :] - CENTRES).sum(axis=-1)
    return np.log(WEIGHTS / WIDTHS ** CENTRES.shape[1]) - squares / (2 * WIDTHS**2)


def modes_log_density(x):
    return np.logaddexp.reduce(_log_terms(x), axis=-1)


def in_mode(x):
    return _log_terms(x).argmax(axis=-1)[..., None] == np.arange(len(WEIGHTS))
