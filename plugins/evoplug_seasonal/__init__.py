"""Trends and seasons: a combination of exponential smoothing and its kin."""
