"""What the estimators show in a report: their density, and a posterior over sizes."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

import evoplug as ep
from evoplug.errors import require_choice, require_count
from evoplug.models import (
    HasTargetNames,
    Picture,
    PosteriorSummary,
    RenamingMixin,
    input_names,
    supports,
)
from evoplug.models.queries import feature_names
from evoplug.numerics.arrays import Floats, Indices
from evoplug.plots.canvas import BLUE, GREY, ORANGE, add_points, labelled
from evoplug_mixture.genome.mixture import Mixture

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_MOST_COLUMNS = 6  # Each has a picture, and a page has room for about so many.
_MOST_PAIRS = 3
_MOST_OUTLINES = 40  # More would hide the density.
_DRAWS = 4000  # Enough to place the axes' ends and the 99% contour.
_MARGIN = 0.06  # Of the range that is drawn.


class PicturesMixin(RenamingMixin):
    """Follows `HasPictures`, `HasPosterior` and `Renamable`, from `evoplug.models`."""

    mixture_: Mixture
    modal_mixture_: Mixture | None
    component_posterior_: dict[int, float] | None
    diagnostics_: "ep.Diagnostics | None"

    def report_pictures(self, rows: "pd.DataFrame | None" = None) -> Iterator[Picture]:
        """A density's columns and first pairs, or a regressor's target against each input."""
        names = _joint_names(self)
        if names == input_names(self):
            views = [[name] for name in names[:_MOST_COLUMNS]]
            views += [[names[0], name] for name in names[1 : 1 + _MOST_PAIRS]]
        else:
            views = [[name, names[-1]] for name in names[:-1][:_MOST_COLUMNS]]
        for columns in views:
            points = rows[columns] if rows is not None and set(columns) <= set(rows) else None
            caption = "The density is blue" if len(columns) == 1 else "Shades hold 50%, 90% and 99%"
            draw = partial(self.plot_mixture, columns=columns, rows=points)
            yield Picture("mixture", f"{caption}, and components are orange.", draw)

    def posterior_summary(self) -> PosteriorSummary | None:
        if self.component_posterior_ is None or self.diagnostics_ is None:
            return None
        return PosteriorSummary("components", self.component_posterior_, self.diagnostics_)

    def plot_mixture(
        self,
        columns: Sequence[str] | None = None,
        rows: ArrayLike | None = None,
        *,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """The density and components of one or two `columns`, over `rows` of just those columns.

        By default they are the first and the last, which in a regressor is the target.
        """
        names = _joint_names(self)
        columns = list(dict.fromkeys([names[0], names[-1]]) if columns is None else columns)
        require_count("The number of columns", len(columns), most=2)
        for column in columns:
            require_choice("column", column, names)
        places = [names.index(column) for column in columns]
        mixture = self.mixture_.marginal(places)
        # A posterior's mixture pools many draws, whose components are not worth outlining.
        outlined = (self.modal_mixture_ or self.mixture_).marginal(places)
        points = np.asarray([] if rows is None else rows, float).reshape(-1, len(columns))
        points = points[np.isfinite(points).all(axis=1)]
        bulk = np.quantile(mixture.sample(_DRAWS, 0), [0.001, 0.999], axis=0)
        extent = np.vstack([bulk, points])
        margin = _MARGIN * np.ptp(extent, axis=0)
        low = extent.min(axis=0) - margin
        high = extent.max(axis=0) + margin
        ax = labelled(ax, columns[0], [*columns, "density"][1])
        draw = _draw_curve if len(columns) == 1 else _draw_contours
        draw(ax, mixture, outlined, points, low, high)
        return ax


def _joint_names(estimator: object) -> list[str]:
    """The inputs and then any targets, which are the dimensions of `mixture_`."""
    targets = estimator.target_names_ if supports(estimator, HasTargetNames) else []
    return [*feature_names(estimator), *targets]


def _heaviest(mixture: Mixture) -> Indices:
    return np.asarray(np.argsort(-mixture.weights)[:_MOST_OUTLINES])


def _draw_curve(
    ax: "Axes", mixture: Mixture, outlined: Mixture, points: Floats, low: Floats, high: Floats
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
    ax: "Axes", mixture: Mixture, outlined: Mixture, points: Floats, low: Floats, high: Floats
) -> None:
    """The contours enclose 99%, 90% and 50% of the probability."""
    x, y = np.meshgrid(*np.linspace(low, high, 90).T)
    heights = mixture.log_density(np.column_stack([x.ravel(), y.ravel()])).reshape(x.shape)
    levels = np.quantile(mixture.log_density(mixture.sample(_DRAWS, 0)), [0.01, 0.1, 0.5])
    shades = [(BLUE, alpha) for alpha in (0.08, 0.2, 0.38)]
    ax.contourf(x, y, heights, [*levels, max(heights.max(), levels[-1]) + 1], colors=shades)
    angles = np.linspace(0, 2 * np.pi, 40)
    covariances = outlined.as_full().covariances
    for at in _heaviest(outlined):
        outline = np.linalg.cholesky(covariances[at]) @ np.array([np.cos(angles), np.sin(angles)])
        strength = 0.15 + 0.75 * outlined.weights[at] / outlined.weights.max()
        ax.plot(*(outline + outlined.means[at, :, None]), color=ORANGE, lw=0.8, alpha=strength)
    add_points(ax, points[:, 0], points[:, 1], "black")
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
