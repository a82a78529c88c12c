"""Answering a hook, whether it runs the command or calls the hidden tool, and keeping what only it knows."""

import asyncio
import time
from pathlib import Path

from msgspec.structs import replace

from ...clients.base import Identity
from ...clients.hooks.events import HookEvent
from ...storage.errors import RethreadError
from ...storage.items import Selection
from ...storage.records import Compaction, Usage
from ..calls.access import Access
from ..calls.call import Call
from ..calls.opening import open_identified
from ..calls.request import Request
from ..projects.folders import branch_of
from ..service import Service
from ..window.hint import hint_facts
from .deferred import defer, take_deferred
from .hint import give_hint, latest_item, opening_window, owed_hint, reset_text
from .opener import owed_opener
from .reminders import RECORD_REVERSAL, budget_reminder, for_summariser, may_reverse

HOOK_TOOL = "hook"

_ROUTINE_MOMENTS = ("prompt", "before_tool", "after_tools")
_ROUTINE_SECONDS = 0.1  # to catch up at one of those, where the user or the model is waiting
_SECONDS_FOR_LAST_WORDS = 1.0


async def answer_hook(service: Service, request: Request, event: HookEvent) -> str:
    """Catch up on the event's thread, and return the text that the event calls for. It is often empty."""
    if event.moment == "before_tool":
        request.client.calls.expect_call(event)
    is_routine = event.moment in _ROUTINE_MOMENTS
    seconds = min(request.catch_up_seconds, _ROUTINE_SECONDS) if is_routine else request.catch_up_seconds
    access = Access(service, replace(request, folder=event.folder, catch_up_seconds=seconds, fail_fast=True))
    identity = Identity(event.thread, Path(event.transcript) if event.transcript else None)
    call = await open_identified(service, access, identity)
    if deferred := take_deferred(call.store.folder, event.thread):
        await _record(service, call, deferred)
    await _record(service, call, event)
    if event.moment in ("stop", "end"):
        call = await _await_last_words(service, call, event)
    if not event.heard:
        return ""
    match event.moment:
        case "before_compaction":
            return for_summariser(await hint_facts(call))
        case "reset":
            return await reset_text(call)
        case "after_clear":
            return await owed_opener(call, event)
        case "new_window":
            return await give_hint(
                call, await opening_window(call, event), "summary" if event.has_summary else "nothing"
            )
        case "clear" | "before_tool" | "end":
            return ""
    texts = [await owed_hint(call, event)]
    if not texts[0] and event.moment in ("start", "prompt", "after_tools"):
        texts.append(await owed_opener(call, event))
        texts.append(await budget_reminder(call) if is_routine and event.reminds else "")
    if event.moment == "prompt" and not event.parent and may_reverse(event.prompt):
        texts.append(RECORD_REVERSAL)
    return "\n".join(filter(None, texts))


async def _record(service: Service, call: Call, event: HookEvent) -> None:
    """A store that can be read but not written still gives its hint."""
    try:
        await _link(service, call, event)
        await _note(service, call, event)
    except RethreadError:
        if event.moment == "after_clear" or _opens_window(event):  # later events repeat all else
            defer(call.store.folder, event)


def _opens_window(event: HookEvent) -> bool:
    return event.moment == "after_compaction" and event.boundary == "never"


async def _link(service: Service, call: Call, event: HookEvent) -> None:
    """No transcript says that a clear led to it, and a new subagent's may not be written yet."""
    if not event.parent or call.lineage[0].thread.parent_id is not None:
        return
    threads = service.store.threads  # the parent may work in another project, and is in reach only once linked
    parent = await threads.named(call.access.owner, event.parent)
    if not parent or any(span.thread.name == event.thread for span in await threads.lineage(parent)):
        return
    relation = "cleared" if event.moment == "after_clear" else "subagent"
    call.lineage = await threads.lineage(replace(call.lineage[0].thread, parent_id=parent.id, relation=relation))
    async with call.writing() as thread:
        thread.parent_id, thread.relation = parent.id, relation
        await threads.save(thread)


async def _note(service: Service, call: Call, event: HookEvent) -> None:
    """Keep what only the hook knows."""
    thread = call.lineage[0].thread
    is_written_next = event.moment == "prompt" or (event.moment == "after_tools" and event.call_id)
    if is_written_next and call.access.request.client.hooks.writes_late:
        service.late_writes.expect(thread, event.call_id)
    opens_window = _opens_window(event)
    is_resized = event.context_window not in (None, 0, thread.context_window)
    # A compaction that was called off must not use up the next one's hint.
    hinted_early = event.moment == "before_compaction" and thread.hinted_window > thread.window
    branch = (event.moment == "stop" and call.store.packer.clean(branch_of(event.folder))[0]) or thread.branch
    if opens_window or is_resized or hinted_early or event.used_tokens or branch != thread.branch:
        async with call.writing() as thread:
            thread.branch = branch
            thread.hinted_window = thread.window if hinted_early else thread.hinted_window
            usage = Usage(event.used_tokens or None, event.context_window)
            await call.store.ingest.append(thread, [usage, Compaction()] if opens_window else [usage])


async def _await_last_words(service: Service, call: Call, event: HookEvent) -> Call:
    """Clients write their transcripts a moment late, and may exit as soon as this hook returns."""
    deadline = time.monotonic() + _SECONDS_FOR_LAST_WORDS
    while event.last_words.strip() and not call.warning and time.monotonic() < deadline:
        latest = await latest_item(call, Selection(kinds=("message", "call", "result")))
        if latest and (latest.role, latest.kind) == ("assistant", "message"):
            break
        await asyncio.sleep(0.02)
        call = await open_identified(service, call.access, Identity(event.thread))
    return call
