"""One question or approval prompt: a `clarify.delivery` span, with a `clarify.send` child for each attempt."""

import threading
import time
from dataclasses import dataclass

from .safety import harmless
from .spans import Attributes, Span

MAX_SENDS = 16
FAILURES = ("failed", "declined")
HOLD_S = 30.0
"""How long a question that Hermes gave up on waits for its send to settle, so as to say whether it failed late."""


@dataclass
class Send:
    span: Span
    via: str
    clarify_id: object
    result: str | None = None
    late: bool = False


class Question:
    """It says what each send came to and how the wait ended. The stage works out the rest.

    The agent's thread and the gateway's loop both call it.
    """

    kind = "question"

    def __init__(self, turn: Span, identity: Attributes, ack_window_s: float) -> None:
        self.ended = False
        self._shared = {**identity, "clarify.kind": self.kind, "clarify.ack_window_ms": round(ack_window_s * 1000)}
        self._span = turn.child("clarify.delivery", self._shared)
        self._window_ns = round(ack_window_s * 1e9)
        self._sends: list[Send] = []
        self._closed_ns: int | None = None
        self._lock = threading.RLock()

    def has_sent(self, clarify_id: object) -> bool:
        return clarify_id is not None and any(send.clarify_id == clarify_id for send in self._sends)

    def start_send(self, via: str, clarify_id: object) -> Send | None:
        with self._lock:
            if self.ended or len(self._sends) == MAX_SENDS:
                return None
            if not self._sends:
                # The span says these itself, so that its verdict holds even if it reaches the stage before its sends.
                self._span.attributes.update({"clarify.fallback": False, "clarify.late_failure": False})
            earlier = [(send.via, send.result) for send in self._sends if send.clarify_id == clarify_id]
            send = Send(self._span.child("clarify.send", self._shared), via, clarify_id)
            if via == "text" and ("card", "failed") in earlier:
                self._span.attributes["clarify.fallback"] = send.span.attributes["clarify.fallback"] = True
                self._span.event("clarify.text_fallback", {"clarify.send.via": via})
            self._sends.append(send)
            return send

    def end_send(self, send: Send, result: str, cause: str | None) -> None:
        with self._lock:
            send.span.attributes["clarify.send.cause"] = cause if result in FAILURES else None
            self._settle(send, result)
            if all(each.result for each in self._sends):
                self.stop_holding()

    def close(self, outcome: str | None, disposition: str | None) -> None:
        """The wait is over. No outcome means that nothing was asked, as when the tool refused its arguments."""
        with self._lock:
            if self._closed_ns is not None:
                return
            if outcome is None:
                self.ended = True
                return
            self._closed_ns = time.time_ns()
            self._span.attributes.update({"clarify.outcome": outcome, "clarify.disposition": disposition})
            if outcome == "undelivered" and not all(send.result for send in self._sends):
                timer = threading.Timer(HOLD_S, self.stop_holding)
                timer.daemon = True
                timer.start()
            else:
                self.stop_holding()

    @harmless
    def stop_holding(self) -> None:
        """Ends the spans, if the wait is over. A send that is still pending may yet arrive."""
        with self._lock:
            if self._closed_ns is None or self.ended:
                return
            self.ended = True
            for send in self._sends:
                self._settle(send, "ambiguous")
            self._span.end(time_ns=self._closed_ns)

    def _settle(self, send: Send, result: str) -> None:
        if send.result:
            return
        send.result = result
        via = {"clarify.send.via": send.via}
        window_end_ns = send.span.start_ns + self._window_ns
        send.late = time.time_ns() > window_end_ns
        if send.late:
            self._span.event("clarify.ack_window_elapsed", via, window_end_ns)
            if result in FAILURES:
                self._span.attributes["clarify.late_failure"] = True
                self._span.event("clarify.late_failure", via)
        send.span.attributes.update({**via, "clarify.send.result": result})
        send.span.end()


class Approval(Question):
    """A prompt to allow a command. Hermes sends a card, and after a failure one plain message."""

    kind = "approval"

    def start_send(self, via: str, clarify_id: object) -> Send | None:
        with self._lock:
            # What else Hermes sends meanwhile, such as word that the time is up, is not the prompt.
            if any(send.via == "text" or send.result == "sent" for send in self._sends):
                return None
            return super().start_send(via, clarify_id)

    def end_send(self, send: Send, result: str, cause: str | None) -> None:
        """Hermes waits out its time limit for a prompt that nobody got. The report does not wait with it."""
        with self._lock:
            super().end_send(send, result, cause)
            was_last = send.via == "text" or send.late or result == "declined"
            if was_last and all(each.result in FAILURES for each in self._sends):
                self.close("undelivered", None)

    def close(self, outcome: str | None, disposition: str | None) -> None:
        with self._lock:
            if self._sends:
                super().close(outcome, disposition)
            else:
                # A prompt may be shown with no adapter, as in the desktop app. Only its failure is known then.
                super().close(outcome if outcome == "undelivered" else None, "no_surface")
