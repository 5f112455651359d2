"""The registry that turns names into components."""

import pkgutil
import threading
import warnings
from collections.abc import Mapping
from importlib.metadata import entry_points
from typing import Any, NamedTuple, get_args

import pluggy

from evoplug.errors import PluginError, PluginWarning, require_choice, suggest
from evoplug.plugins import core, hooks
from evoplug.plugins.hooks import Factory, Kind

KINDS: tuple[Kind, ...] = get_args(Kind)


class Offer(NamedTuple):
    """One plugin's claim to a name."""

    plugin: str
    kind: Kind
    name: str
    factory: Factory


class Registry:
    """Named components from installed plugins, which load when a name is first looked up."""

    def __init__(self) -> None:
        self._offers: list[Offer] = []
        self._failures: dict[str, str] = {}
        self._discovered = False
        self._lock = threading.RLock()

    def register(self, plugin: object, name: str) -> None:
        """Add a module or object with `hookimpl` functions, replacing any plugin of that name."""
        offers = _read_offers(plugin, name)
        self._offers = [offer for offer in self._all_offers() if offer.plugin != name] + offers

    def unregister(self, name: str) -> None:
        """Withdraw everything that the plugin called `name` offers."""
        require_choice("plugin", name, {offer.plugin for offer in self._all_offers()})
        self._offers = [offer for offer in self._all_offers() if offer.plugin != name]

    def names(self, kind: Kind) -> list[str]:
        """The registered names of one kind, sorted."""
        require_choice("kind", kind, KINDS)
        return sorted({offer.name for offer in self._all_offers() if offer.kind == kind})

    def offers(self) -> list[Offer]:
        """Every claim to a name, with the plugin that makes it."""
        return list(self._all_offers())

    @property
    def failures(self) -> dict[str, str]:
        """Why each broken plugin was left out, by plugin name."""
        self._all_offers()
        return dict(self._failures)

    def create(self, kind: Kind, name: str, /, **settings: Any) -> Any:
        """Build the component registered as `name`, passing it `settings`."""
        offer = self._find(kind, name)
        source = f"The {kind} {name!r} (plugin {offer.plugin!r})"
        factory = offer.factory
        try:
            build = pkgutil.resolve_name(factory) if isinstance(factory, str) else factory
        except Exception as error:
            raise PluginError(
                f"{source} failed to load: {error!r}. Repair or reinstall that plugin."
            ) from error
        try:
            return build(**settings)
        except TypeError as error:
            raise PluginError(
                f"{source} cannot be built from the settings {settings}: {error}. "
                f"Give its settings as ep.registry.create({kind!r}, {name!r}, setting=value)."
            ) from error

    def _find(self, kind: Kind, name: str) -> Offer:
        claims = [offer for offer in self._all_offers() if (offer.kind, offer.name) == (kind, name)]
        if len(claims) > 1:
            rivals = " and ".join(f"plugin {claim.plugin!r}" for claim in claims)
            raise PluginError(
                f"The {kind} name {name!r} is claimed by {rivals}. Uninstall one, withdraw it "
                f"with ep.registry.unregister(plugin_name), or pass the {kind} as an object."
            )
        if not claims:
            broken = "".join(
                f" It may belong to plugin {plugin!r}, which failed to load: {reason}."
                for plugin, reason in self._failures.items()
            )
            raise PluginError(
                f"No {kind} is named {name!r}. {suggest(name, self.names(kind))}{broken}"
            )
        return claims[0]

    def _all_offers(self) -> list[Offer]:
        with self._lock:
            if not self._discovered:
                self._discovered = True  # First, as a plugin may look up a name while it loads.
                try:
                    self._discover()
                except KeyboardInterrupt:
                    self._discovered = False
                    raise
        return self._offers

    def _discover(self) -> None:
        # pluggy's own loader stops at the first broken plugin and skips a repeated name.
        points = sorted(entry_points(group="evoplug"), key=lambda point: (point.name, point.value))
        names = [point.name for point in points]
        offers = _read_offers(core, "evoplug")
        for point in points:
            name = point.name if names.count(point.name) == 1 else f"{point.name} ({point.value})"
            try:
                offers += _read_offers(point.load(), name)
            except (Exception, SystemExit) as error:
                self._failures[name] = f"{type(error).__name__}: {str(error).rstrip('.')}"
        self._offers += offers
        for name, reason in self._failures.items():
            message = f"The evoplug plugin {name!r} failed to load and is left out: {reason}."
            warnings.warn(message, PluginWarning, stacklevel=2)


def _read_offers(plugin: object, plugin_name: str) -> list[Offer]:
    """Ask one plugin alone, so that each name has a known owner and a fault stays with it."""
    manager = pluggy.PluginManager("evoplug")
    manager.add_hookspecs(hooks)
    manager.register(plugin, plugin_name)
    manager.check_pending()
    if not manager.get_hookcallers(plugin):
        raise PluginError(f"Plugin {plugin_name!r} has no hooks. Mark them with @ep.hookimpl.")
    offers = []
    for kind in KINDS:
        for factories in getattr(manager.hook, f"evoplug_{kind}s")():
            if not isinstance(factories, Mapping) or not all(
                isinstance(name, str) and (isinstance(factory, str) or callable(factory))
                for name, factory in factories.items()
            ):
                raise PluginError(
                    f"evoplug_{kind}s() of plugin {plugin_name!r} must return a dict from names "
                    f"to classes or 'module:Class' strings, but returned {factories!r}."
                )
            offers += [Offer(plugin_name, kind, *entry) for entry in factories.items()]
    return offers


registry = Registry()
