"""Keeps the plugin's own faults away from Hermes."""

import functools
import logging
from collections.abc import Callable
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

MAX_WARNINGS = 100

_log = logging.getLogger(__package__)
_warned: set[str] = set()


def warn_once(message: str) -> None:
    if message not in _warned and len(_warned) < MAX_WARNINGS:
        _warned.add(message)
        _log.warning("[fallback-alert] %s", message)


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
