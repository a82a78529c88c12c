"""Stand-ins for Anthropic's and OpenAI's endpoints, behind the real SDKs' clients. Nothing is sent anywhere."""

import json
from itertools import count

import anthropic
import httpx2
import openai
from anthropic.types.beta import BetaMessage, BetaMessageParam
from openai.types.responses import ResponseCompactionItem
from openai.types.responses.response_compact_params import ResponseCompactParams

from tests.clients.messages.request_types import conforms

_numbers = count(1)


def client_of(endpoint, *, is_async=False, max_retries=0):
    sdk, name = (anthropic, "Anthropic") if isinstance(endpoint, Claude) else (openai, "OpenAI")
    http = (httpx2.AsyncClient if is_async else httpx2.Client)(transport=httpx2.MockTransport(endpoint))
    kind = getattr(sdk, f"Async{name}" if is_async else name)
    return kind(api_key="test-key", base_url="http://127.0.0.1", http_client=http, max_retries=max_retries)


def failure(status, message="It is down."):
    return httpx2.Response(status, json={"error": {"message": message}}, headers={"retry-after-ms": "1"})


def text(words):
    return {"type": "text", "text": words}


def tool_use(name, arguments, call_id=None):
    return {"type": "tool_use", "id": call_id or f"toolu_{next(_numbers)}", "name": name, "input": arguments}


class Claude:
    """`respond(request)` gives a reply's blocks, or a whole response. Like the real one, it keeps threads."""

    def __init__(self, respond=None, *, checks=True):
        self.respond, self.checks = respond, checks
        self.requests, self.compactions, self.blocks = [], [], []
        self.input_tokens, self.refusal = 0, None
        self._threads = {}

    def __call__(self, sent):
        assert sent.url.path == "/v1/messages"
        request = json.loads(sent.content)
        if earlier := self._threads.get(request.get("thread", {}).get("previous_message_id")):
            request = {**earlier, **request, "messages": earlier["messages"] + request["messages"]}
        if self.checks:
            assert all(conforms(message, BetaMessageParam) for message in request["messages"])
            if "compaction" in request or "signed+" in json.dumps(request):
                assert "compact-2026-09-04" in sent.headers["anthropic-beta"]
        (self.compactions if "compaction" in request else self.requests).append(request)
        content = self._compact() if "compaction" in request else self.respond(request)
        if isinstance(content, httpx2.Response):
            return content
        reply = {
            **{"id": f"msg_{next(_numbers)}", "type": "message", "role": "assistant", "model": request["model"]},
            "content": content,
            "stop_reason": {"tool_use": "tool_use", "compaction": "compaction"}.get(content[-1]["type"], "end_turn"),
            "usage": {"input_tokens": self.input_tokens, "output_tokens": 1},
        }
        if self.checks:
            BetaMessage.model_validate(reply)
        said = {"role": "assistant", "content": content}
        self._threads[reply["id"]] = {**request, "messages": [*request["messages"], said]}
        if not request.get("stream"):
            return httpx2.Response(200, json=reply)
        events = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in _events(reply))
        return httpx2.Response(200, text=events, headers={"content-type": "text/event-stream"})

    def _compact(self):
        number = next(_numbers)
        sealed = {"encrypted_content": f"sealed+/{number}==", "signature": f"signed+/{number}=="}
        self.blocks.append({"type": "compaction", "content": f"Précis {number} of the work.\n", **sealed})
        return self.refusal or self.blocks[-1:]


def _events(reply):
    yield {"type": "message_start", "message": {**reply, "content": [], "stop_reason": None}}
    for index, block in enumerate(reply["content"]):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": reply["stop_reason"]}, "usage": {"output_tokens": 1}}
    yield {"type": "message_stop"}


class OpenAICompaction:
    """It keeps the user's messages, and then gives its item."""

    def __init__(self):
        self.compactions, self.blocks, self.refusal = [], [], None

    def __call__(self, sent):
        self.compactions.append(request := json.loads(sent.content))
        assert sent.url.path == "/responses/compact"
        assert conforms(request, ResponseCompactParams)
        number = next(_numbers)
        self.blocks.append({"id": f"cmp_{number}", "type": "compaction", "encrypted_content": f"sealed+/{number}=="})
        ResponseCompactionItem.model_validate(item := {**self.blocks[-1], "created_by": "server"})
        kept = [
            {"id": f"msg_{next(_numbers)}", "type": "message", "status": "completed", **message}
            for message in map(_in_blocks, request["input"])
            if message.get("role") == "user"
        ]
        usage = {"input_tokens": 9000, "output_tokens": 300}
        reply = {"object": "response.compaction", "output": [*kept, item], "usage": usage}
        return self.refusal or httpx2.Response(200, json=reply)


def _in_blocks(item):
    is_text = isinstance(item.get("content"), str)
    return {**item, "content": [{"type": "input_text", "text": item["content"]}]} if is_text else item
