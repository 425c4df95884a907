"""An agent that fails over and recovers. It prints its spans among its log lines, and sends them over OTLP too."""

import logging
import sys

from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import SimpleLogRecordProcessor
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter, SimpleSpanProcessor
from opentelemetry.trace import StatusCode

resource = Resource({"service.name": "café-bot", "deployment.environment.name": "staging"})
traces = TracerProvider(resource=resource)
traces.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter()))
traces.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
logs = LoggerProvider(resource=resource)
logs.add_log_record_processor(SimpleLogRecordProcessor(OTLPLogExporter()))
metrics = MeterProvider([PeriodicExportingMetricReader(OTLPMetricExporter())], resource)

logging.basicConfig(stream=sys.stdout, level=logging.INFO, format="[%(asctime)s] %(levelname)s %(message)s")
tracer = traces.get_tracer("agent")
turns = metrics.get_meter("agent").create_counter("turns")


class RateLimitError(Exception):
    pass


def chat(provider, model, error=None):
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": provider,
        "gen_ai.request.model": model,
        "gen_ai.request.temperature": 0.2,
        "gen_ai.request.stream": False,
    }
    with tracer.start_as_current_span(f"chat {model}", attributes=attributes) as span:
        if error:
            span.record_exception(error)
            span.set_status(StatusCode.ERROR, str(error))
            logging.warning("%s failed: %s", model, {"error": {"code": 429}})
            logs.get_logger("agent").emit(body="a model failed")
        else:
            span.set_attributes({"gen_ai.response.finish_reasons": ["stop"], "gen_ai.usage.input_tokens": 12})


for turn in range(3):
    logging.info('turn %d: {"user": "Zoë"}', turn)
    with tracer.start_as_current_span("turn", attributes={"session.id": "session-1", "score": float("nan")}):
        if turn == 1:
            chat("openai", "gpt-4o", RateLimitError('Error code: 429 - {"message": "Rate limit reached"}'))
            chat("anthropic", "claude-sonnet-4-5")
        else:
            chat("openai", "gpt-4o")
    turns.add(1)
    traces.force_flush()

for provider in traces, logs, metrics:
    provider.shutdown()
