"""Gemini CLI's change log.

The client replays it to get its current window, so a replay loses whatever was compacted, masked or rewound.
Here each message counts as it was first written, and later changes only mark where windows and branches end.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field

from ...storage.records import Compaction, Event, NewItem, Usage, record_key
from ..base import Parent
from ..reading.content import call, result, text_of, token_total
from ..reading.jsonl import LineParser, drop_oldest
from ..reading.speakers import context, make_task, rewind_notice, split_item, user_message
from . import files
from .parts import parts_of, response_item, text_items, text_of_parts, user_reply_in

ACKNOWLEDGEMENT = "Got it. Thanks for the additional context!"  # put in the model's mouth after every summary

_SUMMARY_OPENS = re.compile(r"\s*(?:```\w*\s*)?<(?:state_snapshot|scratchpad)>")
_OPENING_CONTEXT = "<session_context>"
_WORKSPACE = re.compile(r"\*\*Workspace Directories:\*\*\s+- (.+)")
_MOVED_OUTPUT = re.compile(r"Output too large\..{0,100}For full output see: .{0,1000}[/\\]([\w.-]+\.txt)\n")
_WRAPPER_OPENS = re.compile(r"<untrusted_context[^>\n]*>\n")
_WRAPPER_CLOSES = "\n</untrusted_context>"
_CHANGED_BY_HOOK = "\n\n[System] Tool input parameters were modified by a hook before execution."
_HOOK_OPENS, _HOOK_CLOSES = "\n\n<hook_context>", "</hook_context>"
_GEMINI_WINDOW = 1_048_576
_REMEMBERED_TEXTS = 300
_RECENT_KEYS = 64


class _Thought(Struct):
    subject: str | None = None
    description: str | None = None


class _Call(Struct, rename="camel"):
    name: str = ""
    id: str | None = None
    args: Any = {}
    status: str | None = None
    result: Any = None


class _Patch(Struct):
    """It masks, removes or reorders what is stored already, and ends a run of copies."""


class Record(Struct, rename="camel"):
    """A header, a message or a change. An older session is one header that holds its messages."""

    session_id: str | None = None
    start_time: str | None = None
    kind: str | None = None
    summary: str | None = None
    messages: "list[Record] | None" = None
    id: str | None = None
    type: str | None = None
    timestamp: str | float | None = None
    content: Any = None
    display_content: Any = None
    thoughts: list[_Thought] | None = None
    tool_calls: list[_Call] | None = None
    tokens: dict[str, Any] | None = None
    model: str | None = None
    changes: "Record | None" = field(default=None, name="$set")
    patch: _Patch | None = field(default=None, name="$patch")
    rewind_to: str | None = field(default=None, name="$rewindTo")


class ChangeLog(LineParser):
    decoder = msgspec.json.Decoder(Record)

    is_subagent: bool = False
    restarted: bool = False  # the last record opened a new chat, for a resume or a compaction
    # To replace its history the client writes what it keeps once more, under new ids.
    copying: bool = False
    originals: dict[int, int] = {}  # by the hash of a recent text, the key of its message's first item
    copied_prompts: dict[str, int] = {}  # the same keys, by the id of the copy
    forgot_texts: bool = False
    recent_keys: list[int] = []  # a message is written again at each step of its calls

    def parse(self, record: Record, path: Path) -> Iterator[Event]:
        if not self.conversation.name:
            self._name_thread(record, path)
        restarted, self.restarted = self.restarted, bool(record.changes and record.changes.session_id)
        self.conversation.title = (record.changes or record).summary or self.conversation.title
        if record.rewind_to:
            yield rewind_notice(self.copied_prompts.get(record.rewind_to) or record_key(record.rewind_to, 0), self.at)
        elif record.patch:
            self.copying = False
        elif messages := (record.changes or record).messages:
            self.copying = bool(record.changes)
            for message, following in zip(messages, [*messages[1:], Record()], strict=True):
                is_acknowledged = text_of_parts(parts_of(following.content)) == ACKNOWLEDGEMENT
                yield from self._message(message, path, is_acknowledged, is_listed=bool(record.changes))
            self.copying = False
        elif record.id and record.type:
            is_acknowledged = restarted and ACKNOWLEDGEMENT.encode() in files.line_after(path, record.id)
            yield from self._message(record, path, is_acknowledged)

    def _name_thread(self, record: Record, path: Path) -> None:
        self.note_time(record.start_time)
        self.conversation.name = record.session_id or path.stem
        self.conversation.folder = files.project_root(path)
        if record.kind == "subagent":
            is_filed = path.parent.parent.name == "chats"
            self.conversation.parent = Parent(path.parent.name, "subagent") if is_filed else None
            self.is_subagent = True

    def _message(self, message: Record, path: Path, is_acknowledged: bool, is_listed: bool = False) -> Iterator[Event]:
        self.note_time(message.timestamp)
        parts = parts_of(message.content)
        text, message_id = text_of_parts(parts), message.id or record_key(message.timestamp, message.content)
        if message.type == "user" and (is_acknowledged or _SUMMARY_OPENS.match(text)):
            self.copying, self.copied_prompts = True, {}
            yield Compaction(at=self.at, key=record_key(message_id))
            yield from self._keyed([NewItem("system", "summary", text)], message_id)
            return
        if text.startswith(_OPENING_CONTEXT):
            self.copying |= bool(self.originals)
            if not self.conversation.folder and (workspace := _WORKSPACE.search(text)):
                self.conversation.folder = workspace[1].strip()
        elif message.type == "gemini" and message.model and not is_listed:
            self.copying = False  # a real reply
        if text != ACKNOWLEDGEMENT and not self._is_copy(message, text, message_id):
            yield from self._keyed(list(self._text_items(message, parts)), message_id)
        yield from self._tool_items(message, parts, message_id, path, is_listed)

    def _is_copy(self, message: Record, text: str, message_id: object) -> bool:
        """A copied request must not pass for the user asking again."""
        digest = record_key(message.type, text)
        if self.copying and (digest in self.originals or self.forgot_texts or not text):
            if message.type == "user" and digest in self.originals:
                self.copied_prompts[str(message_id)] = self.originals[digest]
            return True
        if text and not text.startswith(_OPENING_CONTEXT):
            self.originals.pop(digest, None)
            self.originals[digest] = record_key(message_id, 0)
        self.forgot_texts |= drop_oldest(self.originals, _REMEMBERED_TEXTS)
        return False

    def _text_items(self, message: Record, parts: list[dict[str, Any]]) -> Iterator[NewItem]:
        if message.type == "gemini":
            thoughts = [text_of([thought.subject, thought.description]) for thought in message.thoughts or ()]
            recorded = [{"text": thought, "thought": True} for thought in thoughts]
            yield from text_items(
                "assistant", parts if any(part.get("thought") for part in parts) else recorded + parts
            )
        elif message.type == "user":
            for item in text_items("user", parts, message.display_content):
                if self.is_subagent:
                    make_task(item)
                yield item
        elif text := text_of_parts(parts):
            yield context(text)

    def _keyed(self, items: list[NewItem], message_id: object) -> Iterator[NewItem]:
        for number, item in enumerate(items):
            if self._is_new(key := record_key(message_id, number)):
                item.key, item.at = key, self.at
                yield item

    def _is_new(self, key: int) -> bool:
        if key in self.recent_keys:
            return False
        self.recent_keys = [key, *self.recent_keys[:_RECENT_KEYS]]
        return True

    def _tool_items(
        self, message: Record, parts: list[dict[str, Any]], message_id: object, path: Path, is_listed: bool
    ) -> Iterator[Event]:
        calls = message.tool_calls or [
            msgspec.convert(part["functionCall"], _Call) for part in parts if "functionCall" in part
        ]
        ids = [request.id or f"{message_id}-{number}" for number, request in enumerate(calls)]
        for call_id, request in zip(ids, calls, strict=True):
            if self._is_new(key := record_key(call_id, "call")):
                item = call(request.name, request.args, call_id)
                item.key, item.at = key, self.at
                yield item
        total = token_total((message.tokens or {}).get("total"))
        if total and not is_listed and self._is_new(record_key(message_id, "tokens")):
            yield Usage(total, _GEMINI_WINDOW if (message.model or "").startswith("gemini") else None)
        for call_id, request in zip(ids, calls, strict=True):
            if request.result is not None and self._is_new(record_key(call_id, "result")):
                yield from self._result(_result_of(request), call_id, path)
        for number, part in enumerate(parts):
            if response := part.get("functionResponse"):
                call_id = str(response.get("id") or f"{message_id}-{number}")
                if self._is_new(record_key(call_id, "result")):
                    yield from self._result(response_item(response), call_id, path)

    def _result(self, item: NewItem, call_id: str, path: Path) -> Iterator[NewItem]:
        text = item.text
        if text.endswith(_CHANGED_BY_HOOK):  # as ours does, to name the thread
            text = text.removesuffix(_CHANGED_BY_HOOK).removesuffix("\n")
        if moved := _MOVED_OUTPUT.match(text):
            text = files.read_saved_output(path, moved[1]) or text
        added = ""
        if text.endswith(_HOOK_CLOSES) and (start := text.rfind(_HOOK_OPENS)) >= 0:
            text, added = text[:start].removesuffix("\n"), text[start:].lstrip()
        if (wrapper := _WRAPPER_OPENS.match(text)) and text.endswith(_WRAPPER_CLOSES):
            text = text[wrapper.end() : -len(_WRAPPER_CLOSES)]
        item.text, item.call_id, item.key, item.at = text, call_id, record_key(call_id, "result"), self.at
        yield from split_item(item, [item, user_message(user_reply_in(item))])
        if added:
            yield NewItem("system", "context", added, at=self.at, key=record_key(call_id, "hook"))


def _result_of(request: _Call) -> NewItem:
    """A call's result can list the responses to its neighbours too."""
    parts = parts_of(request.result)
    responses = [part["functionResponse"] for part in parts if "functionResponse" in part]
    own = [response for response in responses if response.get("id") == request.id] or responses
    items = list(map(response_item, own))
    failed = request.status == "error" or any(item.failed for item in items)
    return result([*(item.text for item in items), text_of_parts(parts)], request.id, failed=failed, tool=request.name)
