"""Independent runs of an exact algorithm, their draws, and whether those can be trusted."""

from evoplug.sampling.diagnostics import read_diagnostics

__all__ = ["read_diagnostics"]
