"""Compiled code that interprets expressions."""
