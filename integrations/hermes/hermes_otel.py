"""Works beside the hermes-otel plugin, where the user has it: one trace, one service, and nothing counted twice."""

import re
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from .safety import harmless
from .spans import Attributes, SpanContext

_HOOKS_MODULE = re.compile(r"hermes_plugins\.hermes_otel(__home_\w+)?\.hooks")
_SAMPLED_TRACEPARENT = re.compile(r"00-([0-9a-f]{32})-([0-9a-f]{16})-[0-9a-f][13579bdf]")


class HermesOtel:
    def __init__(self) -> None:
        self._provider: Any = None
        self._marker = _Marker()

    def supersede_questions(self) -> None:
        self._marker.names = ("api.", "tool.clarify", "human_input.clarify")

    @harmless
    def attach(self) -> None:
        """Call it as a turn starts, since hermes-otel may be loaded after this plugin."""
        if self._provider is None and "opentelemetry.trace" in sys.modules and _copies():
            provider = sys.modules["opentelemetry.trace"].get_tracer_provider()
            if hasattr(provider, "add_span_processor"):
                self._provider = provider
                provider.add_span_processor(self._marker)

    @harmless
    def current_span(self, session: str) -> SpanContext | None:
        for hooks in _copies() if self._provider else ():
            if ids := _SAMPLED_TRACEPARENT.fullmatch(hooks.get_current_traceparent(session) or ""):
                return SpanContext(ids[1], ids[2])
        return None

    def resource(self) -> Attributes:
        return dict(self._provider.resource.attributes) if self._provider else {}


def _copies() -> list[ModuleType]:
    """Hermes imports a plugin once for each profile that enables it."""
    return [module for name, module in sys.modules.copy().items() if _HOOKS_MODULE.fullmatch(name)]


class _Marker:
    """Marks hermes-otel's spans for what this plugin reports too, so that a stage that gets both reads only one.

    It is an OpenTelemetry span processor by its methods alone, so the SDK need not be installed.
    """

    names: tuple[str, ...] = ("api.",)

    @harmless
    def on_start(self, span: Any, *_: Any, **__: Any) -> None:
        if span.instrumentation_scope.name.startswith("hermes-otel") and span.name.startswith(self.names):
            span.set_attribute("fallback.superseded", True)

    def __getattr__(self, name: str) -> Callable[..., bool]:
        """The rest of a processor: `on_end`, `force_flush`, `shutdown`, and whatever a later SDK adds."""
        if name.startswith("__"):
            raise AttributeError(name)
        return lambda *_, **__: True
