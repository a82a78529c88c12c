"""What reading a session involves, wherever it is kept."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

import msgspec
from msgspec import Struct, field

from ...storage.records import Event
from ..base import Batch, Conversation, Parent
from ..reading.jsonl import BATCH_BYTES, MALFORMED, decoded, seconds
from .messages import Message, Part, Time, Translator

_UNTITLED = ("New session - ", "Child session - ")
_MESSAGE = msgspec.json.Decoder(Message)
_PART = msgspec.json.Decoder(Part)

Record = TypeVar("Record")


class Info(Struct):
    """A session's own record."""

    id: str
    parent_id: str | None = field(name="parentID", default=None)
    directory: str = ""
    title: str | None = None
    time: Time = field(default_factory=Time)
    location: dict[str, Any] = {}
    checkout: str = ""

    @property
    def conversation(self) -> Conversation:
        return Conversation(
            self.id,
            self.directory or str(self.location.get("directory", "")),
            None if not self.title or self.title.startswith(_UNTITLED) else self.title,
            seconds(self.time.created),
            Parent(self.parent_id, "subagent") if self.parent_id else None,
            self.checkout,
        )


def info_in(data: bytes) -> Info | None:
    return decoded(msgspec.json.Decoder(Info), data)


class Position(Struct):
    translator: Translator = field(default_factory=Translator)
    unreadable: int = 0


class SessionReader:
    """Decodes a session's records, counts the bad ones, and gathers events into batches."""

    def __init__(self, info: Info, position: Position) -> None:
        self.position = position
        self._conversation = info.conversation
        self._size = 0
        position.translator.is_subagent = bool(info.parent_id)
        position.translator.folder = self._conversation.folder

    def message(self, data: bytes, parts: Iterable[bytes] = ()) -> Message | None:
        if message := self._decoded(_MESSAGE, data):
            message.parts += filter(None, map(self.part, parts))
        return message

    def part(self, data: bytes) -> Part | None:
        return self._decoded(_PART, data)

    def events(self, message: Message | None, *, is_open: bool = False) -> list[Event]:
        try:
            return list(self.position.translator.events(message, is_open=is_open)) if message else []
        except MALFORMED:
            self.position.unreadable += 1
            return []

    def batches(self, by_message: Iterable[list[Event]]) -> Iterator[Batch]:
        events: list[Event] = []
        batch_start = 0
        for more in by_message:
            events += more
            if self._size - batch_start >= BATCH_BYTES:
                yield self._batch(events)
                events, batch_start = [], self._size
        yield self._batch(events, is_last=True)

    def _batch(self, events: list[Event], is_last: bool = False) -> Batch:
        saved = msgspec.json.encode(self.position)
        return Batch(self._conversation, events, saved, self.position.unreadable, self._size, is_last)

    def _decoded(self, decoder: msgspec.json.Decoder[Record], data: bytes) -> Record | None:
        self._size += len(data)
        record = decoded(decoder, data)
        self.position.unreadable += record is None
        return record
