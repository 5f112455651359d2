"""Plots of a fitted model, from the extras that it declares. A `Narx` shows its estimator's."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import ArrayLike

from evoplug.errors import suggest
from evoplug.models import Model, PosteriorSummary, queries
from evoplug.plots.canvas import AS_TEXT, BLUE, ORANGE, label, labelled

MOST_BARS = 15


def plot_picture(model: Model, name: str, *, ax: Axes | None = None, **options: Any) -> Axes:
    """Draws on `ax` the first of the `model`'s own pictures that has this `name`.

    Its `draw` gets the `options`.

    Examples
    --------
    >>> from evoplug.models import Picture
    >>> class Stairs:
    ...     def report_pictures(self, rows=None):
    ...         return [Picture("stairs", "Three levels.", lambda ax: ax.stairs([1, 3, 2]))]
    >>> len(plot_picture(Stairs(), "stairs").patches)
    1
    """
    pictures = queries.pictures_of(model)
    for picture in pictures:
        if picture.name == name:
            if ax is None:
                from matplotlib import pyplot

                ax = pyplot.figure(figsize=picture.size, layout="constrained").add_subplot()
            picture.draw(ax=ax, **options)
            return ax
    names = {picture.name for picture in pictures}
    raise ValueError(f"This model has no picture named {name!r}. {suggest(name, names)}")


def plot_tree(model: Model, *, ax: Axes | None = None) -> Axes:
    """The `model`'s picture named "tree", on `ax`.

    Examples
    --------
    >>> import evoplug as ep
    >>> X = np.random.default_rng(0).normal(size=(40, 2))
    >>> learner = ep.registry.create("model", "neural-tree", find_laws=False, random_state=0)
    >>> model = learner.fit(X, X[:, 0] * X[:, 1])
    >>> plot_tree(model.pick(nodes=12))
    <Axes: ...>
    """
    return plot_picture(model, "tree", ax=ax)


def plot_mixture(
    model: Model,
    columns: Sequence[str] | None = None,
    rows: ArrayLike | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """The `model`'s picture named "mixture", on `ax`: one or two `columns`, over `rows` of those.

    Examples
    --------
    >>> import pandas as pd
    >>> import evoplug as ep
    >>> table = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 2)), columns=["u", "y"])
    >>> density = ep.registry.create("model", "mixture.density", n_components=1)
    >>> plot_mixture(density.fit(table), ["u", "y"], table)
    <Axes: xlabel='u', ylabel='y'>
    """
    return plot_picture(model, "mixture", ax=ax, columns=columns, rows=rows)


def plot_front(model: Model, *, ax: Axes | None = None) -> Axes:
    """Size against training error for all that the `model` can `pick`, on `ax`.

    The formula's is ringed.

    Examples
    --------
    >>> import evoplug as ep
    >>> X = np.random.default_rng(0).normal(size=(40, 2))
    >>> learner = ep.registry.create("model", "neural-tree", find_laws=False, random_state=0)
    >>> model = learner.fit(X, X[:, 0] * X[:, 1])
    >>> plot_front(model)
    <Axes: xlabel='nodes', ylabel='training RMSE'>
    """
    front = queries.front_of(model)
    if front is None or not front.rmse:
        raise ValueError("This model has no front. Pass one that has `pick`, and one target.")
    ax = labelled(ax, "nodes", "training RMSE")
    errors = front.rmse
    ax.step(list(errors), list(errors.values()), "o-", where="post", color=BLUE, markersize=4)
    if front.shown in errors:
        ring: dict[str, Any] = {"color": ORANGE, "fillstyle": "none", "markersize": 11}
        ax.plot(front.shown, errors[front.shown], "o", **ring)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return ax


def plot_relevance(model: Model, *, ax: Axes | None = None) -> Axes:
    """The largest of the `model`'s `feature_importances_`, on `ax`.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeRegressor
    >>> plot_relevance(DecisionTreeRegressor().fit([[0, 5], [1, 5]], [0, 1]))
    <Axes: xlabel='share of relevance'>
    """
    if not (shares := queries.relevance_of(model)):
        raise ValueError("This model has no feature_importances_.")
    return _largest_shares(shares, labelled(ax, "share of relevance", ""))


def plot_inclusion(model: Model, *, ax: Axes | None = None) -> Axes:
    """The inputs that a sampled `model` most probably uses, on `ax`.

    Examples
    --------
    >>> from evoplug.models import PosteriorSummary
    >>> class Sampled:  # Or any estimator that was fitted with method="posterior".
    ...     n_features_in_ = 2
    ...     def posterior_summary(self):
    ...         return PosteriorSummary("terms", {2: 0.9, 3: 0.1}, {}, np.array([1.0, 0.1]))
    >>> plot_inclusion(Sampled())
    <Axes: xlabel='probability of use'>
    """
    if (inclusion := _posterior(model).inclusion) is None:
        raise ValueError("This model's posterior does not say which inputs are used.")
    ax = _largest_shares(queries.by_input(model, inclusion), labelled(ax, "probability of use", ""))
    ax.set_xlim(0, 1)
    return ax


def plot_sizes(model: Model, *, ax: Axes | None = None) -> Axes:
    """The posterior probability of each size of a sampled `model`, on `ax`.

    Examples
    --------
    >>> from evoplug.models import PosteriorSummary
    >>> class Sampled:  # Or any estimator that was fitted with method="posterior".
    ...     n_features_in_ = 2
    ...     def posterior_summary(self):
    ...         return PosteriorSummary("terms", {2: 0.9, 3: 0.1}, {}, np.array([1.0, 0.1]))
    >>> plot_sizes(Sampled())
    <Axes: xlabel='terms', ylabel='probability'>
    """
    summary = _posterior(model)
    ax = labelled(ax, summary.unit, "probability")
    ax.bar(list(summary.sizes), list(summary.sizes.values()), width=0.7, color=BLUE)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return ax


def _posterior(model: Model) -> PosteriorSummary:
    if (summary := queries.posterior_of(model)) is None:
        raise ValueError("This model has no posterior. Fit it with method='posterior'.")
    return summary


def _largest_shares(shares: Mapping[str, float], ax: Axes) -> Axes:
    names = sorted(shares, key=lambda name: -shares[name])[:MOST_BARS]
    ax.barh(range(len(names)), [shares[name] for name in names], height=0.6, color=BLUE)
    ax.set_yticks(range(len(names)), list(map(label, names)), **AS_TEXT)
    ax.set_ylim(max(len(names), 4) - 0.5, -0.5)
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return ax
