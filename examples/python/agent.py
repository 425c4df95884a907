"""A Python agent whose primary model goes down for one turn.

It imports nothing of ours: it exports ordinary GenAI spans, and `fallback-alert serve` finds the failover in them.
The models are made up, so it needs no API key.

    pip install -r examples/python/requirements.txt
    python examples/python/agent.py                                    # OTLP/HTTP, to localhost:4318
    OTEL_EXPORTER_OTLP_PROTOCOL=grpc python examples/python/agent.py   # OTLP/gRPC, to localhost:4317
"""

import os
import time
import uuid

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as GrpcExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter as HttpExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

ROUTES = [("openai", "gpt-4o"), ("anthropic", "claude-sonnet-4-5")]

tracer = trace.get_tracer("python-agent")


class RateLimitError(Exception):
    pass


def chat(provider: str, model: str, session: str, down: set[str]) -> None:
    """One attempt at a model. Each attempt needs its own span, the failed ones too."""
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": provider,
        "gen_ai.request.model": model,
        "gen_ai.conversation.id": session,
    }
    with tracer.start_as_current_span(f"chat {model}", kind=trace.SpanKind.CLIENT, attributes=attributes) as span:
        time.sleep(0.02)  # The provider's client goes here.
        if provider in down:
            raise RateLimitError("429 Too Many Requests")
        span.set_attribute("gen_ai.response.model", model)


def answer(session: str, down: set[str]) -> str:
    with tracer.start_as_current_span("turn"):
        for provider, model in ROUTES:
            try:
                chat(provider, model, session, down)
                return f"{provider}/{model}"
            except RateLimitError:
                continue
        raise RuntimeError("every provider is down")


def main() -> None:
    service = os.environ.get("OTEL_SERVICE_NAME", "python-agent")
    tracing = TracerProvider(resource=Resource.create({"service.name": service}))
    exporter = GrpcExporter() if os.environ.get("OTEL_EXPORTER_OTLP_PROTOCOL") == "grpc" else HttpExporter()
    tracing.add_span_processor(BatchSpanProcessor(exporter))
    trace.set_tracer_provider(tracing)

    session = f"chat-{uuid.uuid4().hex[:8]}"
    for turn, down in enumerate([set(), {"openai"}, set()], start=1):
        print(f"{session} turn {turn}: answered by {answer(session, down)}")
    tracing.shutdown()


if __name__ == "__main__":
    main()
