"""Pydantic AI's messages as dicts that a thread reads, and back.

A response is one dict. A request is one for each part, since its parts have different speakers.
"""

import json
from collections.abc import Mapping
from typing import Any

from pydantic_ai import ModelMessage, ModelMessagesTypeAdapter, ModelRequest, ModelResponse, ToolReturnPart

from ..calls import NO_RESULT, Message
from ..history import Translation

Fields = dict[str, Any]

_FIELD = "pydantic_ai"
_CALL = {"tool_name": "name", "args": "input", "tool_call_id": "id", "id": "part_id"}
# For each kind of a response's part: the type of its block, and the fields that have another name there.
_BLOCKS: dict[str, tuple[str, dict[str, str]]] = {
    "text": ("text", {"content": "text"}),
    "thinking": ("thinking", {"content": "thinking"}),
    "tool-call": ("tool_use", _CALL),
    "builtin-tool-call": ("server_tool_use", _CALL),
    "builtin-tool-return": ("server_tool_result", {"tool_call_id": "tool_use_id"}),
    "file": ("file", {"content": "source"}),
}
_FILES = ("binary", "image-url", "audio-url", "video-url", "document-url", "uploaded-file")
_ROLES = {"system-prompt": "system", "user-prompt": "user"}


def _to_dicts(message: ModelMessage) -> list[Message]:
    fields = _given(ModelMessagesTypeAdapter.dump_python([message], mode="json")[0])
    parts = fields.pop("parts")
    fields.pop("instructions", None)  # each run sends its own
    if isinstance(message, ModelResponse):
        fields["usage"] = {name: value for name, value in fields["usage"].items() if value}
        reply = {"role": "assistant", "id": fields["timestamp"], "input_tokens": message.usage.input_tokens}
        return [{**reply, "content": list(map(_to_block, parts)), _FIELD: fields}]
    written = list(map(_from_request_part, parts))
    if written:
        written[-1]["request"] = fields
    return written


def _from_dicts(messages: list[Message]) -> list[ModelMessage]:
    read: list[Fields] = []
    is_open = False  # whether the last request has more parts to come
    for message in messages:
        if message.get("role") == "assistant":
            content = message["content"]
            blocks = [{"text": content}] if isinstance(content, str) else content
            read.append({"kind": "response", **message.get(_FIELD, {}), "parts": list(map(_from_block, blocks))})
        else:
            if not is_open:
                read.append({"kind": "request", "parts": []})
            read[-1]["parts"].append(_to_request_part(message))
            read[-1] |= message.get("request", {})
        is_open = message.get("role") != "assistant" and _FIELD in message and "request" not in message
    return ModelMessagesTypeAdapter.validate_json(json.dumps(read))


def _given(fields: Fields) -> Fields:
    return {name: value for name, value in fields.items() if value is not None or name == "content"}


def _to_block(part: Fields) -> Fields:
    kind, names = _BLOCKS.get(part["part_kind"], (part["part_kind"], {}))
    return {"type": kind, **{names.get(name, name): value for name, value in _given(part).items()}}


def _from_block(block: Fields) -> Fields:
    kind = block.get("part_kind", "text")  # the placeholder for a file has none
    names = {theirs: ours for ours, theirs in _BLOCKS.get(kind, (kind, {}))[1].items()}
    return {"part_kind": kind, **{names.get(name, name): value for name, value in block.items() if name != "type"}}


def _from_request_part(part: Fields) -> Message:
    kind = part["part_kind"]
    is_result = kind == "tool-return" or (kind == "retry-prompt" and part["tool_name"])
    if not is_result and kind not in _ROLES:  # the framework's own words or records, which are not the user's
        return {"type": "framework_text", "text": str(part.get("content") or kind), _FIELD: part}
    rest = _given(part)
    content = rest.pop("content")
    is_list = isinstance(content, list) and (not is_result or any(map(_is_file, content)))
    blocks = list(map(_to_content_block, content if is_list else [content]))
    if is_result:
        failed = part.get("outcome") != "success"
        blocks = [{"type": "tool_result", "tool_use_id": part["tool_call_id"], "content": blocks, "is_error": failed}]
    return {"role": _ROLES.get(kind, "user"), "content": blocks, "is_list": is_list, _FIELD: rest}


def _to_request_part(message: Message) -> Fields:
    if _FIELD not in message:
        kind = "user-prompt" if message["role"] == "user" else "system-prompt"
        return {"part_kind": kind, "content": message["content"]}
    part = message[_FIELD]
    if "role" not in message:
        return part
    blocks = message["content"][0]["content"] if "tool_call_id" in part else message["content"]
    values = list(map(_from_content_block, blocks))
    if isinstance(content := values if message["is_list"] else values[0], str):
        part = {**part, "tool_kind": None} if "tool_kind" in part else part  # once cut, it lacks its kind's fields
    return {**part, "content": content}


def _is_file(value: Any) -> bool:
    return isinstance(value, dict) and value.get("kind") in _FILES and "media_type" in value


def _to_content_block(value: Any) -> Fields:
    if isinstance(value, str):
        return {"type": "text", "text": value}
    if _is_file(value):
        return {"type": "image" if str(value["media_type"]).startswith("image/") else "file", "source": value}
    if isinstance(value, dict) and value.get("kind") == "cache-point":
        return {"type": "text", "text": "", "source": value}
    if isinstance(value, dict) and value.get("kind") == "text-content" and isinstance(value.get("content"), str):
        return {"type": "text", "text": value["content"], "source": value}
    return {"type": "text", "text": json.dumps(value, ensure_ascii=False), "is_json": True}


def _from_content_block(block: Fields) -> Any:
    if "source" in block:
        return block["source"]
    try:
        return json.loads(block["text"]) if block.get("is_json") else block["text"]
    except ValueError:  # redaction took a bare number
        return block["text"]


def _no_result(call: Mapping[str, Any]) -> ModelMessage:
    return ModelRequest([ToolReturnPart(call["name"], NO_RESULT, call["id"], outcome="interrupted")])


TRANSLATION = Translation[ModelMessage](_FIELD, _to_dicts, _from_dicts, _no_result)
