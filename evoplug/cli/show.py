"""``evoplug show``."""

from evoplug.cli import options


def show(model_file: options.ModelFile, as_json: options.AsJson = False) -> None:
    """Print a saved model and its scores."""
    from evoplug.cli.summary import say_summary
    from evoplug.jobs.about import load_with_about

    say_summary(*load_with_about(model_file), as_json)
