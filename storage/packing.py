"""Making text ready for the database: redacted, within the size limit, and compressed."""

import time
from collections.abc import Callable, Iterable

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from .bodies import pack
from .errors import RethreadError
from .records import Abandoned, Compaction, Event, Item, NewItem, Usage
from .redaction import redact, redact_value
from .threads import title_from

MAX_ITEM_BYTES = 32_000_000


class Packed(Struct):
    """An item made ready outside the transaction, so that other writers wait less."""

    item: Item
    replaces: int | None
    title: str | None


Prepared = Packed | Compaction | Usage | Abandoned
GistOf = Callable[[NewItem], str | None]  # sees an item only once it is redacted


class Packer(Struct, frozen=True):
    redacts: bool

    def clean(self, text: str) -> tuple[str, int]:
        """The text as it may be stored, and how many secrets were taken out of it."""
        if not text.isascii():
            text = text.encode(errors="replace").decode()  # half a surrogate pair cannot be stored
        return redact(text) if self.redacts else (text, 0)

    def prepare(
        self, events: Iterable[Event], *, cut_oversized: bool = False, gist_of: GistOf = lambda item: None
    ) -> list[Prepared]:
        now = time.time()
        return [
            self._pack(event, now, cut_oversized, gist_of) if isinstance(event, NewItem) else event for event in events
        ]

    def _pack(self, new: NewItem, now: float, cut_oversized: bool, gist_of: GistOf) -> Packed:
        if len(new.text) > MAX_ITEM_BYTES and not cut_oversized:
            raise _too_large(len(new.text))
        if self.redacts and new.kind == "call":
            new = replace(new, arguments=redact_value(new.arguments))
        elif self.redacts:
            new = replace(new, text=redact(new.text)[0])
        data = msgspec.json.encode(new.arguments) if new.kind == "call" else new.text.encode(errors="replace")
        if len(data) > MAX_ITEM_BYTES:
            if not cut_oversized:
                raise _too_large(len(data))
            text = data[:MAX_ITEM_BYTES].decode(errors="ignore") + "\n[the rest was over Rethread's size limit]"
            data = msgspec.json.encode(text) if new.kind == "call" else text.encode()
        is_request = new.role == "user" or new.kind == "task"
        title = title_from(data[:1000].decode(errors="ignore")) if is_request else None
        at = now if new.at is None else new.at
        described = (new.role, new.kind, new.tool, new.call_id, at, len(data), new.failed, new.echo, new.cues)
        return Packed(Item(0, 0, 0, *described, False, None, new.key, pack(data), gist_of(new)), new.replaces, title)


def _too_large(size: int) -> RethreadError:
    return RethreadError(
        f"An item of {size:,} bytes or more is over the limit of {MAX_ITEM_BYTES:,}. "
        "Split it into several messages. Nothing was saved."
    )
