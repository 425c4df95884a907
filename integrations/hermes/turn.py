"""One turn of an agent, and its model calls."""

import re
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import urlsplit

from .spans import CLIENT, Attributes, Record, Span
from .starts import Refusal, current_start

MAIN_AGENT = "hermes-agent"

Hook = Mapping[str, Any]
"""The arguments of one of Hermes's hooks. They hold the prompt too, so only named ones are read."""

_CRON_SESSION = re.compile(r"cron_(.+?)(_\d{8}_\d{6})?")
_USAGE_KEYS = {
    "prompt_tokens": "gen_ai.usage.input_tokens",
    "output_tokens": "gen_ai.usage.output_tokens",
    "cache_read_tokens": "gen_ai.usage.cache_read.input_tokens",
    "cache_write_tokens": "gen_ai.usage.cache_creation.input_tokens",
}


class Turn:
    def __init__(
        self,
        session: str,
        platform: str,
        side_task: str | None,
        primary: str | None,
        export: Callable[[Record], None],
    ) -> None:
        self.session = session
        self.agent = side_task or (platform if platform in ("subagent", "curator") else MAIN_AGENT)
        self.has_asked = False
        self.refusal: Refusal | None = None
        cron = _CRON_SESSION.fullmatch(session)
        start = current_start.get()
        # On every span, so that the stage can judge each one without waiting for the turn to end.
        self.identity: Attributes = {
            "session.id": session,
            "gen_ai.conversation.id": session,
            "gen_ai.agent.name": self.agent,
            "hermes.platform": platform,
            "hermes.cron.job_id": cron and cron[1],
            "hermes.cron.job_name": cron and start and start.job_name,
        }
        self._primary = {"fallback.primary": primary}
        attributes = {**self.identity, **self._primary, "gen_ai.operation.name": "invoke_agent"}
        self.span = Span(f"invoke_agent {self.agent}", attributes, export)
        self._call: Span | None = None

    def start_call(self, request: Hook) -> None:
        self._abandon_call()
        self._report_refusal()
        self.has_asked = True
        self._call = self._new_call(request)

    def answer_call(self, response: Hook) -> None:
        call = self._take_call(response)
        usage = response.get("usage") or {}
        call.attributes.update({key: usage.get(name) for name, key in _USAGE_KEYS.items()})
        call.attributes["gen_ai.response.finish_reasons"] = [response.get("finish_reason")]
        # A mixture of agents is asked for by a preset's name, and one of its members answers.
        if response.get("provider") != "moa":
            call.attributes["gen_ai.response.model"] = response.get("response_model")
        call.end()

    def fail_call(self, failure: Hook) -> None:
        """The error's message is left out, since a provider may quote the prompt in it."""
        call = self._take_call(failure)
        error_type = str((failure.get("error") or {}).get("type") or "_OTHER")
        call.attributes["error.type"] = error_type
        call.attributes["hermes.error.reason"] = failure.get("reason")
        call.attributes["hermes.retry.count"] = failure.get("retry_count")
        if isinstance(status := failure.get("status_code"), int):
            call.attributes["http.response.status_code"] = status
        call.end(error_type)

    def end(self, outcome: str) -> None:
        self._abandon_call()
        self._report_refusal()
        self.span.attributes["hermes.turn.outcome"] = outcome
        self.span.end("the turn failed" if outcome == "failed" else None)

    def _new_call(self, request: Hook) -> Span:
        model = request.get("model")
        attributes = {
            **self.identity,
            **self._primary,
            **_server(request.get("base_url")),
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": request.get("provider"),
            "gen_ai.request.model": model,
        }
        return self.span.child(f"chat {model}", attributes, CLIENT)

    def _take_call(self, hook: Hook) -> Span:
        """A request that fails while it is being built has had no `pre_api_request`."""
        call, self._call = self._call, None
        return call or self._new_call(hook)

    def _report_refusal(self) -> None:
        """Hermes makes no request without credentials, but the primary has failed all the same.

        It waits for the first call, since until then the turn may yet move into hermes-otel's trace.
        """
        refusal, self.refusal = self.refusal, None
        if refusal:
            self.fail_call({**refusal._asdict(), "error": {"type": "AuthError"}})

    def _abandon_call(self) -> None:
        """Hermes fires no closing hook for a call that the user interrupts, or whose answer is cut short."""
        call, self._call = self._call, None
        if call:
            call.attributes["gen_ai.response.finish_reasons"] = ["aborted"]
            call.end()


def _server(base_url: object) -> Attributes:
    """Only the host and the port: the rest of a URL may hold a key."""
    try:
        url = urlsplit(str(base_url or ""))
        return {"server.address": url.hostname, "server.port": url.port}
    except ValueError:
        return {}
