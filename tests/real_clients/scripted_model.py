"""A model server that plays a script and keeps all that it was sent. A subclass speaks one API."""

import json
import threading
import time
import uuid
from collections import defaultdict, deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SUMMARY = "SCRIPTED-SUMMARY of the work so far."


@dataclass
class Reply:
    """Words, or one tool call. `tokens` is the window's total that the reply reports."""

    text: str = ""
    tool: str = ""
    arguments: dict = field(default_factory=dict)
    tokens: int = 1000
    namespace: str = ""
    call_id: str = field(default_factory=lambda: uuid.uuid4().hex[:24])


@dataclass
class Request:
    lane: str  # "main", "subagent", "summary", or "side" for such things as titles
    body: dict
    at: float  # on the monotonic clock, as is the next
    answered_at: float = 0

    @property
    def text(self):
        """Every string in the request, unescaped."""
        return "\n".join(_strings(self.body))


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings(inner)


class ScriptedModel(ThreadingHTTPServer):
    """`script[lane]` holds the replies to come. When it is empty the model says "Done.", or gives its summary."""

    summary = SUMMARY

    def __init__(self, listener):
        super().__init__(listener.getsockname(), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.script, self.requests = defaultdict(deque), []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def lane_of(self, path, headers, body):
        """None for a request that is not for a completion; it gets a 404."""
        raise NotImplementedError

    def events(self, reply, body):
        """The response, as a list of server-sent events (a dict or raw text each), or as one JSON object."""
        raise NotImplementedError

    def sent(self, lane="main"):
        return [request for request in self.requests if request.lane == lane]

    def handle_error(self, request, client_address):
        """A client that exits hangs up."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        model, at = self.server, time.monotonic()
        body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "{}")
        if not (lane := model.lane_of(self.path.partition("?")[0], self.headers, body)):
            self.send_error(404)
            return
        model.requests.append(request := Request(lane, body, at))
        script = model.script[lane]
        reply = script.popleft() if script else Reply(model.summary if lane == "summary" else "Done.")
        events = model.events(reply, body)
        is_json = isinstance(events, dict)
        data = (json.dumps(events) if is_json else "".join(map(_framed, events))).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json" if is_json else "text/event-stream")
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        request.answered_at = time.monotonic()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


def _framed(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    return f"event: {event['type']}\n" * ("type" in event) + f"data: {json.dumps(event)}\n\n"
