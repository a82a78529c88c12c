"""Making text ready for the database: redacted, within the size limit, and compressed."""

import json
import time
from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import Struct

from .bodies import pack
from .calls.effects import action_kind
from .errors import RethreadError
from .records import Abandoned, Compaction, Event, Item, NewItem, Usage
from .redaction import redact, redact_value

MAX_ITEM_BYTES = 32_000_000

_DEEPEST_ARGUMENTS = 100
_REDACTED_PAST_THE_CUT = 100_000  # so that a secret which the cut runs through is still known for one


class Packed(Struct):
    """An item made ready outside the transaction, so that other writers wait less."""

    item: Item
    replaces: int | None
    request: str  # its start, if a thread's title may be made from it
    part_of: int | None


Prepared = Packed | Compaction | Usage | Abandoned


def encodable(text: str) -> str:
    """Without halves of surrogate pairs, which UTF-8 cannot hold."""
    return text if text.isascii() else text.encode(errors="replace").decode()


class Packer(Struct, frozen=True):
    redacts: bool

    def clean(self, text: str) -> tuple[str, int]:
        """The text as it may be stored, and how many secrets were taken out of it."""
        text = encodable(text)
        return redact(text) if self.redacts else (text, 0)

    def prepare(self, events: Iterable[Event], *, cut_oversized: bool = False) -> list[Prepared]:
        now = time.time()
        return [self._pack(event, now, cut_oversized) if isinstance(event, NewItem) else event for event in events]

    def _pack(self, new: NewItem, now: float, cut_oversized: bool) -> Packed:
        content, size = _plain(new.arguments) if new.kind == "call" else (new.text, len(new.text))
        if size > MAX_ITEM_BYTES and not cut_oversized:
            raise _too_large(size)
        if isinstance(content, str):
            content = self.clean(content[: MAX_ITEM_BYTES + _REDACTED_PAST_THE_CUT])[0]
        elif self.redacts:
            content = redact_value(content)
        tool, call_id = (name and self.clean(name)[0] for name in (new.tool, new.call_id))
        data = msgspec.json.encode(content) if new.kind == "call" else content.encode()
        if max(size, len(data)) > MAX_ITEM_BYTES:
            if not cut_oversized:
                raise _too_large(len(data))
            text = data[:MAX_ITEM_BYTES].decode(errors="ignore") + "\n[the rest was over Rethread's size limit]"
            data = msgspec.json.encode(text) if new.kind == "call" else text.encode()
        is_request = new.role == "user" or new.kind == "task"
        request = data[:1000].decode(errors="ignore") if is_request else ""
        at = now if new.at is None else new.at
        marks = (new.failed, new.from_rethread, new.ruling_strength)
        item = Item(0, 0, 0, new.role, new.kind, tool, call_id, at, len(data), *marks, False, None, new.key, pack(data))
        if new.kind == "call":
            item.action_kind = action_kind(tool or "", content)
        return Packed(item, new.replaces, request, new.part_of)


def _plain(arguments: Any) -> tuple[Any, int]:
    """Arguments as JSON values that any later reader can walk, else as JSON text, and their size."""
    try:
        data = msgspec.json.encode(arguments)
    except UnicodeEncodeError:
        data = json.dumps(arguments, ensure_ascii=False).encode(errors="replace")
    if len(data) > MAX_ITEM_BYTES and not isinstance(arguments, str):
        return data.decode(), len(data)
    arguments = json.loads(data)
    is_too_deep = data.count(b"[") + data.count(b"{") > _DEEPEST_ARGUMENTS and _nests_too_deeply(arguments)
    return data.decode() if is_too_deep else arguments, len(data)


def _nests_too_deeply(value: Any) -> bool:
    level = [value]
    for _ in range(_DEEPEST_ARGUMENTS):
        nests = (member for member in level if isinstance(member, dict | list))
        level = [member for nest in nests for member in (nest.values() if isinstance(nest, dict) else nest)]
    return bool(level)


def _too_large(size: int) -> RethreadError:
    return RethreadError(
        f"An item of {size:,} bytes or more is over the limit of {MAX_ITEM_BYTES:,}. "
        "Split it into several messages. Nothing was saved."
    )
