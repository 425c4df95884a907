"""The plugin by itself, against Hermeses that do not exist yet and stages that are down. python.test.ts runs this."""

import importlib
import json
import logging
import sys
import tempfile
import threading
import unittest
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import ModuleType, SimpleNamespace
from unittest import mock

from hermes import clarify_results, exporter, local_stage, plugin, profiles, safety, starts
from hermes.endpoint import Endpoint
from hermes.patch import Patch, watched
from hermes.primary import Primaries
from opentelemetry import trace
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider

REQUEST = {"session_id": "s", "turn_id": "1", "platform": "cli", "provider": "openai", "model": "gpt-4o"}


class Case(unittest.TestCase):
    def setUp(self):
        self.warnings = []
        self.enterContext(mock.patch.object(safety, "_warned", set()))
        self.enterContext(mock.patch.object(logging.getLogger("hermes"), "warning", self.note_warning))
        self.enterContext(mock.patch.object(sys, "meta_path", list(sys.meta_path)))
        self.enterContext(mock.patch.dict(sys.modules))
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        self.home, self.saved = self.folder, {}
        config = {"model": {"default": "gpt-4o"}}
        registry = {"openai": SimpleNamespace(base_url_env_var="", inference_base_url="https://llm.example/v1")}
        sys.modules.update(
            {
                "hermes_constants": SimpleNamespace(
                    get_hermes_home=lambda: self.home, get_process_hermes_home=lambda: self.folder
                ),
                "hermes_cli.config": SimpleNamespace(load_config=lambda: config),
                "hermes_cli.auth": SimpleNamespace(PROVIDER_REGISTRY=registry),
                "hermes_cli.plugins": SimpleNamespace(VALID_HOOKS={"post_auxiliary_call"}),
                "agent.secret_scope": SimpleNamespace(
                    current_secret_scope=lambda: None, build_profile_secret_scope=lambda _home: self.saved
                ),
            }
        )

    def note_warning(self, _format, message):
        self.warnings.append(message)

    def load(self, refuse=()):
        """Registers a new plugin with a Hermes that refuses some hooks. Its spans go to `self.spans`."""
        self.spans, self.hooks = [], {}

        def register(name, callback):
            if name in refuse:
                raise ValueError(name)
            self.hooks[name] = callback

        queue = SimpleNamespace(add=self.spans.append, start=lambda: None, flush=lambda: None)
        plugin._plugin.cache_clear()
        self.enterContext(mock.patch.object(profiles, "Exporter", lambda *_: queue))
        plugin.register(mock.Mock(register_hook=register, register_middleware=register))
        return plugin._plugin()

    def names(self):
        return [span["name"] for span in self.spans]


def attribute(span, key):
    return next((next(iter(each["value"].values())) for each in span["attributes"] if each["key"] == key), None)


def fail(*_args, **_kwargs):
    raise ValueError("a prompt")


class NewerHermes(Case):
    def test_with_no_function_to_wrap_it_warns_once_and_ends_turns_by_their_hooks(self):
        self.load()
        self.hooks["pre_api_request"](**REQUEST)
        self.hooks["api_request_error"](**REQUEST)
        self.hooks["pre_api_request"](**{**REQUEST, "turn_id": "2"})
        self.hooks["post_api_request"](**{**REQUEST, "turn_id": "2"})
        self.hooks["on_session_end"](session_id="s", completed=True)
        outcomes = [attribute(span, "hermes.turn.outcome") for span in self.spans]
        self.assertEqual(outcomes, [None, "incomplete", None, "completed"])
        self.assertEqual(len([each for each in self.warnings if "run_conversation" in each]), 1)

    def test_with_no_middleware_calls_are_still_reported(self):
        self.load(refuse=["tool_execution"])
        self.hooks["post_api_request"](**REQUEST)
        self.assertEqual(self.names(), ["chat gpt-4o"])
        self.assertIn("no tool middleware", self.warnings[0])

    def test_with_no_send_to_wrap_questions_are_still_reported(self):
        sys.modules["gateway.run"] = ModuleType("gateway.run")
        self.load()
        for _ in range(2):
            self.hooks["tool_execution"](tool_name="clarify", args={}, next_call=lambda _: '{"user_response":"a"}')
        self.assertEqual(self.names(), ["clarify.delivery"] * 2)
        self.assertEqual(len(self.warnings), 1)

    def test_no_hook_raises_whatever_it_is_given(self):
        self.load()
        for junk in (None, 1.5, "text", [1], {"a": 1}, object()):
            fields = dict.fromkeys([*REQUEST, "usage", "error", "base_url", "status_code", "finish_reason"], junk)
            for name in self.hooks.keys() - {"tool_execution"}:
                self.assertIsNone(self.hooks[name](**fields))
            tool = self.hooks["tool_execution"]
            self.assertIs(tool(tool_name="clarify", args=junk, next_call=lambda args: args, **fields), junk)


