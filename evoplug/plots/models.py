"""Plots of a fitted model. Each takes an estimator, or a `Narx` around one."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import ArrayLike, NDArray
from scipy import stats

from evoplug.describing import front_of, input_names, joint_names, named_estimators, size_posterior
from evoplug.errors import require_choice, require_count
from evoplug.plots.canvas import AS_TEXT, BLUE, GREY, ORANGE, add_points, label, labelled

MOST_BARS = 15
_MOST_OUTLINES = 40


def plot_tree(model: Any, *, ax: Axes | None = None) -> Axes:
    """The best single tree, with weights in scaled units."""
    estimator = named_estimators(model)[0]
    drawn: Axes = estimator.plot_tree(ax)
    for text in drawn.texts:
        text.set_text(label(text.get_text()))
    return drawn


def plot_front(model: Any, *, ax: Axes | None = None) -> Axes:
    """Size against training error for each tree that `pick` offers. The formula's is ringed."""
    front = dict(front_of(model))
    if not front:
        raise ValueError("This model has no front. Pass a fitted tree model with one target.")
    ax = labelled(ax, "nodes", "training RMSE")
    ax.step(list(front), list(front.values()), "o-", where="post", color=BLUE, markersize=4)
    if (shown := getattr(named_estimators(model)[0], "n_nodes_", None)) in front:
        ax.plot(shown, front[shown], "o", color=ORANGE, fillstyle="none", markersize=11)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return ax


def plot_relevance(model: Any, *, ax: Axes | None = None) -> Axes:
    """The largest of the `feature_importances_`."""
    return _by_input(model, "feature_importances_", labelled(ax, "share of relevance", ""))


def plot_inclusion(model: Any, *, ax: Axes | None = None) -> Axes:
    """The largest of a sampled model's `inclusion_probabilities_`."""
    ax = _by_input(model, "inclusion_probabilities_", labelled(ax, "probability of use", ""))
    ax.set_xlim(0, 1)
    return ax


def plot_sizes(model: Any, *, ax: Axes | None = None) -> Axes:
    """The posterior probability of each number of nodes or components."""
    unit, sizes = size_posterior(model)
    if not sizes:
        raise ValueError("This model has no posterior. Fit it with method='posterior'.")
    ax = labelled(ax, unit, "probability")
    ax.bar(list(sizes), list(sizes.values()), width=0.7, color=BLUE)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return ax


def _by_input(model: Any, attribute: str, ax: Axes) -> Axes:
    estimator = named_estimators(model)[0]
    shares = np.asarray(getattr(estimator, attribute))
    names = input_names(estimator)
    order = np.argsort(-shares, kind="stable")[:MOST_BARS]
    ax.barh(range(len(order)), shares[order], height=0.6, color=BLUE)
    ax.set_yticks(range(len(order)), [label(names[at]) for at in order], **AS_TEXT)
    ax.set_ylim(max(len(order), 4) - 0.5, -0.5)
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return ax


def plot_mixture(
    model: Any,
    columns: Sequence[str] | None = None,
    rows: ArrayLike | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """The density and components of one or two `columns`, over `rows` of just those columns.

    By default they are the first and the last, which in a regressor is the target.
    """
    estimator = named_estimators(model)[0]
    names = joint_names(estimator)
    columns = list(dict.fromkeys([names[0], names[-1]]) if columns is None else columns)
    require_count("The number of columns", len(columns), most=2)
    for column in columns:
        require_choice("column", column, names)
    places = [names.index(column) for column in columns]
    mixture = estimator.mixture_.marginal(places)
    # A posterior's mixture pools many draws, whose components are not worth outlining.
    outlined = (getattr(estimator, "modal_mixture_", None) or estimator.mixture_).marginal(places)
    points = np.asarray([] if rows is None else rows, float).reshape(-1, len(columns))
    points = points[np.isfinite(points).all(axis=1)]
    extent = np.vstack([np.quantile(mixture.sample(4000, 0), [0.001, 0.999], axis=0), points])
    margin = 0.06 * np.ptp(extent, axis=0)
    low = extent.min(axis=0) - margin
    high = extent.max(axis=0) + margin
    ax = labelled(ax, columns[0], [*columns, "density"][1])
    (_draw_curve if len(columns) == 1 else _draw_contours)(ax, mixture, outlined, points, low, high)
    return ax


def _heaviest(mixture: Any) -> NDArray[np.intp]:
    return np.asarray(np.argsort(-mixture.weights)[:_MOST_OUTLINES])


def _draw_curve(
    ax: Axes, mixture: Any, outlined: Any, points: NDArray[Any], low: Any, high: Any
) -> None:
    grid = np.linspace(low[0], high[0], 300)
    if len(points):
        bins = int(np.clip(2 * np.sqrt(len(points)), 8, 60))
        ax.hist(points[:, 0], bins, density=True, color=GREY, alpha=0.35, histtype="stepfilled")
    for at in _heaviest(outlined):
        curve = stats.norm.pdf(grid, outlined.means[at, 0], outlined.variances[at, 0] ** 0.5)
        ax.plot(grid, outlined.weights[at] * curve, color=ORANGE, linewidth=0.7, alpha=0.6)
    ax.plot(grid, np.exp(mixture.log_density(grid[:, None])), color=BLUE, linewidth=1.8)


def _draw_contours(
    ax: Axes, mixture: Any, outlined: Any, points: NDArray[Any], low: Any, high: Any
) -> None:
    """The contours enclose 99%, 90% and 50% of the probability."""
    x, y = np.meshgrid(*np.linspace(low, high, 90).T)
    heights = mixture.log_density(np.column_stack([x.ravel(), y.ravel()])).reshape(x.shape)
    levels = np.quantile(mixture.log_density(mixture.sample(4000, 0)), [0.01, 0.1, 0.5])
    shades = [(BLUE, alpha) for alpha in (0.08, 0.2, 0.38)]
    ax.contourf(x, y, heights, [*levels, max(heights.max(), levels[-1]) + 1], colors=shades)
    angles = np.linspace(0, 2 * np.pi, 40)
    covariances = outlined.as_full().covariances
    for at in _heaviest(outlined):
        outline = np.linalg.cholesky(covariances[at]) @ [np.cos(angles), np.sin(angles)]
        strength = 0.15 + 0.75 * outlined.weights[at] / outlined.weights.max()
        ax.plot(*(outline + outlined.means[at, :, None]), color=ORANGE, lw=0.8, alpha=strength)
    add_points(ax, points[:, 0], points[:, 1], "black")
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
