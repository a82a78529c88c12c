"""Making a batch of a loop's messages ready for the store."""

import asyncio
from collections.abc import Sequence
from itertools import islice
from typing import Any

from msgspec import Struct

from ...clients.messages.reading import begins_window, read_messages
from ...clients.messages.shapes import add_shape
from ...storage.errors import RethreadError
from ...storage.packing import Packed, Prepared
from ...storage.records import Compaction, Item, NewItem
from ..calls.call import Call
from ..capture.marking import each_marked

_SIZE_WORTH_A_THREAD = 20_000  # characters, with each item counting for some
_ITEM_SIZE = 500


class Batch(Struct):
    events: list[Prepared] = []
    items: list[list[Item]] = []  # of each message
    originals: dict[int, bytes] = {}  # of those that the store cannot give back whole, by the key of their shape


async def pack_batch(call: Call, messages: Sequence[Any]) -> Batch:
    read = read_messages(messages)
    try:
        size = sum(_ITEM_SIZE + len(item.text or str(item.arguments)) for items in read for item in items)
        if size < _SIZE_WORTH_A_THREAD:
            return _pack(call, messages, read)
        return await asyncio.to_thread(_pack, call, messages, read)
    except (ValueError, TypeError, RecursionError) as error:
        raise RethreadError(f"A tool call's arguments are not JSON ({error}). Nothing was saved.") from error


def _pack(call: Call, messages: Sequence[Any], read: list[list[NewItem]]) -> Batch:
    request, packer, batch = call.access.request, call.store.packer, Batch()
    flat = [item for items in read for item in items]
    for item in flat if request.is_from_model else ():
        if item.role == "user":
            item.role, item.kind = "system", "task"
    marked, has_window = each_marked(flat), call.mode == "fed"
    for message, unmarked in zip(messages, read, strict=True):
        if is_compaction := begins_window(message, unmarked):
            batch.events.append(Compaction(at=unmarked[0].at))
        new = [item for parts in islice(marked, len(unmarked)) for item in parts if isinstance(item, NewItem)]
        events = packer.prepare(new)
        items = [event.item for event in events if isinstance(event, Packed)]
        batch.events += events
        batch.items.append(items)
        # Words that a model put in the user's mouth must not come back as the user's.
        if has_window and not (request.is_from_model and any(item.kind == "task" for item in new)):
            is_library, made_by = call.originals is not None, call.provider_name if is_compaction else ""
            if lost := add_shape(
                message, new, items, redacts=packer.redacts, keeps_signatures=is_library, made_by=made_by
            ):
                batch.originals[lost[0]] = lost[1]
    return batch
