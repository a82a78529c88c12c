"""The record of what a window opened with. It is stored on the window's hint, and points at items."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile

import msgspec
from msgspec import msgpack

from ...clients.messages.provider import Compacted
from ...compaction.retention import Cut, Kept
from ...storage.records import Item, KeptItems, Window, ids_here
from ..calls.call import Call
from .next_window import OUR_STRATEGIES, NextWindow, summary_message


class _Opening(KeptItems):
    cuts: dict[int, Cut]
    originals_first: bool
    tokens: int
    flagged_summary: str | None  # where it differs from the stored one
    compacted: Compacted | None = None


def opening_record(window: NextWindow, summary: str | None) -> bytes:
    return msgpack.encode(
        _Opening(
            [kept.item.id for kept in window.instructions],
            [kept.item.id for kept in window.originals],
            window.cuts,
            window.originals_first,
            window.tokens,
            window.summary if summary and window.summary != summary_message(summary) else None,
            window.compacted,
        )
    )


async def read_opening(call: Call, start: Window | None, items: Sequence[Item]) -> tuple[NextWindow | None, list[Item]]:
    """From the items of a window, its opening if that is on record, and the items that were appended to it."""
    if not start or start.strategy not in OUR_STRATEGIES:
        return None, list(items)
    kinds = ["hint"] if start.strategy == "reset" else ["hint", "summary"]
    own = list(takewhile(lambda item: item.kind in kinds and item.window == start.number, items[: len(kinds)]))
    rest = list(items[len(own) :])
    if len(own) < len(kinds) or not (record := _record_on(own[0])):
        return None, rest
    here = {one: one for one in (*record.instructions, *record.originals)} | ids_here(own[0])
    stored = await call.store.items.get_many(here.values())
    found = {one: stored[item_id] for one, item_id in here.items() if item_id in stored}

    def kept(ids: list[int]) -> list[Kept]:
        return [Kept(found[one], "", 0, record.cuts.get(one)) for one in ids if one in found]

    window = NextWindow(
        number=start.number,
        strategy="summary" if own[1:] else "reset",
        instructions=kept(record.instructions),
        hint=own[0].text,
        summary=record.flagged_summary or (summary_message(own[1].text) if own[1:] else ""),
        originals=kept(record.originals),
        originals_first=record.originals_first,
        compacted=record.compacted,
        tokens=record.tokens,
    )
    return window, rest


def _record_on(hint: Item) -> _Opening | None:
    with suppress(msgspec.DecodeError):
        return msgpack.decode(hint.provider_fields or b"", type=_Opening)
