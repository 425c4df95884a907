"""Watches those of Hermes's functions that have no hook. Arguments, results and errors pass through as they are."""

import contextlib
import functools
import importlib
import inspect
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from .safety import harmless, warn_once

Finish = Callable[[Any, BaseException | None], None]
"""Takes a call's result, or `None` and what it raised."""

Watcher = Callable[..., Finish | None]
"""Takes a call's arguments as it begins, and returns what to run when it ends."""

_MARK = "_fallback_alert_watches"


def watched(function: Callable[..., Any], watcher: Watcher) -> Callable[..., Any]:
    """`function`, with `watcher` told of each call. A fault in the watcher never reaches the caller."""

    def begin(*args: Any, **kwargs: Any) -> Finish:
        finish = harmless(watcher)(*args, **kwargs)
        return harmless(finish) if finish else lambda _result, _error: None

    def call(*args: Any, **kwargs: Any) -> Any:
        finish = begin(*args, **kwargs)
        try:
            result = function(*args, **kwargs)
        except BaseException as error:
            finish(None, error)
            raise
        finish(result, None)
        return result

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        finish = begin(*args, **kwargs)
        try:
            result = await function(*args, **kwargs)
        except BaseException as error:
            finish(None, error)
            raise
        finish(result, None)
        return result

    return functools.wraps(function)(call_async if inspect.iscoroutinefunction(function) else call)


def watch(owner: object, name: str, watcher: Watcher) -> bool:
    """Watches a module's function or a class's method, once. Returns whether there is one of that name."""
    function = inspect.getattr_static(owner, name, None)
    if not inspect.isfunction(function):
        return False
    if not hasattr(function, _MARK):
        wrapper = watched(function, watcher)
        setattr(wrapper, _MARK, True)
        setattr(owner, name, wrapper)
    return True


class Patch:
    """Watches one function of a module, or one `Class.method`, from the moment that Hermes imports the module.

    To import it here would slow every `hermes` command, and plugins are loaded in the middle of Hermes's own imports.
    So this is also a finder on `sys.meta_path`, for that one module.
    """

    def __init__(self, module: str, name: str, watcher: Watcher, without_it: str, always_used: bool = True) -> None:
        self._module = module
        self._name = name
        self._watcher = watcher
        self._without_it = without_it
        self._always_used = always_used
        self._applied = False
        if module in sys.modules:
            self._apply(sys.modules[module])
        else:
            sys.meta_path.insert(0, self)

    def check(self) -> None:
        """Warns if the function is missing. Call it during a turn, by when Hermes has imported all that it will use."""
        if not self._applied and self._module in sys.modules:
            self._apply(sys.modules[self._module])
        if not self._applied and (self._always_used or self._module in sys.modules):
            warn_once(f"This Hermes does not use {self._module}.{self._name}, so {self._without_it}.")

    def load(self) -> None:
        """Imports the module now, and warns if the function is missing."""
        with contextlib.suppress(ImportError):
            importlib.import_module(self._module)
        self._always_used = True
        self.check()

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        return self._find(path, target) if name == self._module else None

    @harmless
    def _find(self, path: Sequence[str] | None, target: ModuleType | None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(self._module, path, target)
        if spec and spec.loader:
            load = watched(spec.loader.exec_module, lambda module: lambda _result, _error: self._apply(module))
            vars(spec.loader)["exec_module"] = load
        return spec

    def _apply(self, module: ModuleType) -> None:
        kind, _, name = self._name.rpartition(".")
        self._applied = watch(getattr(module, kind, None) if kind else module, name, self._watcher)
