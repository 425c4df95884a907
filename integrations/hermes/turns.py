"""Follows Hermes's turns, and gives each hook's news to the turn that it belongs to."""

import threading
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from .hermes_otel import HermesOtel
from .patch import Finish
from .primary import Primaries
from .profiles import Profiles, current_home
from .safety import warn_once
from .spans import SpanContext
from .starts import Start, current_start
from .turn import MAIN_AGENT, Hook, Turn

MAX_SESSIONS = 1000


class Turns:
    def __init__(self, profiles: Profiles, primaries: Primaries, hermes_otel: HermesOtel) -> None:
        self._profiles = profiles
        self._primaries = primaries
        self._hermes_otel = hermes_otel
        self._current: ContextVar[Turn | None] = ContextVar("fallback_alert_turn", default=None)
        self._lock = threading.Lock()
        # Each session's latest turn, for its subagents and side tasks to link to. The oldest come first.
        self._latest: dict[str, SpanContext] = {}
        # Turns that are known only from their hooks, with their ids, by session. See `of`.
        self._unwatched: dict[str, tuple[object, Turn]] = {}

    def watch_start(self, describe: Callable[..., Start], /, *args: Any, **kwargs: Any) -> Finish:
        """Watches one of the ways into a turn, and reports a failed turn if it gives up for want of credentials."""
        start = describe(*args, **kwargs)
        token = current_start.set(start)

        def finish(result: Any, _error: BaseException | None) -> None:
            refusal = start.refusal
            # The interactive command line only returns whether it has found credentials. Its turn comes later.
            if refusal and not start.has_turn and result is not True and self._profiles.is_enabled(refusal.home):
                primary = f"{refusal.provider}/{refusal.model}"
                turn = self._start(start.session, start.platform, None, primary, refusal.home)
                turn.refusal = refusal
                turn.end("failed")
            current_start.reset(token)

        return finish

    def watch(self, agent: Any, *_: Any, **__: Any) -> Finish | None:
        """Watches `run_conversation`, which is one turn."""
        if start := current_start.get():
            start.has_turn = True
        home = current_home()
        if not self._profiles.is_enabled(home):
            return None
        is_review = getattr(agent, "_memory_write_origin", None) == "background_review"
        primary, refusal = self._primaries.start_turn(agent)
        if primary is None:
            warn_once("This Hermes does not say which model is its primary, so /model may be told as a switch.")
        turn = self._start(agent.session_id, agent.platform, "background_review" if is_review else None, primary, home)
        turn.refusal = refusal
        started_by = self._latest.get(getattr(agent, "_parent_session_id", None) or "")
        if started_by and turn.agent != MAIN_AGENT:
            # A link and not a parent: several may run at once, and may outlast the turn that started them.
            turn.span.link(started_by)
        token = self._current.set(turn)

        def finish(result: Any, error: BaseException | None) -> None:
            self._current.reset(token)
            if error:
                turn.end("failed" if isinstance(error, Exception) else "interrupted")
            else:
                turn.end(_outcome(result if isinstance(result, Mapping) else {}))

        return finish

    def of(self, hook: Hook) -> Turn:
        """The turn that a hook fired in.

        With a Hermes whose `run_conversation` cannot be watched, a turn starts at its first hook. It ends at
        `on_session_end`, or, since a failed turn has none, when the session's next turn starts.
        """
        if turn := self._current.get():
            return turn
        session = hook.get("session_id") or ""
        with self._lock:
            turn_id, turn = self._unwatched.get(session, (None, None))
            if turn and turn_id == hook.get("turn_id"):
                return turn
            if turn:
                turn.end("incomplete")
        turn = self._start(session, hook.get("platform"), None, None, current_home())
        self._remember(self._unwatched, session, (hook.get("turn_id"), turn))
        return turn

    def on_request(self, **request: Any) -> None:
        turn = self.of(request)
        if turn.agent == MAIN_AGENT and not turn.has_asked:
            # hermes-otel has opened its own spans for the turn by now.
            if parent := self._hermes_otel.current_span(turn.session):
                turn.span.join(parent)
            self._remember(self._latest, turn.session, turn.span.context)
        turn.start_call(request)

    def on_response(self, **response: Any) -> None:
        self.of(response).answer_call(response)

    def on_error(self, **failure: Any) -> None:
        self.of(failure).fail_call(failure)

    def on_turn_end(self, **end: Any) -> None:
        with self._lock:
            _, turn = self._unwatched.pop(end.get("session_id") or "", (None, None))
        if turn:
            turn.end(_outcome(end))

    def _start(
        self, session: str | None, platform: str | None, task: str | None, primary: str | None, home: Path
    ) -> Turn:
        exporter = self._profiles.at(home).exporter
        exporter.start()
        self._hermes_otel.attach()
        return Turn(session or "", platform or "", task, primary, exporter.add)

    def _remember(self, by_session: dict[str, Any], session: str, value: object) -> None:
        with self._lock:
            by_session.pop(session, None)
            by_session[session] = value
            if len(by_session) > MAX_SESSIONS:
                del by_session[next(iter(by_session))]


def _outcome(result: Mapping[str, Any]) -> str:
    return next((flag for flag in ("interrupted", "failed", "completed") if result.get(flag)), "incomplete")
