"""What Rethread does when a client's hook fires, whether that runs the command or calls the hidden tool."""

import asyncio
import time
from pathlib import Path

from ..clients.base import Identity
from ..clients.hook_events import HookEvent
from ..compaction.cues import cues_in
from ..compaction.hint import build_hint
from ..compaction.ledger import describe
from ..compaction.text import inert, shorten
from ..compaction.tokens import estimate_tokens
from ..compaction.truncation import Count
from ..storage.items import Selection
from ..storage.records import Compaction, Cue, Thread, Usage
from .call import Call
from .compacting import is_fresh
from .hints import hint_facts
from .intake import REMINDER_MARK
from .status import budget_of, take_reminder

HOOK_TOOL = "hook"
RECORD_REVERSAL = f"{REMINDER_MARK} If this message cancels or changes earlier work, call record_decision first."

_SECONDS_FOR_LAST_WORDS = 0.5
_MOST_CANCELLED = 20


async def answer_hook(call: Call, event: HookEvent, count: Count = estimate_tokens) -> str:
    """Catch up on the event's thread, and return the text that the event calls for. It is often empty."""
    if event.moment == "before_tool":
        call.client.expect_call(event)
    call.folder = event.folder
    await call.resolve(identity=Identity(event.thread, Path(event.transcript) if event.transcript else None))
    if call.progress and call.progress.excluded:
        return ""
    await _note(call, event)
    match event.moment:
        case "stop" | "end":
            await _await_last_words(call, event)
        case "before_compaction":
            return await _for_summariser(call) if event.heard else ""
        case "reset":
            return await _reset(call)
        case "clear" | "before_tool":
            return ""
    if not event.heard:
        return ""
    texts = [await _owed_hint(call, event), await _reminder(call, event, count)]
    if event.moment == "prompt" and not event.parent and cues_in(event.prompt) & Cue.REVERSAL:
        texts.append(RECORD_REVERSAL)
    return "\n".join(filter(None, texts))


def _thread(call: Call) -> Thread:
    return call.lineage[0].thread


async def _note(call: Call, event: HookEvent) -> None:
    """Store what only the hook knows."""
    thread = _thread(call)
    opens_window = event.moment == "after_compaction" and event.boundary == "never"
    is_resized = event.context_window not in (None, 0, thread.context_window)
    # A compaction that was called off must not use up the next one's hint.
    hinted_early = event.moment == "before_compaction" and thread.hinted_window > thread.window
    if opens_window or is_resized or hinted_early or event.used_tokens:
        async with call.writing() as thread:
            thread.hinted_window = min(thread.hinted_window, thread.window) if hinted_early else thread.hinted_window
            usage = Usage(event.used_tokens or None, event.context_window)
            await call.store.ingest.append(thread, [usage, Compaction()] if opens_window else [usage])


async def _await_last_words(call: Call, event: HookEvent) -> None:
    """Clients write their transcripts a moment late, and may exit as soon as this hook returns."""
    deadline = time.monotonic() + _SECONDS_FOR_LAST_WORDS
    spoken = Selection(kinds=("message", "call", "result"))
    while event.last_words.strip() and not (call.progress and call.progress.warning) and time.monotonic() < deadline:
        latest = await call.store.items.select(call.lineage[:1], spoken, limit=1, newest_first=True)
        if any((item.role, item.kind) == ("assistant", "message") for item in latest):
            return
        await asyncio.sleep(0.02)
        await call.resolve(identity=Identity(event.thread))


async def _owed_hint(call: Call, event: HookEvent) -> str:
    """Each window after the first gets one hint, at the first event that can carry it."""
    thread = _thread(call)
    window = thread.window + (event.moment == "after_compaction" and event.boundary == "pending")
    return await give_hint(call, window) if window > thread.hinted_window else ""


async def give_hint(call: Call, window: int) -> str:
    facts = await hint_facts(call)
    facts.window = window
    async with call.writing() as thread:
        thread.hinted_window = window
        await call.store.threads.save(thread)
    return build_hint(facts)


async def _reset(call: Call) -> str:
    facts = await hint_facts(call)
    if facts.warning or not is_fresh(facts.checkpoint, facts.thread):
        return ""
    return await give_hint(call, facts.thread.window + 1)


async def _reminder(call: Call, event: HookEvent, count: Count) -> str:
    thread = _thread(call)
    if event.moment not in ("prompt", "after_tools") or thread.warnings_given:
        return ""
    budget = await budget_of(call, thread, count)
    if not budget.warnings_due:
        return ""
    async with call.writing() as thread:
        reminder = take_reminder(thread, budget)
        await call.store.threads.save(thread)
    return reminder or ""


async def _for_summariser(call: Call) -> str:
    facts = await hint_facts(call)
    cancelled = map(describe, facts.ledger.entries("cancelled")[:_MOST_CANCELLED])
    lines = [f"- {label}: {shorten(inert(text), 240)}" for label, text in cancelled]
    reversals = [pin for pin in facts.pins if pin.item.cues & Cue.REVERSAL][:_MOST_CANCELLED]
    lines += [f'- the user said: "{shorten(inert(pin.excerpt), 200)}"' for pin in reversals]
    opening = f"{REMINDER_MARK} In the summary, list work that the user called off as cancelled, never as pending:"
    return "\n".join([opening, *lines]) if lines else ""
