"""A fitted model: its filter, ensemble, intervals, description and pictures."""
