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


def build(kind: str, role: Role, seed: int, **given: Any) -> Any:
    """An unfitted estimator of this kind, with those of the `given` settings that are not None."""
    known = installed_kinds(role)
    if kind not in known:
        raise PluginError(f"--model {kind!r} is not an installed {role}. {suggest(kind, known)}")
    model = registry.create("model", known[kind])
    settings = model.get_params(deep=False)
    if "random_state" in settings:
        model.set_params(random_state=seed)
    for name, value in given.items():
        if value is not None:
            if name not in settings:
                option = "--" + name.removeprefix("n_").replace("_", "-")
                raise ValueError(f"--model {kind} has no setting {name!r}. Leave {option} out.")
            model.set_params(**{name: value})
    return model


def end_run(estimator: Any) -> None:
    """Keep the refits that size a `Narx`'s intervals quiet, and off the fit's checkpoint."""
    known = estimator.get_params(deep=False)
    off = {"checkpoint": None, "progress": False}
    estimator.set_params(**{name: value for name, value in off.items() if name in known})
