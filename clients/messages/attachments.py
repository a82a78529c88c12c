"""Placeholders for images and other binary data, which are never stored, in a form that each API accepts."""

import re
from typing import Any

from ..gemini.parts import text_of_parts
from ..reading.content import blocks_in, has_no_text, text_of
from .reading import Message, gemini_part
from .signatures import TOOL_DATA, sealed_names

_DATA_URL = re.compile(r"data:[\w.+/-]{1,60};base64,")
# For where an API takes an image and nothing else, as in a computer call's screenshot.
_BLANK_IMAGE = (
    "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGP4DwABAQEAsTj2FAAAAABJRU5ErkJggg=="
)


def without_attachments(message: Message) -> Message:
    """A copy. An image that is only named, by an address or a file's id, stays."""
    message = _replaced(message)
    if images := message.get("images"):  # Ollama's
        del message["images"]
        message["content"] = text_of([message.get("content"), *({"type": "image"} for _ in images)])
    if message.get("type") == "image_generation_call":
        message["result"] = None
    if isinstance(message.get("audio"), dict):
        message["audio"].pop("data", None)
    return message


def _replaced(value: Any, name: str = "") -> Any:
    if isinstance(value, list):
        return [_placeholder(member, name) or _replaced(member) for member in value]
    if isinstance(value, bytes):
        return b""
    if isinstance(value, str):
        return _BLANK_IMAGE if name.endswith("url") and _DATA_URL.match(value) else value
    if not isinstance(value, dict):
        return value
    if name == "content" and _embeds_data(value):  # a document that the API fetched
        return {**value, "source": {"type": "text", "media_type": "text/plain", "data": text_of(value)}}
    if name in ("function_response", "functionResponse") and blocks_in(value.get("parts")):
        return {field: member for field, member in value.items() if field != "parts"}  # they cannot hold text
    left_alone = TOOL_DATA | sealed_names(value)
    return {field: member if field in left_alone else _replaced(member, field) for field, member in value.items()}


def _placeholder(block: Any, list_name: str) -> dict[str, Any] | None:
    if not isinstance(block, dict):
        return None
    if list_name == "parts" and (block.get("inline_data") or block.get("inlineData")):
        rest = {name: block[name] for name in sealed_names(block)}
        return {"text": text_of_parts([gemini_part(block)]), **rest}
    if list_name in ("content", "output") and _embeds_data(block):
        is_responses = str(block["type"]).startswith("input_") and block["type"] != "input_audio"
        return {"type": "input_text" if is_responses else "text", "text": text_of(block)}
    return None


def _embeds_data(block: dict[str, Any]) -> bool:
    if not has_no_text(block):
        return False
    holders = [block, *blocks_in(list(block.values()))]
    return any(
        name in ("data", "base64", "blob", "file_data") or _DATA_URL.match(str(member)[:100])
        for holder in holders
        for name, member in holder.items()
        if member and not isinstance(member, dict)
    )