class Wrapping(Case):
    def test_a_watcher_that_raises_changes_nothing_and_its_message_is_not_logged(self):
        self.assertEqual(watched(abs, fail)(-1), 1)
        self.assertEqual(watched(abs, lambda _: fail)(-1), 1)
        self.assertEqual(self.warnings, ["fail raised ValueError, so some spans may be missing."])

    def test_an_error_of_hermes_passes_through_and_ends_the_turn_as_failed(self):
        loaded = self.load()
        agent = mock.Mock(session_id="s", platform="cli", _primary_runtime={"provider": "a", "model": "b/c"})
        with self.assertRaisesRegex(ValueError, "a prompt"):
            watched(fail, loaded.turns.watch)(agent)
        self.assertEqual(attribute(self.spans[0], "hermes.turn.outcome"), "failed")
        self.assertEqual(attribute(self.spans[0], "fallback.primary"), "a/b/c")

    def test_a_module_is_watched_once_whether_it_is_imported_before_or_after(self):
        (self.folder / "later.py").write_text("def double(number): return 2 * number")
        self.enterContext(mock.patch.object(sys, "path", [str(self.folder)]))
        seen = []
        Patch("later", "double", seen.append, "")
        self.assertNotIn("later", sys.modules)
        later = importlib.import_module("later")
        Patch("later", "double", seen.append, "").check()
        self.assertEqual((later.double(2), seen, self.warnings), (4, [2], []))


class AuthError(Exception):
    provider = "openai"


class Agent:
    def __init__(self, primaries, model, swapped_for=None):
        finish = primaries.watch_init(self, provider="openrouter", model=model)
        self._fallback_chain = [{"provider": "openrouter", "model": "spare"}]
        self._fallback_activated = swapped_for is not None
        self._primary_runtime = {"provider": "openrouter", "model": swapped_for or model}
        finish(None, None)


class Primary(Case):
    def setUp(self):
        super().setUp()
        self.primaries = Primaries()

    def test_an_agent_built_on_the_fallback_keeps_the_configured_primary_until_the_user_chooses(self):
        self.primaries.watch_resolve()(None, AuthError())
        agent = Agent(self.primaries, "spare")
        primary, refusal = self.primaries.start_turn(agent)
        self.assertEqual((primary, refusal.base_url), ("openai/gpt-4o", "https://llm.example/v1"))
        self.assertIsNone(self.primaries.start_turn(agent)[1])
        agent._primary_runtime = dict(agent._primary_runtime)
        self.assertEqual(self.primaries.start_turn(agent)[0], "openrouter/spare")

    def test_a_user_may_choose_the_fallback_once_the_primary_has_credentials_again(self):
        self.primaries.watch_resolve()(None, AuthError())
        self.primaries.watch_resolve()({"provider": "openai", "api_key": "key"}, None)
        self.assertEqual(self.primaries.start_turn(Agent(self.primaries, "spare"))[0], "openrouter/spare")

    def test_a_model_outside_the_chain_is_a_choice_whatever_was_refused(self):
        self.primaries.watch_resolve()(None, AuthError())
        self.assertEqual(self.primaries.start_turn(Agent(self.primaries, "other"))[0], "openrouter/other")

    def test_an_agent_that_falls_back_while_it_is_built_keeps_the_model_that_it_was_given(self):
        agent = Agent(self.primaries, "wanted", swapped_for="spare")
        self.assertEqual(self.primaries.start_turn(agent)[0], "openrouter/wanted")


