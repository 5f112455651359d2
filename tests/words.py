"""A third party's sampler over words of bits, whose posterior is known by enumeration."""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np

import evoplug as ep


@dataclass(frozen=True)
class Words:
    """A length is half as likely as the one before, and its words are equally likely."""

    longest: int = 2

    @property
    def all(self):
        return [w for n in range(1, self.longest + 1) for w in product((0, 1), repeat=n)]

    def sample(self, rng):
        return self.all[rng.choice(len(self.all), p=np.exp(list(map(self.log_prior, self.all))))]

    def log_prior(self, word):
        if not 0 < len(word) <= self.longest:
            return -math.inf
        return -len(word) * math.log(4) - math.log(1 - 0.5**self.longest)

    def encode(self, word):
        return {"bits": np.array(word)}

    def decode(self, arrays):
        return tuple(arrays["bits"].tolist())


class Table:
    """A random likelihood for each word."""

    def __init__(self, longest=2, spread=1.5):
        self.representation = Words(longest)
        words = self.representation.all
        logs = np.random.default_rng(3).normal(0, spread, len(words)).tolist()
        self.likelihoods = dict(zip(words, logs, strict=True))

    def score(self, words):
        return [self.representation.log_prior(w) + self.likelihoods.get(w, 0.0) for w in words]

    def target(self, beta=1.0):
        odds = {w: 0.25 ** len(w) * math.exp(beta * log) for w, log in self.likelihoods.items()}
        return {word: value / sum(odds.values()) for word, value in odds.items()}


@dataclass(frozen=True)
class Resize:
    """Append a bit, drop the last, or flip the first. `hastings=False` lies."""

    hastings: bool = True
    genome_type, arity, reversible = tuple, 1, True

    def propose(self, parents, problem, rng):
        (word,), move = parents, rng.integers(3)
        if move == 2:
            return ep.Proposal((((1 - word[0], *word[1:])),))
        if move == 1:
            return ep.Proposal((word[:-1],), -math.log(2) * self.hastings)
        return ep.Proposal(((*word, int(rng.integers(2))),), math.log(2) * self.hastings)


@dataclass(frozen=True)
class SwapTails:
    """Cut each parent before one of its bits, and trade the tails."""

    hastings: bool = True
    genome_type, arity, reversible = tuple, 2, True

    def propose(self, parents, problem, rng):
        (a, b), (i, j) = parents, [rng.integers(len(word)) for word in parents]
        first, second = a[:i] + b[j:], b[:j] + a[i:]
        ratio = len(a) * len(b) / (len(first) * len(second))
        return ep.Proposal((first, second), math.log(ratio) * self.hastings)


def distance(words, target):
    """Total variation between the frequencies of `words` and `target`."""
    return sum(abs(words.count(word) / len(words) - p) for word, p in target.items()) / 2
