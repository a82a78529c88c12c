"""The content blocks of the OpenAI and Anthropic APIs, on which transcripts are built too."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

from ...storage.packing import MAX_ITEM_BYTES
from ...storage.records import NewItem, Role
from .speakers import context

_TEXT_FIELDS = ("text", "refusal", "thinking")
_IMAGES = {"image", "image_url", "input_image", "computer_screenshot"}
_BINARIES = {"audio", "input_audio", "video", "document", "file", "input_file", "resource", "container_upload"}
_PAYLOAD_FIELDS = {"source", "data", "base64", "blob", "file_data", "audio_url"}
_REFERENCE_FIELDS = {"type", "filename", "mimeType", "file_id", "file_url", "url"}
# Where a call that the API ran itself holds what it was given, and what came of it.
_HOSTED_FIELDS = ("code", "queries", "revised_prompt", "output", "outputs", "results", "error")
_OPAQUE = {"encrypted_content", "encrypted_stdout", "redacted_thinking"}
_NOTICES = {"tool_addition", "tool_removal", "mcp_tool_listing", "fallback"}  # which nobody said
_DATA_URL = re.compile(r"data:([\w.+/-]{1,60})[;,]")
_SOURCE_FIELDS = {"type", "title", "url", "source", "content", "retrieved_at", "citations", "cache_control"}
_LONGEST_NAME = 200


def text_of(content: Any) -> str:
    """All the text in a string, a block or a list of blocks, with a placeholder for each binary block."""
    if isinstance(content, str):
        return content
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_of, content)))
    if not isinstance(content, dict):
        return "" if content is None else msgspec.json.encode(content).decode()
    kind = str(content.get("type"))
    if _is_attachment(kind, content):
        return _attachment(kind, content)
    if kind in ("web_fetch_result", "search_result") and content.keys() <= _SOURCE_FIELDS:
        return text_of([content.get(name) for name in ("title", "url", "source", "content")])
    if kind in _OPAQUE:
        return "[encrypted content]"
    for name in _TEXT_FIELDS:
        if isinstance(content.get(name), str) and (kind.endswith(name) or content.keys() <= {"type", name}):
            return content[name]
    readable = {name: value for name, value in content.items() if name not in _OPAQUE}
    return msgspec.json.encode(readable).decode()


def blocks_in(content: Any) -> list[dict[str, Any]]:
    return [block for block in content if isinstance(block, dict)] if isinstance(content, list) else []


def has_no_text(block: Mapping[str, Any]) -> bool:
    """Whether the API takes something from this block that `text_of` cannot give it."""
    kind = str(block.get("type"))
    if kind in ("tool_reference", "browser_state"):
        return True
    return _is_attachment(kind, block) and not _attached_text(_attached(kind, block))


def _is_attachment(kind: str, block: Mapping[str, Any]) -> bool:
    """As against a tool's own record that happens to have the type "file" or "document"."""
    if kind not in _BINARIES:
        return kind in _IMAGES
    return kind in block or not _PAYLOAD_FIELDS.isdisjoint(block) or block.keys() <= _REFERENCE_FIELDS


def _attached(kind: str, block: Mapping[str, Any]) -> dict[str, Any]:
    inner = block.get("source") or block.get(kind) or block.get("image_url") or block.get("audio_url")
    return {**block, **(inner if isinstance(inner, dict) else {"url": inner})}


def _attached_text(fields: Mapping[str, Any]) -> Any:
    return fields.get({"text": "data", "content": "content"}.get(str(fields.get("type")), "text"))


def _attachment(kind: str, block: Mapping[str, Any]) -> str:
    fields = _attached(kind, block)
    if plain := _attached_text(fields):
        return text_of(plain)
    data = str(next(filter(None, map(fields.get, ("data", "blob", "file_data", "url"))), ""))
    data_url = _DATA_URL.match(data)
    media_type = data_url[1] if data_url else fields.get("media_type") or fields.get("mimeType")
    where = data if data.startswith("http") else data and f"{len(data) * 3 // 4000 + 1} KB"
    details = [str(part)[:_LONGEST_NAME] for part in (fields.get("filename"), media_type, where) if part]
    return f"[{'image' if kind in _IMAGES else 'file'}: {', '.join(details) or 'not kept'}]"


