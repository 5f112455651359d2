"""Prints a model and how it scored."""

from typing import TYPE_CHECKING

from evoplug.cli.console import say, say_json, say_table
from evoplug.cli.response import as_fields, say_response
from evoplug.jobs.card import ModelCard
from evoplug.models import DynamicModel, Model, supports
from evoplug.models.queries import describe_lags, description_of, front_of, lags_of

if TYPE_CHECKING:
    from evoplug.control.response import Response


def say_summary(
    model: Model, card: ModelCard, as_json: bool, with_front: bool = False,
    response: "Response | None" = None,
) -> None:  # fmt: skip
    description = description_of(model)
    offered = front_of(model)
    front = list(offered.rmse.items()) if offered else []
    if as_json:
        points = [{"nodes": nodes, "rmse": rmse} for nodes, rmse in front]
        extras = {"description": description, "lags": lags_of(model), "front": points}
        say_json(card.stored() | extras | ({"response": as_fields(response)} if response else {}))
        return
    say(f"Model ({card.model}): {card.subject(supports(model, DynamicModel))}")
    if lags_of(model):
        say(f"Lags of {describe_lags(model)}")
    say(f"\n{description}")
    if with_front and len(front) > 1:
        say("\nSmaller models to choose from, with --nodes:\n")
        say_table(["nodes", "training RMSE"], front)
    if response is not None:
        say_response(response)
    if card.scores:
        say(f"\n{card.describe_split()}:\n")
        say_table(*card.score_table())
    if errors := card.horizon_errors():
        say("\nRMSE against the horizon, on up to 1,000 held-out rows:\n")
        say_table(errors[0]._fields, errors)
    say(f"\n{card.verdict}")
