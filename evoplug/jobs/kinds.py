"""The kinds of model that plugins offer to ``--model``."""

from typing import Any, Literal

from evoplug.errors import PluginError, suggest
from evoplug.plugins.registry import registry

Role = Literal["regressor", "density"]


def installed_kinds(role: Role) -> dict[str, str]:
    """The registered name behind each name that ``--model`` takes."""
    return {
        name.removesuffix(f".{role}"): name
        for name in registry.names("model")
        if name.endswith(".density") == (role == "density")
    }


def build(kind: str, role: Role, *, method: str | None, seed: int) -> Any:
    """An unfitted estimator of this kind."""
    known = installed_kinds(role)
    if kind not in known:
        raise PluginError(f"--model {kind!r} is not an installed {role}. {suggest(kind, known)}")
    model = registry.create("model", known[kind])
    settings = model.get_params(deep=False)
    if "random_state" in settings:
        model.set_params(random_state=seed)
    if method is not None:
        if "method" not in settings:
            raise ValueError(f"--model {kind} has no methods to choose from. Leave --method out.")
        model.set_params(method=method)
    return model
