"""Mixtures on the engine: objectives, operators, refiners and recipes."""
