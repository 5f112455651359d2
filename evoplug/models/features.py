"""What a regressor offers if it reads categories."""

from typing import TYPE_CHECKING, Protocol, runtime_checkable

if TYPE_CHECKING:
    from evoplug.categories import Encoding


@runtime_checkable
class TakesCategories(Protocol):
    """The commands give such a regressor a file's text columns, as pandas categories."""

    @property
    def takes_categories(self) -> bool: ...


@runtime_checkable
class HasEncoding(Protocol):
    @property
    def encoding_(self) -> "Encoding | None":
        """The map from its inputs to the features that it reads, if there is one."""


@runtime_checkable
class HasNamedRelevance(Protocol):
    @property
    def relevance_(self) -> dict[str, float]:
        """Each feature's share by its name, which reports show in place of each input's."""
