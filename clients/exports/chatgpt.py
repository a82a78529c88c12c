"""ChatGPT's export."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from ...storage.records import NewItem
from ..base import Conversation
from ..reading.content import call, parse_arguments, result, text_of
from ..reading.jsonl import seconds
from ..reading.snapshots import Snapshot
from ..reading.speakers import context, user_message
from .archive import ExportReader, Node, Tree

# Where the many kinds of content keep their text.
_TEXT_FIELDS = (
    *("title", "url", "summary", "text", "result", "content", "parts", "thoughts"),
    *("user_profile", "user_instructions", "model_set_context"),
)
_SPOKEN = ("text", "multimodal_text")
_THOUGHT = ("thoughts", "reasoning_recap")
# Private-use characters mark where the page shows a citation or a widget.
_MARKER = re.compile("\ue200[^\ue200\ue201]*\ue201|【[^【】]*†[^【】]*】|[\ue200-\ue206]")
_ENTITY_NAME = re.compile('\ue200entity\ue202\\["[^"]*", ?"([^"]*)"')


class _Author(Struct):
    role: str = ""
    name: str | None = None


class _Attachment(Struct):
    name: str | None = None


class _Reference(Struct):
    matched_text: str | None = None
    alt: str | None = None
    safe_urls: list[str] | None = None


class _Metadata(Struct):
    is_visually_hidden_from_conversation: bool | None = None
    is_user_system_message: bool | None = None
    attachments: list[_Attachment] | None = None
    content_references: list[_Reference] | None = None
    user_context_message_data: dict[str, Any] | None = None  # custom instructions


class _Message(Struct):
    author: _Author
    content: dict[str, Any] | None = None
    create_time: Any = None
    recipient: str | None = None
    metadata: _Metadata | None = None


class _Node(Struct):
    parent: str | None = None
    message: msgspec.Raw = msgspec.Raw(b"null")  # so that one odd message does not cost the conversation


class _Conversation(Struct):
    mapping: dict[str, _Node]
    conversation_id: str | None = None
    id: str | None = None
    title: str | None = None
    create_time: Any = None
    current_node: str | None = None


_MESSAGE = msgspec.json.Decoder(_Message | None)


class ChatGptReader(ExportReader):
    decoder = msgspec.json.Decoder(_Conversation)

    def is_conversation(self, record: dict[str, Any]) -> bool:
        nodes = record.get("mapping")
        return isinstance(nodes, dict) and any(isinstance(node, dict) and "message" in node for node in nodes.values())

    def tree(self, record: _Conversation, snapshot: Snapshot) -> Tree:
        nodes = [Node(node_id, node.parent, None, []) for node_id, node in record.mapping.items()]
        for node in nodes:
            with snapshot.skipping_malformed():
                if message := _MESSAGE.decode(record.mapping[node.id].message):
                    node.at = seconds(message.create_time)
                    for item in _items(message, node):
                        node.add(item, _with_sources(item.text, message) if item.role == "assistant" else None)
        name = record.conversation_id or record.id or f"chatgpt-{record.create_time}-{nodes[0].id}"
        return Tree(
            Conversation(name, title=record.title, started_at=seconds(record.create_time)), nodes, record.current_node
        )


def _items(message: _Message, node: Node) -> Iterator[NewItem]:
    content, metadata, role = message.content or {}, message.metadata or _Metadata(), message.author.role
    kind, text = content.get("content_type", "text"), _text(content)
    if not text.strip():
        text = text_of(list((metadata.user_context_message_data or {}).values()))
    yield from (context(f"[file: {file.name}]") for file in metadata.attachments or () if file.name)
    if not text.strip():
        return
    is_hidden = metadata.is_visually_hidden_from_conversation or metadata.is_user_system_message
    if role == "tool":
        yield result(text, node.parent, failed=kind == "system_error", tool=message.author.name)
    elif role == "assistant" and message.recipient not in (None, "all"):
        yield call(message.recipient, parse_arguments(text), node.id)
    elif role == "assistant" and kind in _THOUGHT:
        yield NewItem("assistant", "thinking", text)
    elif role == "assistant" and not is_hidden and not kind.endswith("_context"):
        yield NewItem("assistant", "message", text)
    elif role == "user" and not is_hidden and kind in _SPOKEN:
        yield user_message(text)
    else:
        yield context(text)


def _with_sources(text: str, message: _Message) -> str:
    """Each marker as the words and links that it stands for."""
    references = {one.matched_text: one for one in (message.metadata or _Metadata()).content_references or ()}

    def spelled_out(marker: re.Match[str]) -> str:
        if reference := references.get(marker[0]):
            words = reference.alt or ""
            links = dict.fromkeys(url.removesuffix("?utm_source=chatgpt.com") for url in reference.safe_urls or ())
            return " ".join(filter(None, [words, *(f"({link})" for link in links if link not in words)]))
        if name := _ENTITY_NAME.match(marker[0]):
            return name[1]
        return marker[0] if marker[0].startswith("【") else ""

    return _MARKER.sub(spelled_out, text)


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(filter(None, map(_text, content)))
    if not isinstance(content, dict):
        return text_of(content)
    if "asset_pointer" in str(kind := content.get("content_type")):
        return f"[{'image' if kind == 'image_asset_pointer' else 'file'}: not kept]"
    known = [content[name] for name in _TEXT_FIELDS if name in content]
    return _text(known) if known or len(content) < 2 else text_of(content)
