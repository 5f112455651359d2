"""Compiled helpers and array conventions that plugins share."""
