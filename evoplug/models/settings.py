"""Reads and changes a model's settings, including those of the models inside it."""

from typing import Any

from evoplug.models.protocols import Model, supports


def set_everywhere(model: Model, setting: str, value: Any) -> bool:
    """Give `setting` this value in the model and in those inside it. False if none has it."""
    paths = [path for path in model.get_params() if path.rpartition("__")[2] == setting]
    model.set_params(**dict.fromkeys(paths, value))
    return bool(paths)


def models_inside(model: Model) -> list[Model]:
    """The settings, at any depth, that are models themselves, such as a pipeline's steps."""
    return [value for value in model.get_params().values() if supports(value, Model)]
