"""Files of OpenAI-, Anthropic- or Gemini-shaped messages, as agent loops and their trajectories save them."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...storage.forgetting.copies import position_key
from ...storage.records import NewItem, record_key
from ..base import Batch, Conversation, Reader
from ..reading.content import result
from ..reading.jsonl import seconds
from ..reading.opening import first_records, first_values, is_json_lines
from ..reading.snapshots import Snapshot, ThreadEvents, read_snapshot
from ..reading.speakers import context, split_inserts, split_item
from .reading import read_message

_LISTS = ("messages", "history", "input", "contents")
_INSERT_OPENS = re.compile(r"^<(system-reminder|environment_context)>", re.MULTILINE)
_OBSERVATION_OPENS = "<returncode>"
# Stores hold messages that were read without these, and must know them again.
_UNKEYED_FIELDS = ("thinking", "reasoning", "images")
_OPENING_MESSAGES = 50
_BATCH_CHARACTERS = 4_000_000
_BATCH_ITEMS = 5000
_LONGEST_STEM = 40


class MessageFileReader(Reader):
    one_thread_a_file = False

    def recognises(self, path: Path, head: bytes) -> bool:
        first = next(iter(first_values(head)), None)
        if _is_message(first):  # an object alone is more likely a piece of some client's store
            return not first_records(head) or is_json_lines(head)
        return bool(_messages_in(first)) or _is_trajectory(first)

    def read(self, path: Path, position: bytes | None) -> Iterator[Batch]:
        return read_snapshot(path, position, self.stamp(path), _parts)


def _is_message(value: Any) -> bool:
    return (
        isinstance(value, dict) and "role" in value and not value.keys().isdisjoint(("content", "parts", "tool_calls"))
    )


def _is_trajectory(value: Any) -> bool:
    """SWE-agent's messages follow its steps, which can be longer than the head of the file."""
    steps = value.get("trajectory") if isinstance(value, dict) else None
    return isinstance(steps, list) and any(isinstance(step, dict) and "observation" in step for step in steps)


def _messages_in(record: Any) -> list[Any]:
    """The messages of a record that is a whole conversation: a list, a request's body or a trajectory."""
    fields = record if isinstance(record, dict) else {"messages": record}
    lists = (fields.get(name) for name in _LISTS)
    messages = next((found for found in lists if isinstance(found, list) and any(map(_is_message, found[:5]))), [])
    system = messages and (fields.get("system") or fields.get("instructions"))
    return [{"role": "system", "content": system}, *messages] if system else messages


def _parts(snapshot: Snapshot) -> Iterator[ThreadEvents]:
    loose = _Thread(snapshot, 0)
    for number, record in enumerate(snapshot.records(), start=1):
        if not _is_message(record) and (messages := _messages_in(record)):
            thread = _Thread(snapshot, number)
            for message in messages:
                yield from thread.add(message)
            yield from thread.flush()
        else:
            yield from loose.add(record)
    yield from loose.flush()


class _Thread:
    """Such a file has no id, so a thread is named by its place and its opening. A new run saved over it differs."""

    def __init__(self, snapshot: Snapshot, place: int) -> None:
        self._snapshot = snapshot
        self._opening = record_key(snapshot.path, place)
        self._is_open = True
        self._conversation = Conversation()
        self._at = snapshot.path.stat().st_mtime
        self._count = self._characters = 0
        self._items: list[NewItem] = []
        self._acted = self._observes = False

    def add(self, message: Any) -> Iterator[ThreadEvents]:
        self._count += 1
        with self._snapshot.skipping_malformed():
            items = keyed = self._read(message)
            if any(map(message.get, _UNKEYED_FIELDS)):
                keyed = self._read({**message, **dict.fromkeys(_UNKEYED_FIELDS)})
            self._at = seconds(message.get("timestamp")) or self._at
            for number, item in enumerate(keyed or items):
                item.at, item.key = self._at, position_key(item, self._count, number)
                if self._is_open and keyed:
                    self._opening = record_key(self._opening, item.key)
                    self._is_open = item.role != "user" and self._count < _OPENING_MESSAGES
            self._characters += sum(len(item.text) + len(str(item.arguments)) for item in items)
            self._items += split_item(keyed[0], items) if keyed and keyed is not items else items
            self._observes = self._observes or self._is_observation(message)
            is_answer = _role(message) == "assistant" and not message.get("is_demo")
            self._acted = is_answer and ("action" in message or self._observes)
        if not self._is_open and (self._characters > _BATCH_CHARACTERS or len(self._items) > _BATCH_ITEMS):
            yield from self.flush()

    def flush(self) -> Iterator[ThreadEvents]:
        if self._items:
            stem = re.sub(r"\W+", "-", self._snapshot.path.name.partition(".")[0])[:_LONGEST_STEM]
            self._conversation.name = f"{stem or 'messages'}-{self._opening % 16**12:012x}"
            self._conversation.started_at = self._conversation.started_at or self._items[0].at
            yield self._conversation, list(self._items)
            self._items, self._characters = [], 0

    def _read(self, message: Any) -> list[NewItem]:
        content = message.get("content")
        if _role(message) == "exit":  # mini-swe-agent's last word
            return [context(content)] if content else []
        if ids := message.get("tool_call_ids"):
            message = {**message, "tool_call_id": ids[0]}
        items = [item for item in read_message(message) if item.text or item.kind != "message"]
        if message.get("is_demo"):
            return [context(item.text) for item in items if item.text]
        if self._is_observation(message):
            return [result(item.text, None) if item.kind == "message" else item for item in items]
        return [part for item in items for part in _split(item)]

    def _is_observation(self, message: Any) -> bool:
        """Agents without tool calls hand a command's output back as if the user had said it."""
        is_output = self._acted or str(message.get("content"))[:20].startswith(_OBSERVATION_OPENS)
        return _role(message) == "user" and is_output and not message.get("is_demo")


def _role(message: Any) -> str:
    return str(message.get("role")).lower()


def _split(item: NewItem) -> list[NewItem]:
    if item.role != "user":
        return [item]
    item.text, inserts = split_inserts(item.text, _INSERT_OPENS)
    return [*map(context, inserts), *([item] if item.text else [])]
