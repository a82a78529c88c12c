"""Local stand-ins for model servers, each of which overflows the way its original does.

with fake_endpoint("ollama", replies=[Fault(503), "The summary."]) as endpoint:
    settings = endpoint.settings()
"""

import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from rethread.compaction.summariser.settings import SummariserSettings

SUMMARY = "The work so far, in brief."
# Each server's protocol. The `-cuts` ones keep a window of the prompt, or half of one, and say nothing.
SERVERS = {
    "openai": "openai",
    "llama.cpp": "openai",
    "vllm": "openai",
    "deepseek": "openai",
    "ollama-v1-cuts": "openai",
    "ollama-v1-cuts-half": "openai",
    "ollama": "ollama",
    "ollama-cuts-half": "ollama",
    "anthropic": "anthropic",
    "anthropic-stops": "anthropic",
}
ROUTES = {"openai": "/v1/chat/completions", "ollama": "/api/chat", "anthropic": "/v1/messages"}


@dataclass
class Say:
    """A reply. With `cut`, it stops at the request's limit."""

    text: str | None = SUMMARY
    cut: bool = False
    stop: str | None = None


@dataclass
class Fault:
    """Any HTTP response."""

    status: int
    body: object = ""
    headers: dict = field(default_factory=dict)


class Hang:
    """No response until the server closes."""


class Drop:
    """The connection closes with no response."""


@dataclass
class Request:
    path: str
    headers: dict
    body: dict
    read_whole: bool = False

    @property
    def prompt(self):
        return "\n".join([self.body.get("system", ""), *(m["content"] for m in self.body["messages"])])

    @property
    def limit(self):
        body = self.body
        return body.get("max_tokens") or body.get("max_completion_tokens") or body["options"]["num_predict"]

    @property
    def is_probe(self):
        return "Say ok." in self.prompt[-20:]


class FakeEndpoint:
    """`replies` are given in turn and the last repeats: text, Say, Fault, Hang, Drop, or a function of the
    request that returns one. A request that overflows `window`, or only tests for a cut, uses up none."""

    def __init__(self, server, replies, window, characters_per_token):
        self.server, self.api = server, SERVERS[server]
        self.replies, self.window, self.characters_per_token = list(replies), window, characters_per_token
        self.requests = []
        self.url = ""

    @property
    def prompts(self):
        """The prompts that the model read whole and answered."""
        return [request.prompt for request in self.requests if request.read_whole and not request.is_probe]

    def settings(self, **changes):
        return SummariserSettings(**{"api": self.api, "url": self.url, "model": "m", "backoff": 0} | changes)

    def respond(self, request):
        self.requests.append(request)
        if request.path.partition("?")[0] != ROUTES[self.api]:
            return Fault(404, "404 page not found")
        tokens = int(len(request.prompt) / self.characters_per_token)
        if overflow := self._overflow(request, tokens):
            return overflow
        reply = "ok" if request.is_probe else self.replies.pop(0) if self.replies[1:] else self.replies[0]
        reply = reply(request) if callable(reply) else reply
        reply = Say(reply) if isinstance(reply, str) else reply
        if not isinstance(reply, Say):
            return reply
        request.read_whole = True
        return self._success(reply, tokens, request.limit if reply.cut else 20)

    def _overflow(self, request, tokens):
        window, wanted = self.window, tokens + request.limit
        most = f"This model's maximum context length is {window} tokens."
        match self.server:
            case "openai" if tokens > window:
                return _refusal("Your input is too large.", code="context_length_exceeded")
            case "deepseek" | "vllm" if wanted > window:
                return _refusal(f"{most} You asked for {wanted}; lower max_tokens or max_completion_tokens.")
            case "llama.cpp" if tokens >= window:
                kind = "exceed_context_size_error"
                return _refusal("Too large.", type=kind, n_prompt_tokens=tokens, n_ctx=window)
            case "llama.cpp" if tokens + 20 > window:
                return self._success(Say("A stub", cut=True), tokens, window - tokens)
            case "ollama" if tokens > window and request.body.get("truncate") is False:
                return Fault(400, {"error": "the input length exceeds the context length"})
            case "ollama" | "ollama-v1-cuts" if tokens > window:
                return self._success(Say("Made up."), window, 20)
            case "ollama-cuts-half" | "ollama-v1-cuts-half" if tokens > window:
                return self._success(Say("Made up."), window // 2 + 2, 20)
            case "anthropic" if tokens > window:
                return _refusal(f"prompt is too long: {tokens} tokens > {window} maximum")
            case "anthropic-stops" if tokens + 20 > window:
                return self._success(Say("A stub", stop="model_context_window_exceeded"), tokens, 2)
        return None

    def _success(self, say, read, written):
        message = {"role": "assistant", "content": say.text}
        stop = say.stop or ("length" if say.cut else "stop")
        if self.api == "openai":
            usage = {"prompt_tokens": read, "completion_tokens": written}
            return Fault(200, {"choices": [{"message": message, "finish_reason": stop}], "usage": usage})
        if self.api == "ollama":
            counts = {"prompt_eval_count": read, "eval_count": written}
            return Fault(200, {"message": message, "done": True, "done_reason": stop} | counts)
        blocks = [{"type": "thinking", "thinking": "Let me see."}, {"type": "text", "text": say.text or ""}]
        usage = {"input_tokens": 9, "cache_read_input_tokens": read - 9, "output_tokens": written}
        stop = {"length": "max_tokens", "stop": "end_turn"}.get(stop, stop)
        return Fault(200, {"content": blocks, "stop_reason": stop, "usage": usage})


def _refusal(message, **details):
    return Fault(400, {"error": {"type": "invalid_request_error", "message": message} | details})


@contextmanager
def local_server(handle):
    """Serves `handle(handler, closing)` on loopback, and yields the URL. `closing` is set at the end."""
    closing = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            with suppress(ConnectionError):
                handle(self, closing)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            closing.set()
            server.shutdown()


def send(handler, response):
    body = response.body
    if not isinstance(body, bytes):
        body = (body if isinstance(body, str) else json.dumps(body)).encode()
    handler.send_response(response.status)
    for name, value in ({"Content-Length": len(body)} | response.headers).items():
        handler.send_header(name, str(value))
    handler.end_headers()
    handler.wfile.write(body)


@contextmanager
def fake_endpoint(server="openai", replies=(SUMMARY,), window=10**9, characters_per_token=4):
    endpoint = FakeEndpoint(server, replies, window, characters_per_token)

    def handle(handler, closing):
        body = json.loads(handler.rfile.read(int(handler.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in handler.headers.items()}
        response = endpoint.respond(Request(handler.path, headers, body))
        if isinstance(response, Hang):
            closing.wait()
        elif not isinstance(response, Drop):
            send(handler, response)

    with local_server(handle) as endpoint.url:
        yield endpoint
