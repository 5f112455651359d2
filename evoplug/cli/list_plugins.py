"""``evoplug plugins``."""

from evoplug.cli import options
from evoplug.cli.console import say, say_json, say_table


def plugins(as_json: options.AsJson = False) -> None:
    """List what the installed plugins offer."""
    from evoplug.plugins.registry import registry

    rows = sorted((offer.plugin, offer.kind, offer.name) for offer in registry.offers())
    header = ("plugin", "kind", "name")
    if as_json:
        offers = [dict(zip(header, row, strict=True)) for row in rows]
        say_json({"offers": offers, "failures": registry.failures})
        return
    say_table(header, rows)
    for plugin, reason in registry.failures.items():
        say(f"\nThe plugin {plugin!r} failed to load: {reason}.")
