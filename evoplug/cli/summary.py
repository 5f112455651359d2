"""Prints a model and how it scored."""

from typing import Any

from evoplug.cli.console import say, say_json, say_table
from evoplug.describing import describe, describe_lags, front_of, is_dynamic, lags_of
from evoplug.jobs.card import About


def say_summary(model: Any, about: About, as_json: bool, with_front: bool = False) -> None:
    description = describe(model)
    front = front_of(model)
    if as_json:
        points = [{"nodes": nodes, "rmse": rmse} for nodes, rmse in front]
        extras = {"description": description, "lags": lags_of(model), "front": points}
        say_json(about.stored() | extras)
        return
    say(f"Model ({about.model}): {about.subject(is_dynamic(model))}")
    if is_dynamic(model):
        say(f"Lags of {describe_lags(model)}")
    say(f"\n{description}")
    if with_front and len(front) > 1:
        say("\nTrees to choose from, with --nodes:\n")
        say_table(["nodes", "training RMSE"], front)
    if about.scores:
        say(f"\n{about.describe_split()}:\n")
        say_table(*about.score_table())
    say(f"\n{about.verdict}")
