"""`thread_hint`."""

import time
from collections.abc import Sequence
from contextlib import suppress

from ...compaction.text import shorten
from ...storage.errors import BusyError, RethreadError
from ...storage.records import Span, Thread
from ..calls.call import Call
from ..calls.opening import find_thread
from ..names import check_name
from ..window.hint import check_may_continue, current_hint
from .reply import Reply, Verbatim


async def thread_hint(call: Call, reply: Reply, continue_from: str | None = None) -> str | Verbatim:
    if continue_from:
        await _continue(call, check_name(continue_from))
    elif not call.thread and call.name and not call.named_by_caller:
        with suppress(BusyError):
            async with call.writing():
                pass
    if not call.thread:
        return await reply.without_thread()
    hint = await current_hint(call, reply.max_bytes)  # which names its thread and its own staleness
    return Verbatim(shorten(hint, reply.max_bytes, tail_share=0.5))


async def _continue(call: Call, name: str) -> None:
    earlier = await find_earlier(call, name)
    if earlier is None:
        raise RethreadError(f'No thread is named {name!r}. list_history(scope="all") shows the recent ones.')
    if earlier.name != call.name:
        await take_over(call, earlier)


async def find_earlier(call: Call, name: str) -> Thread | None:
    earlier, progress = await find_thread(call.access, name)
    if earlier and progress and name != call.name:
        if progress.behind:  # what was read later would never count as this thread's past
            raise RethreadError(f"The transcript of {name!r} is still being read. Repeat this call shortly.")
        if progress.warning:
            call.progress = progress
    return earlier


async def take_over(call: Call, earlier: Thread) -> None:
    """Make the caller a child of another thread, as that thread stands now."""
    check_may_continue(earlier)
    threads = call.store.threads
    async with call.writing() as thread:
        if thread.relation in ("subagent", "fork"):
            raise RethreadError(
                f"This thread is a {thread.relation} of another, and keeps that past. Start a new conversation to "
                "continue a different one, or read it by passing its name as `thread`."
            )
        lineage = await threads.lineage(await threads.get(earlier.id) or earlier)
        if any(span.thread.id == thread.id for span in lineage):
            raise RethreadError(f"{earlier.name!r} descends from this thread. Pass it as `thread` to read it.")
        former_past = call.lineage if thread.relation == "continued" else []
        thread.parent_id, thread.relation = earlier.id, "continued"
        thread.parent_last_item, thread.branched_at = await call.store.items.newest_id(), await call.store.log.tick()
        if not thread.renamed_at and thread.renamed_at is None:  # so its own is only the request to continue
            thread.title = earlier.title or thread.title
        thread.updated_at = max(thread.updated_at, time.time())
        await threads.save(thread)
        call.lineage = await threads.lineage(thread)
        if former_past:
            await _check_decisions_are_kept(call, former_past)


async def _check_decisions_are_kept(call: Call, former_past: Sequence[Span]) -> None:
    """Taking another parent must not undo what the user decided under the first."""
    is_same_line = former_past[-1].thread.id == call.lineage[-1].thread.id  # which keeps its cancellations by itself
    statuses = ("binding",) if is_same_line else ("binding", "cancelled", "deferred")
    former, present = [await call.access.conversations.ledger(past) for past in (former_past, call.lineage)]
    kept = {event.id for entry in present.entries() for event in entry.events}
    if lost := next((entry for entry in former.entries(*statuses) if entry.latest.id not in kept), None):
        raise RethreadError(
            f"This thread already continues another, where {lost.name!r} is {lost.status}, and would lose that. "
            "Start a new conversation to continue a different one, or read it by passing its name as `thread`."
        )
