"""A model's scikit-learn tags and settings, including those of the models inside it."""

from typing import Any

from sklearn.utils import get_tags

from evoplug.models.protocols import Model, supports


def takes_several_targets(model: Model) -> bool:
    return _has_tags(model) and bool(get_tags(model).target_tags.multi_output)


def takes_missing_inputs(model: Model) -> bool:
    return _has_tags(model) and bool(get_tags(model).input_tags.allow_nan)


def _has_tags(model: Model) -> bool:
    return hasattr(model, "__sklearn_tags__")


def set_everywhere(model: Model, setting: str, value: Any) -> bool:
    """Give `setting` this value in the model and in those inside it. False if none has it."""
    paths = [path for path in model.get_params() if path.rpartition("__")[2] == setting]
    model.set_params(**dict.fromkeys(paths, value))
    return bool(paths)


def models_inside(model: Model) -> list[Model]:
    """The settings, at any depth, that are models themselves, such as a pipeline's steps."""
    return [value for value in model.get_params().values() if supports(value, Model)]
