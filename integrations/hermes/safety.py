"""Keeps the plugin's own faults away from Hermes."""

import contextlib
import functools
import logging
import sys
from collections.abc import Callable, Set
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

MAX_WARNINGS = 100

_log = logging.getLogger(__package__)
_warned: set[str] = set()


def warn_once(message: str) -> None:
    if message in _warned or len(_warned) >= MAX_WARNINGS:
        return
    _warned.add(message)
    if _log.isEnabledFor(logging.WARNING):
        _log.warning("[fallback-alert] %s", message)
    elif sys.__stderr__:
        # `hermes -z` turns all logging off, and points `sys.stderr` at nothing.
        with contextlib.suppress(OSError, ValueError):
            print(f"[fallback-alert] {message}", file=sys.__stderr__, flush=True)


def warn_on_terminal() -> Set[str]:
    """From now on warnings skip the log. Returns them as they come."""
    _log.setLevel(logging.ERROR)
    _warned.clear()
    return _warned


def harmless(function: Callable[P, R]) -> Callable[P, R | None]:
    """The same function, except that it warns and returns `None` where it would raise."""

    @functools.wraps(function)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> R | None:
        try:
            return function(*args, **kwargs)
        except Exception as error:
            # The error's message is left out, since it may quote a prompt.
            warn_once(f"{function.__qualname__} raised {type(error).__name__}, so some spans may be missing.")
            return None

    return guarded
