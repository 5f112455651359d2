"""Scoring and refining on threads, processes or an executor."""
