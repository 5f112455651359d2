"""Compiled code, which takes plain arrays."""
