"""Follows Hermes's clarify tool and its approval prompts, and the sends that they lead to on the gateway's loop."""

import inspect
import sys
import threading
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

from .clarify_results import read_cause, read_choice, read_send, read_tool_result
from .patch import Finish, Watcher, watch, watched
from .question import Approval, Question, Send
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
        self._approving: ContextVar[Approval | None] = ContextVar("fallback_alert_approval", default=None)
        self._sending: ContextVar[Send | None] = ContextVar("fallback_alert_send", default=None)
        self._lock = threading.Lock()
        self._open: list[Question] = []

    def around_tool(self, *, next_call: Callable[[Any], Any], args: Any, **hook: Any) -> Any:
        """Hermes's `tool_execution` middleware."""
        if hook.get("tool_name") != "clarify":
            return next_call(args)
        return watched(next_call, lambda _args: self._ask(hook))(args)

    def on_approval(self, **request: Any) -> None:
        """Unlike the hooks for model calls, Hermes runs this one in the very context that then schedules the sends."""
        # The terminal shows its own prompt, a model gives a smart approval, and a coalesced one shares a prompt.
        if request.get("surface") in ("cli", "smart") or request.get("coalesced"):
            return
        self._watch_adapters("send_exec_approval", lambda _is_base, _method: self._approval_watcher("card"))
        self._watch_adapters("send", lambda _is_base, _method: self._approval_watcher("text"))
        turn = self._turns.of(request)
        self._approving.set(Approval(turn.span, turn.identity, DEFAULT_ACK_WINDOW_S))

    def on_decision(self, **decision: Any) -> None:
        if approval := self._approving.get():
            self._approving.set(None)
            approval.close(*read_choice(decision.get("choice")))

    def flush(self) -> None:
        """Stops waiting for sends that have outlasted their question."""
        for question in self._open:
            question.stop_holding()

    def _ask(self, hook: Hook) -> Finish:
        self._watch_adapters("send_clarify", self._question_watcher)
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
    def _watch_adapters(self, name: str, watcher_for: Callable[[bool, Callable[..., Any]], Watcher]) -> None:
        """Watches a method wherever an adapter defines it. Adapters load at any time."""
        base = getattr(sys.modules.get("gateway.platforms.base"), "BasePlatformAdapter", None)
        if base is None:
            if "gateway.run" in sys.modules:
                warn_once("This Hermes has no adapters to watch, so failed approvals and text rescues are not told.")
            return
        if name == "send_clarify" and not inspect.iscoroutinefunction(vars(base).get(name)):
            warn_once("This Hermes has no send_clarify to watch, so late failures and text rescues are not told.")
        for owner in {base, *(ancestor for adapter in _descendants(base) for ancestor in adapter.__mro__)}:
            if inspect.iscoroutinefunction(method := vars(owner).get(name)):
                watch(owner, name, watcher_for(owner is base, method))

    def _question_watcher(self, is_base: bool, method: Callable[..., Any]) -> Watcher:
        """An adapter's own `send_clarify` is the card, and the base class's is the text."""
        via = "text" if is_base else "card"

        def watch_send(*args: Any, **kwargs: Any) -> Finish | None:
            if outer := self._pending_send():
                # An adapter that hands the question on to its base class makes one attempt, in the inner one's form.
                outer.via = via
                return None
            given = kwargs.get("clarify_id")
            clarify_id = given or inspect.signature(method).bind_partial(*args).arguments.get("clarify_id")
            # The text that follows a late failure is scheduled from the loop, so only its id ties it to the question.
            question = next((each for each in self._open if each.has_sent(clarify_id)), self._asking.get())
            return self._follow(question, via, clarify_id)

        return watch_send

    def _approval_watcher(self, via: str) -> Watcher:
        """Some adapters send their card through `send`, which is then no second attempt."""
        return lambda *_, **__: None if self._pending_send() else self._follow(self._approving.get(), via, None)

    def _pending_send(self) -> Send | None:
        send = self._sending.get()
        return send if send and not send.result else None

    def _follow(self, question: Question | None, via: str, clarify_id: object) -> Finish | None:
        send = question and question.start_send(via, clarify_id)
        if not question or not send:
            return None
        self._sending.set(send)
        return lambda result, error: question.end_send(send, read_send(result, error), read_cause(result, error))


def _descendants(kind: type[object]) -> Iterator[type]:
    for child in kind.__subclasses__():
        yield child
        yield from _descendants(child)