class Starts(Case):
    def start(self, job, runtime=None, error=None, result=None):
        self.load()
        resolve = Primaries().watch_resolve()
        watched(
            lambda _job: resolve(runtime, error) or result, partial(plugin._plugin().turns.watch_start, starts._job)
        )(job)
        return self.spans

    def test_a_provider_that_resolves_with_no_key_fails_the_turn_that_never_starts(self):
        call, turn = self.start({"id": "a1"}, {"provider": "openrouter", "api_key": ""})
        self.assertEqual(attribute(call, "hermes.error.reason"), "auth")
        self.assertEqual(attribute(turn, "hermes.turn.outcome"), "failed")

    def test_a_spent_quota_is_not_called_a_missing_key(self):
        error = AuthError()
        error.code = "codex_rate_limited"
        self.assertEqual(attribute(self.start({"id": "a1"}, error=error)[0], "hermes.error.reason"), "rate_limit")

    def test_a_start_that_finds_credentials_or_asks_for_none_is_no_failure(self):
        self.assertEqual(self.start({"id": "a1"}, error=AuthError(), result=True), [])
        self.assertEqual(self.start({"id": "a1"}, {"provider": "openai", "api_key": "key"}), [])

    def test_a_job_is_named_only_by_a_name_that_is_not_its_prompt(self):
        for name, shown in [("Digest", "Digest"), ("Read my mail", None), ("An earlier prompt, " * 3, None)]:
            spans = self.start({"id": "a1", "name": name, "prompt": "Read my mail, and sum it up"}, error=AuthError())
            self.assertEqual(attribute(spans[0], "hermes.cron.job_name"), shown)


class SideTasks(Case):
    def test_a_request_that_nothing_answers_is_not_reported_and_few_are_kept(self):
        loaded = self.load()
        for number in range(200):
            self.hooks["post_auxiliary_call"](**REQUEST, aux_task="vision", api_request_id=number + 1, error_type="E")
        self.assertEqual((self.spans, len(loaded.side_tasks._open)), ([], 100))


class Profiles(Case):
    def test_another_profile_takes_none_of_the_gateways_own_settings(self):
        own = {"FALLBACK_ALERT_WEBHOOK_URL": "theirs", "OTEL_SERVICE_NAME": "theirs", "TZ": "UTC"}
        self.enterContext(mock.patch.dict("os.environ", own, clear=True))
        self.home, self.saved = self.folder / "profiles" / "work", {"FALLBACK_ALERT_DEBUG": "1", "API_KEY": "key"}
        profile = self.load().profiles.current()
        self.assertEqual(profile.destination._env, {"FALLBACK_ALERT_DEBUG": "1", "TZ": "UTC"})
        self.assertEqual(profile.resource(), {"service.name": "hermes-agent-work", "hermes.profile": "work"})


class ToolResults(Case):
    def test_every_shape_is_read(self):
        notice = "[clarify prompt could not be delivered"
        for result, expected in [
            ({"user_response": "yes"}, ("answered", "sent")),
            ({"user_response": ""}, ("unknown", None)),
            ({"user_response": [f"{notice}]"]}, ("undelivered", "failed")),
            ({"user_response": "[oneshot mode: no user available."}, ("undelivered", "no_surface")),
            ({"responses": [{"user_response": "yes"}, {"user_response": ""}], "timed_out": True}, ("timed_out", None)),
            ({"responses": [{"user_response": f"{notice}]"}], "outcome": "submitted"}, ("answered", "sent")),
            ({"outcome": "undelivered", "notice": f"{notice}: destination refused]"}, ("undelivered", "declined")),
            ({"outcome": "cancelled"}, ("cancelled", None)),
            ({"error": "Clarify tool is not available in this execution context."}, ("undelivered", "no_surface")),
            ({"error": "Question text is required."}, (None, None)),
            ([], ("unknown", None)),
        ]:
            with self.subTest(result):
                self.assertEqual(clarify_results.read_tool_result(json.dumps(result)), expected)


