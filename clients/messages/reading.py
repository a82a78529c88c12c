"""Message lists as agent loops hold them, read into items."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, cast, get_args

from ...storage.errors import RethreadError
from ...storage.records import NewItem, Role
from ..gemini.parts import part_items, parts_of
from ..reading.content import block_items, blocks_in, call, parse_arguments, response_item, result, text_of
from ..reading.jsonl import MALFORMED, seconds
from ..reading.speakers import context

Message = dict[str, Any]

_ROLE_ALIASES = {"human": "user", "ai": "assistant", "model": "assistant", "function": "tool"}
_THOUGHT_FIELDS = ("reasoning_content", "reasoning", "thinking")
_INSTEAD_OF_CONTENT = {"refusal", "audio", "images", "tool_name", "output_config", *_THOUGHT_FIELDS}
_ROLES = [role for role in get_args(Role) if role != "teammate"]  # which only sharing gives
_NESTING_FIELDS = {"content", "output", "parts", "tool_calls", "function_call", "function_response", "functionResponse"}


def as_dicts(value: Any) -> Any:
    """A copy of a message down to its tool outputs, with each SDK object as that SDK would send it."""
    if hasattr(value, "to_param"):
        value = value.to_param()
    if hasattr(value, "model_dump"):
        left_out = getattr(value, "__api_exclude__", None)
        return value.model_dump(mode="json", exclude_unset=True, by_alias=True, exclude=left_out)
    if isinstance(value, Mapping):
        return {name: as_dicts(member) if name in _NESTING_FIELDS else member for name, member in value.items()}
    return list(map(as_dicts, value)) if isinstance(value, list | tuple) else value


def read_messages(messages: Sequence[Any]) -> list[list[NewItem]]:
    """At least one item for each message, or an error that names the first bad one."""
    read: list[list[NewItem]] = []
    for number, message in enumerate(messages):
        try:
            items, at = read_message(message), _time(message.get("timestamp"))
        except MALFORMED as error:
            reason = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise RethreadError(
                f"messages[{number}] is malformed: {reason}. Send messages in the shape of OpenAI, Anthropic, Gemini "
                'or Ollama, or {"role": "user", "content": "..."}. Nothing was saved.'
            ) from error
        for item in items:
            item.at = at
        read.append(items)
    return read


def begins_window(message: Mapping[str, Any], items: Sequence[NewItem]) -> bool:
    """Whether it holds the API's own compaction."""
    # OpenAI's item has an id, also where a framework makes it a block. Anthropic's has no text if it failed.
    is_block = any(block.get("type") == "compaction" and block.get("id") for block in blocks_in(message.get("content")))
    return is_block or message.get("type") == "compaction" or any(one.kind == "summary" and one.text for one in items)


def compacts(message: Mapping[str, Any]) -> bool:
    return begins_window(message, read_message(message))


def instructs(message: Mapping[str, Any]) -> bool:
    return message.get("role") in ("system", "developer")


def read_message(message: Any) -> list[NewItem]:
    if not isinstance(message, Mapping):
        raise ValueError("it is not an object")
    if is_gemini(message):
        role = _role(message.get("role") or "user")
        parts = list(map(gemini_part, parts_of(message["parts"])))
        return list(part_items("user" if role == "tool" else role, parts)) or [NewItem(role, "message")]
    if _is_typed_item(message):
        return [response_item(message) or context(text_of(dict(message)))]
    role = _role(message["role"])
    calls = list(_openai_calls(message))
    has_more = bool(calls) or not _INSTEAD_OF_CONTENT.isdisjoint(message)
    content = message.get("content") if has_more else message["content"]
    if content is None and not has_more and role not in ("assistant", "tool"):
        raise ValueError("its content is null")
    if role == "tool":
        return [result(content, message.get("tool_call_id"), tool=message.get("name") or message.get("tool_name"))]
    if not isinstance(content, str | list | None):
        raise ValueError("its content is neither text nor a list of blocks")
    if isinstance(content, list) and not all(isinstance(block, str | dict) for block in content):
        raise ValueError("a block of its content is neither text nor an object")
    if message.get("clear_at") == "next_user_message":  # an instruction for one turn, not for later windows
        return [context(text_of(content))]
    thought = text_of(next(filter(None, map(message.get, _THOUGHT_FIELDS)), None))
    thinking = [NewItem("assistant", "thinking", thought)] if thought else []
    said = content or message.get("refusal") or (message.get("audio") or {}).get("transcript")
    images = [{"type": "image"} for _ in message.get("images") or ()]
    items = [*thinking, *block_items(role, [*(said if isinstance(said, list) else [said]), *images]), *calls]
    return items or [NewItem(role, "message")]


def is_gemini(message: Mapping[str, Any]) -> bool:
    return "parts" in message and message.get("content") is None


def _is_typed_item(message: Mapping[str, Any]) -> bool:
    """An item of the Responses API that is not a message. A reference to an item need not have a type."""
    kind = message.get("type")
    if "role" in message:
        return kind == "additional_tools"
    if kind is None:
        return "id" in message and message.keys() <= {"id", "type"}
    return kind not in ("message", "text", *_ROLES, *_ROLE_ALIASES)


def gemini_part(part: Mapping[str, Any]) -> dict[str, Any]:
    """As Gemini's REST API spells it, with a tool that the API ran itself written like any other."""
    part = _camel_case(part)
    for name in ("inlineData", "fileData"):
        part[name] = _camel_case(part.get(name) or {})
    if code := part.get("executableCode"):
        return {"functionCall": {"name": "code_execution", "id": code.get("id"), "args": {"code": code.get("code")}}}
    if ran := part.get("codeExecutionResult"):
        response = {"output" if ran.get("outcome") == "OUTCOME_OK" else "error": ran.get("output")}
        return {"functionResponse": {"name": "code_execution", "id": ran.get("id"), "response": response}}
    for hosted, name in (("toolCall", "functionCall"), ("toolResponse", "functionResponse")):
        if fields := _camel_case(part.get(hosted) or {}):
            return {name: {**fields, "name": fields.get("toolType") or "tool"}}
    return {**part, "text": part.get("text") or (part.get("audioTranscription") or {}).get("text")}


def _camel_case(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {re.sub(r"_(\w)", lambda found: found[1].upper(), name): value for name, value in fields.items()}


def _time(timestamp: object) -> float | None:
    at = timestamp.timestamp() if isinstance(timestamp, datetime) else seconds(timestamp)
    if timestamp and at is None:
        raise ValueError("its timestamp is neither an ISO 8601 time nor seconds since 1970")
    return at


def _role(given: object) -> Role:
    name = str(given).strip().lower()
    name = _ROLE_ALIASES.get(name, name)
    if name not in _ROLES:
        raise ValueError(f"its role {name[:40]!r} is not one of {', '.join(_ROLES)}")
    return cast(Role, name)


def _openai_calls(message: Mapping[str, Any]) -> Iterator[NewItem]:
    legacy = [{"function": message["function_call"]}] if message.get("function_call") else []
    for entry in message.get("tool_calls") or legacy:
        if not isinstance(entry, dict):
            raise ValueError("a tool call is not an object")
        function = entry.get("custom") or entry["function"]
        arguments = parse_arguments(function.get("arguments", function.get("input", {})))
        yield call(function["name"], arguments, entry.get("id"))
