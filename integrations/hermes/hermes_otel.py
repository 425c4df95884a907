"""Works beside the hermes-otel plugin, where the user has it: one trace, one service, and nothing counted twice."""

import os
import re
import sys
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

from .safety import harmless
from .spans import Attributes, SpanContext

DEFAULT_SERVICE = "hermes-agent"

_HOOKS_MODULE = "hermes_plugins.hermes_otel.hooks"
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
        if self._provider is None and _HOOKS_MODULE in sys.modules and "opentelemetry.trace" in sys.modules:
            provider = sys.modules["opentelemetry.trace"].get_tracer_provider()
            if hasattr(provider, "add_span_processor"):
                self._provider = provider
                provider.add_span_processor(self._marker)

    @harmless
    def current_span(self, session: str) -> SpanContext | None:
        if self._provider is None:
            return None
        ids = _SAMPLED_TRACEPARENT.fullmatch(sys.modules[_HOOKS_MODULE].get_current_traceparent(session) or "")
        return SpanContext(ids[1], ids[2]) if ids else None

    def resource(self) -> Attributes:
        """hermes-otel's resource, or else what OpenTelemetry's standard variables say."""
        if self._provider is not None:
            return dict(self._provider.resource.attributes)
        pairs = (pair.partition("=") for pair in os.environ.get("OTEL_RESOURCE_ATTRIBUTES", "").split(","))
        resource = {key.strip(): unquote(value.strip()) for key, _, value in pairs if key.strip()}
        service = os.environ.get("OTEL_SERVICE_NAME", "").strip() or resource.get("service.name") or DEFAULT_SERVICE
        return {**resource, "service.name": service}


class _Marker:
    """Marks hermes-otel's spans for what this plugin reports too, so that a stage that gets both reads only one.

    It is an OpenTelemetry span processor by its methods alone, so the SDK need not be installed.
    """

    names: tuple[str, ...] = ("api.",)

    @harmless
    def on_start(self, span: Any, *_: Any, **__: Any) -> None:
        is_theirs = span.instrumentation_scope.name.startswith("hermes-otel")
        # hermes-otel sees auxiliary calls, on a Hermes that has hooks for them, and this plugin does not.
        if is_theirs and span.name.startswith(self.names) and "hermes.auxiliary.task" not in span.attributes:
            span.set_attribute("fallback.superseded", True)

    def __getattr__(self, name: str) -> Callable[..., bool]:
        """The rest of a processor: `on_end`, `force_flush`, `shutdown`, and whatever a later SDK adds."""
        if name.startswith("__"):
            raise AttributeError(name)
        return lambda *_, **__: True
