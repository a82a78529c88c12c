"""A message's shape: all of it but the text that its items hold. Together they give the message back as it came."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from itertools import groupby
from typing import Any

import msgspec
from msgspec import Struct, msgpack

from ...storage.packing import MAX_ITEM_BYTES, encodable
from ...storage.records import Item, NewItem
from ...storage.redaction import redact_value
from ..reading.content import parse_arguments
from ..reading.jsonl import MALFORMED
from .attachments import without_attachments
from .reading import Message, read_message
from .signatures import TOOL_DATA, sealed_names, signed_blocks

# What stands in a shape, as a MessagePack extension, in place of a value.
_STRETCH_OF_TEXT, _ARGUMENTS, _ARGUMENTS_AS_JSON, _SEALED = range(4)
_JSON_STYLES: list[dict[str, Any]] = [{"separators": (",", ":"), "ensure_ascii": False}, {}, {"ensure_ascii": False}]
_SHORTEST_WORTH_FINDING = 24
_FURTHEST_GAP = 2000  # characters between two texts of one item; it keeps the search linear
_UNPACKABLE = (*MALFORMED, msgspec.MsgspecError, OverflowError, RecursionError)


class Shape(Struct, array_like=True, omit_defaults=True, tag=0):
    """Every item of a message has its `key`. The first has the rest."""

    key: int
    items: int = 0
    message: Message | None = None  # None if no valid message can be made of what may be stored
    made_by: str = ""  # of a compaction: the name of its provider, if the program gave one


class StoredMessage(Struct, dict=True):
    """Without a shape, as after a restore or a forgetting, each item is a message by itself."""

    items: list[Item]
    shape: Shape | None = None

    @cached_property
    def outline(self) -> Message:
        """The message without its longer texts, or nothing."""
        return (self.shape and self.shape.message) or {}

    def rebuilt(self) -> Message:
        return msgpack.decode(msgpack.encode(self.outline), ext_hook=self._value)

    def _value(self, code: int, data: memoryview) -> Any:
        if code == _SEALED:
            return msgpack.decode(data)
        place, *rest = msgpack.decode(data)
        item = self.items[place]
        if code == _STRETCH_OF_TEXT:
            return item.text[rest[0] : rest[1]]
        return item.arguments if code == _ARGUMENTS else json.dumps(item.arguments, **_JSON_STYLES[rest[0]])


def stored_messages(items: Sequence[Item]) -> list[StoredMessage]:
    """A message counts as one only if all of its items are among these."""
    messages: list[StoredMessage] = []
    for _, run in groupby(zip(items, map(_shape_of, items), strict=True), key=lambda pair: pair[1] and pair[1].key):
        own, shapes = zip(*run, strict=True)
        is_whole = shapes[0] and shapes[0].items == len(own)
        messages += [StoredMessage(list(own), shapes[0])] if is_whole else [StoredMessage([item]) for item in own]
    return messages


def _shape_of(item: Item) -> Shape | None:
    with suppress(msgspec.DecodeError):  # a hint holds something else there
        return msgpack.decode(item.provider_fields, type=Shape) if item.provider_fields else None


def add_shape(
    message: Message,
    read: Sequence[NewItem],
    items: Sequence[Item],
    *,
    redacts: bool,
    keeps_signatures: bool,
    made_by: str = "",
) -> tuple[int, bytes] | None:
    """Put the shape on the items that were `read` from a message. If it loses anything, return its key and original."""
    shape, original = Shape(int.from_bytes(os.urandom(7)), len(items), made_by=made_by), None
    with suppress(*_UNPACKABLE):
        bare = without_attachments(message)
        outline = _Outliner(read, items, redacts).outline(bare)
        outline = redact_value(outline) if redacts else outline
        rebuilt = StoredMessage(list(items), Shape(shape.key, message=outline)).rebuilt()
        signed, is_same = list(signed_blocks(message)), rebuilt == message
        # A provider refuses a signed block that has changed, and its signature holds the secret too.
        is_valid = (keeps_signatures or not signed) and (is_same or signed == list(signed_blocks(rebuilt)))
        if is_valid and not (redacts and _leaks(bare, rebuilt, read, items)):
            shape.message = outline
        if not is_same or shape.message is None:
            original = msgpack.encode(message)
    if len(packed := msgpack.encode(shape)) > MAX_ITEM_BYTES:
        packed = msgpack.encode(Shape(shape.key, len(items)))
    for item in items:
        item.provider_fields = packed if item is items[0] else msgpack.encode(Shape(shape.key))
    return (shape.key, original) if original else None


def _leaks(given: Message, rebuilt: Message, read: Sequence[NewItem], items: Sequence[Item]) -> bool:
    """Whether it has a secret that only shows once its parts are joined into an item."""
    if all(_content(new) == _content(item) for new, item in zip(read, items, strict=True)):
        return False
    return [redact_value(_content(new)) for new in read_message(given)] != list(map(_content, read_message(rebuilt)))


def _content(item: NewItem | Item) -> Any:
    return item.arguments if item.kind == "call" else item.text


class _Outliner:
    """Replaces each value that the items hold by a pointer to it."""

    def __init__(self, read: Sequence[NewItem], items: Sequence[Item], redacts: bool) -> None:
        self._items = items
        self._calls = {place: new.arguments for place, new in enumerate(read) if new.kind == "call"}
        self._found_until = [0] * len(items)
        self._redacts = redacts

    def outline(self, value: Any, name: str = "", *, is_tool_data: bool = False) -> Any:
        if name in TOOL_DATA and not is_tool_data and (pointer := self._to_arguments(value)):
            return pointer
        is_tool_data = is_tool_data or name in TOOL_DATA
        if isinstance(value, dict):
            sealed = () if is_tool_data else sealed_names(value)
            return {
                field: _pointer(_SEALED, member)
                if field in sealed
                else self.outline(member, field, is_tool_data=is_tool_data)
                for field, member in value.items()
            }
        if isinstance(value, list | tuple):
            return [self.outline(member, is_tool_data=is_tool_data) for member in value]
        if not isinstance(value, str):
            return value
        text = encodable(value)
        if len(text) < _SHORTEST_WORTH_FINDING or name == "type":
            return text
        return self._to_text(text) or (self._redacts and self._to_text(redact_value(text))) or text

    def _to_arguments(self, value: Any) -> msgpack.Ext | None:
        parsed = parse_arguments(value)
        place = next((place for place, given in self._calls.items() if given == parsed), None)
        if place is None:
            return None
        if parsed is value:
            return _pointer(_ARGUMENTS, [place])
        style = next((n for n, style in enumerate(_JSON_STYLES) if json.dumps(parsed, **style) == value), None)
        if style is None and self._items[place].arguments == parsed:
            return None  # spaced in a way of its own, which a cached prompt depends on
        return _pointer(_ARGUMENTS_AS_JSON, [place, style or 0])

    def _to_text(self, text: str) -> msgpack.Ext | None:
        for place, (item, after) in enumerate(zip(self._items, self._found_until, strict=True)):
            if (start := item.text.find(text, after, after + _FURTHEST_GAP + len(text))) >= 0:
                self._found_until[place] = start + len(text)
                return _pointer(_STRETCH_OF_TEXT, [place, start, start + len(text)])
        return None


def _pointer(code: int, value: Any) -> msgpack.Ext:
    return msgpack.Ext(code, msgpack.encode(value))
