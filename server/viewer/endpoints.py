"""What the page can ask. Each function is served at /api/NAME, and its `query` is the query string."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from ...api.call import Call
from ...api.dates import parse_date
from ...api.tools.notes import find_note
from ...api.tools.read_history import find_item
from ...api.views import timeline
from ...api.views.browsing import Found, decide_in_person, enter, notes_in, search_for
from ...api.views.caveats import Caveats
from ...api.views.note_history import change_in
from ...api.views.records import NoteView, caveat_on, view_item, view_notes, view_threads
from ...api.window.hint import thread_hint
from ...storage.records import LARGEST_ID, Role, Span
from ...storage.search.query import Search

_HITS_A_PAGE = 20
_ITEMS_A_PAGE = 60
_ITEMS_BEFORE_TARGET = 4
_PREVIEW_CHARACTERS = 1_200
_PART_CHARACTERS = 100_000
_SHOWN: dict[str, dict[str, Any]] = {
    "all": {},
    "messages": {"kinds": ("message", "task")},
    "user": {"role": "user", "kinds": ("message",)},
}

Endpoint = Callable[[Call, Any], Awaitable[object]]
Number = Annotated[int, Meta(ge=0, lt=LARGEST_ID)]
Positive = Annotated[int, Meta(ge=1, lt=LARGEST_ID)]


class Filters(Struct, kw_only=True):
    project: str | None = None
    client: str | None = None


class ThreadsQuery(Filters):
    limit: Positive = 100


class SearchQuery(Filters):
    q: str
    thread: str | None = None
    role: Role | Literal["note"] | None = None
    tool: str | None = None
    since: str | None = None
    exact: bool = False
    recent: bool = False
    cursor: str | None = None


class ThreadQuery(Struct):
    thread: str


class WindowQuery(ThreadQuery):
    window: Positive


class CurvesQuery(ThreadQuery):
    first: Positive
    last: Positive


class ItemsQuery(WindowQuery):
    show: Literal["all", "messages", "user"] = "all"
    after: Number = 0
    before: Positive | None = None
    around: Positive | None = None


class ItemQuery(Struct):
    id: Positive
    offset: Number = 0


class NoteQuery(ThreadQuery):
    path: str
    version: Positive | None = None


class DecisionQuery(ThreadQuery):
    kind: Literal["cancel_goal", "restore_goal"]
    target: str


async def census(call: Call, query: Filters) -> object:
    rows = await call.store.threads.census(call.owner)
    return [{"project": project, "client": client, "threads": count} for project, client, count in rows]


async def threads(call: Call, query: ThreadsQuery) -> object:
    found = await call.store.threads.recent(
        call.owner, project=query.project, client=query.client, limit=query.limit + 1
    )
    return {"threads": await view_threads(call, found[: query.limit]), "more": len(found) > query.limit}


async def search(call: Call, query: SearchQuery) -> Found:
    if query.thread:
        await enter(call, query.thread)
    wanted = Search(
        text=query.q,
        owner=call.owner,
        exact=query.exact,
        role=query.role,
        tool=query.tool,
        since=parse_date("since", query.since),
        recent_first=query.recent,
        limit=_HITS_A_PAGE,
        cursor=query.cursor,
    )
    return await search_for(call, wanted, query.project, query.client)


async def outline(call: Call, query: ThreadQuery) -> timeline.Outline:
    return await timeline.outline(call, await enter(call, query.thread))


async def curves(call: Call, query: CurvesQuery) -> list[timeline.Curve]:
    thread = await enter(call, query.thread)
    windows = await timeline.windows_of(call, thread, query.first, query.last)
    return [await timeline.curve(call, thread, window) for window in windows]


async def handover(call: Call, query: WindowQuery) -> object:
    thread, caveats = await enter(call, query.thread), Caveats(call)
    given = await timeline.handover(call, thread, await timeline.find_window(call, thread, query.window))
    return {
        "hint": given.hint and await view_item(given.hint, thread, caveats, _PART_CHARACTERS),
        "summary": given.summary and await view_item(given.summary, thread, caveats, _PART_CHARACTERS),
        "is_hint_late": given.is_hint_late,
    }


async def items(call: Call, query: ItemsQuery) -> object:
    """A page of a window: after an id, before one, or around one."""
    thread, stored, caveats = await enter(call, query.thread), call.store.items, Caveats(call)
    whole = replace(timeline.items_of(await timeline.find_window(call, thread, query.window)), **_SHOWN[query.show])
    own, after, before = [Span(thread)], max(whole.after, query.after), min(whole.before, query.before or LARGEST_ID)
    if anchor := query.before or query.around:
        most = _ITEMS_A_PAGE if query.before else _ITEMS_BEFORE_TARGET
        leading = await stored.select_ids(own, replace(whole, before=anchor), limit=most, newest_first=True)
        after = max(after, min([anchor, *leading]) - 1)
    page = await stored.select(own, replace(whole, after=after, before=before), limit=_ITEMS_A_PAGE)
    return {
        "items": [await view_item(one, thread, caveats, _PREVIEW_CHARACTERS) for one in page],
        "has_earlier": bool(page and await stored.select_ids(own, replace(whole, before=page[0].id), limit=1)),
        "has_later": bool(page and await stored.select_ids(own, replace(whole, after=page[-1].id), limit=1)),
    }


async def item(call: Call, query: ItemQuery) -> object:
    """Where an item is, and a part of its text."""
    found, thread = await find_item(call, query.id)
    text = found.text
    end = min(query.offset + _PART_CHARACTERS, len(text))
    return {
        "thread": thread.name,
        "window": found.window,
        "text": text[query.offset : end],
        "previous": max(query.offset - _PART_CHARACTERS, 0) if query.offset else None,
        "end": end,
        "length": len(text),
    }


async def hint(call: Call, query: ThreadQuery) -> object:
    await enter(call, query.thread)
    return {"text": await thread_hint(call)}


async def notes(call: Call, query: ThreadQuery) -> list[NoteView]:
    await enter(call, query.thread)
    return await view_notes(call, await notes_in(call, None))


async def note(call: Call, query: NoteQuery) -> object:
    await enter(call, query.thread)
    chosen = await find_note(call, query.path, query.version)
    return asdict(await change_in(call, chosen)) | {
        "text": await call.store.notes.text(chosen),
        "caveat": await caveat_on(chosen, Caveats(call)),
        "versions": await call.store.notes.versions(await find_note(call, query.path)),
    }


async def ledger(call: Call, query: ThreadQuery) -> object:
    await enter(call, query.thread)
    entries = (await call.recollection.ledger(call.lineage)).entries()
    return [asdict(entry) | {"description": entry.description} for entry in entries]


async def decision(call: Call, query: DecisionQuery) -> object:
    await enter(call, query.thread)
    return await decide_in_person(call, query.kind, query.target)


READS: tuple[Endpoint, ...] = (
    census,
    threads,
    search,
    outline,
    curves,
    handover,
    items,
    item,
    hint,
    notes,
    note,
    ledger,
)
WRITES: tuple[Endpoint, ...] = (decision,)
