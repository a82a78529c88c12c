"""`compact`."""

import sys
from collections.abc import Sequence
from typing import Literal

import msgspec

from ...clients import client_named
from ...clients.messages.provider import Provider
from ...compaction.hint import CHECKPOINT, HINT_BYTES
from ...compaction.recap.conversation import RECAP_MARK
from ...compaction.retention import Kept
from ...compaction.text import byte_length, shorten, show_call
from ...storage.errors import RethreadError
from ...storage.items import Selection
from ...storage.packing import Packed
from ...storage.records import Compaction, NewItem, Thread
from ..calls.call import Call
from ..history.notes import clean_note, save_note
from ..window.budget import budget_of, is_fresh
from ..window.hint import hint_facts
from ..window.next_window import OUR_STRATEGIES, Keep, NextWindow, plan_window, room_for
from ..window.opening import opening_record
from ..window.remote import summarise_remotely
from ..window.summary import latest_summary, summarise_window
from ..wording import note_saved, plural, redacted, who
from .reply import Reply, Verbatim

_REPEATS_EXAMINED = 20

Strategy = Literal["auto", "reset", "summary"]


async def compact(
    call: Call,
    reply: Reply,
    strategy: Strategy = "auto",
    note: str | None = None,
    summary: str | None = None,
    format: Literal["text", "messages"] = "text",
) -> str | Verbatim:
    if not call.thread and not note and not summary:
        return await reply.without_thread()
    if call.mode != "fed":
        return await _save_only(call, note, summary)
    most_bytes = max(reply.room - HINT_BYTES, reply.room // 2) if format == "text" else sys.maxsize
    window = await start_window(call, strategy, note, summary, most_bytes)
    if format == "messages":
        return Verbatim(msgspec.json.encode(window.messages(call)).decode())
    notice = "".join(f"\n[{text}]" for text in (window.remark, redacted(window.redactions)) if text)
    return await _as_text(call, reply, window, reply.room - len(notice)) + notice


async def start_window(
    call: Call,
    strategy: Strategy = "auto",
    note: str | None = None,
    summary: str | None = None,
    recap_bytes: int = sys.maxsize,
    *,
    keep: Keep | None = None,
    reserved: int = 0,
    provider: Provider | None = None,
) -> NextWindow:
    """Close a fed thread's window in one transaction. A repeat describes the window that is already open.

    A `provider` is asked for the summary first.
    """
    if summary is not None and (strategy == "reset" or not summary.strip()):
        problem = 'cannot go with strategy="reset"' if summary.strip() else "is empty"
        raise RethreadError(f"`summary` {problem}. Correct it, or leave it out. Nothing was changed.")
    note, in_note = clean_note(call, CHECKPOINT, note) if note and note.strip() else (None, 0)
    summary, in_summary = clean_note(call, "The summary", summary) if summary else (None, 0)
    given, count, remark = summary, call.access.tokens.count, ""
    count(" ")  # loads the vocabulary, which is too slow for inside the transaction
    seen, forgotten_at = call.thread, await call.store.tombstones.last_forgetting()
    compacted = None
    if seen and summary is None and strategy != "reset" and not await _is_repeat(call, seen, note):
        facts = await hint_facts(call)
        if strategy == "summary" or not (note or is_fresh(facts.checkpoint, seen)):
            room = await room_for(call, await budget_of(call, seen), count, reserved=reserved)
            if provider:
                compacted, summary, remark = await summarise_remotely(call, seen, facts, room.tokens, provider)
            else:
                summary, remark = await summarise_window(call, seen, facts, room.tokens, recap_bytes)
    async with call.writing() as thread:
        if summary and forgotten_at != await call.store.tombstones.last_forgetting():
            raise RethreadError("History was forgotten while it was being summarised. Call compact again.")
        if compacted and seen and seen.last_item != thread.last_item:
            raise RethreadError("Messages were appended while the window was being compacted. Call compact again.")
        budget = await budget_of(call, thread)
        room = await room_for(call, budget, count, reserved=reserved)
        if await _is_repeat(call, thread, note):
            stored = await latest_summary(call)
            current = (
                stored.text if stored and (stored.thread_id, stored.window) == (thread.id, thread.window) else None
            )
            if given in (None, current):
                return await plan_window(call, await hint_facts(call), room, current, count, keep)
        if note:
            await save_note(call, thread, CHECKPOINT, note)
        facts = await hint_facts(call)
        facts.window += 1
        window = await plan_window(call, facts, room, summary or None, count, "user" if compacted else keep, compacted)
        window.remark, window.redactions = remark, in_note + in_summary
        opening = [NewItem("system", "hint", window.hint, from_rethread=True)]
        opening += (
            [NewItem("system", "summary", summary, from_rethread=summary.startswith(RECAP_MARK))] if summary else []
        )
        events = call.store.packer.prepare([Compaction(window.strategy, tokens_before=budget.used), *opening])
        hint = next(event.item for event in events if isinstance(event, Packed))
        hint.provider_fields = opening_record(window, summary)
        await call.store.ingest.append(thread, events)
        thread.window_start, thread.counted_through = thread.size, thread.last_item
        thread.counted_tokens = thread.prefix_tokens = window.tokens + reserved
        await call.store.threads.save(thread)
    return window


async def _is_repeat(call: Call, thread: Thread, note: str | None) -> bool:
    """Whether nothing has happened since the last compaction, but for calls of `compact` itself."""
    start = await call.store.threads.opening_in_force(thread)
    if not start or start.number != thread.window or start.strategy not in OUR_STRATEGIES:
        return False
    work = Selection(kinds=("message", "call", "result"))
    latest = await call.store.items.select(call.lineage[:1], work, limit=_REPEATS_EXAMINED, newest_first=True)
    if any(
        item.window == thread.window and not (item.from_rethread and "compact" in (item.tool or "")) for item in latest
    ):
        return False
    notes = await call.store.notes.current(call.lineage[:1])
    if any(written.window == thread.window for written in notes):
        return False
    return note is None or any([await call.store.notes.text(n) == note for n in notes if n.path == CHECKPOINT])


async def _as_text(call: Call, reply: Reply, window: NextWindow, most: int) -> str:
    """The hint, then whatever else fits. The newest originals are the last to go.

    What is cut points to a read, since calling `compact` again could end the new window too.
    """
    shown = [kept for kept in window.originals if kept.item.kind in ("message", "call", "result")]
    room = most - byte_length(window.hint + _way_to(reply, window, shown)) - 100
    if room < 0:
        whole = show_call("thread_hint", thread=call.name)
        return shorten(window.hint, most - byte_length(whole) - 40) + f"\n[Cut. For all of it: {whole}]"
    summary = window.summary
    if byte_length(summary) > room and (stored := await latest_summary(call)):
        summary = (
            shorten(summary, room - 100) + f"\n[Cut. The whole summary: {show_call('read_history', id=stored.id)}]"
        )
    room -= byte_length(summary)
    originals: list[str] = []
    for kept in reversed(shown):
        block = f"#{kept.item.id} {who(kept.item)}:\n{kept.text}"
        if (room := room - byte_length(block) - 2) < 0:
            break
        originals.insert(0, block)
    left_out = shown[: len(shown) - len(originals)]
    ending = _way_to(reply, window, left_out)
    rest = [*originals, summary] if window.originals_first else [summary, *originals]
    return "\n\n".join(filter(None, [window.hint, *rest, ending]))


def _way_to(reply: Reply, window: NextWindow, left_out: Sequence[Kept]) -> str:
    if not left_out:
        return ""
    if window.originals_first:
        read = reply.show("list_history", role="user", recent_first=True)
    else:
        read = reply.show("read_history", id=left_out[0].item.id, to_id=max(kept.item.id for kept in left_out))
    return f"[{plural(len(left_out), 'kept original')} left out. See: {read}]"


async def _save_only(call: Call, note: str | None, summary: str | None) -> str:
    """Where the window is the client's, all that we can do is save and say what ends it."""
    given = {"summary.md": summary, CHECKPOINT: note}
    texts = {path: clean_note(call, path, text) for path, text in given.items() if text and text.strip()}
    async with call.writing() as thread:
        lines = [
            note_saved(await save_note(call, thread, path, text), secrets) for path, (text, secrets) in texts.items()
        ]
    if not lines:
        lines.append("Nothing was saved: pass the goal, progress and next step as `note`.")
    if thread.mode == "chat":
        lines.append("This chat is unchanged. Give the user this line to paste into a new chat:")
        lines.append(f"Continue my earlier chat: call {show_call('thread_hint', continue_from=thread.name)}")
    else:
        lines.append(f"The window is unchanged. {client_named(thread.client).reset_advice}")
    return "\n".join(lines)
