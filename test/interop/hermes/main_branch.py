"""The `hermes` command of the installed release, changed to treat plugins as Hermes's main branch does.

- Each profile has its own plugins, imported under a name of their own.
- A reload unloads every plugin and imports it afresh. Here a file named `reload` in Hermes's home asks for one.
- The hooks for model calls run on another thread, in a copy of the context.
- Each attempt of an auxiliary call has a pair of hooks, with one id for all the attempts.
"""

import contextvars
import sys
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import hermes_cli.main
from agent import auxiliary_client
from hermes_cli import plugins
from hermes_cli.env_loader import load_hermes_dotenv
from hermes_constants import get_hermes_home, set_hermes_home_override
from openai.resources.chat.completions import Completions

LAUNCH_HOME = get_hermes_home()
AUXILIARY_HOOKS = {"pre_auxiliary_call", "post_auxiliary_call"}
THREADED_HOOKS = {"pre_api_request", "post_api_request", "api_request_error", "on_session_end", *AUXILIARY_HOOKS}


class Manager(plugins.PluginManager):
    def __init__(self, home):
        super().__init__()
        self.home, self.unloaders = home, []

    def _load_directory_module(self, manifest):
        if manifest.source == "user":
            manifest = replace(manifest, key=f"{manifest.name}__home_{abs(hash(self.home))}")
            prefix = f"hermes_plugins.{manifest.key.replace('-', '_')}"
            for name in [name for name in sys.modules.copy() if name.startswith(prefix)]:
                del sys.modules[name]
        return super()._load_directory_module(manifest)

    def invoke_hook(self, hook_name, **arguments):
        invoke = super().invoke_hook
        if hook_name not in THREADED_HOOKS:
            return invoke(hook_name, **arguments)
        with ThreadPoolExecutor(1) as worker:
            return worker.submit(contextvars.copy_context().run, invoke, hook_name, **arguments).result()

    def reload(self):
        set_hermes_home_override(self.home)
        while self.unloaders:
            self.unloaders.pop()()
        self.discover_and_load(force=True)


managers = {LAUNCH_HOME: Manager(LAUNCH_HOME)}


def manager_of_profile():
    home = get_hermes_home()
    if home not in managers:
        managers[home] = Manager(home)
        managers[home].discover_and_load()
    return managers[home]


def reload_when_asked():
    request = LAUNCH_HOME / "reload"
    while True:
        time.sleep(0.2)
        if request.exists():
            load_hermes_dotenv()  # For the tests' own use: each story names a new environment.
            for manager in list(managers.values()):
                manager.reload()
            request.unlink()


auxiliary_request = contextvars.ContextVar("auxiliary_request", default=())
call_llm, create = auxiliary_client.call_llm, Completions.create


def call_llm_with_id(task=None, **arguments):
    context = contextvars.copy_context()
    context.run(auxiliary_request.set, {"aux_task": task, "api_request_id": uuid.uuid4().hex})
    return context.run(call_llm, task, **arguments)


def create_with_hooks(completions, **request):
    if not auxiliary_request.get():
        return create(completions, **request)
    route = {"provider": "auto", "model": request["model"], "base_url": str(completions._client.base_url)}
    hook = {**auxiliary_request.get(), **route, "session_id": "", "platform": ""}
    plugins.invoke_hook("pre_auxiliary_call", **hook, request_messages=request["messages"])
    try:
        response = create(completions, **request)
    except Exception as error:
        kind = type(error).__name__
        plugins.invoke_hook("post_auxiliary_call", **hook, error=f"{kind}: {error}", error_type=kind, usage=None)
        raise
    answer = {"response_model": response.model, "finish_reason": "stop", "usage": {"output_tokens": 8}}
    plugins.invoke_hook("post_auxiliary_call", **hook, **answer, error=None, error_type=None)
    return response


plugins.VALID_HOOKS.update(AUXILIARY_HOOKS)
plugins.get_plugin_manager = manager_of_profile
plugins.PluginContext.on_unload = lambda context, callback: context._manager.unloaders.append(callback)
auxiliary_client.call_llm, Completions.create = call_llm_with_id, create_with_hooks
threading.Thread(target=reload_when_asked, daemon=True).start()
hermes_cli.main.main()
