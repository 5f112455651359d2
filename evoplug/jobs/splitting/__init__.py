"""Chooses the rows on which a fit is tested."""
