"""The content blocks of the OpenAI and Anthropic APIs, on which transcripts are built too."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

from ..storage.packing import MAX_ITEM_BYTES
from ..storage.records import NewItem, Role

_TEXT_FIELDS = ("text", "refusal", "thinking")
_IMAGES = {"image", "image_url", "input_image", "computer_screenshot"}
_BINARIES = {"audio", "input_audio", "document", "file", "input_file", "resource", "container_upload"}
_PAYLOAD_FIELDS = {"source", "data", "blob", "file_data"}
_REFERENCE_FIELDS = {"type", "filename", "mimeType", "file_id", "file_url", "url"}
# Where a call that the API ran itself holds what it was given, and what came of it.
_HOSTED_FIELDS = ("code", "queries", "revised_prompt", "output", "outputs", "results", "error")
_OPAQUE = {"encrypted_content", "redacted_thinking"}
_DATA_URL = re.compile(r"data:([\w.+/-]{1,60})[;,]")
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
    if kind in _IMAGES or (kind in _BINARIES and _is_attachment(kind, content)):
        return _attachment(kind, content)
    if kind in _OPAQUE:
        return "[encrypted content]"
    for name in _TEXT_FIELDS:
        if isinstance(content.get(name), str) and (kind.endswith(name) or content.keys() <= {"type", name}):
            return content[name]
    readable = {name: value for name, value in content.items() if name not in _OPAQUE}
    return msgspec.json.encode(readable).decode()


def _is_attachment(kind: str, block: Mapping[str, Any]) -> bool:
    """As against a tool's own record that happens to have the type "file" or "document"."""
    return kind in block or not _PAYLOAD_FIELDS.isdisjoint(block) or block.keys() <= _REFERENCE_FIELDS


def _attachment(kind: str, block: Mapping[str, Any]) -> str:
    inner = block.get("source") or block.get(kind) or block.get("image_url")
    fields = {**block, **(inner if isinstance(inner, dict) else {"url": inner})}
    if plain := fields.get("data") if fields.get("type") == "text" else fields.get("text"):
        return text_of(plain)
    data = str(next(filter(None, map(fields.get, ("data", "blob", "file_data", "url"))), ""))
    data_url = _DATA_URL.match(data)
    media_type = data_url[1] if data_url else fields.get("media_type") or fields.get("mimeType")
    where = data if data.startswith("http") else data and f"{len(data) * 3 // 4000 + 1} KB"
    details = [str(part)[:_LONGEST_NAME] for part in (fields.get("filename"), media_type, where) if part]
    return f"[{'image' if kind in _IMAGES else 'file'}: {', '.join(details) or 'not kept'}]"


def without_inserts(text: str, opens: re.Pattern[str]) -> tuple[str, list[str]]:
    """The text less the elements that a client added to it, and those. The pattern's group is a tag's name."""
    words: list[str] = []
    inserts: list[str] = []
    done = 0
    while (opening := opens.search(text, done)) and (
        end := text.find(closing := f"</{opening[1]}>", opening.end())
    ) >= 0:
        words.append(text[done : opening.start()])
        done = end + len(closing)
        inserts.append(text[opening.start() : done])
    return ("".join([*words, text[done:]]).strip() if inserts else text), inserts


def context(text: str) -> NewItem:
    return NewItem("system", "context", text)


def whole_output(path: Path) -> str | None:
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
        if item.kind != "thinking" or item.text:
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
    return None


def response_item(entry: Mapping[str, Any]) -> NewItem | None:
    """A call, result or reasoning entry of OpenAI's Responses API; None for any other."""
    kind = str(entry.get("type"))
    if kind == "reasoning":
        return NewItem("assistant", "thinking", text_of([entry.get("summary"), entry.get("content")]))
    if kind.endswith("_call"):
        tool = "__".join(filter(None, (entry.get("namespace"), entry.get("name"))))
        fields = ("arguments", "input", "action", "operation")
        given = parse_arguments(next((entry[name] for name in fields if name in entry), {}))
        if hosted := {name: entry[name] for name in _HOSTED_FIELDS if entry.get(name)}:
            given = {"arguments": given, **hosted} if given else hosted
        return call(tool or kind.removesuffix("_call"), given, entry.get("call_id"))
    if kind.endswith("_output"):
        return result(entry.get("output", entry.get("tools")), entry.get("call_id"))
    return None
