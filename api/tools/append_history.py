"""`append_history`."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Annotated, Any

from annotated_types import Interval
from msgspec import Struct

from ...clients.messages.tool_outputs import may_be_cut, shorten_outputs
from ...clients.messages.writing import dialect_after
from ...compaction.budget import SMALLEST_WINDOW, Budget
from ...storage.errors import RethreadError
from ...storage.packing import Packed, Prepared
from ...storage.records import Compaction, Item, Thread, Usage, record_key
from ..calls.call import Call
from ..projects.folders import is_excluded
from ..window.batches import pack_batch
from ..window.budget import budget_of, count_items, take_reminder
from ..window.next_window import cuts_for
from ..wording import plural

MOST_MESSAGES = 100_000

Total = Annotated[int, Interval(ge=0, le=2**40)]
WindowSize = Annotated[int, Interval(ge=SMALLEST_WINDOW, le=2**40)]


class Fed(Struct, frozen=True):
    first_id: int
    last_id: int
    budget: Budget
    reminder: str | None = None
    repeated: bool = False
    began_window: bool = False


async def append_history(
    call: Call,
    messages: list[dict[str, Any]],
    key: str | None = None,
    used_tokens: Total | None = None,
    context_window: WindowSize | None = None,
) -> str:
    fed = await feed(call, messages, key, used_tokens, context_window)
    verb = "Already stored" if fed.repeated else "Stored"
    stored = f"{verb} {plural(fed.last_id - fed.first_id + 1, 'item')}: #{fed.first_id} to #{fed.last_id}."
    return f"{stored}\n{fed.reminder}" if fed.reminder else stored


async def feed(
    call: Call,
    messages: Sequence[Any],
    key: str | None = None,
    used_tokens: int | None = None,
    context_window: int | None = None,
    *,
    input_tokens: int | None = None,
) -> Fed:
    """Store a batch whole or not at all. `used_tokens` is the window's total with it, and `input_tokens` without.

    For the library, overlong tool outputs are cut in `messages` themselves.
    """
    _check(call, messages)
    batch, originals = await pack_batch(call, messages), call.originals
    events, items = batch.events, [item for own in batch.items for item in own]
    digest = record_key(*((item.role, item.tool, item.body) for item in items)) if key else 0
    shortened = list(zip(messages, batch.items, strict=True)) if originals else []
    capped = [item for message, own in shortened for item in may_be_cut(message, own)]
    # Counted before the transaction, which other processes wait for.
    tokens = await _count_in_window(call, events, capped) if used_tokens is None else 0
    async with call.writing() as thread:
        earlier = await call.store.ingest.batch(thread, record_key(key)) if key else None
        if earlier and earlier[0] != digest:
            raise RethreadError(
                f"`key` {str(key)[:80]!r} already names other messages (#{earlier[1]} to #{earlier[2]}). "
                "Give each batch its own key. Nothing was saved."
            )
        if earlier:
            for item_id, item in enumerate(items, start=earlier[1]):
                item.id = item_id
        else:
            thread.dialect = dialect_after(thread.dialect, messages)
            if input_tokens:
                thread.reported_tokens, thread.counted_tokens = input_tokens, 0
                thread.counted_through = thread.last_item
            await _append(call, thread, [*events, Usage(used_tokens, context_window)], items, tokens, used_tokens)
            if key:
                await call.store.ingest.remember_batch(thread, record_key(key), digest, items[0].id, items[-1].id)
        budget = await budget_of(call, thread)
        reminder = take_reminder(thread, budget)
        await call.store.threads.save(thread)
    if originals and not earlier:
        for shape_key, original in batch.originals.items():
            originals.add(shape_key, original)
    for message, own in shortened:
        shorten_outputs(message, own, cuts_for(call))
    began_window = any(isinstance(event, Compaction) for event in events)
    return Fed(items[0].id, items[-1].id, budget, reminder, bool(earlier), began_window)


async def _count_in_window(call: Call, events: Sequence[Prepared], cuttable: Sequence[Item]) -> int:
    """The tokens of what follows the batch's last compaction, as it enters the window."""
    count, limit = call.access.tokens.count, call.access.settings.compaction.tool_output_tokens
    latest = takewhile(lambda event: not isinstance(event, Compaction), reversed(events))
    items, capped = [event.item for event in latest if isinstance(event, Packed)], set(map(id, cuttable))
    whole = await count_items((item for item in items if id(item) not in capped), count)
    return whole + await count_items((item for item in items if id(item) in capped), count, cap=limit)


def _check(call: Call, messages: Sequence[Any]) -> None:
    if not 0 < len(messages) <= MOST_MESSAGES:
        raise RethreadError(f"`messages` must hold 1 to {MOST_MESSAGES:,} messages. Nothing was saved.")
    if call.thread and call.thread.mode == "followed":
        raise RethreadError(
            "This thread is read from its client's transcript, so there is nothing to append. "
            "Use write_note, or name another `thread`."
        )
    if is_excluded(call.project, call.access.settings.privacy.exclude):
        raise RethreadError("This project is excluded from capture by `privacy.exclude`. Nothing was saved.")


async def _append(
    call: Call,
    thread: Thread,
    events: list[Prepared],
    items: list[Item],
    tokens: int,
    used_tokens: int | None,
) -> None:
    if thread.prefix_tokens is None and not thread.last_item:
        opening = takewhile(lambda item: item.role in ("system", "developer"), items)
        thread.prefix_tokens = await count_items(opening, call.access.tokens.count) or None
    all_counted = thread.counted_through == thread.last_item or any(isinstance(e, Compaction) for e in events)
    await call.store.ingest.append(thread, events)
    if used_tokens is None and all_counted:
        thread.counted_tokens, thread.counted_through = thread.counted_tokens + tokens, thread.last_item
