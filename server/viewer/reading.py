"""What the page can ask. Each function is served at /api/NAME, and its parameters are the query string.

With `thread` in that, the call is on the thread of that name. A first parameter called `in_thread` needs one.
"""

from collections.abc import Awaitable, Callable
from typing import Annotated

from msgspec import Meta
from msgspec.structs import asdict

from ...api import RethreadError
from ...api.calls.access import Access
from ...api.calls.call import Call
from ...api.data.preview import preview
from ...api.data.preview_wording import describe
from ...api.data.quotes import Quotes
from ...api.data.targets import Target, choose
from ...api.dates import parse_date
from ...api.history import timeline
from ...api.history.activity import changed_files, entries_of, find_activity
from ...api.history.decisions import ledger_entries
from ...api.history.items import find_item
from ...api.history.pins import unpinned_messages
from ...api.history.search import Search, SearchRole, as_chosen, caught_up, view_search
from ...api.history.threads import count_threads, recent_threads, view_threads
from ...api.history.tool_uses import latest_part
from ...api.projects.folders import branch_of
from ...api.projects.opener import opener_of
from ...api.projects.project import Project
from ...api.projects.rules import view_rules
from ...api.reading import handover as handovers
from ...api.reading.latest_words import latest_words
from ...api.reading.links import linked_lines
from ...api.reading.live import latest_change
from ...api.reading.rows import Shown, edits_in, rows_around
from ...api.reading.subagents import started_by
from ...api.service import Service
from ...api.sync.membership import has_joined
from ...api.sync.status import sync_status
from ...api.window.hint import current_hint
from ...api.window.recap import recap_of

_PART_CHARACTERS = 100_000
_RECAP_BYTES = 10_000
_UNPINNED_CHARACTERS = 300

Endpoint = Callable[..., Awaitable[object]]
Number = Annotated[int, Meta(ge=0, lt=2**62)]
Positive = Annotated[int, Meta(ge=1, lt=2**62)]
Ids = Annotated[str, Meta(pattern=r"^[0-9]{1,18}(,[0-9]{1,18})*$")]


async def position(call: Call, following: str | None = None) -> object:
    return await latest_change(call.access, following)


async def counts(call: Call) -> object:
    rows = await count_threads(call.access)
    return [{"project": project, "client": client, "threads": count} for project, client, count in rows]


async def threads(call: Call, project: str | None = None, client: str | None = None, limit: Positive = 100) -> object:
    found, has_more = await recent_threads(call.access, limit, project, client)
    continued = {thread.parent_id for thread in found if thread.relation == "continued"}
    listed = [
        asdict(view) | {"latest_words": await latest_words(call.access, one), "is_continued": one.id in continued}
        for one, view in zip(found, await view_threads(call.access, found), strict=True)
    ]
    return {"threads": listed, "has_more": has_more}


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
    limit: Annotated[int, Meta(ge=1, le=10_000)] = 20,
) -> object:
    filters = {"role": role, "tool": tool, "since": parse_date("since", since), "exact": exact, "recent_first": recent}
    return await view_search(call, q, project, client, limit=limit, **filters)


async def item(call: Call, id: Positive, offset: Number = 0) -> object:
    """Where an item is, and a part of its text."""
    found, thread = await find_item(call, id)
    end = min(offset + _PART_CHARACTERS, len(found.text))
    return {
        "thread": thread.name,
        "window": found.window,
        "text": found.text[offset:end],
        "offset": offset,
        "previous": max(offset - _PART_CHARACTERS, 0) if offset else None,
        "end": end,
        "length": len(found.text),
    }


async def edits(call: Call, id: Positive) -> object:
    return edits_in(*await find_item(call, id))


async def outline(in_thread: Call) -> object:
    return asdict(await timeline.outline(in_thread)) | {"starting_call": await started_by(in_thread)}


