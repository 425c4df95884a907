"""Reads what Hermes says of a send and of a question. It is read here because the result holds the user's answer."""

import json
import sys
from typing import Any, NamedTuple


class Fate(NamedTuple):
    outcome: str | None
    disposition: str | None = None
    """Left out where the sends tell it."""


ANSWERED = Fate("answered", "sent")
TIMED_OUT = Fate("timed_out")
CANCELLED = Fate("cancelled")
FAILED = Fate("undelivered", "failed")
DECLINED = Fate("undelivered", "declined")
NO_SURFACE = Fate("undelivered", "no_surface")
UNKNOWN = Fate("unknown")
NEVER_ASKED = Fate(None)

_WORST_FIRST = (DECLINED, NO_SURFACE, FAILED, TIMED_OUT, CANCELLED, ANSWERED)
_OUTCOMES = {"submitted": ANSWERED, "timed_out": TIMED_OUT, "cancelled": CANCELLED}
_CHOICES = {
    **dict.fromkeys(("once", "session", "always", "deny"), ANSWERED),
    "timeout": TIMED_OUT,
    "cancelled": CANCELLED,
    "notify_failed": Fate("undelivered"),
}

# How each thing that Hermes puts in place of an answer starts. The first match counts.
_NOTICES = {
    "[clarify prompt could not be delivered: destination refused": DECLINED,
    "[clarify prompt could not be delivered: no chat surface": NO_SURFACE,
    "[clarify prompt could not be delivered": FAILED,
    "[oneshot mode:": NO_SURFACE,
    "[single-query mode:": NO_SURFACE,
    "[user did not respond": TIMED_OUT,
    "The user did not provide a response": TIMED_OUT,
    "The user cancelled. Use your best judgement": CANCELLED,
}
_ERRORS = {"Clarify tool is not available": NO_SURFACE, "Failed to get user input": UNKNOWN}


def read_send(result: Any, error: BaseException | None) -> str:
    """`sent`, `failed`, `declined` or `ambiguous`, as Hermes itself takes an adapter's result."""
    if error:
        return "failed" if isinstance(error, Exception) and not isinstance(error, TimeoutError) else "ambiguous"
    if getattr(result, "success", False):
        return "sent"
    raw = getattr(result, "raw_response", None)
    if isinstance(raw, dict) and raw.get("ambiguous"):
        return "ambiguous"
    is_declined = getattr(sys.modules.get("gateway.relay.egress"), "declined_send", None)
    return "declined" if is_declined and is_declined(result) else "failed"


def read_cause(result: Any, error: BaseException | None) -> str | None:
    """Hermes's own name for why a send failed, such as `forbidden`. The platform's words may quote the question."""
    base = sys.modules.get("gateway.platforms.base")
    cause = getattr(result, "error_kind", None)
    if not cause and (classify := getattr(base, "classify_send_error", None)):
        cause = classify(error, str(getattr(result, "error", None) or ""))
    return cause if cause != "unknown" and cause in getattr(base, "SEND_ERROR_KINDS", ()) else None


def read_choice(choice: object) -> Fate:
    """How the wait for an approval ended. To deny is to answer."""
    return _CHOICES.get(str(choice), UNKNOWN)


def read_tool_result(text: Any) -> Fate:
    """It has had three shapes: `user_response`, `responses` with `timed_out`, and `responses` with `outcome`."""
    try:
        result = json.loads(text)
    except (TypeError, ValueError):
        return UNKNOWN
    if not isinstance(result, dict):
        return UNKNOWN
    if "error" in result:
        return _match(result["error"], _ERRORS) or NEVER_ASKED

    notice = _match(result.get("notice"), _NOTICES)
    outcome = str(result.get("outcome"))
    if outcome == "undelivered":
        return notice if notice and notice.outcome == outcome else FAILED
    if outcome in _OUTCOMES:
        return _OUTCOMES[outcome]

    responses = result.get("responses")
    parts = responses if isinstance(responses, list) else [result]
    fates = {notice, TIMED_OUT if result.get("timed_out") else None}
    fates.update(_read_response(part) for part in parts if isinstance(part, dict))
    return next((fate for fate in _WORST_FIRST if fate in fates), UNKNOWN)


def _read_response(part: dict[str, Any]) -> Fate | None:
    if part.get("status") == "answered":
        return ANSWERED
    response = part.get("user_response")
    # A multi-select question turns whatever came back into a list, even a notice.
    first = response[0] if isinstance(response, list) and response else response
    return _match(first, _NOTICES) or (ANSWERED if first and "status" not in part else None)


def _match(text: object, fates: dict[str, Fate]) -> Fate | None:
    return next((fate for start, fate in fates.items() if isinstance(text, str) and text.startswith(start)), None)
