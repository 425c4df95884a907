"""Connects the plugin's parts to Hermes."""

import atexit
import functools
import logging
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

from .clarify import Questions
from .endpoint import Endpoint
from .exporter import Exporter
from .hermes_otel import HermesOtel
from .local_stage import LocalStage
from .patch import Patch
from .primary import Primaries
from .safety import harmless, warn_once
from .turns import Turns


class PluginContext(Protocol):
    """The part of Hermes's plugin API that is used here."""

    def register_hook(self, hook_name: str, callback: Callable[..., Any]) -> None: ...
    def register_middleware(self, kind: str, callback: Callable[..., Any]) -> None: ...


class Plugin:
    """All that the plugin keeps for the life of the process."""

    def __init__(self) -> None:
        url = os.environ.get("FALLBACK_ALERT_ENDPOINT", "").strip()
        destination = Endpoint(url) if url else LocalStage(Path(__file__).absolute().parent)
        primaries = Primaries()
        self.hermes_otel = HermesOtel()
        self.exporter = Exporter(destination, self.hermes_otel.resource)
        self.turns = Turns(self.exporter, primaries, self.hermes_otel)
        self.questions = Questions(self.turns)

        # No hook tells of these: a turn that fails, and an agent that is built on its fallback.
        late_outage = "the end of a failed turn is told late, and a start on the fallback is not told"
        missed_start = "a start on the fallback is not told"
        self._patches = (
            Patch("agent.conversation_loop", "run_conversation", self.turns.watch, late_outage),
            Patch("agent.agent_init", "init_agent", primaries.watch_init, missed_start),
            Patch("hermes_cli.runtime_provider", "resolve_runtime_provider", primaries.watch_resolve, missed_start),
        )
        self._exit_handler = _ExitHandler(self._flush)
        atexit.register(self._exit_handler.flush)

    def on_request(self, **request: Any) -> None:
        for patch in self._patches:
            patch.check()
        self.turns.on_request(**request)

    def _flush(self) -> None:
        self.questions.flush()
        self.exporter.flush()


class _ExitHandler(logging.Handler):
    """`hermes -z` leaves by `os._exit`, which skips `atexit`. It does flush every logging handler first."""

    def __init__(self, on_exit: Callable[[], None]) -> None:
        super().__init__()
        self._on_exit = harmless(on_exit)

    def flush(self) -> None:
        self._on_exit()


# Hermes calls `register` again whenever it rescans its plugins.
_plugin = functools.cache(Plugin)


@harmless
def register(ctx: PluginContext) -> None:
    plugin = _plugin()
    hooks: dict[str, Callable[..., None]] = {
        "pre_api_request": plugin.on_request,
        "post_api_request": plugin.turns.on_response,
        "api_request_error": plugin.turns.on_error,
        "on_session_end": plugin.turns.on_turn_end,
    }
    for name, callback in hooks.items():
        try:
            ctx.register_hook(name, harmless(callback))
        except Exception:
            warn_once(f"This Hermes has no hook named {name}, so some model calls are not reported.")
    try:
        ctx.register_middleware("tool_execution", plugin.questions.around_tool)
        plugin.hermes_otel.supersede_questions()
    except Exception:
        warn_once("This Hermes has no tool middleware, so clarifying questions are not reported.")

    if {"gateway", "run"} <= set(sys.argv):
        # Alerts may be waiting from before a restart. Other commands start the stage only if they run a turn.
        plugin.exporter.start()