class Sending(Case):
    def test_a_stage_that_hangs_holds_nothing_up_and_only_the_newest_spans_wait(self):
        entered, released, bodies = threading.Event(), threading.Event(), []

        def send(body):
            entered.set()
            released.wait()
            bodies.append(json.loads(body))
            return True

        queue = exporter.Exporter(SimpleNamespace(send=send, tend=lambda: None), dict)
        queue.add({"name": -1})
        entered.wait()
        for number in range(3000):
            queue.add({"name": number})
        released.set()
        with mock.patch.object(exporter, "EXIT_WAIT_S", None):
            queue.flush()
        sent = [span["name"] for body in bodies for span in body["resourceSpans"][0]["scopeSpans"][0]["spans"]]
        self.assertEqual(sent, [-1, *range(3000 - exporter.MAX_QUEUED, 3000)])
        self.assertEqual(len(self.warnings), 1)

    def test_a_refused_request_is_tried_again_and_the_exit_does_not_wait_for_it(self):
        released, delivered, bodies = threading.Event(), threading.Event(), []

        def send(body):
            bodies.append(body)
            if len(bodies) > 1:
                released.wait()
                delivered.set()
            return delivered.is_set()

        queue = exporter.Exporter(SimpleNamespace(send=send, tend=lambda: None), dict)
        queue.add({"name": "one"})
        with mock.patch.object(exporter, "EXIT_WAIT_S", None):
            queue.flush()
        released.set()
        delivered.wait()
        self.assertEqual(bodies, [bodies[0]] * 2)

    def test_an_endpoint_is_tried_again_only_when_that_may_help(self):
        statuses, requests = [503, 401, 200], []

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                self.rfile.read(int(self.headers["Content-Length"]))
                requests.append((self.path, self.headers["Authorization"]))
                self.send_response_only(statuses.pop(0))
                self.end_headers()

        token = self.folder / "token"
        token.write_text("secret\r\n", "utf-16")
        with HTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            url = f"http://127.0.0.1:{server.server_port}/v1/traces/"
            endpoint = Endpoint({"FALLBACK_ALERT_ENDPOINT": url, "FALLBACK_ALERT_BEARER_TOKEN_FILE": str(token)})
            self.assertEqual([endpoint.send(b"{}") for _ in range(3)], [False, True, True])
            server.shutdown()
        self.assertFalse(endpoint.send(b"{}"))
        self.assertEqual(requests, [("/v1/traces", "Bearer secret")] * 3)
        self.assertIn("Check FALLBACK_ALERT_BEARER_TOKEN", self.warnings[1])

    def test_with_no_stage_installed_it_says_what_to_run_and_keeps_a_limited_number_of_files(self):
        stage = local_stage.LocalStage(self.folder, {})
        stage.tend()
        with mock.patch.object(local_stage, "MAX_FILES", 2):
            self.assertEqual([stage.send(b"{}") for _ in range(3)], [True, True, False])
        self.assertIn("Run `fallback-alert hermes install` again", self.warnings[0])


class BesideHermesOtel(Case):
    def test_it_joins_the_trace_takes_the_resource_and_marks_what_it_reports_itself(self):
        provider = TracerProvider(resource=Resource({"service.name": "my-bot"}))
        self.enterContext(mock.patch.object(trace, "get_tracer_provider", lambda: provider))
        traceparent = f"00-{'a' * 32}-{'b' * 16}-01"
        sys.modules["hermes_plugins.hermes_otel.hooks"] = SimpleNamespace(get_current_traceparent=lambda _: traceparent)
        loaded = self.load()
        self.hooks["pre_api_request"](**REQUEST)
        self.hooks["on_session_end"](**REQUEST)
        self.assertEqual([span["traceId"] for span in self.spans], ["a" * 32] * 2)
        self.assertEqual(self.spans[1]["parentSpanId"], "b" * 16)
        self.assertEqual(loaded.profiles.current().resource()["service.name"], "my-bot")

        def is_marked(name, scope="hermes-otel-plugin"):
            with provider.get_tracer(scope).start_span(name) as span:
                return "fallback.superseded" in span.attributes

        self.assertTrue(is_marked("api.gpt-4o") and is_marked("tool.clarify") and is_marked("human_input.clarify"))
        self.assertFalse(is_marked("tool.todo") or is_marked("api.gpt-4o", scope="other"))
        self.assertTrue(provider.force_flush())
