"""Every call of some threads with how it ended, judged as a recap judges it."""

import re
from collections.abc import AsyncIterator

from msgspec import Struct
from msgspec.structs import replace

from ...compaction.recap.calls import Call
from ...compaction.recap.results import NO_RESULT, Outcome, read_result
from ...compaction.recap.steps import Called, Ended, Step, StepReader
from ...storage.items import Selection
from ...storage.records import LARGEST_ID, Item, Span, Thread
from ...storage.search.query import Search
from ...storage.store import Store
from ..calls.access import Access

_ITEMS_AT_ONCE = 500
_ITEMS_AHEAD = 200  # among which is the call of the first result that is wanted
_WORK = Selection(kinds=("message", "call", "result"), rewound=False, from_rethread=False)
_SEARCHERS = frozenset(["grep", "egrep", "rg", "ag"])
_COMPLAINT = re.compile(r"\b(?:e?grep|rg|ag|fatal|\w*sh): ")


class ToolUse(Struct):
    """Its items are without their bodies."""

    thread: Thread
    item: Item
    call: Call
    outcome: Outcome = NO_RESULT
    result: Item | None = None
    passed_in: int | None = None  # the next call of its thread that ran the same, and ended well

    @property
    def has_failed(self) -> bool:
        """A search that finds nothing exits as if it had."""
        is_search = self.call.effect == "look" and not _SEARCHERS.isdisjoint(self.call.subject)
        return self.outcome.status.endswith("FAILED") and (not is_search or bool(_COMPLAINT.search(self.outcome.quote)))


async def tool_uses(store: Store, covered: Search, mentioning: str = "") -> AsyncIterator[ToolUse]:
    """Those that a search with these filters would cover. Calls that lack the text `mentioning` may be left out."""
    filters = Selection(window=covered.window, tool=covered.tool, since=covered.since, until=covered.until)
    filters = replace(filters, after=min(covered.item_ids or [1]) - 1)
    for span in await _spans(store, covered):
        if span.thread.updated_at < (covered.since or 0):
            continue
        found = set(await store.items.select_ids([span], filters, limit=LARGEST_ID))
        if wanted := found if covered.item_ids is None else found.intersection(covered.item_ids):
            earlier = Selection(before=min(wanted))
            ahead = await store.items.select_ids([span], earlier, limit=_ITEMS_AHEAD, newest_first=True)
            for use in await _read(store, span, min([*ahead, *wanted]) - 1, mentioning.casefold()):
                if use.item.id in wanted or (use.result and use.result.id in wanted):
                    yield use


async def latest_part(access: Access, covered: Search, items: int) -> Search:
    """Narrowed to so many items, if it covers more: the last ones of the threads that were last active."""
    store, ids = access.store, list[int]()
    for span in sorted(await _spans(store, covered), key=lambda span: -span.thread.updated_at):
        ids += await store.items.select_ids([span], Selection(), limit=items + 1 - len(ids), newest_first=True)
        if len(ids) > items:
            return replace(covered, item_ids=ids[:items])
    return covered


async def _spans(store: Store, covered: Search) -> list[Span]:
    ids = await store.threads.ids(covered.owner) if covered.thread_ids is None else covered.thread_ids
    last_items = {thread_id: last for thread_id, last in covered.inherited_items if thread_id not in ids}
    threads = await store.threads.get_many([*ids, *last_items])
    return [Span(thread, last_items.get(thread.id, thread.last_item)) for thread in threads.values()]


async def failed_item_ids(store: Store, covered: Search) -> list[int]:
    """Of the calls that failed, and of their results."""
    failures = [use async for use in tool_uses(store, covered) if use.has_failed]
    return [item.id for use in failures for item in (use.item, use.result) if item]


async def _read(store: Store, span: Span, after: int, mentioning: str) -> list[ToolUse]:
    known: dict[int, Step | None] = {}
    uses: dict[int, ToolUse] = {}
    reader, has_unnamed = StepReader(known), False
    while items := await store.items.select([span], replace(_WORK, after=after), limit=_ITEMS_AT_ONCE):
        after = items[-1].id
        for item in items:
            # Calls without ids are paired with results by order, on which every call and request bears.
            has_unnamed |= item.kind == "call" and not item.call_id
            if item.kind == "message" and not (has_unnamed and item.role == "user"):
                continue
            if item.kind == "call" and mentioning and item.call_id and mentioning not in item.text.casefold():
                continue
            reader.read([item.id], {item.id: item})
            step = known.pop(item.id, None)
            if isinstance(step, Called):
                uses[item.id] = ToolUse(span.thread, step.item, step.call)
            elif isinstance(step, Ended) and (use := uses.get(step.call_item)):
                use.outcome, use.result = step.outcome, replace(item, body="")
            elif item.failed and not mentioning:  # its call is not stored, or not one that a recap tells of
                bare, call = replace(item, body=""), Call("look", "")
                uses[item.id] = ToolUse(span.thread, bare, call, read_result(item, call), bare)
    passed: dict[tuple[str, ...], int] = {}
    for use in reversed(uses.values()):
        command = (use.call.whole, *use.call.subject)
        use.passed_in = passed.get(command)
        if use.call.whole and use.outcome.status == "ok":
            passed[command] = use.item.id
    return list(uses.values())
