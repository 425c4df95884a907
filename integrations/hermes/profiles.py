"""Gives each of Hermes's profiles its own name, settings and stage. One gateway may serve several."""

import os
import threading
from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path
from urllib.parse import unquote

from .endpoint import Endpoint
from .exporter import Exporter
from .hermes_otel import HermesOtel
from .local_stage import LocalStage
from .spans import Attributes

DEFAULT_SERVICE = "hermes-agent"

_OURS = "FALLBACK_ALERT_"

Environment = Mapping[str, str]


def current_home() -> Path:
    """The folder of the profile that Hermes is working for, in this context."""
    return Path(import_module("hermes_constants").get_hermes_home()).resolve()


class Profile:
    def __init__(self, home: Path, hermes_otel: HermesOtel) -> None:
        self._name = home.name if home.parent.name == "profiles" else None
        self._hermes_otel = hermes_otel
        # The process's environment holds the `.env` of the profile that it was started for, and of no other.
        process_home = Path(import_module("hermes_constants").get_process_hermes_home()).resolve()
        env: Environment = os.environ
        self._own: Environment = env
        if home != process_home:
            self._own = import_module("agent.secret_scope").build_profile_secret_scope(home)
            if any(name.startswith(_OURS) for name in self._own):
                env = {**{name: value for name, value in env.items() if not name.startswith(_OURS)}, **self._own}
            else:
                home = process_home  # Its alerts go where the gateway's own do, and not nowhere.
        self.destination = Endpoint(env) if env.get(f"{_OURS}ENDPOINT", "").strip() else LocalStage(home, env)
        self.exporter = Exporter(self.destination, self.resource)

    def resource(self) -> Attributes:
        """What OpenTelemetry's standard variables say, over hermes-otel's resource."""
        pairs = (pair.partition("=") for pair in self._own.get("OTEL_RESOURCE_ATTRIBUTES", "").split(","))
        stated = {key.strip(): unquote(value.strip()) for key, _, value in pairs if key.strip()}
        theirs = self._hermes_otel.resource()
        usual = f"{theirs.get('service.name', DEFAULT_SERVICE)}{f'-{self._name}' if self._name else ''}"
        service = self._own.get("OTEL_SERVICE_NAME", "").strip() or stated.get("service.name") or usual
        return {**theirs, **stated, "service.name": service, "hermes.profile": self._name}


class Profiles:
    def __init__(self, hermes_otel: HermesOtel) -> None:
        self._hermes_otel = hermes_otel
        self._lock = threading.Lock()
        self._by_home: dict[Path, Profile] = {}
        # Hermes 0.19 loads plugins once for all profiles, and never says that it has unloaded one.
        self._enabled: set[Path] | None = None

    def enable(self, home: Path) -> Callable[[], None]:
        """Notes that Hermes has loaded the plugin for one profile. Returns what to call when it unloads it."""
        enabled = self._enabled = self._enabled or set()
        enabled.add(home)
        return lambda: enabled.discard(home)

    def is_enabled(self, home: Path) -> bool:
        """Hooks fire only where the plugin is enabled, but a wrapped function is every profile's."""
        return self._enabled is None or home in self._enabled

    def current(self) -> Profile:
        return self.at(current_home())

    def at(self, home: Path) -> Profile:
        with self._lock:
            if home not in self._by_home:
                self._by_home[home] = Profile(home, self._hermes_otel)
            return self._by_home[home]

    def flush(self) -> None:
        for profile in list(self._by_home.values()):
            profile.exporter.flush()
