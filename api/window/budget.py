"""How full a window is, and the reminders that a filling one calls for."""

import asyncio
from collections.abc import Iterable

from ...clients import client_named
from ...compaction.budget import MESSAGE_OVERHEAD, Budget, assess
from ...compaction.truncation import MOST_CHARACTERS_A_TOKEN, Count
from ...storage.items import Selection
from ...storage.records import Item, Note, Span, Thread
from ..calls.call import Call
from ..capture.own_text import REMINDER_MARK

_ITEMS_AT_ONCE = 2000
_BYTES_WORTH_A_THREAD = 100_000
_ADVICE = {
    "room": "There is room. Keep checkpoint.md up to date as you go.",
    "reminder": "Save the goal, progress and next step with write_note now, then carry on.",
    "last_call": "Save the goal, progress and next step with write_note now: this window is about to end.",
    "full": "Save the goal, progress and next step with write_note now: this window is full.",
}


async def count_items(items: Iterable[Item], count: Count, *, cap: int | None = None) -> int:
    """`cap` is the most that a tool result will take in the window."""
    items = list(items)

    def tokens(item: Item) -> int:
        if cap and item.kind == "result":
            return min(cap, count(item.head(MOST_CHARACTERS_A_TOKEN * cap)))
        return count(item.text)

    def total() -> int:
        return sum(map(tokens, items)) + MESSAGE_OVERHEAD * len(items)

    return await asyncio.to_thread(total) if sum(item.size for item in items) > _BYTES_WORTH_A_THREAD else total()


async def budget_of(call: Call, thread: Thread, count: Count | None = None) -> Budget:
    """The client's last total plus our count of what came since."""
    used, after = (thread.reported_tokens or 0) + thread.counted_tokens, thread.counted_through
    while after < thread.last_item:
        since = Selection(after=after, rewound=False)
        items = await call.store.items.select([Span(thread)], since, limit=_ITEMS_AT_ONCE)
        used += await count_items(items, count or call.access.tokens.count)
        after = items[-1].id if len(items) == _ITEMS_AT_ONCE else thread.last_item
    settings = call.access.settings.budget
    size = thread.context_window or settings.context_window
    client_limit = size and thread.mode == "followed" and client_named(thread.client).hooks.compacts_at(size)
    return assess(used, size, settings, prefix=thread.prefix_tokens or 0, client_limit=client_limit or None)


def take_reminder(thread: Thread, budget: Budget) -> str | None:
    """The warning that is due, if it has not been given in this window. The caller saves the thread."""
    if budget.warnings_due <= thread.warnings_given:
        return None
    thread.warnings_given = budget.warnings_due
    return f"{REMINDER_MARK} About {budget.remaining:,} tokens are left. {advice_for(thread, budget)}"


def is_fresh(checkpoint: Note | None, thread: Thread) -> bool:
    """Written in the last quarter of the window."""
    if checkpoint is None or checkpoint.thread_id != thread.id:
        return False
    since = thread.size - max(checkpoint.thread_size, thread.window_start)
    return 4 * since <= thread.size - thread.window_start


def advice_for(thread: Thread, budget: Budget) -> str:
    then_compact = " Then call compact." if budget.should_compact and thread.mode == "fed" else ""
    return _ADVICE[budget.stage] + then_compact
