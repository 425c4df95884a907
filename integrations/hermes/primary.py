"""Finds the route that the user means an agent to be on."""

import sys
import time
from contextvars import ContextVar
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from .patch import Finish

REFUSAL_HOLDS_S = 60.0


class Route(NamedTuple):
    provider: str
    model: str

    def __str__(self) -> str:
        return f"{self.provider}/{self.model}"


class _Refusal(NamedTuple):
    """Hermes could not get a provider's credentials. It then builds the agent on a fallback, in the same context."""

    route: Route
    at: float


class Primaries:
    """An agent's own idea of its primary follows the configuration, `/model`, `--model` and a cron job's pin.

    It is wrong in one case. When the primary has no usable credentials, Hermes builds the agent on a fallback and
    calls that the primary. This class watches for that, and remembers the route that was meant.
    """

    def __init__(self) -> None:
        self._refusal: ContextVar[_Refusal | None] = ContextVar("fallback_alert_refusal", default=None)
        self._stand_ins: WeakKeyDictionary[object, tuple[object, Route]] = WeakKeyDictionary()

    def start_turn(self, agent: Any) -> Route | None:
        """The turn's primary."""
        self._refusal.set(None)  # It says nothing of the subagents that this turn builds.
        runtime = getattr(agent, "_primary_runtime", None)
        built_with, meant = self._stand_ins.get(agent, (None, None))
        # `/model` replaces the agent's record, even when the user picks the very route that stood in.
        if meant and built_with is runtime:
            return meant
        if isinstance(runtime, dict) and runtime.get("model"):
            return Route(runtime.get("provider") or "", runtime["model"])
        return None

    def watch_resolve(
        self, *_: Any, requested: str | None = None, target_model: str | None = None, **__: Any
    ) -> Finish:
        def finish(runtime: Any, error: BaseException | None) -> None:
            refusal = self._live_refusal()
            if error is None:
                if refusal and refusal.route.provider in (requested, runtime.get("provider")):
                    self._refusal.set(None)
            elif refusal is None and any(kind.__name__ == "AuthError" for kind in type(error).__mro__):
                route = _refused_route(getattr(error, "provider", None), requested, target_model)
                self._refusal.set(_Refusal(route, time.monotonic()))

        return finish

    def watch_init(self, agent: Any, *_: Any, provider: str | None = None, model: str = "", **__: Any) -> Finish:
        refusal = self._live_refusal()
        self._refusal.set(None)

        def finish(_result: Any, error: BaseException | None) -> None:
            if error:
                return
            if refusal and any(entry["model"] == model for entry in agent._fallback_chain):
                self._stand_ins[agent] = (agent._primary_runtime, refusal.route)
            elif agent._fallback_activated and model:
                self._stand_ins[agent] = (agent._primary_runtime, Route(provider or "", model))

        return finish

    def _live_refusal(self) -> _Refusal | None:
        refusal = self._refusal.get()
        return refusal if refusal and time.monotonic() - refusal.at < REFUSAL_HOLDS_S else None


def _refused_route(refuser: str | None, requested: str | None, model: str | None) -> Route:
    """What the request for credentials leaves out is the configuration's."""
    section = sys.modules["hermes_cli.config"].load_config().get("model") or {}
    configured = section if isinstance(section, dict) else {"default": section}
    if not model and requested in (None, "auto", configured.get("provider")):
        model = configured.get("default") or configured.get("model")
    provider = refuser or requested or configured.get("provider")
    return Route("" if provider in (None, "auto") else str(provider), model or "unknown")
