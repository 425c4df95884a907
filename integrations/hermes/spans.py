"""Spans, and their form in OTLP/JSON."""

import json
import os
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

SCOPE = "fallback-alert.hermes"
MAX_TEXT = 256

INTERNAL = 1
CLIENT = 3
_ERROR = 2
_SAMPLED = 0x001
_REMOTE_PARENT = 0x300

Attributes = Mapping[str, object]
"""A value that is not a string, an integer, a boolean or a list of them is left out, and so is an empty string."""

Record = dict[str, Any]
"""An ended span, as OTLP/JSON has it."""


class SpanContext(NamedTuple):
    trace_id: str
    span_id: str


class Span:
    """An open span. It starts a trace of its own unless it is made by `child`, or told to `join` one."""

    def __init__(self, name: str, attributes: Attributes, export: Callable[[Record], None], kind: int = INTERNAL):
        self.attributes = dict(attributes)
        self.start_ns = time.time_ns()
        self._export = export
        self._record: Record = {
            "traceId": os.urandom(16).hex(),
            "spanId": os.urandom(8).hex(),
            "name": name,
            "kind": kind,
            "flags": _SAMPLED,
        }

    @property
    def context(self) -> SpanContext:
        return SpanContext(self._record["traceId"], self._record["spanId"])

    def child(self, name: str, attributes: Attributes, kind: int = INTERNAL) -> "Span":
        child = Span(name[:MAX_TEXT], attributes, self._export, kind)
        child._record.update(traceId=self.context.trace_id, parentSpanId=self.context.span_id)
        return child

    def join(self, parent: SpanContext) -> None:
        """Moves a span with no children yet under another tracer's. The stage does not wait for a remote parent."""
        self._record.update(traceId=parent.trace_id, parentSpanId=parent.span_id, flags=_SAMPLED | _REMOTE_PARENT)

    def link(self, other: SpanContext) -> None:
        self._record["links"] = [{"traceId": other.trace_id, "spanId": other.span_id}]

    def event(self, name: str, attributes: Attributes, time_ns: int | None = None) -> None:
        event = {"name": name, "timeUnixNano": str(time_ns or time.time_ns()), "attributes": _key_values(attributes)}
        self._record.setdefault("events", []).append(event)

    def end(self, error: str | None = None, time_ns: int | None = None) -> None:
        self._record.update(
            startTimeUnixNano=str(self.start_ns),
            endTimeUnixNano=str(max(time_ns or time.time_ns(), self.start_ns)),
            attributes=_key_values(self.attributes),
        )
        if error:
            self._record["status"] = {"code": _ERROR, "message": error[:MAX_TEXT]}
        self._export(self._record)


def encode(resource: Attributes, spans: Sequence[Record]) -> bytes:
    """The body of one export request."""
    scope_spans = [{"scope": {"name": SCOPE}, "spans": spans}]
    request = {"resourceSpans": [{"resource": {"attributes": _key_values(resource)}, "scopeSpans": scope_spans}]}
    return json.dumps(request, separators=(",", ":")).encode()


def _key_values(attributes: Attributes) -> list[Record]:
    return [{"key": key, "value": value} for key, raw in attributes.items() if (value := _any_value(raw))]


def _any_value(value: object) -> Record | None:
    match value:
        case bool():
            return {"boolValue": value}
        case int():
            return {"intValue": str(int(value))}
        case str() if value:
            return {"stringValue": value[:MAX_TEXT]}
        case list() if items := [item for item in map(_any_value, value) if item]:
            return {"arrayValue": {"values": items}}
    return None
