"""`thread_hint`."""

import time
from contextlib import suppress
from pathlib import Path

from ...clients import client_named
from ...compaction.hint import HINT_BYTES, HintFacts, build_hint
from ...storage.errors import BusyError, RethreadError
from ...storage.records import NewItem
from ..call import Call, check_name
from ..capture.intake import marked
from ..replies import without_thread

_UNREAD_MESSAGES = 5


async def thread_hint(call: Call, continue_from: str | None = None) -> str:
    if continue_from:
        await _continue(call, check_name(continue_from))
    elif not call.thread and call.name and not call.named_by_caller:
        with suppress(BusyError):
            async with call.writing():
                pass
    if not call.thread:
        return await without_thread(call)
    return build_hint(await hint_facts(call), min(HINT_BYTES, call.max_bytes))


async def hint_facts(call: Call) -> HintFacts:
    facts = await call.recollection.facts(call.lineage)
    is_new = call.progress and call.progress.missing and not facts.thread.last_item
    if not is_new:
        facts.warning = call.warning
    if call.progress and call.progress.unfinished:
        facts.unread = _last_messages(call, call.progress.unfinished)
    return facts


def _last_messages(call: Call, transcript: Path) -> list[tuple[str, str]]:
    """The last few from the user, and the assistant's answer if that came after them."""
    found: list[tuple[str, str]] = []
    for event in reversed(list(marked(client_named(call.lineage[0].thread.client).reader.read_end(transcript)))):
        is_message = isinstance(event, NewItem) and event.kind == "message" and len(found) < _UNREAD_MESSAGES
        if isinstance(event, NewItem) and is_message and (event.role == "user" or not found):
            found.append((event.role, call.store.packer.clean(event.text)[0]))
    return found


async def _continue(call: Call, name: str) -> None:
    """Make the caller a child of another thread, as that thread stands now."""
    earlier, progress = await call.find(name)
    if earlier is None:
        raise RethreadError(f'No thread is named {name!r}. list_history(scope="all") shows the recent ones.')
    if earlier.name == call.name:
        return
    if progress and progress.behind:  # what was read later would never count as this thread's past
        raise RethreadError(f"The transcript of {name!r} is still being read. Repeat this call shortly.")
    threads = call.store.threads
    async with call.writing() as thread:
        if thread.relation in ("subagent", "fork"):
            raise RethreadError(
                f"This thread is a {thread.relation} of another, and keeps that past. Start a new conversation to "
                "continue a different one, or read it by passing its name as `thread`."
            )
        lineage = await threads.lineage(await threads.get(earlier.id) or earlier)
        if any(span.thread.id == thread.id for span in lineage):
            raise RethreadError(f"{name!r} descends from this thread. Pass it as `thread` to read it.")
        thread.parent_id, thread.relation = earlier.id, "continued"
        thread.parent_last_item, thread.branched_at = await call.store.items.newest_id(), time.time()
        thread.title = earlier.title or thread.title  # its own is only the request to continue
        thread.updated_at = max(thread.updated_at, thread.branched_at)
        await threads.save(thread)
        call.lineage = await threads.lineage(thread)
    if progress and progress.warning:
        call.progress = progress
