"""What Rethread does when a client's hook fires, whether that runs the command or calls the hidden tool."""

import asyncio
import time
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from ...clients.base import Identity
from ...clients.hooks.events import HookEvent
from ...compaction.hint import HINT_BYTES, Beside, HintFacts, build_hint
from ...compaction.ledger.state import describe
from ...compaction.recap.steps import rulings_typed
from ...compaction.text import inert, shorten
from ...compaction.tokens import estimate_tokens
from ...storage.errors import RethreadError
from ...storage.items import Selection
from ...storage.records import Compaction, Item, Thread, Usage
from ..call import REPLY_BYTES, Call
from ..capture.own_text import REMINDER_MARK
from .budget import budget_of, take_reminder
from .deferred_hooks import defer, take_deferred
from .hint import hint_facts
from .recap import opening_recap

HOOK_TOOL = "hook"
RECORD_REVERSAL = f"{REMINDER_MARK} If this message cancels or changes earlier work, call record_decision first."

_ROUTINE_MOMENTS = ("prompt", "before_tool", "after_tools")
_ROUTINE_SECONDS = 0.1  # to catch up at one of those, where the user or the model is waiting
_SECONDS_FOR_LAST_WORDS = 1.0
_MOST_CANCELLED = 20
_WORTH_A_REMINDER = 0.3


async def answer_hook(call: Call, event: HookEvent) -> str:
    """Catch up on the event's thread, and return the text that the event calls for. It is often empty."""
    if event.moment == "before_tool":
        call.client.calls.expect_call(event)
    if event.moment in _ROUTINE_MOMENTS:
        call.patience = min(call.patience, _ROUTINE_SECONDS)
    call.folder, call.hurried = event.folder, True
    await call.resolve(identity=Identity(event.thread, Path(event.transcript) if event.transcript else None))
    if deferred := take_deferred(call.store.folder, event.thread):
        await _record(call, deferred)
    await _record(call, event)
    if event.moment in ("stop", "end"):
        await _await_last_words(call, event)
    if not event.heard:
        return ""
    match event.moment:
        case "before_compaction":
            return _for_summariser(await hint_facts(call))
        case "reset":
            return await _reset(call)
        case "after_clear" if _thread(call).relation == "cleared":
            return await _give_hint(call, _thread(call).window, "nothing")
        case "new_window":
            return await _give_hint(
                call, await _opening_window(call, event), "summary" if event.has_summary else "nothing"
            )
        case "clear" | "before_tool" | "end":
            return ""
    texts = [await _owed_hint(call, event) or await _reminder(call, event)]
    if event.moment == "prompt" and not event.parent and _may_reverse(event.prompt):
        texts.append(RECORD_REVERSAL)
    return "\n".join(filter(None, texts))


def _may_reverse(prompt: str) -> bool:
    return any(ruling.is_reversal and ruling.chance >= _WORTH_A_REMINDER for ruling in rulings_typed(prompt))


def _thread(call: Call) -> Thread:
    return call.lineage[0].thread


async def _latest(call: Call, selection: Selection) -> Item | None:
    return next(iter(await call.store.items.select(call.lineage[:1], selection, limit=1, newest_first=True)), None)


async def _record(call: Call, event: HookEvent) -> None:
    """A store that can be read but not written still gives its hint."""
    try:
        await _link(call, event)
        await _note(call, event)
    except RethreadError:
        if event.moment == "after_clear" or _opens_window(event):  # later events repeat all else
            defer(call.store.folder, event)


def _opens_window(event: HookEvent) -> bool:
    return event.moment == "after_compaction" and event.boundary == "never"


async def _link(call: Call, event: HookEvent) -> None:
    """No transcript says that a clear led to it, and a new subagent's may not be written yet."""
    if not event.parent or _thread(call).parent_id is not None:
        return
    threads = call.service.store.threads  # the parent may work in another project, and is in reach only once linked
    parent = await threads.named(call.owner, event.parent)
    if not parent or any(span.thread.name == event.thread for span in await threads.lineage(parent)):
        return
    relation = "cleared" if event.moment == "after_clear" else "subagent"
    call.lineage = await threads.lineage(replace(_thread(call), parent_id=parent.id, relation=relation))
    async with call.writing() as thread:
        thread.parent_id, thread.relation = parent.id, relation
        await threads.save(thread)


