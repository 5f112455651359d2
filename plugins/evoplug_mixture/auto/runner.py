"""Makes a cross-validation's candidates, on workers and with a checkpoint if asked."""

import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, Self

import numpy as np

import evoplug as ep
from evoplug_mixture.auto.candidates import Candidate, CrossValidation, PathSpec, Setting
from evoplug_mixture.genome.mixture import Mixture
from evoplug_mixture.model import smoothing
from evoplug_mixture.model.fitting import FitRequest


class PathRunner:
    """Use it in a ``with``. A checkpoint keeps each finished path, which is most of the work."""

    def __init__(self, request: FitRequest, covariances: list[str]) -> None:
        self.validation = CrossValidation(request.table, request.blocked, request.rng)
        self._progress = request.progress
        self.workers = ep.Workers(self.validation, request.n_jobs, threads=True)
        self.paths: dict[PathSpec, list[Mixture]] = {}
        self._journal: ep.Journal | None = None
        self._exits = ExitStack()
        if request.checkpoint is not None:
            self._journal = journal = open_journal(request, covariances, self._content)
            with journal.decoding():
                for spec, path in journal.saved or ():
                    self.paths[PathSpec(*spec)] = [Mixture(*arrays) for arrays in path]
            if journal.saved is None:
                journal.changed()  # A file that cannot be written should fail before the work.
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
        specs = [
            PathSpec(int(fold), covariance, first_size, least, int(validation.rng.integers(2**63)))
            for covariance, first_size in most.items()
            for fold in np.unique(validation.folds)
        ]
        self._say(f"fitting each fold with up to {max(most.values())} components")
        self._finish(specs[::-1])  # Full covariances take longest, so they should start first.
        candidates = {}
        for covariance in most:
            paths = [self.paths[spec] for spec in specs if spec.covariance == covariance]
            settings = []
            longest = max(paths, key=len)
            for size in map(len, longest) if every_size else [least]:
                mixtures = [min(path, key=lambda m: abs(len(m) - size)) for path in paths]
                choices = smoothing.choices(mixtures[0], validation.n_targets, len(validation.rows))
                settings += [(mixtures, choice) for choice in choices]
            self._say(f"scoring {len(settings)} {covariance} settings on held-out rows")
            candidates[covariance] = self.validate(settings)
        return candidates

    def fits(self, folds: list[int], covariance: str, size: int) -> list[Mixture]:
        """Mixtures of `size` components from fresh starts, each fitted without one of `folds`."""
        rng = self.validation.rng
        specs = [PathSpec(fold, covariance, size, size, int(rng.integers(2**63))) for fold in folds]
        self._say(f"fitting {len(specs)} mixtures of {size} components to average")
        self._finish(specs)
        return [self.paths[spec][-1] for spec in specs]

    def validate(self, settings: Sequence[Setting]) -> list[Candidate]:
        densities = self.workers.map(CrossValidation.held_out_densities, settings)
        return [Candidate(*a, *b) for a, b in zip(settings, densities, strict=True)]

    def _finish(self, specs: list[PathSpec]) -> None:
        left = [spec for spec in specs if spec not in self.paths]
        wave = self.workers.size if self._journal else len(specs)
        for start in range(0, len(left), wave):
            some = left[start : start + wave]
            finished: dict[PathSpec, list[Mixture]] = {}
            try:
                paths = self.workers.map(partial(_fit_and_record, finished), some)
                finished |= zip(some, paths, strict=True)
            finally:
                self.paths |= finished
            if self._journal:
                self._journal.changed()

    def _say(self, line: str) -> None:
        if self._progress:
            print(line, file=sys.stderr, flush=True)

    def _content(self) -> list[Any]:
        return [
            (tuple(spec), [mixture.arrays for mixture in path]) for spec, path in self.paths.items()
        ]


def open_journal(
    request: FitRequest, covariances: list[str], content: Callable[[], list[Any]]
) -> ep.Journal:
    """The request's checkpoint, which is refused if another fit wrote it."""
    assert request.checkpoint is not None
    settings = covariances, request.n_components, request.max_components
    identity = {
        "kind of search": "mixture descents",
        "table of data": ep.fingerprint(request.table),
        "choice of settings": ep.fingerprint([settings, request.blocked]),
    }
    journal = ep.Journal(request.checkpoint, identity, content)
    journal.use_seed(request.seed)
    return journal


def _fit_and_record(
    finished: dict[PathSpec, list[Mixture]], validation: CrossValidation, spec: PathSpec
) -> list[Mixture]:
    """In this process, `finished` keeps the path even if Ctrl-C ends the rest of its batch."""
    finished[spec] = path = validation.fit_path(spec)
    return path
