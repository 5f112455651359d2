"""Prints a model and how it scored."""

from typing import Any

from evoplug.cli.console import say, say_json, say_table
from evoplug.jobs.about import About

_HEADINGS = {"rmse": "RMSE", "mae": "MAE", "r2": "R2", "log_density": "log density"}


def say_summary(model: Any, about: About, as_json: bool) -> None:
    description = model.describe() if hasattr(model, "describe") else _describe_plainly(model)
    if as_json:
        say_json(about.stored() | {"description": description})
        return
    subject = f"{about.target} from" if about.target else "the density of"
    say(f"Model ({about.model}): {subject} {', '.join(about.inputs)}\n\n{description}")
    if about.scores:
        which = "the last" if about.split == "last" else "a random"
        say(f"\nTrained on {about.train_rows:,} rows, and tested on {which} {about.test_rows:,}:\n")
        keys = list(dict.fromkeys(key for score in about.scores for key in score))
        rows = [[score.get(key) for key in keys] for score in about.scores]
        say_table([_HEADINGS.get(key, key.replace("_", " ")) for key in keys], rows)
    say(f"\n{about.verdict}")


def _describe_plainly(model: Any) -> str:
    if hasattr(model, "coef_") and hasattr(model, "intercept_"):
        return f"{model!r}\ncoefficients {model.coef_}, intercept {model.intercept_}"
    return repr(model)
