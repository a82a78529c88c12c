"""Getting a summary of the current window: from the configured endpoint, else as a digest."""

from ..compaction.digest import build_digest
from ..compaction.endpoints import SummaryFailed
from ..compaction.hint import HintFacts
from ..compaction.ledger import describe, flag_summary
from ..compaction.text import one_line
from ..storage.items import Selection
from ..storage.records import Item, Thread
from ..storage.threads import inherited
from .call import Call

_MOST_TOKENS = 4000
_DIGEST_BYTES = 5000
_DIGEST_ITEMS = 200
_MOST_ITEMS = 200_000


async def latest_summary(call: Call) -> Item | None:
    selection = Selection(role="system", kinds=("summary",))
    found = await call.store.items.select(inherited(call.lineage), selection, limit=1, newest_first=True)
    return next(iter(found), None)


async def summarise_window(call: Call, thread: Thread, facts: HintFacts, room: int) -> tuple[str, str]:
    """A summary that takes at most a third of `room` tokens, and a remark if the endpoint failed."""
    settings, count = call.service.settings.summariser, call.service.tokens.count
    limit, previous, remark = min(_MOST_TOKENS, room // 4), await latest_summary(call), ""
    windows = await call.store.threads.windows(thread)
    spoken = Selection(
        after=windows[-1].after_item if windows else 0, kinds=("message", "call", "result"), echoes=False
    )
    most = _MOST_ITEMS if settings.configured else _DIGEST_ITEMS
    latest = await call.store.items.select(call.lineage[:1], spoken, limit=most, newest_first=True)
    if settings.configured:
        from ..compaction.summary import summarise

        try:
            summary = await summarise(
                latest[::-1],
                previous=previous.text if previous else None,
                ledger="\n".join(f"{label}: {one_line(text)}" for label, text in map(describe, facts.ledger.entries())),
                max_tokens=limit,
                settings=settings,
                count=count,
                progress=call.report,
            )
            if count(flag_summary(summary, facts.ledger)) > room // 3:
                raise SummaryFailed("its summary is too long for the window")
            return summary, ""
        except SummaryFailed as failure:
            remark = f"The summariser failed, so a digest stands in: {failure}"
    size = min(_DIGEST_BYTES, 3 * limit)
    while True:
        digest = build_digest(latest[:_DIGEST_ITEMS], previous, facts.state, size)
        if size < 100 or count(flag_summary(digest, facts.ledger)) <= room // 3:
            return f"{remark}\n{digest}".lstrip(), remark
        size = size * 2 // 3
