"""Exact sampling of trees: the model, its moves, and what a fit makes of the draws."""
