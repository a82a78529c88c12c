"""Getting a summary of the current window: from the configured endpoint, else as a recap."""

import sys

from ...compaction.hint import HintFacts
from ...compaction.ledger.state import describe, flag_summary
from ...compaction.summariser.settings import SummaryFailed
from ...compaction.text import one_line
from ...storage.items import Selection
from ...storage.records import Item, Thread
from ...storage.threads import inherited
from ..calls.call import Call
from .recap import opening_recap

_MOST_TOKENS = 4000
_BYTES_A_TOKEN = 3.5
_MOST_ITEMS = 200_000
_GAP_NOTICE = "[More work followed, which is not shown. What is listed above as pending may be done.]"


async def latest_summary(call: Call) -> Item | None:
    selection = Selection(role="system", kinds=("summary",), rewound=False)
    found = await call.store.items.select(inherited(call.lineage), selection, limit=1, newest_first=True)
    return next(iter(found), None)


async def _window_start(call: Call, thread: Thread) -> int:
    start = await call.store.threads.opening_in_force(thread)
    return start.after_item if start else 0


def _story_so_far(summary: Item | None, facts: HintFacts) -> str | None:
    """A window that ended in a reset left no summary, and its checkpoint is all that tells what it did."""
    thread, checkpoint = facts.thread, facts.checkpoint
    if summary and (summary.thread_id, summary.window) == (thread.id, thread.window):
        return summary.text
    parts = [summary.text, _GAP_NOTICE] if summary else []
    if checkpoint and (not summary or checkpoint.after_item >= summary.id):
        parts.append(f"The agent's latest checkpoint:\n{facts.checkpoint_text}")
    return "\n\n".join(parts) or None


async def summarise_window(
    call: Call, thread: Thread, facts: HintFacts, room: int, most_bytes: int = sys.maxsize
) -> tuple[str, str]:
    """A summary that takes at most a third of `room` tokens, and a remark if the endpoint failed.

    A recap also keeps within `most_bytes`, since a reply that cut it would lose its latest lines.
    """
    settings, count = call.access.settings.summariser, call.access.tokens.count
    limit, remark = min(_MOST_TOKENS, room // 4), ""
    if settings.configured:
        from ...compaction.summariser.summary import summarise

        spoken = Selection(
            after=await _window_start(call, thread),
            kinds=("message", "call", "result"),
            rewound=False,
            from_rethread=False,
        )
        latest = await call.store.items.select(call.lineage[:1], spoken, limit=_MOST_ITEMS, newest_first=True)
        try:
            summary = await summarise(
                latest[::-1],
                previous=_story_so_far(await latest_summary(call), facts),
                ledger="\n".join(f"{label}: {one_line(text)}" for label, text in map(describe, facts.ledger.entries())),
                max_tokens=limit,
                settings=settings,
                count=count,
                progress=call.access.request.on_progress,
            )
            summary = call.store.packer.clean(summary)[0]
            if count(flag_summary(summary, facts.ledger)) > room // 3:
                raise SummaryFailed("its summary is too long for the window")
            return summary, ""
        except SummaryFailed as failure:
            remark = call.store.packer.clean(f"The summariser failed, so a recap stands in: {failure}")[0]
    return fitting_recap(call, thread, facts, room, most_bytes), remark


def fitting_recap(call: Call, thread: Thread, facts: HintFacts, room: int, most_bytes: int = sys.maxsize) -> str:
    size = min(most_bytes, int(_BYTES_A_TOKEN * min(_MOST_TOKENS, room // 4)))
    while call.access.tokens.count(recap := opening_recap(facts.conversation, thread, size)) > room // 3:
        size = size * 2 // 3
    return recap