async def _note(call: Call, event: HookEvent) -> None:
    """Keep what only the hook knows."""
    thread = _thread(call)
    if call.client.hooks.writes_late and (
        event.moment == "prompt" or (event.moment == "after_tools" and event.call_id)
    ):
        call.service.arrivals.expect(thread, event.call_id)
    opens_window = _opens_window(event)
    is_resized = event.context_window not in (None, 0, thread.context_window)
    # A compaction that was called off must not use up the next one's hint.
    hinted_early = event.moment == "before_compaction" and thread.hinted_window > thread.window
    if opens_window or is_resized or hinted_early or event.used_tokens:
        async with call.writing() as thread:
            thread.hinted_window = thread.window if hinted_early else thread.hinted_window
            usage = Usage(event.used_tokens or None, event.context_window)
            await call.store.ingest.append(thread, [usage, Compaction()] if opens_window else [usage])


async def _await_last_words(call: Call, event: HookEvent) -> None:
    """Clients write their transcripts a moment late, and may exit as soon as this hook returns."""
    deadline = time.monotonic() + _SECONDS_FOR_LAST_WORDS
    while event.last_words.strip() and not call.warning and time.monotonic() < deadline:
        latest = await _latest(call, Selection(kinds=("message", "call", "result")))
        if latest and (latest.role, latest.kind) == ("assistant", "message"):
            return
        await asyncio.sleep(0.02)
        await call.resolve(identity=Identity(event.thread))


async def _opening_window(call: Call, event: HookEvent) -> int:
    """The window that the model is about to work in, although its boundary may not be written yet."""
    thread = _thread(call)
    if event.boundary != "pending" or event.moment not in ("after_compaction", "new_window"):
        return thread.window
    latest = await _latest(call, Selection(role="assistant"))
    was_used = (latest and latest.window == thread.window) or 1 < thread.window <= thread.hinted_window
    return thread.window + bool(was_used)


async def _owed_hint(call: Call, event: HookEvent) -> str:
    """Each window after the first gets one hint, at the first event that can carry it."""
    window, is_behind = await _opening_window(call, event), call.progress and call.progress.behind
    is_owed = event.moment == "after_compaction" if is_behind else window > _thread(call).hinted_window
    if is_owed and not event.lasts:
        return build_hint(await hint_facts(call), beside="summary")
    return await _give_hint(call, window, "summary") if is_owed else ""


async def _give_hint(call: Call, window: int, beside: Beside, facts: HintFacts | None = None) -> str:
    facts = facts or await hint_facts(call)
    facts.window = window
    hint = build_hint(facts, HINT_BYTES - len(RECORD_REVERSAL) - 1, beside)  # that line may follow it
    # It counts as given only when it is whole, and nothing is left that could fail or wait.
    if window > _thread(call).hinted_window and not (call.progress and call.progress.behind):
        with suppress(RethreadError):
            async with call.writing() as thread:
                thread.hinted_window = window
                await call.store.threads.save(thread)
    return hint


async def _reset(call: Call) -> str:
    """The hint and a recap. Nothing unless capture is whole, for then only the client's summary knows the rest."""
    facts = await hint_facts(call)
    recap = "" if facts.warning else opening_recap(facts.conversation, facts.thread, REPLY_BYTES)
    return recap and f"{await _give_hint(call, facts.thread.window + 1, 'recap', facts)}\n\n{recap}"


async def _reminder(call: Call, event: HookEvent) -> str:
    thread = _thread(call)
    is_sized = thread.context_window or call.service.settings.budget.context_window
    if (
        event.moment not in _ROUTINE_MOMENTS
        or not event.reminds
        or not is_sized
        or thread.warnings_given
        or call.warning
    ):
        return ""
    budget = await budget_of(call, thread, estimate_tokens)
    # A client compacts with no last call, so the reminder comes early enough for one long result not to overtake it.
    # Past the limit it is too late: the client compacts first, and the new window would be told that it is full.
    is_near = budget.stage == "reminder" or (budget.limit and 10 * budget.used >= 9 * budget.limit)
    if budget.should_compact or not is_near:
        return ""
    try:
        async with call.writing() as thread:
            reminder = take_reminder(thread, replace(budget, stage="reminder"))
            await call.store.threads.save(thread)
    except RethreadError:  # it stays due
        return ""
    return reminder or ""


def _for_summariser(facts: HintFacts) -> str:
    cancelled = map(describe, facts.ledger.entries("cancelled")[:_MOST_CANCELLED])
    lines = [f"- {label}: {shorten(inert(text), 240)}" for label, text in cancelled]
    reversals = facts.conversation.reversals()[-_MOST_CANCELLED:]
    lines += [f'- the user said: "{reversal.text}"' for reversal in reversals]
    opening = f"{REMINDER_MARK} In the summary, list work that the user called off as cancelled, never as pending:"
    return "\n".join([opening, *lines]) if lines else ""
