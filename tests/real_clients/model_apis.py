"""The APIs that the scripted model speaks."""

import json

from .scripted_model import SUMMARY, ScriptedModel

SUBTASK = "[subtask]"


class MessagesModel(ScriptedModel):
    """Anthropic's Messages API. A conversation that opens with SUBTASK is a subagent's."""

    summary = f"<summary>{SUMMARY}</summary>"

    def lane_of(self, path, headers, body):
        if not path.endswith("/messages"):
            return None
        said = [json.dumps(message) for message in body["messages"] if message["role"] == "user"]
        if self.asks_for_summary(body, said[-1]):
            return "summary"
        return "side" if not body.get("tools") else "subagent" if self.is_subagent(body, said[0]) else "main"

    def asks_for_summary(self, body, last_message):
        return "<summary>" in last_message and "summary of the conversation" in last_message

    def is_subagent(self, body, first_message):
        return SUBTASK in first_message

    def events(self, reply, body):
        if reply.tool:
            block = {"type": "tool_use", "id": f"toolu_{reply.call_id}", "name": reply.tool, "input": reply.arguments}
            empty, delta = {"input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}
        else:
            block = {"type": "text", "text": reply.text}
            empty, delta = {"text": ""}, {"type": "text_delta", "text": reply.text}
        stop = {"stop_reason": "tool_use" if reply.tool else "end_turn"}
        usage = {"input_tokens": reply.tokens - 20, "output_tokens": 20}
        message = {"id": f"msg_{reply.call_id}", "type": "message", "role": "assistant", "model": body["model"]}
        if not body.get("stream"):
            return {**message, "content": [block], "usage": usage, **stop}
        return [
            {"type": "message_start", "message": {**message, "content": [], "usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": block | empty},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": stop, "usage": usage},
            {"type": "message_stop"},
        ]


class ResponsesModel(ScriptedModel):
    """OpenAI's Responses API, as Codex uses it."""

    def lane_of(self, path, headers, body):
        if not path.endswith("/responses"):
            return None
        if "CONTEXT CHECKPOINT COMPACTION" in json.dumps(body["input"][-1]):
            return "summary"
        return "subagent" if "x-openai-subagent" in headers else "main"

    def events(self, reply, body):
        if reply.tool:
            item = {"type": "function_call", "call_id": f"call_{reply.call_id}", "name": reply.tool}
            item["arguments"] = json.dumps(reply.arguments)
            item |= {"namespace": reply.namespace} if reply.namespace else {}
        else:
            item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": reply.text}]}
        response = {"id": f"resp_{reply.call_id}"}
        usage = {"input_tokens": reply.tokens - 20, "output_tokens": 20, "total_tokens": reply.tokens}
        return [
            {"type": "response.created", "response": response},
            {"type": "response.output_item.done", "item": {"id": f"item_{reply.call_id}", **item}},
            {"type": "response.completed", "response": {**response, "usage": usage}},
        ]
