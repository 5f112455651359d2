"""Makes a cross-validation's candidates, on workers and with a checkpoint if asked."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any, Self

import numpy as np

import evoplug as ep
from evoplug.atomic import FilePath
from evoplug_mixture.auto.candidates import Candidate, CrossValidation, Descent, Setting
from evoplug_mixture.genome.mixture import Mixture
from evoplug_mixture.model import smoothing


class Descents:
    """Use it in a ``with``. A checkpoint keeps each finished descent, which is most of the work."""

    def __init__(
        self,
        validation: CrossValidation,
        n_jobs: ep.Jobs,
        seed: int,
        checkpoint: FilePath | None,
        settings: Any,
        progress: bool = False,
    ) -> None:
        self.validation = validation
        self._progress = progress
        self.workers = ep.Workers(validation, n_jobs, threads=True)
        self._paths: dict[Descent, list[Mixture]] = {}
        self._journal: ep.Journal | None = None
        self._exits = ExitStack()
        if checkpoint is not None:
            identity = {
                "kind of search": "mixture descents",
                "table of data": ep.fingerprint(validation.table),
                "choice of settings": ep.fingerprint([settings, validation.blocked]),
            }
            self._journal = journal = ep.Journal(checkpoint, identity, self._content)
            journal.use_seed(seed)
            with journal.decoding():
                for descent, path in journal.saved or ():
                    self._paths[Descent(*descent)] = [Mixture(*arrays) for arrays in path]
            if journal.saved is None:
                journal.changed()  # A path that cannot be written should fail before the work.
            self._exits.enter_context(journal)
        self._exits.enter_context(self.workers)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._exits.close()

    def candidates(
        self, most: Mapping[str, int], least: int, every_size: bool = True
    ) -> dict[str, list[Candidate]]:
        """For each covariance type, those from under `most` components to `least`, or the last."""
        validation = self.validation
        descents = [
            Descent(int(fold), covariance, first_size, least, int(validation.rng.integers(2**63)))
            for covariance, first_size in most.items()
            for fold in np.unique(validation.folds)
        ]
        self._say(f"fitting each fold with up to {max(most.values())} components")
        self._finish(descents[::-1])  # Full covariances take longest, so they should start first.
        found = {}
        for covariance in most:
            paths = [self._paths[each] for each in descents if each.covariance == covariance]
            settings = []
            longest = max(paths, key=len)
            for size in map(len, longest) if every_size else [least]:
                mixtures = [min(path, key=lambda m: abs(len(m) - size)) for path in paths]
                choices = smoothing.choices(mixtures[0], validation.n_targets, len(validation.rows))
                settings += [(mixtures, choice) for choice in choices]
            self._say(f"scoring {len(settings)} {covariance} settings on held-out rows")
            found[covariance] = self.validate(settings)
        return found

    def validate(self, settings: Sequence[Setting]) -> list[Candidate]:
        densities = self.workers.map(CrossValidation.held_out_densities, settings)
        return [Candidate(*a, *b) for a, b in zip(settings, densities, strict=True)]

    def _finish(self, descents: list[Descent]) -> None:
        left = [descent for descent in descents if descent not in self._paths]
        wave = self.workers.size if self._journal else len(descents)
        for start in range(0, len(left), wave):
            some = left[start : start + wave]
            paths = self.workers.map(CrossValidation.descend, some)
            self._paths |= zip(some, paths, strict=True)
            if self._journal:
                self._journal.changed()

    def _say(self, line: str) -> None:
        if self._progress:
            print(line, file=sys.stderr, flush=True)

    def _content(self) -> list[Any]:
        return [
            (tuple(descent), [mixture.arrays for mixture in path])
            for descent, path in self._paths.items()
        ]
