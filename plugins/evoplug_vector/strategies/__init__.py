"""Optimisers that make whole generations from a state of their own. See `ep.Strategy`."""
