"""Getting a summary of the current window: from the configured endpoint, else as a digest."""

from ..compaction.digest import Turns, build_digest
from ..compaction.endpoints import SummaryFailed
from ..compaction.hint import HintFacts
from ..compaction.ledger import describe, flag_summary
from ..compaction.text import one_line
from ..storage.items import Selection
from ..storage.records import Item, Kind, Role, Thread
from ..storage.threads import inherited
from .call import Call

_MOST_TOKENS = 4000
_DIGEST_BYTES = 5000
_MOST_ITEMS = 200_000
_GAP_NOTICE = "[More work followed, which is not shown. What is listed above as pending may be done.]"


async def latest_summary(call: Call) -> Item | None:
    selection = Selection(role="system", kinds=("summary",))
    found = await call.store.items.select(inherited(call.lineage), selection, limit=1, newest_first=True)
    return next(iter(found), None)


async def latest_turns(call: Call, thread: Thread) -> Turns:
    """What a digest of the current window is made of."""
    start = await _window_start(call, thread)

    async def latest(role: Role, kind: Kind, limit: int) -> list[Item]:
        selection = Selection(after=start, role=role, kinds=(kind,), min_size=1, rewound=False, echoes=False)
        return await call.store.items.select(call.lineage[:1], selection, limit=limit, newest_first=True)

    asked, said = await latest("user", "message", 12), await latest("assistant", "message", 5)
    return Turns(thread.window, asked, said, await latest("assistant", "call", 60), await latest_summary(call))


async def _window_start(call: Call, thread: Thread) -> int:
    windows = await call.store.threads.windows(thread)
    return windows[-1].after_item if windows else 0


def _story_so_far(summary: Item | None, facts: HintFacts) -> str | None:
    """A window that ended in a reset left no summary, and its checkpoint is all that tells what it did."""
    thread, checkpoint = facts.thread, facts.checkpoint
    if summary and (summary.thread_id, summary.window) == (thread.id, thread.window):
        return summary.text
    parts = [summary.text, _GAP_NOTICE] if summary else []
    if checkpoint and (not summary or checkpoint.at > summary.at):
        parts.append(f"The agent's latest checkpoint:\n{facts.checkpoint_text}")
    return "\n\n".join(parts) or None


async def summarise_window(call: Call, thread: Thread, facts: HintFacts, room: int) -> tuple[str, str]:
    """A summary that takes at most a third of `room` tokens, and a remark if the endpoint failed."""
    settings, count = call.service.settings.summariser, call.service.tokens.count
    limit, turns, remark = min(_MOST_TOKENS, room // 4), await latest_turns(call, thread), ""
    if settings.configured:
        from ..compaction.summary import summarise

        spoken = Selection(after=await _window_start(call, thread), kinds=("message", "call", "result"), echoes=False)
        latest = await call.store.items.select(call.lineage[:1], spoken, limit=_MOST_ITEMS, newest_first=True)
        try:
            summary = await summarise(
                latest[::-1],
                previous=_story_so_far(turns.previous_summary, facts),
                ledger="\n".join(f"{label}: {one_line(text)}" for label, text in map(describe, facts.ledger.entries())),
                max_tokens=limit,
                settings=settings,
                count=count,
                progress=call.report,
            )
            summary = call.store.packer.clean(summary)[0]
            if count(flag_summary(summary, facts.ledger)) > room // 3:
                raise SummaryFailed("its summary is too long for the window")
            return summary, ""
        except SummaryFailed as failure:
            remark = call.store.packer.clean(f"The summariser failed, so a digest stands in: {failure}")[0]
    size = min(_DIGEST_BYTES, 3 * limit)
    while True:
        digest = build_digest(turns, facts, size)
        if size < 100 or count(flag_summary(digest, facts.ledger)) <= room // 3:
            return f"{remark}\n{digest}".lstrip(), remark
        size = size * 2 // 3
