"""The next window's messages, in the shape that a loop's API takes back."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any

import msgspec

from ...compaction.retention import Kept
from ...storage.records import Dialect, Item
from ..reading.content import blocks_in
from .reading import Message, is_gemini

_REASONING_FIELDS = ("reasoning_content", "reasoning_details", "thinking_blocks", "extra_content")
_CALL_FIELDS = {"id", "index", "type", "function", "custom"}


def dialect_after(dialect: Dialect | None, messages: Iterable[Mapping[str, Any]]) -> Dialect | None:
    """A thread's dialect once it has these messages. `text` lasts, since a model does not sign every step."""
    for message in messages:
        if is_gemini(message):
            dialect = "gemini"
        elif _needs_its_reasoning(message) or message.get("function_call"):
            dialect = "text"
        elif dialect == "gemini" and message.get("role") == "assistant":  # the loop has moved to another API
            dialect = _shape_of_calls(message)
        elif dialect != "text":
            dialect = _shape_of_calls(message) or dialect
    return dialect


def _needs_its_reasoning(message: Mapping[str, Any]) -> bool:
    """Such an API refuses a call that comes back without its signature or reasoning, which no item holds."""
    calls = blocks_in(message.get("tool_calls"))
    return (
        any(message.get(name) is not None for name in _REASONING_FIELDS)
        or any(call[name] for call in calls for name in call.keys() - _CALL_FIELDS)
        or any(str(block.get("type")).endswith("thinking") for block in blocks_in(message.get("content")))
    )


def _shape_of_calls(message: Mapping[str, Any]) -> Dialect | None:
    if calls := blocks_in(message.get("tool_calls")):
        arguments = (calls[0].get("function") or {}).get("arguments")
        return "ollama" if isinstance(arguments, dict) and "type" not in calls[0] else "openai"
    if "role" not in message and "call_id" in message:
        return "responses"
    if any(str(block.get("type")).endswith("tool_use") for block in blocks_in(message.get("content"))):
        return "anthropic"
    return None


def text_message(role: str, text: str, dialect: Dialect | None = None) -> Message:
    if dialect == "gemini":
        return {"role": "model" if role == "assistant" else role, "parts": [{"text": text}]}
    return {"role": role, "content": text}


def write_messages(kept: Sequence[Kept], dialect: Dialect | None) -> list[Message]:
    """Kept originals in the shape of one API. Every call among them must have its result."""
    if dialect in ("text", "gemini"):
        return [_as_text(entry, dialect) for entry in kept if entry.item.kind != "call"]
    write = {"anthropic": _anthropic, "responses": _responses, "ollama": _ollama}.get(dialect or "", _openai)
    messages: list[Message] = []
    for _, entries in groupby(kept, key=lambda entry: entry.item.role):
        run = list(entries)
        messages += map(_as_text, run) if all(entry.item.kind == "message" for entry in run) else write(run)
    return messages


def _as_text(entry: Kept, dialect: Dialect | None = None) -> Message:
    """A call and its output are told by the assistant, so that a tool never speaks as the user."""
    if not (call := entry.call):
        return text_message(entry.item.role, entry.text, dialect)
    outcome = "failed" if entry.item.failed else "returned"
    heading = f"[Record of call #{call.id}: {call.tool}({_arguments_text(call)}). The tool {outcome}:]"
    return text_message("assistant", f"{heading}\n{entry.text}", dialect)


def _call_id(call: Item) -> str:
    return call.call_id or f"call_{call.id}"


def _arguments_text(call: Item) -> str:
    return call.arguments if isinstance(call.arguments, str) else msgspec.json.encode(call.arguments).decode()


def _arguments_object(call: Item) -> dict[str, Any]:
    return call.arguments if isinstance(call.arguments, dict) else {"input": call.arguments}


def _calls(run: list[Kept]) -> list[Item]:
    return [entry.item for entry in run if entry.item.kind == "call"]


def _said(run: list[Kept]) -> str:
    return "\n".join(entry.text for entry in run if entry.item.kind == "message")


def _openai(run: list[Kept]) -> list[Message]:
    if calls := [
        {"id": _call_id(call), "type": "function", "function": {"name": call.tool, "arguments": _arguments_text(call)}}
        for call in _calls(run)
    ]:
        return [{"role": "assistant", "content": _said(run) or None, "tool_calls": calls}]
    return [
        {"role": "tool", "content": entry.text, "tool_call_id": _call_id(entry.call)} for entry in run if entry.call
    ]


def _ollama(run: list[Kept]) -> list[Message]:
    if calls := [{"function": {"name": call.tool, "arguments": _arguments_object(call)}} for call in _calls(run)]:
        return [{"role": "assistant", "content": _said(run), "tool_calls": calls}]
    return [{"role": "tool", "content": entry.text, "tool_name": entry.call.tool} for entry in run if entry.call]


def _responses(run: list[Kept]) -> list[Message]:
    def item_for(entry: Kept) -> Message:
        item = entry.item
        if entry.call:
            return {"type": "function_call_output", "call_id": _call_id(entry.call), "output": entry.text}
        if item.kind == "call":
            arguments = _arguments_text(item)
            return {"type": "function_call", "call_id": _call_id(item), "name": item.tool, "arguments": arguments}
        return _as_text(entry)

    return [item_for(entry) for entry in run]


def _anthropic(run: list[Kept]) -> list[Message]:
    def block_for(entry: Kept) -> Message:
        item = entry.item
        if entry.call:
            failure = {"is_error": True} if item.failed and entry.text else {}  # an empty error is rejected
            return {"type": "tool_result", "tool_use_id": _call_id(entry.call), "content": entry.text, **failure}
        if item.kind == "call":
            return {"type": "tool_use", "id": _call_id(item), "name": item.tool, "input": _arguments_object(item)}
        return {"type": "text", "text": entry.text}

    return [{"role": "user" if run[0].call else "assistant", "content": [block_for(entry) for entry in run]}]
