"""Message lists as agent loops hold them: read into items, and written back for the next window."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import groupby
from typing import Any, cast, get_args

import msgspec

from ..compaction.retention import Kept
from ..storage.errors import RethreadError
from ..storage.records import Dialect, Item, NewItem, Role
from .content import block_items, call, parse_arguments, response_item, result, text_of
from .jsonl import MALFORMED, seconds

Message = dict[str, Any]

_ROLE_ALIASES = {"human": "user", "ai": "assistant", "model": "assistant", "function": "tool"}


def read_messages(messages: Sequence[Any]) -> list[NewItem]:
    """At least one item for each message, or an error that names the first bad one."""
    items: list[NewItem] = []
    for number, message in enumerate(messages):
        try:
            new, at = read_message(message), _time(message.get("timestamp"))
        except MALFORMED as error:
            reason = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise RethreadError(
                f"messages[{number}] is malformed: {reason}. Send OpenAI- or Anthropic-shaped messages, or "
                '{"role": "user", "content": "..."}. Nothing was saved.'
            ) from error
        for item in new:
            item.at = at
        items += new
    return items


def read_message(message: Any) -> list[NewItem]:
    if not isinstance(message, Mapping):
        raise ValueError("it is not an object")
    if "role" not in message and (item := response_item(message)):
        return [item]
    role = _role(message["role"])
    calls = list(_openai_calls(message))
    content = message.get("content") if calls else message["content"]
    if content is None and not calls and role not in ("assistant", "tool"):
        raise ValueError("its content is null")
    if role == "tool":
        return [result(content, message.get("tool_call_id"), tool=message.get("name"))]
    if not isinstance(content, str | list | None):
        raise ValueError("its content is neither text nor a list of blocks")
    if isinstance(content, list) and not all(isinstance(block, str | dict) for block in content):
        raise ValueError("a block of its content is neither text nor an object")
    thought = text_of(message.get("reasoning_content"))
    thinking = [NewItem("assistant", "thinking", thought)] if thought else []
    items = [*thinking, *block_items(role, content or message.get("refusal")), *calls]
    return items or [NewItem(role, "message")]


def _time(timestamp: object) -> float | None:
    at = timestamp.timestamp() if isinstance(timestamp, datetime) else seconds(timestamp)
    if timestamp and at is None:
        raise ValueError("its timestamp is neither an ISO 8601 time nor seconds since 1970")
    return at


def _role(given: object) -> Role:
    name = str(given).strip().lower()
    name = _ROLE_ALIASES.get(name, name)
    if name not in get_args(Role):
        raise ValueError(f"its role {name[:40]!r} is not one of {', '.join(get_args(Role))}")
    return cast(Role, name)


def _openai_calls(message: Mapping[str, Any]) -> Iterator[NewItem]:
    legacy = [{"function": message["function_call"]}] if message.get("function_call") else []
    for entry in message.get("tool_calls") or legacy:
        if not isinstance(entry, dict):
            raise ValueError("a tool call is not an object")
        function = entry.get("custom") or entry["function"]
        arguments = parse_arguments(function.get("arguments", function.get("input", {})))
        yield call(function["name"], arguments, entry.get("id"))


def dialect_of(messages: Sequence[Mapping[str, Any]]) -> Dialect | None:
    """The API whose shape the tool calls have, if there are any."""
    for message in messages:
        if message.get("tool_calls"):
            return "openai"
        if "role" not in message and "call_id" in message:
            return "responses"
        if any(str(block.get("type")).endswith("tool_use") for block in _blocks(message.get("content"))):
            return "anthropic"
    return None


def replace_results(messages: Sequence[Mapping[str, Any]], texts: Iterable[str | None]) -> list[Message]:
    """A copy in which each tool result has the next of `texts`, unless that is None. Images stay."""
    texts = iter(texts)

    def replaced(holder: Mapping[str, Any]) -> Message:
        field = "output" if "output" in holder else "content"
        content = holder.get(field)
        is_result = _is_result(holder)
        if not is_result and "role" in holder and isinstance(content, list):
            return {**holder, field: [replaced(part) if isinstance(part, dict) else part for part in content]}
        if not is_result or (text := next(texts, None)) is None or field not in holder:
            return dict(holder)
        images = [block for block in _blocks(content) if "image" in str(block.get("type"))]
        block = {"type": "input_text" if field == "output" else "text", "text": text}
        return {**holder, field: [block, *images] if images else text}

    return [replaced(message) for message in messages]


def _is_result(holder: Mapping[str, Any]) -> bool:
    if "role" in holder:
        return _role(holder["role"]) == "tool"
    return str(holder.get("type")).endswith(("tool_result", "_call_output", "_search_output"))


def _blocks(content: Any) -> list[Mapping[str, Any]]:
    return [block for block in content if isinstance(block, dict)] if isinstance(content, list) else []


def write_messages(kept: Sequence[Kept], dialect: Dialect | None) -> list[Message]:
    """Kept originals in the shape of one API. Every call among them must have its result."""
    write = {"anthropic": _anthropic, "responses": _responses}.get(dialect or "", _openai)
    messages: list[Message] = []
    for _, run in groupby(kept, key=lambda entry: entry.item.role):
        messages += write(list(run))
    return messages


def _plain(entry: Kept) -> Message:
    return {"role": entry.item.role, "content": entry.text}


def _arguments_text(item: Item) -> str:
    arguments = item.arguments
    return arguments if isinstance(arguments, str) else msgspec.json.encode(arguments).decode()


def _openai(run: list[Kept]) -> list[Message]:
    if run[0].item.role == "tool":
        return [{**_plain(entry), "tool_call_id": entry.item.call_id} for entry in run]
    calls = [
        {
            "id": item.call_id,
            "type": "function",
            "function": {"name": item.tool, "arguments": _arguments_text(item)},
        }
        for item in (entry.item for entry in run)
        if item.kind == "call"
    ]
    if not calls:
        return [_plain(entry) for entry in run]
    text = "\n".join(entry.text for entry in run if entry.item.kind != "call")
    return [{"role": "assistant", "content": text or None, "tool_calls": calls}]


def _responses(run: list[Kept]) -> list[Message]:
    def entry_for(entry: Kept) -> Message:
        item = entry.item
        if item.kind == "call":
            arguments = _arguments_text(item)
            return {
                "type": "function_call",
                "call_id": item.call_id,
                "name": item.tool,
                "arguments": arguments,
            }
        if item.kind == "result":
            return {"type": "function_call_output", "call_id": item.call_id, "output": entry.text}
        return _plain(entry)

    return [entry_for(entry) for entry in run]


def _anthropic(run: list[Kept]) -> list[Message]:
    def block_for(entry: Kept) -> Message:
        item = entry.item
        if item.kind == "call":
            given = item.arguments if isinstance(item.arguments, dict) else {"input": item.arguments}
            return {"type": "tool_use", "id": item.call_id, "name": item.tool, "input": given}
        if item.kind == "result":
            failure = {"is_error": True} if item.failed and entry.text else {}  # an empty error is rejected
            return {"type": "tool_result", "tool_use_id": item.call_id, "content": entry.text, **failure}
        return {"type": "text", "text": entry.text}

    if all(entry.item.kind == "message" for entry in run):
        return [_plain(entry) for entry in run]
    role = "user" if run[0].item.role == "tool" else "assistant"
    return [{"role": role, "content": [block_for(entry) for entry in run]}]
