"""Follows Hermes's clarify tool, and the sends that it leads to on the gateway's loop."""

import inspect
import sys
import threading
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

from .clarify_results import read_send, read_tool_result
from .patch import Finish, watch, watched
from .question import Question, Send
from .safety import harmless, warn_once
from .turn import Hook
from .turns import Turns

DEFAULT_ACK_WINDOW_S = 15
MAX_OPEN = 1000


class Questions:
    def __init__(self, turns: Turns) -> None:
        self._turns = turns
        # Hermes schedules a send from inside the tool, so the send's task inherits this.
        self._asking: ContextVar[Question | None] = ContextVar("fallback_alert_question", default=None)
        self._sending: ContextVar[Send | None] = ContextVar("fallback_alert_send", default=None)
        self._lock = threading.Lock()
        self._open: list[Question] = []

    def around_tool(self, *, next_call: Callable[[Any], Any], args: Any, **hook: Any) -> Any:
        """Hermes's `tool_execution` middleware."""
        if hook.get("tool_name") != "clarify":
            return next_call(args)
        return watched(next_call, lambda _args: self._ask(hook))(args)

    def flush(self) -> None:
        """Stops waiting for sends that have outlasted their question."""
        for question in self._open:
            question.stop_holding()

    def _ask(self, hook: Hook) -> Finish:
        self._watch_adapters()
        turn = self._turns.of(hook)
        # A Hermes with the text rescue has this module. Earlier ones have the same window, written in place.
        delivery = sys.modules.get("gateway.run_turn_runner_clarify_delivery")
        question = Question(turn.span, turn.identity, getattr(delivery, "SEND_ACK_WINDOW", DEFAULT_ACK_WINDOW_S))
        with self._lock:
            self._open = [each for each in self._open[1 - MAX_OPEN :] if not each.ended] + [question]
        token = self._asking.set(question)

        def finish(result: Any, error: BaseException | None) -> None:
            self._asking.reset(token)
            question.close(*(("cancelled", None) if error else read_tool_result(result)))

        return finish

    @harmless
    def _watch_adapters(self) -> None:
        """An adapter's own `send_clarify` is the card, and the base class's is the text. Adapters load at any time."""
        base = getattr(sys.modules.get("gateway.platforms.base"), "BasePlatformAdapter", None)
        if base is None and "gateway.run" not in sys.modules:
            return
        if base is None or not inspect.iscoroutinefunction(vars(base).get("send_clarify")):
            warn_once("This Hermes has no send_clarify to watch, so late failures and text rescues are not told.")
            return
        for owner in {base, *(ancestor for adapter in _descendants(base) for ancestor in adapter.__mro__)}:
            if inspect.iscoroutinefunction(method := vars(owner).get("send_clarify")):
                via = "text" if owner is base else "card"
                watch(owner, "send_clarify", self._send_watcher(via, inspect.signature(method)))

    def _send_watcher(self, via: str, signature: inspect.Signature) -> Callable[..., Finish | None]:
        def watch_send(*args: Any, **kwargs: Any) -> Finish | None:
            outer = self._sending.get()
            if outer and not outer.result:
                # An adapter that hands the question on to its base class makes one attempt, in the inner one's form.
                outer.via = via
                return None
            clarify_id = kwargs.get("clarify_id") or signature.bind_partial(*args).arguments.get("clarify_id")
            # The text that follows a late failure is scheduled from the loop, so only its id ties it to the question.
            question = next((each for each in self._open if each.has_sent(clarify_id)), self._asking.get())
            send = question and question.start_send(via, clarify_id)
            if not question or not send:
                return None
            self._sending.set(send)
            return lambda result, error: question.end_send(send, read_send(result, error))

        return watch_send


def _descendants(kind: type[object]) -> Iterator[type]:
    for child in kind.__subclasses__():
        yield child
        yield from _descendants(child)
