"""Connects the plugin's parts to Hermes."""

import atexit
import functools
import logging
import sys
import threading
from collections.abc import Callable
from typing import Any, Protocol

from . import check, starts
from .clarify import Questions
from .hermes_otel import HermesOtel
from .patch import Patch
from .primary import Primaries
from .profiles import Profiles, current_home
from .safety import harmless, warn_once
from .side_tasks import SideTasks
from .turns import Turns

_FIRST_COPY = "_fallback_alert_first_copy"


class PluginContext(Protocol):
    """The part of Hermes's plugin API that is used here. A later Hermes than 0.19 also has `on_unload`."""

    def register_hook(self, hook_name: str, callback: Callable[..., Any]) -> None: ...
    def register_middleware(self, kind: str, callback: Callable[..., Any]) -> None: ...
    def register_cli_command(
        self, name: str, help: str, setup_fn: Callable[..., Any], handler_fn: Callable[..., Any]
    ) -> None: ...


class Plugin:
    """All that the plugin keeps for the life of the process."""

    def __init__(self) -> None:
        primaries = Primaries()
        self.hermes_otel = HermesOtel()
        self.profiles = Profiles(self.hermes_otel)
        self.turns = Turns(self.profiles, primaries, self.hermes_otel)
        self.side_tasks = SideTasks(self.profiles)
        self.questions = Questions(self.turns)

        # No hook tells of these: a turn that fails or never starts, and an agent that is built on its fallback.
        late_outage = "the end of a failed turn is told late, and a start on the fallback is not told"
        missed_start = "a start on the fallback is not told"
        self.patches = [
            Patch("agent.conversation_loop", "run_conversation", self.turns.watch, late_outage),
            Patch("agent.agent_init", "init_agent", primaries.watch_init, missed_start),
            Patch("hermes_cli.runtime_provider", "resolve_runtime_provider", primaries.watch_resolve, missed_start),
        ]
        for module, name, describe in starts.WAYS_IN:
            watcher = functools.partial(self.turns.watch_start, describe)
            self.patches.append(
                Patch(module, name, watcher, "a turn with no credentials is not told", always_used=False)
            )
        self._exit_handler = _ExitHandler(self._flush)
        atexit.register(self._exit_handler.flush)

    def register(self, ctx: PluginContext) -> None:
        hooks: dict[str, Callable[..., None]] = {
            "pre_api_request": self._on_request,
            "post_api_request": self.turns.on_response,
            "api_request_error": self.turns.on_error,
            "on_session_end": self.turns.on_turn_end,
            "pre_approval_request": self.questions.on_approval,
            "post_approval_response": self.questions.on_decision,
        }
        # Hermes 0.19 lacks these, and would warn of them at every start.
        if "post_auxiliary_call" in getattr(sys.modules.get("hermes_cli.plugins"), "VALID_HOOKS", ()):
            hooks["pre_auxiliary_call"] = self.side_tasks.on_request
            hooks["post_auxiliary_call"] = self.side_tasks.on_result
        for name, callback in hooks.items():
            try:
                ctx.register_hook(name, harmless(callback))
            except Exception:
                warn_once(f"This Hermes has no hook named {name}, so some spans are missing.")
        try:
            ctx.register_middleware("tool_execution", self.questions.around_tool)
            self.hermes_otel.supersede_questions()
        except Exception:
            warn_once("This Hermes has no tool middleware, so clarifying questions are not reported.")

        if on_unload := getattr(ctx, "on_unload", None):
            on_unload(self.profiles.enable(current_home()))
        if "gateway" in sys.argv:
            # Alerts may be waiting from before a restart. Other commands start the stage only if they run a turn.
            self.profiles.current().exporter.start()
        ctx.register_cli_command(
            "fallback-alert", check.HELP, check.add_arguments, lambda _args: check.run(self.profiles, self.patches)
        )

    def _on_request(self, **request: Any) -> None:
        for patch in self.patches:
            patch.check()
        self.turns.on_request(**request)

    def _flush(self) -> None:
        self.questions.flush()
        self.profiles.flush()


class _ExitHandler(logging.Handler):
    """`hermes -z` leaves by `os._exit`, which skips `atexit`. It does flush every logging handler first."""

    def __init__(self, on_exit: Callable[[], None]) -> None:
        super().__init__()
        self._on_exit = harmless(on_exit)

    def flush(self) -> None:
        self._on_exit()


_plugin = functools.cache(Plugin)
_loading = threading.Lock()


@harmless
def register(ctx: PluginContext) -> None:
    """Hermes imports the plugin afresh for each profile, and again at each reload.

    Its functions stay wrapped by the first copy, which also holds the turns that are under way. So that copy serves
    them all, until Hermes restarts.
    """
    first = sys.modules.setdefault(_FIRST_COPY, sys.modules[__name__])
    with first._loading:
        first._plugin().register(ctx)
