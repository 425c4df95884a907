"""Finds the route that the user means an agent to be on."""

import os
import time
from contextvars import ContextVar
from dataclasses import dataclass
from importlib import import_module
from typing import Any
from weakref import WeakKeyDictionary

from .patch import Finish
from .profiles import current_home
from .starts import Refusal, current_start

REFUSAL_HOLDS_S = 60.0

_REASONS = {
    "codex_rate_limited": "rate_limit",
    "insufficient_credits": "billing",
    "no_usable_credits": "billing",
    "subscription_expired": "billing",
    "subscription_required": "billing",
}
"""By the code of Hermes's `AuthError`. Any other is a key that is missing, or a login that has expired."""


@dataclass
class _StandIn:
    built_with: object
    refusal: Refusal
    has_run: bool = False


class Primaries:
    """An agent's own idea of its primary follows the configuration, `/model`, `--model` and a cron job's pin.

    It is wrong in one case. When the primary has no usable credentials, Hermes builds the agent on a fallback, in the
    same context, and calls that the primary. This class watches for that, and remembers the route that was meant.
    """

    def __init__(self) -> None:
        self._refusal: ContextVar[Refusal | None] = ContextVar("fallback_alert_refusal", default=None)
        self._stand_ins: WeakKeyDictionary[object, _StandIn] = WeakKeyDictionary()

    def start_turn(self, agent: Any) -> tuple[str | None, Refusal | None]:
        """The turn's primary, and the refusal of its credentials if they were asked for in vain for this turn."""
        refused_again = self._take_refusal()
        runtime = getattr(agent, "_primary_runtime", None)
        stand_in = self._stand_ins.get(agent)
        # `/model` replaces the agent's record, even when the user picks the very route that stood in.
        if stand_in and stand_in.built_with is runtime:
            meant = stand_in.refusal
            refusal = refused_again if stand_in.has_run else meant
            stand_in.has_run = True
            return f"{meant.provider}/{meant.model}", refusal
        if isinstance(runtime, dict) and runtime.get("model"):
            return f"{runtime.get('provider') or ''}/{runtime['model']}", None
        return None, None

    def watch_resolve(
        self,
        *_: Any,
        requested: str | None = None,
        target_model: str | None = None,
        explicit_base_url: str | None = None,
        **__: Any,
    ) -> Finish:
        def finish(runtime: Any, error: BaseException | None) -> None:
            refusal = self._live_refusal()
            if error is None:
                if refusal and refusal.provider in (requested, runtime.get("provider")):
                    self._refusal.set(None)
                if not runtime.get("api_key"):
                    # For OpenRouter, Hermes finds out only as it builds the agent.
                    _note(_refusal(runtime.get("provider"), requested, target_model, runtime.get("base_url")))
            elif any(kind.__name__ == "AuthError" for kind in type(error).__mro__):
                reason = _REASONS.get(getattr(error, "code", ""), "auth")
                latest = _refusal(getattr(error, "provider", None), requested, target_model, explicit_base_url, reason)
                self._refusal.set(refusal or latest)
                _note(latest)

        return finish

    def watch_init(self, agent: Any, *_: Any, model: str = "", **given: Any) -> Finish:
        refusal = self._take_refusal()

        def finish(_result: Any, error: BaseException | None) -> None:
            if error:
                return
            if refusal and any(entry["model"] == model for entry in agent._fallback_chain):
                self._stand_ins[agent] = _StandIn(agent._primary_runtime, refusal)
            elif agent._fallback_activated and model:
                meant = _refusal(given.get("provider"), None, model, given.get("base_url"))
                self._stand_ins[agent] = _StandIn(agent._primary_runtime, meant)

        return finish

    def _take_refusal(self) -> Refusal | None:
        """It is about one agent, and says nothing of the subagents that this one builds."""
        refusal = self._live_refusal()
        self._refusal.set(None)
        return refusal

    def _live_refusal(self) -> Refusal | None:
        refusal = self._refusal.get()
        return refusal if refusal and time.monotonic() - refusal.at < REFUSAL_HOLDS_S else None


def _note(refusal: Refusal) -> None:
    """The first route that a start asks for is its primary."""
    if start := current_start.get():
        start.refusal = start.refusal or refusal


def _refusal(
    refuser: str | None, requested: str | None, model: str | None, base_url: str | None, reason: str = "auth"
) -> Refusal:
    """What the request for credentials leaves out is the configuration's."""
    section = import_module("hermes_cli.config").load_config().get("model") or {}
    configured = section if isinstance(section, dict) else {"default": section}
    if requested in (None, "auto", configured.get("provider")):
        model = model or configured.get("default") or configured.get("model")
    named = refuser or requested or configured.get("provider")
    provider = "" if named in (None, "auto") else str(named)
    if provider == configured.get("provider"):
        base_url = base_url or configured.get("base_url")
    base_url = base_url or _usual_base_url(provider)
    return Refusal(provider, model or "unknown", base_url, reason, current_home(), time.monotonic())


def _usual_base_url(provider: str) -> str | None:
    """The server is part of a route. Without it, the primary's later answers would count for another."""
    known = import_module("hermes_cli.auth").PROVIDER_REGISTRY.get(provider)
    if known is None:
        return None
    env = import_module("agent.secret_scope").current_secret_scope() or os.environ
    return str(env.get(known.base_url_env_var) or known.inference_base_url)
