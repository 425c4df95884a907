"""Sends spans over OTLP/HTTP to a stage that the user runs."""

from collections.abc import Mapping
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, Request, build_opener

from .safety import warn_once

TIMEOUT_S = 10
RETRYABLE = (429, 502, 503, 504)
PATH = "/v1/traces"


class Endpoint:
    """No warning quotes the URL, which may hold a secret."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = env
        self._url = env["FALLBACK_ALERT_ENDPOINT"].strip().rstrip("/").removesuffix(PATH) + PATH

    def send(self, body: bytes) -> bool:
        if not self._url.lower().startswith(("http://", "https://")):
            warn_once("FALLBACK_ALERT_ENDPOINT does not start with http:// or https://, so nothing is reported.")
            return True
        # A proxy's loopback is not this machine's.
        is_local = urlsplit(self._url).hostname in ("localhost", "127.0.0.1", "::1")
        opener = build_opener(ProxyHandler({} if is_local else None))
        request = Request(self._url, body, {"Content-Type": "application/json"})
        try:
            if token := _token(self._env):
                request.add_unredirected_header("Authorization", f"Bearer {token}")
            opener.open(request, timeout=TIMEOUT_S).close()
        except HTTPError as refusal:
            refusal.close()
            advice = " Check FALLBACK_ALERT_BEARER_TOKEN." if refusal.code == 401 else ""
            warn_once(f"The stage at FALLBACK_ALERT_ENDPOINT answered HTTP {refusal.code}.{advice}")
            return refusal.code not in RETRYABLE
        except (OSError, HTTPException) as error:
            cause = type(getattr(error, "reason", error)).__name__
            warn_once(f"Cannot reach the stage at FALLBACK_ALERT_ENDPOINT ({cause}). Spans wait until it is back.")
            return False
        return True

    def tend(self) -> None:
        """The user keeps this stage running."""

    def test(self) -> bool:
        """A refusal is warned of."""
        print('Sending to FALLBACK_ALERT_ENDPOINT. For a test alert, run "fallback-alert test" where that stage runs.')
        return self.send(b"{}")


def _token(env: Mapping[str, str]) -> str:
    token = env.get("FALLBACK_ALERT_BEARER_TOKEN", "").strip()
    path = env.get("FALLBACK_ALERT_BEARER_TOKEN_FILE", "").strip()
    if token or not path:
        return token
    try:
        saved = Path(path).read_bytes()
        # PowerShell's `>` writes UTF-16.
        return saved.decode("utf-16" if saved.startswith(b"\xff\xfe") else "utf-8-sig").strip()
    except (OSError, UnicodeError):
        warn_once("FALLBACK_ALERT_BEARER_TOKEN_FILE names a file that cannot be read.")
        return ""
