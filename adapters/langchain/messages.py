"""LangChain's messages as dicts that a thread reads, and back. Its own conversion loses errors and reasoning."""

from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, ChatMessage, HumanMessage, SystemMessage, ToolMessage
from pydantic_core import to_jsonable_python

from ..calls import NO_RESULT, Fields, Message
from ..history import Translation

_FIELD = "langchain"
_ROLES = {AIMessage: "assistant", SystemMessage: "system"}
_LEFT_OUT = {"type", "artifact", "tool_call_chunks", "chunk_position"}  # which no model is sent


def _to_dicts(message: AnyMessage) -> list[Message]:
    fields = {name: value for name, value in message if name not in _LEFT_OUT and (value or name == "content")}
    rest = to_jsonable_python(fields, bytes_mode="base64", fallback=repr)
    role = next((role for kind, role in _ROLES.items() if isinstance(message, kind)), "user")
    if isinstance(message, ChatMessage) and message.role in ("assistant", "system", "developer"):
        role = message.role
    written = {"role": role, "content": rest.pop("content"), "id": rest.pop("id", None)}
    if isinstance(message, ToolMessage):
        result = {"type": "tool_result", "tool_use_id": message.tool_call_id, "is_error": message.status == "error"}
        written["content"] = [{**result, "content": written["content"]}]
    elif isinstance(message, AIMessage):
        written |= _reply(written["content"], rest)
    return [{**written, _FIELD: rest}]


def _reply(content: Any, rest: dict[str, Any]) -> Message:
    """Takes from `rest` what a thread should read, and moves there the blocks that only repeat a call."""
    calls = [*rest.pop("tool_calls", ()), *rest.get("invalid_tool_calls", ())]
    functions = [{"id": call["id"], "function": {"name": call["name"], "arguments": call["args"]}} for call in calls]
    reply = {"tool_calls": functions, "input_tokens": rest.get("usage_metadata", {}).get("input_tokens")}
    if "reasoning_content" in rest.get("additional_kwargs", ()):
        reply["reasoning_content"] = rest["additional_kwargs"].pop("reasoning_content")
    if isinstance(content, list):
        ids = {call["id"] for call in calls} - {None}
        reply["content"], rest["call_blocks"] = [], []
        for place, block in enumerate(content):
            if isinstance(block, dict) and block.get("call_id", block.get("id")) in ids:
                rest["call_blocks"].append([place, block])
            else:
                reply["content"].append(_as_thinking(block))
    return reply


def _as_thinking(block: Any) -> Any:
    if not isinstance(block, dict) or block.get("type") != "reasoning":
        return block
    return {"type": "thinking", "thinking": block.get("reasoning") or block.get("summary"), _FIELD: block}


def _from_dict(message: Message) -> AnyMessage:
    fields = {**message.get(_FIELD, {}), "content": message["content"], "id": message.get("id")}
    if "tool_call_id" in fields:
        return ToolMessage(**{**fields, "content": message["content"][0]["content"]})
    if "role" in fields:
        return ChatMessage(**fields)
    if message["role"] == "assistant":
        return _from_reply(message, fields)
    return HumanMessage(**fields) if message["role"] == "user" else SystemMessage(**fields)


def _from_reply(message: Message, fields: dict[str, Any]) -> AIMessage:
    if isinstance(content := fields["content"], list):
        fields["content"] = [block.get(_FIELD, block) if isinstance(block, dict) else block for block in content]
    for place, block in fields.pop("call_blocks", ()):
        fields["content"].insert(place, block)
    if "reasoning_content" in message:
        fields["additional_kwargs"] = {**fields["additional_kwargs"], "reasoning_content": message["reasoning_content"]}
    calls = message.get("tool_calls", [])
    valid = calls[: len(calls) - len(fields.get("invalid_tool_calls", ()))]
    made = [
        {"id": call["id"], "name": call["function"]["name"], "args": call["function"]["arguments"]} for call in valid
    ]
    return AIMessage(**fields, tool_calls=made)


def _no_result(call: Fields) -> AnyMessage:
    return ToolMessage(NO_RESULT, tool_call_id=call["id"], name=call["name"], status="error")


TRANSLATION = Translation[AnyMessage](_FIELD, _to_dicts, lambda messages: list(map(_from_dict, messages)), _no_result)
