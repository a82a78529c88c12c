"""Pi's session entries."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import UNSET, Struct, UnsetType

from ...storage.records import Compaction, Event, NewItem, Usage, record_key
from ..base import Batch, Reader
from ..reading.content import block_items, call, read_saved_output, result, text_of, token_total
from ..reading.jsonl import MALFORMED, LineParser, decode_line, read_lines, records
from ..reading.opening import first_records
from ..reading.speakers import contexts, user_message
from ..reading.templates import find_command, split_command, templates_in
from . import files
from .tree import Node, branch_difference, line_of

# What Pi puts before the user's words: a skill's text, or the files named on its command line.
_PREAMBLE = re.compile(r'<skill name="[^"]+" location="[^"]+">\n.*\n</skill>|<file name=".*</file>\n', re.DOTALL)
_COUNTS = ("input", "output", "cacheRead", "cacheWrite")


class PiReader(Reader):
    forks_by_copying = True

    def transcripts(self) -> Iterator[Path]:
        return iter(files.sessions())

    def recognises(self, path: Path, head: bytes) -> bool:
        return any(
            record.get("type") == "session" and {"id", "cwd"} <= record.keys() for record in first_records(head)[:1]
        )

    def read(self, path: Path, position: bytes | None) -> Iterator[Batch]:
        return read_lines(path, position, Session)

    def locate(self, name: str) -> list[Path]:
        return files.sessions(name)

    def origins(self, path: Path) -> Sequence[Path]:
        """The file that a fork was made from: beside it, or in another project's folder."""
        header = next(records(path, Session.decoder), None)
        recorded = header and (header.parent_session or header.branched_from)
        *_, folder, name = ["", *re.split(r"[/\\]", recorded or "")]
        return list(filter(os.path.isfile, (path.parent / name, path.parent.parent / folder / name)))[:1]


class _Message(Struct, rename="camel"):
    role: str
    content: Any = None
    usage: dict[str, Any] | None = None
    stop_reason: str | None = None
    tool_call_id: str | None = None
    tool_name: str | None = None
    is_error: bool | None = None
    details: Any = None
    command: str = ""
    output: str = ""
    exclude_from_context: bool | None = None
    rethread_typed: str | None = None  # from our extension, on a prompt that was not typed as it stands


class Entry(Struct, rename="camel"):
    type: str = ""
    id: str | None = None
    parent_id: str | UnsetType | None = UNSET  # version 1 has no tree
    timestamp: str | float | None = None
    cwd: str | None = None
    parent_session: str | None = None
    branched_from: str | None = None  # the earlier name of `parentSession`
    message: _Message | None = None
    content: Any = None
    summary: str | None = None
    tokens_before: Any = None
    name: str | None = None


class Session(LineParser):
    decoder = msgspec.json.Decoder(Entry)

    leaf: str | None = None
    rewound_from: int | None = None
    # Entries that were left and then returned to, each with the entry that returned. They are stored again.
    returns: dict[str, str] = {}

    def parse(self, record: Entry, path: Path) -> Iterator[Event]:
        self.note_time(record.timestamp)
        if record.type == "session":
            self.conversation.name, self.conversation.folder = record.id or "", record.cwd or ""
        elif record.type == "session_info":
            self.conversation.title = record.name
        self.conversation.name = self.conversation.name or path.stem.rpartition("_")[2]
        items = self._follow_tree(record, path)
        if record.type == "compaction":
            yield Compaction(
                at=self.at, tokens_before=token_total(record.tokens_before), key=record_key(record.timestamp)
            )
        for item in [*items, *self._keyed_items(record)]:
            item.at = self.at
            item.replaces, self.rewound_from = self.rewound_from, None
            yield item
        message = record.message
        if message and message.role == "assistant" and message.stop_reason not in ("error", "aborted"):
            usage = message.usage or {}
            yield Usage(token_total(usage.get("totalTokens")) or token_total(*map(usage.get, _COUNTS)))

    def _follow_tree(self, entry: Entry, path: Path) -> list[NewItem]:
        """Note what a move to another branch abandons, and return what it brings back."""
        if entry.parent_id is UNSET or entry.id is None:
            return []
        old_leaf, self.leaf = self.leaf, entry.id
        if old_leaf in (None, entry.parent_id):
            return []
        left, rejoined = branch_difference(path, old_leaf, entry.parent_id)
        first_left = next(self._items_at(path, left), None)
        self.rewound_from = self.rewound_from or (first_left and first_left.key)
        self.returns.update({node.id: entry.id for node in rejoined})
        return list(self._items_at(path, rejoined))

    def _items_at(self, path: Path, nodes: list[Node]) -> Iterator[NewItem]:
        for node in nodes:
            with suppress(*MALFORMED):  # it was counted when it was first met
                yield from self._keyed_items(decode_line(self.decoder, line_of(path, node)))

    def _keyed_items(self, entry: Entry) -> list[NewItem]:
        """Keys leave out the entry's id, which Pi makes up when it upgrades a file of version 1."""
        items, returned = _items(entry), self.returns.get(entry.id or "")
        for number, item in enumerate(items):
            item.key = record_key(entry.timestamp, number, item.kind, item.call_id or item.text, returned)
        if entry.message and items and items[-1].role == "user":
            command = entry.message.rethread_typed
            if command is None:
                command = find_command(items[-1].text, templates_in(files.prompt_folders(self.conversation.folder)))
            items[-1:] = split_command(items[-1], command)
        return items


def _items(entry: Entry) -> list[NewItem]:
    match entry.type:
        case "message" if entry.message:
            return _message_items(entry.message)
        case "message":
            raise ValueError("a message entry without a message")
        case "compaction" | "branch_summary" if entry.summary:
            return [NewItem("system", "summary", entry.summary)]
        case "custom_message":
            return contexts(text_of(entry.content))
    return []


def prompt_items(text: str) -> list[NewItem]:
    preamble = found[0] if (found := _PREAMBLE.match(text)) else ""
    words = text[len(preamble) :].strip() if preamble else text
    return contexts(preamble) + ([user_message(words)] if words else [])


def _message_items(message: _Message) -> list[NewItem]:
    match message.role:
        case "user":
            return prompt_items(text_of(message.content))
        case "assistant":
            blocks = message.content if isinstance(message.content, list) else [message.content]
            return [item for block in blocks for item in _block_items(block)]
        case "toolResult":
            saved = isinstance(message.details, dict) and files.saved_output(message.details.get("fullOutputPath"))
            content = (saved and read_saved_output(saved)) or message.content
            return [result(content, message.tool_call_id, failed=message.is_error, tool=message.tool_name)]
        case "bashExecution":  # with `!!`, the user keeps a command from the model, and so from us
            return [] if message.exclude_from_context else contexts(f"$ {message.command}\n{message.output}")
    return contexts(text_of(message.content))


def _block_items(block: Any) -> Iterator[NewItem]:
    if isinstance(block, dict) and block.get("type") == "toolCall":
        yield call(block["name"], block.get("arguments", {}), block.get("id"))
    else:
        yield from block_items("assistant", block)
