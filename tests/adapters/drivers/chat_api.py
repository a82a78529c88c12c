"""OpenAI's Chat Completions as a mock transport, so that a framework's real model class makes the requests."""

import json
from itertools import count

import httpx2
from openai.types.chat import ChatCompletionMessageParam, ChatCompletionToolUnionParam

from tests.adapters.scenario import ModelDownError
from tests.clients.messages.request_types import conforms

REQUEST_TYPE = ChatCompletionMessageParam

_numbers = count()


def transport_for(script):
    def respond(request):
        body = json.loads(request.content)
        assert all(conforms(tool, ChatCompletionToolUnionParam) for tool in body["tools"])
        messages = [dict(sorted(message.items(), key=lambda field: field[0] != "role")) for message in body["messages"]]
        try:
            reply = script.answer(messages, [tool["function"]["name"] for tool in body["tools"]])
        except ModelDownError:
            return httpx2.Response(500, json={"error": {"message": "down"}})
        return _response(reply, len(request.content) // 4, body.get("stream"))

    return httpx2.MockTransport(respond)


def _response(reply, input_tokens, is_streamed):
    message = {"role": "assistant", "content": reply}
    if not isinstance(reply, str):
        functions = [{"name": call.tool, "arguments": json.dumps(call.arguments)} for call in reply]
        calls = [{"index": n, "id": reply[n].id, "type": "function", "function": f} for n, f in enumerate(functions)]
        message |= {"content": None, "tool_calls": calls}
    choice = {"index": 0, "finish_reason": "stop", "delta" if is_streamed else "message": message}
    usage = {"prompt_tokens": input_tokens, "completion_tokens": 1, "total_tokens": input_tokens + 1}
    body = {"id": f"chat-{next(_numbers)}", "created": 1, "model": "any", "choices": [choice], "usage": usage}
    if not is_streamed:
        return httpx2.Response(200, json={**body, "object": "chat.completion"})
    events = f"data: {json.dumps({**body, 'object': 'chat.completion.chunk'})}\n\ndata: [DONE]\n\n"
    return httpx2.Response(200, text=events, headers={"content-type": "text/event-stream"})
