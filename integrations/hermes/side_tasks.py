"""Follows Hermes's auxiliary calls, such as for a title, compression or vision. Each task is an agent of its own."""

import re
import threading
from typing import Any

from .profiles import Profiles
from .spans import Record
from .turn import Hook, Turn

MAX_OPEN = 100

_STATUS = re.compile(r"\w+: Error code: (\d{3})\b")


class SideTasks:
    """A request, with its retries and fallbacks, is a turn. It is reported once something has answered it.

    No hook says that Hermes has given a request up, and the user's own turn goes on without it. So it is no outage.
    """

    def __init__(self, profiles: Profiles) -> None:
        self._profiles = profiles
        self._lock = threading.Lock()
        # By request, the oldest first, each with the spans that have ended.
        self._open: dict[object, tuple[Turn, list[Record]]] = {}

    def on_request(self, **request: Any) -> None:
        turn, _ = self._of(request)
        turn.start_call(_named(request))

    def on_result(self, **result: Any) -> None:
        turn, spans = self._of(result)
        if error_type := result.get("error_type"):
            status = _STATUS.match(result.get("error") or "")
            turn.fail_call({**_named(result), "error": {"type": error_type}, "status_code": status and int(status[1])})
            return
        turn.answer_call(_named(result))
        turn.end("completed")
        with self._lock:
            self._open.pop(_key(result), None)
        exporter = self._profiles.current().exporter
        for span in spans:
            exporter.add(span)

    def _of(self, hook: Hook) -> tuple[Turn, list[Record]]:
        key = _key(hook)
        with self._lock:
            if key not in self._open:
                if len(self._open) == MAX_OPEN:
                    del self._open[next(iter(self._open))]
                # The route that is asked first is the primary, so a task that follows `/model` has not switched.
                primary = f"{_named(hook)['provider']}/{hook.get('model')}"
                spans: list[Record] = []
                task = hook.get("aux_task") or "auxiliary"
                turn = Turn(hook.get("session_id") or "", hook.get("platform") or "", task, primary, spans.append)
                self._open[key] = (turn, spans)
            return self._open[key]


def _key(hook: Hook) -> object:
    return hook.get("aux_task"), hook.get("api_request_id") or hook.get("session_id")


def _named(hook: Hook) -> Hook:
    """Where Hermes picks the provider itself it names none, and the server tells."""
    provider = hook.get("provider")
    return {**hook, "provider": "" if provider in (None, "auto", "auxiliary") else provider}
