"""The export of claude.ai, which holds Claude Desktop's chats too."""

from collections.abc import Iterator
from typing import Any, ClassVar

import msgspec
from msgspec import UNSET, Struct, UnsetType

from ...storage.records import NewItem, Role
from ..base import Conversation
from ..content import block_items, context, result, text_of
from ..jsonl import seconds
from ..snapshots import Snapshot
from .archive import Export, Node, Tree

_ROLES: dict[str, Role] = {"human": "user", "user": "user", "assistant": "assistant"}
_BOOKKEEPING = ("token_budget", "flag")


class _File(Struct):
    file_name: str | None = None
    extracted_content: str | None = None


class _Message(Struct):
    uuid: str | None = None
    parent_message_uuid: str | UnsetType | None = UNSET
    sender: str = ""
    created_at: Any = None
    text: str | None = None
    content: Any = None
    attachments: list[_File] | None = None
    files: list[_File] | None = None


class _Conversation(Struct):
    uuid: str
    chat_messages: list[_Message] | None
    name: str | None = None
    created_at: Any = None
    current_leaf_message_uuid: str | None = None


class ClaudeAiExport(Export):
    name = "claude-ai"
    label = "claude.ai"
    decoder: ClassVar[msgspec.json.Decoder[Any]] = msgspec.json.Decoder(_Conversation)

    def is_conversation(self, record: dict[str, Any]) -> bool:
        return "chat_messages" in record

    def tree(self, record: _Conversation, snapshot: Snapshot) -> Tree:
        messages = record.chat_messages or []
        # Older exports have no links, and hold one branch.
        is_linked = len({message.parent_message_uuid for message in messages} - {UNSET, None}) > 1
        nodes: list[Node] = []
        for number, message in enumerate(messages):
            linked_to = message.parent_message_uuid if is_linked else UNSET
            parent = (nodes[-1].id if nodes else None) if linked_to is UNSET else linked_to
            nodes.append(Node(message.uuid or f"{record.uuid}-{number}", parent, seconds(message.created_at), []))
            with snapshot.skipping_malformed():
                nodes[-1].items = list(_items(message))
        conversation = Conversation(record.uuid, title=record.name, started_at=seconds(record.created_at))
        return Tree(conversation, nodes, record.current_leaf_message_uuid)


def _items(message: _Message) -> Iterator[NewItem]:
    role = _ROLES.get(message.sender, "system")
    attached = {file.file_name: file for file in message.files or ()}
    for file in message.attachments or ():
        attached.pop(file.file_name, None)
    for file in (*(message.attachments or ()), *attached.values()):
        yield context(text_of([f"[file: {file.file_name or 'pasted text'}]", file.extracted_content]))
    blocks = message.content if isinstance(message.content, list) else [message.content]
    items = [item for block in blocks for item in _block_items(role, block)]
    yield from items or block_items(role, message.text)


def _block_items(role: Role, block: Any) -> Iterator[NewItem]:
    kind = block.get("type") if isinstance(block, dict) else None
    if kind == "tool_result":  # it names its tool, and often no call
        failed = block.get("is_error")
        yield result(block.get("content"), block.get("tool_use_id"), failed=failed, tool=block.get("name"))
    elif kind not in _BOOKKEEPING:
        yield from block_items(role, block)
