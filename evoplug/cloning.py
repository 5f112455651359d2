"""Lets scikit-learn clone an estimator whose `n_jobs` is an executor."""

import copy
from typing import Any, Self, cast


class SharedExecutorMixin:
    """Makes clones share the executor in `n_jobs`. List it before `BaseEstimator`.

    `sklearn.clone` copies every setting, and an executor's threads and sockets cannot be copied.
    """

    n_jobs: Any

    def __sklearn_clone__(self) -> Self:
        original = self
        if has_executor := hasattr(self.n_jobs, "submit"):
            original = copy.copy(self)  # Other threads may be using `self`.
            original.n_jobs = None
        clone: Self = cast(Any, super(SharedExecutorMixin, original)).__sklearn_clone__()
        if has_executor:
            clone.n_jobs = self.n_jobs
        return clone
