"""The export of claude.ai, which holds Claude Desktop's chats too."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import UNSET, Struct, UnsetType

from ...storage.records import NewItem, Role
from ..base import Conversation
from ..reading.content import block_items, call, result, text_of
from ..reading.jsonl import seconds
from ..reading.opening import UnknownFormat, first_records, read_head
from ..reading.snapshots import Snapshot
from ..reading.speakers import context
from .archive import ExportReader, Node, Tree

_ROLES: dict[str, Role] = {"human": "user", "user": "user", "assistant": "assistant"}
_BOOKKEEPING = ("token_budget", "flag")
_USERS_BLOCKS = (None, "text", "voice_note", "image", "document", "file")  # the service adds any other


class _File(Struct):
    file_name: str | None = None
    extracted_content: str | None = None


class _Message(Struct):
    uuid: str | None = None
    parent_message_uuid: str | UnsetType | None = UNSET
    sender: str = ""
    role: str = ""  # in a chat of Claude Design
    created_at: Any = None
    text: str | None = None
    content: Any = None
    attachments: list[_File] | None = None
    files: list[_File] | None = None


class _Conversation(Struct):
    uuid: str
    chat_messages: list[_Message] | None = None
    name: str | None = None
    messages: list[_Message] | None = None  # these two are Claude Design's
    title: str | None = None
    created_at: Any = None
    current_leaf_message_uuid: str | None = None


class ClaudeAiReader(ExportReader):
    decoder = msgspec.json.Decoder(_Conversation)

    def is_conversation(self, record: dict[str, Any]) -> bool:
        match record:
            case {"uuid": _, "messages": [{"role": _, "content": dict()}, *_]}:
                return True
        return "chat_messages" in record

    def recognises(self, path: Path, head: bytes) -> bool:
        return bool(_downloads(head)) or super().recognises(path, head)

    def contents(self, path: Path) -> Iterator[Path]:
        parts = [path.with_name(name) for name in _downloads(read_head(path))] or [path]
        yield from filter(Path.exists, parts)
        if missing := ", ".join(part.name for part in parts if not part.exists()):
            raise UnknownFormat(
                f"it lists downloads that are not beside it ({missing}); "
                "open the export_url of each in your browser, and import what that saves"
            )

    def tree(self, record: _Conversation, snapshot: Snapshot) -> Tree:
        messages = record.chat_messages or record.messages or []
        # Older exports have no links, and hold one branch.
        is_linked = len({message.parent_message_uuid for message in messages} - {UNSET, None}) > 1
        nodes: list[Node] = []
        for number, message in enumerate(messages):
            linked_to = message.parent_message_uuid if is_linked else UNSET
            parent = (nodes[-1].id if nodes else None) if linked_to is UNSET else linked_to
            nodes.append(Node(message.uuid or f"{record.uuid}-{number}", parent, seconds(message.created_at), []))
            with snapshot.skipping_malformed():
                if message.role and isinstance(message.content, dict):
                    _add_design_message(nodes[-1], message.role, message.content)
                else:
                    _add_message(nodes[-1], message)
        conversation = Conversation(
            record.uuid, title=record.name or record.title, started_at=seconds(record.created_at)
        )
        return Tree(conversation, nodes, record.current_leaf_message_uuid)


def _add_message(node: Node, message: _Message) -> None:
    role = _ROLES.get(message.sender, "system")
    attached = {file.file_name: file for file in message.files or ()}
    for file in message.attachments or ():
        attached.pop(file.file_name, None)
    for file in (*(message.attachments or ()), *attached.values()):
        node.add(_attachment(file.file_name, file.extracted_content))
    files = len(node.items)
    for block in message.content if isinstance(message.content, list) else [message.content]:
        _add_block(node, role, block)
    if len(node.items) == files:
        _add_block(node, role, message.text)


def _attachment(name: str | None, text: Any) -> NewItem:
    return context(text_of([f"[file: {name or 'pasted text'}]", text]))


def _add_block(node: Node, role: Role, block: Any) -> None:
    fields = block if isinstance(block, dict) else {}
    kind = fields.get("type")
    if kind == "tool_result":  # it names its tool, and often no call
        failed = fields.get("is_error")
        node.add(result(fields.get("content"), fields.get("tool_use_id"), failed=failed, tool=fields.get("name")))
    elif kind not in _BOOKKEEPING:
        for item in block_items(role, block):
            if item.role == "user" and kind not in _USERS_BLOCKS:
                item.role, item.kind = "system", "context"
            node.add(item, text_of(fields.get("prompt") or fields.get("text")) or None)


def _add_design_message(node: Node, sender: str, message: dict[str, Any]) -> None:
    for file in message.get("attachments") or ():
        node.add(_attachment(file.get("name"), file.get("content")))
    role, blocks = _ROLES.get(sender, "system"), message.get("contentBlocks") or []
    if not any(block.get("type") == "text" for block in blocks):
        _add_block(node, role, message.get("content"))
    for block in blocks:
        match block:
            case {"type": "user_interjection", "message": dict(said)}:
                _add_design_message(node, "user", said)
            case {"toolCall": dict(used)}:
                node.add(call(used.get("name"), used.get("input", {}), used.get("id")))
                node.add(result(used.get("output"), used.get("id"), tool=used.get("name")))
            case {"type": "thinking"}:
                _add_block(node, role, {"type": "thinking", "thinking": block.get("text")})
            case _:
                _add_block(node, role, block)


def _downloads(head: bytes) -> list[str]:
    """The archives of chats that a manifest lists. The export also has some of projects, memories and the account."""
    match first_records(head):
        case [{"data_files": list(files)}]:
            names = (Path(str(file.get("filename"))).name for file in files if isinstance(file, dict))
            return [name for name in names if name.startswith(("conversations", "design_chats"))]
    return []
