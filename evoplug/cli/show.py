"""``evoplug show``."""

from typing import Annotated

from evoplug.cli import options
from evoplug.cli.console import note
from evoplug.cli.outputs import check_output


def show(
    model_file: options.ModelFile,
    nodes: Annotated[
        int | None, options.text_option("--nodes", "N", "Pick the best tree of up to N nodes.")
    ] = None,
    out: options.ModelOut = None,
    force: options.Force = False,
    as_json: options.AsJson = False,
) -> None:
    """Print a saved model and its scores, or pick one tree from it."""
    from evoplug.cli.summary import say_summary
    from evoplug.jobs.card import load_with_card
    from evoplug.models import HasFront, supports
    from evoplug.saving import save

    check_output(out, [model_file], force)
    model, card = load_with_card(model_file)
    if nodes is not None:
        if not supports(model, HasFront):
            raise ValueError(f"A {card.model} model has no trees to pick from. Leave --nodes out.")
        model = model.pick(nodes)
        card = card.untested()
    if out is not None:
        save(model, out, about=None if card.split is None else card.stored())
        note(f"Saved {out}.")
    say_summary(model, card, as_json, with_front=True)
