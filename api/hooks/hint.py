"""When a hook gives the hint: once for each new window. `window/hint.py` gathers what it says."""

from contextlib import suppress

from ...clients.hooks.events import HookEvent
from ...compaction.hint import HINT_BYTES, Beside, HintFacts, build_hint
from ...storage.errors import RethreadError
from ...storage.items import Selection
from ...storage.records import Item
from ..calls.call import Call
from ..window.hint import hint_facts
from ..window.recap import opening_recap
from .reminders import RECORD_REVERSAL

_RECAP_BYTES = 10_000


async def opening_window(call: Call, event: HookEvent) -> int:
    """The window that the model is about to work in, although its boundary may not be written yet."""
    thread = call.lineage[0].thread
    if event.boundary != "pending" or event.moment not in ("after_compaction", "new_window"):
        return thread.window
    latest = await latest_item(call, Selection(role="assistant"))
    was_used = (latest and latest.window == thread.window) or 1 < thread.window <= thread.hinted_window
    return thread.window + bool(was_used)


async def owed_hint(call: Call, event: HookEvent) -> str:
    """Each window after the first gets one hint, at the first event that can carry it."""
    window, is_behind = await opening_window(call, event), call.progress and call.progress.behind
    is_owed = event.moment == "after_compaction" if is_behind else window > call.lineage[0].thread.hinted_window
    if is_owed and not event.lasts:
        return build_hint(await hint_facts(call), beside="summary")
    return await give_hint(call, window, "summary") if is_owed else ""


async def give_hint(call: Call, window: int, beside: Beside, facts: HintFacts | None = None) -> str:
    facts = facts or await hint_facts(call)
    facts.window = window
    hint = build_hint(facts, HINT_BYTES - len(RECORD_REVERSAL) - 1, beside)  # that line may follow it
    # It counts as given only when it is whole, and nothing is left that could fail or wait.
    if window > call.lineage[0].thread.hinted_window and not (call.progress and call.progress.behind):
        with suppress(RethreadError):
            async with call.writing() as thread:
                thread.hinted_window = window
                await call.store.threads.save(thread)
    return hint


async def reset_text(call: Call) -> str:
    """The hint and a recap. Nothing unless capture is whole, for then only the client's summary knows the rest."""
    facts = await hint_facts(call)
    recap = "" if facts.warning else opening_recap(facts.conversation, facts.thread, _RECAP_BYTES)
    return recap and f"{await give_hint(call, facts.thread.window + 1, 'recap', facts)}\n\n{recap}"


async def latest_item(call: Call, selection: Selection) -> Item | None:
    return next(iter(await call.store.items.select(call.lineage[:1], selection, limit=1, newest_first=True)), None)
