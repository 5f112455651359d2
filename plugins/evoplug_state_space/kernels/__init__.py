"""Compiled simulation and least squares, and the constants that they are compiled with."""
