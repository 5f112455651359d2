"""The search for a structure: its data, first models, score, operators and recipe."""