async def curves(in_thread: Call, first: Positive, last: Positive) -> object:
    return [await timeline.curve(in_thread, window) for window in await timeline.windows_of(in_thread, first, last)]


async def handover(in_thread: Call, window: Annotated[int, Meta(ge=2, lt=2**62)]) -> object:
    return await handovers.handover(in_thread, await timeline.find_window(in_thread, window))


async def rows(
    in_thread: Call, window: Positive, show: Shown = "all", around: Number = 0, at_end: bool = False
) -> object:
    found = await timeline.find_window(in_thread, window)
    return await rows_around(in_thread, found, show, found.ids[1] + 1 if at_end else around)


async def hint(in_thread: Call) -> object:
    text = await current_hint(in_thread)
    return {"size": len(text.encode()), "lines": await linked_lines(in_thread, text)}


async def opener(call: Call, project: str) -> object:
    text = await opener_of(Project(call.access, project), branch_of(project))
    lines = await linked_lines(call, text, project)
    return {"size": len(text.encode()), "lines": lines, "is_enabled": call.access.settings.opener.enabled}


async def unpinned(in_thread: Call) -> object:
    family = {span.thread.id for span in in_thread.lineage}
    messages = await unpinned_messages(in_thread.access, in_thread.project)
    return [{"id": one.id, "text": one.head(_UNPINNED_CHARACTERS)} for one in messages if one.thread_id in family]


async def ledger(in_thread: Call) -> object:
    return [
        {
            "name": entry.name,
            "status": entry.status,
            "description": entry.description,
            "is_description_outdated": entry.is_description_outdated,
            "events": entry.events,
            "outdated": [event.id for event in entry.outdated],
        }
        for entry in await ledger_entries(in_thread)
    ]


async def rules(call: Call, project: str) -> object:
    return await view_rules(Project(call.access, project))


async def sync(service: Service) -> object:
    if not has_joined(service.folder):
        return None
    status = await sync_status(service)
    return asdict(status) | {"is_behind": status.is_behind, "progress": status.progress}


async def forget_preview(service: Service, items: Ids = "", whole_thread: str | None = None) -> object:
    if not (found := await preview(service, await target_of(service, items, whole_thread), Quotes())):
        raise RethreadError("The store holds nothing of that.")
    return describe(found, with_text=True)


async def target_of(service: Service, items: str, whole_thread: str | None) -> Target:
    if items:
        return await choose(service, items=tuple(map(int, items.split(","))))
    return await choose(service, thread=whole_thread or "", owner=Access(service).owner, exact=True)


async def recap(in_thread: Call, window: Positive | None = None) -> object:
    return (await recap_of(in_thread, _RECAP_BYTES, window))[1].lines


async def files(call: Call, items: Positive, project: str | None = None) -> object:
    """Among so many of the latest `items`."""
    covered = await latest_part(call.access, await _covered(call, project), items)
    return {"files": await changed_files(call, covered), "is_partial": bool(covered.item_ids)}


async def activity(
    call: Call, items: Positive, project: str | None = None, file: str | None = None, limit: Positive = 30
) -> object:
    """All changes to a file, or else the failures among so many of the latest `items`. Latest first."""
    covered = await _covered(call, project)
    covered = covered if file else await latest_part(call.access, covered, items)
    heading, found = await find_activity(call, covered, project or call.project, file, failed=file is None)
    entries = await entries_of(call, found[::-1][:limit])
    return {
        "heading": heading,
        "entries": entries,
        "has_more": len(found) > limit,
        "is_partial": bool(covered.item_ids),
    }


async def _covered(call: Call, project: str | None) -> Search:
    return await caught_up(call, *await as_chosen(call, Search(text="", owner=call.access.owner), project, None))


READS: tuple[Endpoint, ...] = (
    *(position, counts, threads, search, item, edits, outline, curves, handover, rows, recap, files, activity),
    *(hint, opener, unpinned, ledger, rules, sync, forget_preview),
)
