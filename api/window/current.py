"""A fed thread's open window, read from the store. The cost is that of the window, however long the thread."""

import logging

from msgspec.structs import replace

from ...clients.messages.reading import Message
from ...clients.messages.shapes import stored_messages
from ...clients.messages.steps import steps_of
from ...compaction.ledger.state import flag_summary
from ...compaction.recap.conversation import RECAP_MARK
from ...storage.items import Selection
from ...storage.records import CLEARED, LARGEST_ID, Compaction, Item, Span, Thread, Window
from ..calls.call import Call
from .budget import budget_of, count_items
from .hint import hint_facts
from .next_window import (
    OUR_STRATEGIES,
    NextWindow,
    current_instructions_of,
    plan_window,
    room_for,
    summary_message,
    writer_for,
)
from .opening import read_opening
from .summary import fitting_recap

logger = logging.getLogger(__name__)


async def current_messages(call: Call) -> list[Message]:
    thread = call.thread
    while thread:
        opening, items = await _read_window(call, thread)
        number, thread = thread.window, await call.store.threads.get(thread.id)
        if thread and thread.window == number:  # else it was compacted while we read, and we have parts of two
            return (opening.messages(call) if opening else []) + writer_for(call).current(items)
    return []


async def take_back(call: Call, count: int) -> list[Message]:
    """Rewind the last messages, and any compaction that came after one of them. Returns them, oldest first."""
    taken: list[Message] = []
    if not call.thread:
        return taken
    async with call.writing() as thread:
        while len(taken) < count:
            start = await call.store.threads.opening_in_force(thread)
            everything = await items_since(call, thread, start)
            if not everything:
                break
            _, items = await read_opening(call, start, everything)
            last = stored_messages(_without_hint(items))[len(taken) - count :]
            written = [_alone(call, stored.items, items) for stored in last]
            await call.store.ingest.rewind_from(thread, (last[0].items if last else everything)[0].id)
            taken[:0] = written
        await _recount(call, thread)
    return taken


async def take_back_all(call: Call) -> None:
    if call.thread:
        async with call.writing() as thread:
            await call.store.ingest.rewind_from(thread, 0)
            await call.store.ingest.append(thread, [Compaction(CLEARED)])


def _alone(call: Call, own: list[Item], window: list[Item]) -> Message:
    """One that has lost its shape may make sense only with its step, or not even so."""
    writer = writer_for(call)
    if stored_messages(own)[0].outline or own[0].kind == "message":
        written = writer.current(own)
    else:
        written = next(writer.kept(step.items)[-1:] for step in steps_of(window) if own[0] in step.items)
    return written[0] if written else {"role": "assistant", "content": own[0].text}


async def items_since(call: Call, thread: Thread, start: Window | None) -> list[Item]:
    live = Selection(after=start.after_item if start else 0, rewound=False)
    return await call.store.items.select([Span(thread)], live, limit=LARGEST_ID)


async def _read_window(call: Call, thread: Thread) -> tuple[NextWindow | None, list[Item]]:
    """What the window opened with, and the items that came since."""
    start = await call.store.threads.opening_in_force(thread)
    everything = await items_since(call, thread, start)
    opening, items = await read_opening(call, start, everything)
    if opening and opening.compacted:
        _may_send(call, opening.compacted.made_by)
    if opening or not start or start.strategy == CLEARED:
        return opening, items
    count, before = call.access.tokens.count, start.after_item + 1
    first = next(iter(stored_messages(items)), None) if start.strategy not in OUR_STRATEGIES else None
    foreign = first.items if first and first.shape and not _may_send(call, first.shape.made_by) else []
    if first and first.outline and not foreign:
        instructions = await current_instructions_of(call, count, before)  # the provider's summary stands for the rest
        return NextWindow(number=start.number, strategy="reset", instructions=instructions, hint=""), items
    # A restore or a forgetting took the record of the opening, so a new hint stands in for it.
    # It is made as of the window's start, since one that changed would defeat the provider's prompt cache.
    room = await room_for(call, await budget_of(call, thread), count, before=before)
    past = [await call.store.threads.before_window(thread, start), *call.lineage[1:]]
    facts = replace(await hint_facts(replace(call, lineage=past)), given_at=start.started_at)
    opening = await plan_window(call, facts, room, None, count)
    for item in everything[: len(everything) - len(items)]:
        if item.kind == "summary" and not item.text.startswith(RECAP_MARK):  # the new hint has a recap of its own
            opening.summary = summary_message(flag_summary(item.text, facts.ledger))
            opening.tokens += count(opening.summary)
    if foreign:  # of another model's compaction, only a summary in plain text is of use
        readable = [replace(item, provider_fields=None) for item in foreign if item.kind != "context"]
        items = readable + items[len(foreign) :]
        if not readable:
            opening.summary = summary_message(fitting_recap(call, thread, facts, room.tokens))
    return opening, _without_hint(items)


def _may_send(call: Call, made_by: str) -> bool:
    """Only the model that made a compaction can read it."""
    if made_by != call.provider_name and call.originals is not None:
        logger.warning(
            "The thread %r was compacted by %s, and now goes to %s. A local summary stands in.",
            call.name,
            *(name or "a model that was not named" for name in (made_by, call.provider_name)),
        )
    return made_by == call.provider_name


def _without_hint(items: list[Item]) -> list[Item]:
    """Without the one that followed a provider's unasked compaction."""
    return [item for item in items if item.kind != "hint" or item.provider_fields]


async def _recount(call: Call, thread: Thread) -> None:
    opening, items = await _read_window(call, thread)
    limit = call.access.settings.compaction.tool_output_tokens
    used = (opening.tokens if opening else 0) + await count_items(items, call.access.tokens.count, cap=limit)
    thread.reported_tokens, thread.counted_tokens, thread.counted_through = None, used, thread.last_item
    await call.store.threads.save(thread)
