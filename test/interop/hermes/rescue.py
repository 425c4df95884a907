"""Asks questions through the installed Hermes's own tool, middleware and base adapter, with a text rescue added.

The release on PyPI has no rescue, so `deliver` makes the sends in the order that Hermes's main branch does: the card,
and after a certain failure the base class's text. When the card fails late, the text starts from another context.
"""

import asyncio
import contextvars
import sys
import threading
from unittest.mock import Mock

from gateway.config import Platform, PlatformConfig
from gateway.platforms.base import BasePlatformAdapter, SendResult
from hermes_cli.env_loader import load_hermes_dotenv
from hermes_cli.middleware import run_tool_execution_middleware
from hermes_cli.plugins import discover_plugins, invoke_hook
from tools.clarify_tool import clarify_tool

SENT = SendResult(success=True)
FAILED = SendResult(success=False, error="refused")
DECLINED = SendResult(success=False, raw_response={"code": "egress_declined"})
ACK_LOST = SendResult(success=False, raw_response={"ambiguous": True})
UNDELIVERED = "[clarify prompt could not be delivered]"

# What the plugin reads from the main branch's modules.
window = Mock(SEND_ACK_WINDOW=60)
sys.modules["gateway.run_turn_runner_clarify_delivery"] = window
sys.modules["gateway.relay.egress"] = Mock(declined_send=lambda result: result is DECLINED)

loop = asyncio.new_event_loop()
threading.Thread(target=loop.run_forever, daemon=True).start()


class TextOnly(BasePlatformAdapter):
    def __init__(self, card=None, text=SENT, card_takes=0):
        super().__init__(PlatformConfig(), Platform.TELEGRAM)
        self.card, self.text, self.card_takes = card, text, card_takes

    async def send(self, chat_id, content, reply_to=None, metadata=None):
        return self.text

    async def connect(self, *, is_reconnect=False): ...
    async def disconnect(self): ...
    async def get_chat_info(self, chat_id): ...


class WithCards(TextOnly):
    async def send_clarify(self, chat_id, question, choices, clarify_id, session_key, metadata=None):
        await asyncio.sleep(self.card_takes)
        return self.card


class HandsOn(TextOnly):
    async def send_clarify(self, chat_id, question, choices, clarify_id, session_key, metadata=None):
        return await super().send_clarify(chat_id, question, choices, clarify_id, session_key, metadata)


def deliver(adapter, session, question, choices):
    send = {"chat_id": "1", "question": question, "choices": choices, "clarify_id": session, "session_key": session}

    def send_text():
        return asyncio.run_coroutine_threadsafe(BasePlatformAdapter.send_clarify(adapter, **send), loop).result()

    result = asyncio.run_coroutine_threadsafe(adapter.send_clarify(**send), loop).result()
    if result is FAILED:
        # A late text does not start from the tool's context.
        result = contextvars.Context().run(send_text) if adapter.card_takes else send_text()
    if result is DECLINED:
        return UNDELIVERED.replace("]", ": destination refused]")
    if result is ACK_LOST:
        return "[user did not respond within 60m]"
    return choices[0] if result is SENT else UNDELIVERED


def ask(session, adapter):
    def tool(args):
        return clarify_tool(**args, callback=lambda question, choices: deliver(adapter, session, question, choices))

    window.SEND_ACK_WINDOW = adapter.card_takes / 2 or 60
    turn = {"session_id": session, "turn_id": session}
    run_tool_execution_middleware("clarify", {"question": "Where?", "choices": ["here", "there"]}, tool, **turn)
    invoke_hook("on_session_end", completed=True, **turn)


load_hermes_dotenv()
discover_plugins()
ask("card-sent", WithCards(SENT))
ask("rescued", WithCards(FAILED))
ask("rescued-late", WithCards(FAILED, card_takes=0.2))
ask("both-fail", WithCards(FAILED, text=FAILED))
ask("declined", WithCards(DECLINED))
ask("ack-lost", WithCards(ACK_LOST))
ask("text-only", TextOnly())
ask("hands-on", HandsOn())

# A busy machine may need longer than the plugin waits at exit.
vars(sys.modules["hermes_plugins.fallback_alert.exporter"])["EXIT_WAIT_S"] = 60
