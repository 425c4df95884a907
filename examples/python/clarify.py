"""Puts a Python agent's clarifying questions on spans that fallback-alert can judge.

Copy `ClarifySpans`. `ask` shows where it goes in a send path like Hermes's, in which a send is a future that may
settle long after it was scheduled. Run this file to play five questions against a scripted chat:

    pip install -r requirements.txt
    python clarify.py        # exports to OTEL_EXPORTER_OTLP_ENDPOINT, by default http://localhost:4318
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import partial

from opentelemetry import trace

tracer = trace.get_tracer("clarify-example")

# Starts a send, and returns the future of its status.
Schedule = Callable[[], Future[str]]


class ClarifySpans:
    """One question: a `clarify.delivery` span, with a `clarify.send` child for each attempt.

    It records only what each send came to and how the wait ended. fallback-alert works out the rest.
    """

    def __init__(self, session_id: str, ack_window_s: float = 15) -> None:
        window_ms = round(ack_window_s * 1000)
        self._shared: dict[str, str | int] = {"session.id": session_id, "clarify.ack_window_ms": window_ms}
        self._delivery = tracer.start_span("clarify.delivery", attributes=self._shared)
        self._window_ns = round(ack_window_s * 1e9)
        self._sends: list[tuple[trace.Span, str, int]] = []
        self._lock = threading.Lock()

    def send(self, via: str, schedule: Schedule) -> Future[str]:
        """Calls `schedule`, which returns the future of a send, and returns a future of that send's status."""
        attributes = {**self._shared, "clarify.send.via": via}
        span = tracer.start_span("clarify.send", trace.set_span_in_context(self._delivery), attributes=attributes)
        if via == "text" and self._sends:
            self._mark("clarify.text_fallback", via)
        send = (span, via, time.time_ns() + self._window_ns)
        self._sends.append(send)
        status: Future[str] = Future()

        def settle(result: str) -> None:
            self._end_send(*send, result)
            status.set_result(result)

        try:
            schedule().add_done_callback(lambda future: settle(status_of(future)))
        except Exception:  # Not recorded, since its message may quote the question.
            settle("failed")
        return status

    def end(self, outcome: str) -> None:
        """Takes `answered`, `timed_out`, `undelivered` or `cancelled`."""
        # A send has to end before its parent to be counted, and one that is still pending may have arrived.
        for send in self._sends:
            self._end_send(*send, "ambiguous")
        if outcome == "undelivered" and not self._sends:
            self._delivery.set_attribute("clarify.disposition", "no_surface")
        self._delivery.set_attribute("clarify.outcome", outcome)
        self._delivery.end()

    def _end_send(self, span: trace.Span, via: str, window_end_ns: int, result: str) -> None:
        with self._lock:  # A send settles on another thread, perhaps just as the wait ends.
            if not span.is_recording():
                return
            if time.time_ns() > window_end_ns:
                self._mark("clarify.ack_window_elapsed", via, window_end_ns)
                if result in ("failed", "declined"):
                    self._mark("clarify.late_failure", via)
            span.set_attribute("clarify.send.result", result)
            span.end()

    def _mark(self, event: str, via: str, time_ns: int | None = None) -> None:
        """Events only help a person who reads the timeline. No verdict depends on them."""
        self._delivery.add_event(event, {"clarify.send.via": via}, time_ns)


def status_of(future: Future[str]) -> str:
    """Reads a finished send. Adapt this to your platform: here a send gives a status or raises."""
    if future.cancelled() or isinstance(future.exception(), TimeoutError):
        return "ambiguous"
    return "failed" if future.exception() else future.result()


def ask(
    session_id: str,
    send_card: Schedule | None,
    send_text: Schedule | None,
    reply: Future[str],
    ack_window_s: float = 15,
    timeout_s: float = 3600,
) -> str:
    """Returns the outcome. `reply` is the future of the user's answer, and either sender may be None."""
    spans = ClarifySpans(session_id, ack_window_s)
    deadline = time.monotonic() + timeout_s

    def first_of(*futures: Future[str]) -> None:
        wait(futures, max(0, deadline - time.monotonic()), FIRST_COMPLETED)

    outcome = "cancelled"  # What stands if the wait is interrupted.
    try:
        status = "failed"
        for via, schedule in (("card", send_card), ("text", send_text)):
            # Text follows only a certain failure, however late: never a decline, or a card that may have arrived.
            if schedule and status == "failed" and not reply.done():
                send = spans.send(via, schedule)
                first_of(send, reply)
                status = send.result() if send.done() else "ambiguous"
        undelivered = status in ("failed", "declined")
        if not undelivered:
            first_of(reply)
        if not reply.done():
            outcome = "undelivered" if undelivered else "timed_out"
        else:
            outcome = "answered" if reply.result() else "timed_out"
        return outcome
    finally:
        spans.end(outcome)


# How many seconds a send takes, and what it comes to.
Script = tuple[float, str | Exception]


def main() -> None:
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider(resource=Resource.create({"service.name": "python-agent"}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)

    def play(session_id: str, card: Script | None, text: Script | None, timeout_s: float = 30) -> None:
        """The user answers whatever reaches them."""
        reply: Future[str] = Future()

        def schedule(seconds: float, result: str | Exception) -> Future[str]:
            future: Future[str] = Future()

            def settle() -> None:
                if isinstance(result, Exception):
                    future.set_exception(result)
                else:
                    future.set_result(result)
                if result == "sent":
                    reply.set_result("staging")

            timer = threading.Timer(seconds, settle)
            timer.daemon = True
            timer.start()
            return future

        send_card, send_text = (partial(schedule, *script) if script else None for script in (card, text))
        print(f"{session_id}: {ask(session_id, send_card, send_text, reply, ack_window_s=0.5, timeout_s=timeout_s)}")

    play("answered", card=(0, "sent"), text=(0, "sent"))
    play("rescued-late", card=(0.7, ConnectionError("no connection for the card")), text=(0, "sent"))
    play("declined", card=(0, "declined"), text=(0, "sent"))
    play("never-acknowledged", card=(3600, "sent"), text=(0, "sent"), timeout_s=0.7)
    play("no-chat", card=None, text=None)
    provider.shutdown()


if __name__ == "__main__":
    main()
