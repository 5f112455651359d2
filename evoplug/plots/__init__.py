"""The report's plots. Each draws on `ax`, or on a new pyplot figure, and returns the axes.

A `model` is an estimator or a `Narx`. Names are never read as Matplotlib's mathematics.
"""

from typing import TYPE_CHECKING

from evoplug import lazy

if TYPE_CHECKING:
    from evoplug.plots.errors import plot_correlation as plot_correlation
    from evoplug.plots.errors import plot_horizons as plot_horizons
    from evoplug.plots.errors import plot_parity as plot_parity
    from evoplug.plots.errors import plot_predictions as plot_predictions
    from evoplug.plots.errors import plot_residuals as plot_residuals
    from evoplug.plots.models import plot_front as plot_front
    from evoplug.plots.models import plot_inclusion as plot_inclusion
    from evoplug.plots.models import plot_mixture as plot_mixture
    from evoplug.plots.models import plot_picture as plot_picture
    from evoplug.plots.models import plot_relevance as plot_relevance
    from evoplug.plots.models import plot_sizes as plot_sizes
    from evoplug.plots.models import plot_tree as plot_tree
    from evoplug.plots.search import plot_progress as plot_progress
    from evoplug.plots.search import plot_rates as plot_rates

# A plugin that imports `canvas` for its pictures should not load Matplotlib until it draws.
_PLOTS_IN = {
    "errors": "correlation horizons parity predictions residuals",
    "models": "front inclusion mixture picture relevance sizes tree",
    "search": "progress rates",
}
_MODULE_OF = {
    f"plot_{name}": module for module, names in _PLOTS_IN.items() for name in names.split()
}
__all__ = list(_MODULE_OF)
__getattr__ = lazy.attributes(__name__, _MODULE_OF)
