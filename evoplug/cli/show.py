"""``evoplug show``."""

from pathlib import Path
from typing import Annotated

from evoplug.cli import options
from evoplug.cli.console import note
from evoplug.cli.outputs import check_output


def show(
    model_file: options.ModelFile,
    nodes: Annotated[
        int | None, options.text_option("--nodes", "N", "Pick the best formula of up to N nodes.")
    ] = None,
    at: Annotated[
        list[str] | None,
        options.text_option("--at", "INPUT=VALUE", "Examine a dynamic model here. Repeatable."),
    ] = None,
    plot: Annotated[
        Path | None,
        options.text_option("--plot", "IMAGE", "Draw its response and static curve."),
    ] = None,
    out: options.ModelOut = None,
    force: options.Force = False,
    as_json: options.AsJson = False,
) -> None:
    """Print a saved model, or pick a smaller one from it."""
    from evoplug.cli.response import examined, save_plot
    from evoplug.cli.summary import say_summary
    from evoplug.jobs.card import load_with_card
    from evoplug.models import HasFront, supports
    from evoplug.saving import save

    check_output(out, [model_file], force)
    check_output(plot, [model_file], force)
    model, card = load_with_card(model_file)
    if nodes is not None:
        if not supports(model, HasFront):
            raise ValueError(f"A {card.model} model has no trees to pick from. Leave --nodes out.")
        model = model.pick(nodes)
        card = card.untested()
    response = examined(model, card, at or [], is_needed=bool(at or plot))
    if plot is not None and response is not None:
        save_plot(response, plot)
    if out is not None:
        save(model, out, about=None if card.split is None else card.stored())
        note(f"Saved {out}.")
    say_summary(model, card, as_json, with_front=True, response=response)
