"""The kinds of model that plugins offer to ``--model``, built from the commands' options.

An option sets the model's setting of the same name, and is refused if the model has none: `method`,
`checkpoint`, `max_time`, `max_evaluations` and `horizon`. Besides those:

- ``--jobs``, ``--lags`` and ``--input-lags`` set `n_jobs`, `y_lags` and `u_lags`.
- ``--algorithm`` sets `algorithm`, as a dict for `Algorithm.replace`. The file's keys are at the
  top, or under ``[algorithm]``. Whatever it leaves out stays as it is.
- ``--seed`` sets `random_state`, and `progress` is set to true, if the model has them.
- A dynamic model's `estimator`, if it is None, becomes the default regressor. That then takes the
  options other than lags and horizon.

A regressor is registered as `acme` or `acme.regressor`. `X` is a DataFrame, or an array if there
are lags. Two of scikit-learn's tags are read: `allow_nan` keeps rows with missing inputs, and
`multi_output` lets `Narx` fit all outputs with one regressor.

`evoplug.jobs.kinds.installed_kinds` lists the names that ``--model`` takes.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from evoplug.errors import PluginError, suggest
from evoplug.jobs import DEFAULT_REGRESSOR
from evoplug.jobs.lagging import check_horizon
from evoplug.models import Density, DynamicModel, Model, Regressor
from evoplug.plugins.registry import registry

Role = Literal["regressor", "density", "dynamic model"]
Settings = Mapping[str, Any]

DEFAULT_DYNAMIC = "narx"
_OPTIONS = {"n_jobs": "--jobs", "y_lags": "--lags", "u_lags": "--input-lags"}


def installed_kinds(role: Role) -> dict[str, str]:
    """The registered name behind each name that ``--model`` takes."""
    if role == "dynamic model":
        return {name: name for name in registry.names("dynamic_model")}
    return {
        name.removesuffix(f".{role}"): name
        for name in registry.names("model")
        if name.endswith(".density") == (role == "density")
    }


def is_dynamic_kind(kind: str) -> bool:
    """Whether ``fit --model`` names a dynamic model, and not a regressor."""
    regressors = installed_kinds("regressor")
    dynamic = installed_kinds("dynamic model")
    if kind not in regressors | dynamic:
        raise PluginError(
            f"--model {kind!r} is not an installed regressor or dynamic model. "
            f"{suggest(kind, regressors | dynamic)}"
        )
    if kind in regressors and kind in dynamic:
        raise PluginError(
            f"--model {kind!r} names both a regressor and a dynamic model. Uninstall one of the "
            f"plugins that `evoplug plugins` lists for it."
        )
    return kind in dynamic


def search_settings(algorithm_file: Path | None, **others: Any) -> Settings:
    """The settings that the options state. An option that is None was not given."""
    settings = {name: value for name, value in others.items() if value is not None}
    if algorithm_file is not None:
        from evoplug.experiments import load_algorithm  # It imports the engine.

        settings["algorithm"] = load_algorithm(algorithm_file)
    return settings


def build_regressor(kind: str, seed: int, settings: Settings) -> Regressor:
    model: Regressor = _create(kind, "regressor")
    _configure(model, kind, seed, settings)
    return model


def build_density(kind: str, seed: int, settings: Settings) -> Density:
    model: Density = _create(kind, "density")
    _configure(model, kind, seed, settings)
    return model


def build_dynamic(kind: str, seed: int, settings: Settings, lags: Settings) -> DynamicModel:
    """A dynamic kind, or a regressor's kind inside the default dynamic model.

    A dynamic model whose setting `estimator` is None gets a regressor, which takes the `settings`.
    """
    is_dynamic = is_dynamic_kind(kind)
    model: DynamicModel = _create(kind if is_dynamic else DEFAULT_DYNAMIC, "dynamic model")
    known = model.get_params(deep=False)
    implied = {}
    if "estimator" in known and known["estimator"] is None:
        regressor = build_regressor(DEFAULT_REGRESSOR if is_dynamic else kind, seed, settings)
        check_horizon(regressor, lags.get("horizon", 1))
        settings = {"estimator": regressor}
        implied = {"y_lags": "auto", "u_lags": "auto"}
    if "y_lags" in lags:
        implied["u_lags"] = lags["y_lags"]
    implied = {name: value for name, value in implied.items() if name in known}
    _configure(model, kind, seed, {**implied, **settings, **lags})
    return model


def _create(kind: str, role: Role) -> Any:
    known = installed_kinds(role)
    if kind not in known:
        raise PluginError(f"--model {kind!r} is not an installed {role}. {suggest(kind, known)}")
    return registry.create("dynamic_model" if role == "dynamic model" else "model", known[kind])


def _configure(model: Model, kind: str, seed: int, settings: Settings) -> None:
    known = model.get_params(deep=False)
    if "random_state" in known:
        model.set_params(random_state=seed)
    for name, value in settings.items():
        if name not in known:
            option = _OPTIONS.get(name, "--" + name.replace("_", "-"))
            raise ValueError(f"--model {kind} has no setting {name!r}. Leave {option} out.")
        model.set_params(**{name: value})
