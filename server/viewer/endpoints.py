"""What the page can ask. Each function is served at /api/NAME, and its parameters are the query string.

With `thread` in that, the call is on the thread whose name starts so.
"""

from collections.abc import Awaitable, Callable
from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import asdict

from ...api.calls.call import Call
from ...api.dates import parse_date
from ...api.history import timeline
from ...api.history.decisions import decide_in_person, ledger_entries
from ...api.history.items import Shown, find_item, page_between
from ...api.history.notes import change_in, notes_in, open_note, versions_of, view_notes
from ...api.history.search import SearchRole, view_search
from ...api.history.threads import count_threads, recent_threads, view_threads
from ...api.window.hint import current_hint

_HITS_A_PAGE = 20
_PART_CHARACTERS = 100_000

Endpoint = Callable[..., Awaitable[object]]
Number = Annotated[int, Meta(ge=0, lt=2**62)]
Positive = Annotated[int, Meta(ge=1, lt=2**62)]


async def counts(call: Call) -> object:
    rows = await count_threads(call.access)
    return [{"project": project, "client": client, "threads": count} for project, client, count in rows]


async def threads(call: Call, project: str | None = None, client: str | None = None, limit: Positive = 100) -> object:
    found, more = await recent_threads(call.access, limit, project, client)
    return {"threads": await view_threads(call.access, found), "more": more}


async def search(
    call: Call,
    q: str,
    project: str | None = None,
    client: str | None = None,
    role: SearchRole | None = None,
    tool: str | None = None,
    since: str | None = None,
    exact: bool = False,
    recent: bool = False,
    cursor: str | None = None,
) -> object:
    filters = {"role": role, "tool": tool, "since": parse_date("since", since), "exact": exact, "recent_first": recent}
    return await view_search(call, q, project, client, limit=_HITS_A_PAGE, cursor=cursor, **filters)


async def item(call: Call, id: Positive, offset: Number = 0) -> object:
    """Where an item is, and a part of its text."""
    found, thread = await find_item(call, id)
    end = min(offset + _PART_CHARACTERS, len(found.text))
    return {
        "thread": thread.name,
        "window": found.window,
        "text": found.text[offset:end],
        "previous": max(offset - _PART_CHARACTERS, 0) if offset else None,
        "end": end,
        "length": len(found.text),
    }


async def curves(call: Call, first: Positive, last: Positive) -> object:
    return [await timeline.curve(call, window) for window in await timeline.windows_of(call, first, last)]


async def handover(call: Call, window: Positive) -> object:
    return await timeline.handover(call, await timeline.find_window(call, window), _PART_CHARACTERS)


async def items(
    call: Call,
    window: Positive,
    show: Shown = "all",
    after: Number = 0,
    before: Positive | None = None,
    around: Positive | None = None,
) -> object:
    first, last = (await timeline.find_window(call, window)).ids
    return await page_between(call, first, last, show, after=after, before=before, around=around)


async def hint(call: Call) -> object:
    return {"text": await current_hint(call)}


async def notes(call: Call) -> object:
    return await view_notes(call.access, await notes_in(call))


async def note(call: Call, path: str, version: Positive | None = None) -> object:
    opened = await open_note(call, path, version)
    change, versions = await change_in(call, opened.note), await versions_of(call, path)
    return asdict(change) | {"text": opened.text, "caveat": opened.notice, "versions": versions}


async def ledger(call: Call) -> object:
    return [asdict(entry) | {"description": entry.description} for entry in await ledger_entries(call)]


async def decision(call: Call, kind: Literal["cancel_goal", "restore_goal"], target: str) -> object:
    return await decide_in_person(call, kind, target)


READS: tuple[Endpoint, ...] = (counts, threads, search, item)
THREAD_READS: tuple[Endpoint, ...] = (timeline.outline, curves, handover, items, hint, notes, note, ledger)
THREAD_WRITES: tuple[Endpoint, ...] = (decision,)
