"""The report's plots. Each draws on `ax`, or on a new pyplot figure, and returns the axes."""

from evoplug.plots.errors import plot_correlation, plot_parity, plot_predictions, plot_residuals
from evoplug.plots.models import (
    plot_front,
    plot_inclusion,
    plot_mixture,
    plot_relevance,
    plot_sizes,
    plot_tree,
)
from evoplug.plots.search import plot_progress, plot_rates

__all__ = [
    "plot_correlation",
    "plot_front",
    "plot_inclusion",
    "plot_mixture",
    "plot_parity",
    "plot_predictions",
    "plot_progress",
    "plot_rates",
    "plot_relevance",
    "plot_residuals",
    "plot_sizes",
    "plot_tree",
]
