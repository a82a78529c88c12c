"""`append_history`."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Sequence
from itertools import takewhile
from typing import Annotated, Any

from annotated_types import Interval
from msgspec import Struct

from ...clients.messages.reading import read_messages
from ...clients.messages.tool_outputs import Output, outputs_in
from ...clients.messages.writing import dialect_after
from ...compaction.budget import SMALLEST_WINDOW, Budget
from ...storage.errors import RethreadError
from ...storage.packing import Packed, Prepared
from ...storage.records import Compaction, Item, NewItem, Thread, Usage, record_key
from ..calls.call import Call
from ..capture.marking import mark_and_pack
from ..projects.folders import is_excluded
from ..window.budget import budget_of, count_items, take_reminder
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
    shorten_results: bool = False,
) -> Fed:
    """Store a batch whole or not at all. `used_tokens` is the window's total with this batch in it.

    `shorten_results` cuts overlong tool outputs in `messages` themselves.
    """
    _check(call, messages)
    new = read_messages(messages)
    for item in new if call.access.request.is_from_model else ():
        if isinstance(item, NewItem) and item.role == "user":
            item.role, item.kind = "system", "task"
    try:
        events = await asyncio.to_thread(mark_and_pack, call.store.packer, new)
    except (ValueError, TypeError, RecursionError) as error:
        raise RethreadError(f"A tool call's arguments are not JSON ({error}). Nothing was saved.") from error
    items = [event.item for event in events if isinstance(event, Packed)]
    digest = record_key(*((item.role, item.tool, item.body) for item in items)) if key else 0
    count, limit = call.access.tokens.count, call.access.settings.compaction.tool_output_tokens
    outputs = _stored_outputs(messages, new, items) if shorten_results else []
    # Counted before the transaction, which other processes wait for.
    tokens = await _count_in_window(call, events, [item for _, item in outputs]) if used_tokens is None else 0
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
            await _append(call, thread, [*events, Usage(used_tokens, context_window)], items, tokens, used_tokens)
            if key:
                await call.store.ingest.remember_batch(thread, record_key(key), digest, items[0].id, items[-1].id)
        budget = await budget_of(call, thread)
        reminder = take_reminder(thread, budget)
        await call.store.threads.save(thread)
    for output, item in outputs:
        output.shorten(item, limit, count, lambda text: call.store.packer.clean(text)[0])
    return Fed(items[0].id, items[-1].id, budget, reminder, bool(earlier))


def _stored_outputs(
    messages: Sequence[Any], new: Sequence[NewItem | Compaction], items: Sequence[Item]
) -> list[tuple[Output, Item]]:
    """Matched by their whole text, so that no output can be replaced by a cut of another."""
    stored: dict[tuple[str | None, str], deque[Item]] = defaultdict(deque)
    for read, item in zip((event for event in new if isinstance(event, NewItem)), items, strict=True):
        if read.kind == "result":
            stored[read.call_id, read.text].append(item)
    outputs = (output for message in messages for output in outputs_in(message))
    return [
        (output, same.popleft()) for output in outputs if (same := stored[output.result.call_id, output.result.text])
    ]


async def _count_in_window(call: Call, events: Sequence[Prepared], may_be_cut: Sequence[Item]) -> int:
    """The tokens of what follows the batch's last compaction, as it enters the window."""
    count, limit = call.access.tokens.count, call.access.settings.compaction.tool_output_tokens
    latest = takewhile(lambda event: not isinstance(event, Compaction), reversed(events))
    items, capped = [event.item for event in latest if isinstance(event, Packed)], set(map(id, may_be_cut))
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