def read_saved_output(path: Path) -> str | None:
    """A large result that a client moved to a file, if it is still there."""
    try:
        with path.open(encoding="utf-8", errors="replace", newline="") as file:
            return file.read(MAX_ITEM_BYTES + 1)
    except (OSError, ValueError):
        return None


def token_total(*counts: object) -> int | None:
    """Clients pass on what a provider reported, which may be null or negative. That must not cost the message."""
    return sum(int(count) for count in counts if isinstance(count, int | float) and 0 < count < 2**40) or None


def _short(name: object) -> str | None:
    return None if name is None else " ".join(str(name)[:_LONGEST_NAME].split())


def call(tool: object, arguments: Any, call_id: object) -> NewItem:
    return NewItem("assistant", "call", arguments=arguments, tool=_short(tool), call_id=_short(call_id))


def result(content: Any, call_id: object, *, failed: object = False, tool: object = None) -> NewItem:
    text = text_of(content)
    return NewItem("tool", "result", text, tool=_short(tool), call_id=_short(call_id), failed=bool(failed))


def parse_arguments(arguments: Any) -> Any:
    """OpenAI sends arguments as JSON text, which a model can get wrong; then the text itself is kept."""
    if isinstance(arguments, str) and arguments.lstrip().startswith("{"):
        try:
            return msgspec.json.decode(arguments)
        except (msgspec.DecodeError, UnicodeError):
            pass
    return arguments


def block_items(role: Role, content: Any) -> Iterator[NewItem]:
    """The items in one message's content. Neighbouring text and attachments make one item."""
    plain: list[Any] = []
    for block in content if isinstance(content, list) else [content]:
        item = _special_block(block) if isinstance(block, dict) else None
        if item is None:
            plain.append(block)
            continue
        if text := text_of(plain):
            yield NewItem(role, "message", text)
        plain = []
        if item.kind not in ("thinking", "summary") or item.text:
            yield item
    if text := text_of(plain):
        yield NewItem(role, "message", text)


def _special_block(block: Mapping[str, Any]) -> NewItem | None:
    kind = str(block.get("type"))
    if kind.endswith("tool_use"):
        return call(block["name"], block.get("input", {}), block.get("id"))
    if kind.endswith("tool_result"):
        return result(block.get("content"), block.get("tool_use_id"), failed=block.get("is_error"))
    if kind.endswith("thinking"):
        return NewItem("assistant", "thinking", text_of(block.get("thinking")))
    if kind == "compaction":
        return NewItem("system", "summary", text_of(block.get("content")))
    return context(text_of(block)) if kind in _NOTICES else None


def response_item(entry: Mapping[str, Any]) -> NewItem | None:
    """A call, result or reasoning entry of OpenAI's Responses API; None for any other."""
    kind = str(entry.get("type"))
    if kind == "reasoning":
        return NewItem("assistant", "thinking", text_of([entry.get("summary"), entry.get("content")]))
    if kind.endswith("_call") or kind == "program":
        tool = "__".join(filter(None, (entry.get("namespace"), entry.get("name"))))
        fields = ("arguments", "input", "action", "operation")
        given = parse_arguments(next((entry[name] for name in fields if name in entry), {}))
        if hosted := {name: entry[name] for name in _HOSTED_FIELDS if entry.get(name)}:
            given = {"arguments": given, **hosted} if given else hosted
        return call(tool or kind.removesuffix("_call"), given, entry.get("call_id"))
    if kind.endswith("_output"):
        output = next((entry[name] for name in ("output", "result", "tools") if name in entry), None)
        if kind == "shell_call_output" and isinstance(output, list):
            output = [[ran.get("stdout"), ran.get("stderr"), _ending(ran.get("outcome") or {})] for ran in output]
        call_id = entry.get("call_id", entry.get("id") if kind == "local_shell_call_output" else None)
        return result(output, call_id, tool=entry.get("name"))
    return None


def _ending(outcome: Mapping[str, Any]) -> str:
    return f"Exit code {outcome['exit_code']}" if "exit_code" in outcome else text_of(outcome.get("type"))
