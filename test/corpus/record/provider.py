"""A loopback stand-in for the OpenAI and Anthropic chat APIs that plays a script, one step a request."""

import json
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ERRORS = {401: "authentication_error", 429: "rate_limit_error", 500: "api_error", 529: "overloaded_error"}


@dataclass(frozen=True)
class Step:
    provider: str
    model: str
    status: int = 200
    answered_as: str | None = None
    tool: str | None = None
    agent: str = "assistant"


def openai_reply(step, stream):
    message = {"role": "assistant", "content": "Done."}
    if step.tool:
        call = {"id": "call_1", "type": "function", "function": {"name": step.tool, "arguments": "{}"}}
        message = {"role": "assistant", "content": None, "tool_calls": [call]}
    head = {"id": "chatcmpl-1", "created": int(time.time()), "model": step.answered_as or step.model}
    usage = {"prompt_tokens": 12, "completion_tokens": 3, "total_tokens": 15}
    end = {"index": 0, "finish_reason": "tool_calls" if step.tool else "stop"}
    if not stream:
        return json.dumps(
            {**head, "object": "chat.completion", "choices": [{**end, "message": message}], "usage": usage}
        )
    parts = [{"choices": [{"index": 0, "delta": message}]}, {"choices": [{**end, "delta": {}}], "usage": usage}]
    chunks = [json.dumps({**head, "object": "chat.completion.chunk", **part}) for part in parts]
    return "".join(f"data: {chunk}\n\n" for chunk in [*chunks, "[DONE]"])


def anthropic_reply(step, stream):
    usage = {"input_tokens": 12, "output_tokens": 3}
    head = {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": step.answered_as or step.model,
        "usage": usage,
    }
    if not stream:
        return json.dumps({**head, "content": [{"type": "text", "text": "Done."}], "stop_reason": "end_turn"})
    events = [
        {"type": "message_start", "message": {**head, "content": []}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Done."}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)


class Providers:
    """One server for each provider. A request that is not the script's next step is refused and noted."""

    def __init__(self, names):
        self.steps = []
        self.strays = []
        self.urls = {name: self._serve(name) for name in names}

    def _answer(self, name, request):
        if not self.steps or (self.steps[0].provider, self.steps[0].model) != (name, request["model"]):
            self.strays.append(f"{name} {request['model']}")
            return 400, "application/json", "{}"
        step = self.steps.pop(0)
        if step.status != 200:
            error = {"type": ERRORS[step.status], "message": ERRORS[step.status].replace("_", " ")}
            return step.status, "application/json", json.dumps({"type": "error", "error": error})
        stream = request.get("stream", False)
        reply = anthropic_reply if name == "anthropic" else openai_reply
        return 200, "text/event-stream" if stream else "application/json", reply(step, stream)

    def _serve(self, name):
        answer = self._answer

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                status, kind, body = answer(name, json.loads(self.rfile.read(int(self.headers["content-length"]))))
                time.sleep(0.02)
                self.send_response(status)
                self.send_header("content-type", kind)
                self.end_headers()
                self.wfile.write(body.encode())

            def log_message(self, *_):
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        return f"http://127.0.0.1:{server.server_port}"
