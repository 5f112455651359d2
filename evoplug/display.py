"""How fitted models look in a notebook."""

from typing import Any, cast

from evoplug.models import Model

__all__ = ["Displayed"]


class Displayed:
    """Shows a fitted model's description and pictures. List it before `BaseEstimator`.

    An unfitted model keeps scikit-learn's display.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> class Line(Displayed, Ridge):
    ...     def describe(self):
    ...         return f"A slope of {self.coef_[0]:.1f}"
    >>> "A slope of 2.0" in Line(alpha=0).fit([[0], [1]], [0, 2])._repr_html_()
    True
    """

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        if not any(name.endswith("_") and not name.startswith("_") for name in vars(self)):
            return dict(super()._repr_mimebundle_(**options))  # type: ignore[misc]
        from evoplug.plots.cell import model_cell  # Matplotlib is slow to import.

        return {"text/plain": repr(self), "text/html": model_cell(cast(Model, self))}

    def _repr_html_(self) -> str | None:
        return self._repr_mimebundle_().get("text/html")
