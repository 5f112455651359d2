"""Compiled evaluation, fitting and score tests of formulas."""
