"""The functions through which Hermes starts a turn. Without credentials they give up before any hook has fired."""

import time
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

_CUT_NAME_LENGTH = 49


class Refusal(NamedTuple):
    """Hermes could not get the credentials for a route."""

    provider: str
    model: str
    base_url: str | None
    reason: str
    home: Path
    at: float


@dataclass
class Start:
    """It is changed in place, since Hermes goes on in a copy of the context."""

    session: str
    platform: str
    job_name: str | None = None
    refusal: Refusal | None = None
    has_turn: bool = False


current_start: ContextVar[Start | None] = ContextVar("fallback_alert_start", default=None)


def _message(
    _runner: Any,
    message: Any = None,
    context_prompt: Any = None,
    history: Any = None,
    source: Any = None,
    session_id: str = "",
    *_: Any,
    **__: Any,
) -> Start:
    return Start(session_id, source.platform.value)


def _job(job: Mapping[str, Any], *_: Any, **__: Any) -> Start:
    # Hermes names a job after its prompt's first 50 characters unless the user names it. The prompt may change later.
    name = str(job.get("name") or "")
    is_prompt = str(job.get("prompt") or "").strip().startswith(name) or len(name) >= _CUT_NAME_LENGTH
    return Start(f"cron_{job['id']}", "cron", None if is_prompt else name)


def _chat(cli: Any, *_: Any, **__: Any) -> Start:
    return Start(cli.session_id, "cli")


def _one_shot(*_: Any, **__: Any) -> Start:
    return Start(time.strftime("%Y%m%d_%H%M%S"), "cli")


WAYS_IN: tuple[tuple[str, str, Callable[..., Start]], ...] = (
    ("gateway.run", "GatewayRunner._run_agent", _message),
    ("cron.scheduler", "run_job", _job),
    ("hermes_cli.cli_agent_setup_mixin", "CLIAgentSetupMixin._ensure_runtime_credentials", _chat),
    ("hermes_cli.oneshot", "_run_agent", _one_shot),
)
