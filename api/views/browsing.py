"""What a person finds and decides in the viewer or with the command, with no cap on the reply."""

from collections.abc import AsyncIterator

from msgspec import Struct
from msgspec.structs import replace

from ...compaction.ledger.state import Entry
from ...storage.errors import RethreadError
from ...storage.items import Selection
from ...storage.records import DecisionKind, Item, Note, Span, Thread
from ...storage.search.marks import marks
from ...storage.search.query import Search
from ..call import Call
from ..replies import who
from ..tools.record_decision import decide
from ..tools.search_history import find, search_gaps
from .caveats import Caveats
from .prefixes import thread_by_prefix
from .records import ItemView, ThreadView, caveat_on, threads_by_id, view_item

_ITEMS_AT_ONCE = 200


class HitView(Struct, frozen=True):
    """An item has an `id`, and a note a `path`."""

    id: int | None
    path: str | None
    label: str
    thread: ThreadView
    window: int
    at: float
    offset: int
    snippet: str
    marks: list[tuple[int, int]]  # where the snippet matches, in characters
    copies: int
    caveat: str


class Found(Struct, frozen=True):
    hits: list[HitView]
    cursor: str | None  # continues the search, if there is more
    remark: str  # how the query was bent, and what could not be searched


def no_such_item(item_id: int) -> RethreadError:
    return RethreadError(f"There is no item #{item_id}. Take ids from `rethread search` or `rethread show`.")


async def enter(call: Call, prefix: str | None) -> Thread:
    """Settle the call on the thread whose name starts so; with no prefix, on the project's latest."""
    if prefix is not None:
        thread = await thread_by_prefix(call.store, prefix, call.owner)
    elif latest := await call.store.threads.recent(call.owner, project=call.project, limit=1):
        [thread] = latest
    else:
        raise RethreadError(f"{call.project} has no threads. Name one from `rethread threads --all`.")
    await call.resolve(thread.name)
    return call.thread or thread


async def decide_in_person(call: Call, kind: DecisionKind, target: str) -> Entry:
    """The agent may be at that very work, so the hint falls due again at its next hook."""
    async with call.store.transaction():
        entry = await decide(call, kind, target, by_user=True)
        concerned = {call.lineage[0].thread.id, entry.events[-1].thread_id}  # a subagent's root holds its ledger
        for thread in (await call.store.threads.get_many(concerned)).values():
            thread.hinted_window = min(thread.hinted_window, thread.window - 1)
            await call.store.threads.save(thread)
    return entry


async def search_for(call: Call, search: Search, project: str | None = None, client: str | None = None) -> Found:
    """In the call's thread if it has one; else in every thread, or those of a project or a client."""
    if not call.thread and (project is not None or client is not None):
        search = replace(search, thread_ids=await call.store.threads.ids(call.owner, project=project, client=client))
    results = await find(call, search, "thread" if call.thread else "all")
    threads = await threads_by_id(call, [hit.found.thread_id for hit in results.hits])
    caveats = Caveats(call)
    hits = [
        HitView(
            id=hit.found.id if isinstance(hit.found, Item) else None,
            path=None if isinstance(hit.found, Item) else hit.found.path,
            label=who(hit.found) if isinstance(hit.found, Item) else "note",
            thread=threads[hit.found.thread_id],
            window=hit.found.window,
            at=hit.found.at,
            offset=hit.offset,
            snippet=hit.snippet,
            marks=marks(hit.snippet, search.text, results.forms),
            copies=hit.copies,
            caveat=await caveat_on(hit.found, caveats),
        )
        for hit in results.hits
        if hit.found.thread_id in threads
    ]
    remark = f"{results.loosened or ''}{search_gaps(call, results)}".strip()
    return Found(hits, results.hits[-1].cursor if results.more else None, remark)


async def items_in(call: Call, thread: Thread, selection: Selection) -> AsyncIterator[ItemView]:
    """Whole and in order, a few at a time."""
    caveats = Caveats(call)
    while items := await call.store.items.select([Span(thread)], selection, limit=_ITEMS_AT_ONCE):
        for item in items:
            yield await view_item(item, thread, caveats)
        selection = replace(selection, after=items[-1].id)


async def notes_in(call: Call, project: str | None) -> list[Note]:
    """Newest first: those that the call's thread can read if it has one, else a project's or everyone's."""
    if call.thread:
        return await call.store.notes.current(call.lineage)
    return await call.store.notes.of_threads(await call.store.threads.ids(call.owner, project=project))
