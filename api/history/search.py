"""Searching, for the tool, the command and the viewer alike."""

import math
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from ...compaction.text import shorten
from ...storage.items import Selection
from ...storage.records import LARGEST_ID, Item, Role, Span, Thread
from ...storage.search.marks import marks
from ...storage.search.query import Hit, Results, Search
from ..calls.call import ONLY_APPENDED, Call
from ..calls.opening import catch_up_family
from ..dates import check_period
from ..wording import plural, who
from .notices import Notices
from .threads import ThreadView, view_threads
from .tool_uses import failed_item_ids

Scope = Literal["thread", "project", "all"]
SearchRole = Role | Literal["note"]


class Match(Struct, frozen=True):
    hit: Hit
    thread: Thread
    notice: str  # says that it shows work that was called off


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


class SearchView(Struct, frozen=True):
    hits: list[HitView]
    cursor: str | None  # continues the search, if there is more
    remark: str  # how the query was bent, and what could not be searched


async def find_matches(
    call: Call, search: Search, scope: Scope, *, failed: bool = False
) -> tuple[list[Match], Results]:
    search = await caught_up(call, search, scope)
    if failed:
        search = replace(search, item_ids=await failed_item_ids(call.store, search))
    results, notices = await call.access.search(search), Notices(call)
    threads = {span.thread.id: span.thread for span in call.lineage}
    if others := {hit.found.thread_id for hit in results.hits} - threads.keys():
        threads |= await call.store.threads.get_many(others)
    hits = [hit for hit in results.hits if hit.found.thread_id in threads]
    return [Match(hit, threads[hit.found.thread_id], await notices.about(hit.found)) for hit in hits], results


async def caught_up(call: Call, search: Search, scope: Scope) -> Search:
    """The search within its scope, once the caller's transcripts are read."""
    check_period(search.since, search.until)
    await catch_up_family(call)
    return search if scope == "all" else await within_scope(call, search, scope)


async def as_chosen(call: Call, search: Search, project: str | None, client: str | None) -> tuple[Search, Scope]:
    """In the call's thread, else in those of a project or a client, else in all."""
    if not call.thread and (project is not None or client is not None):
        search = replace(search, thread_ids=await call.store.threads.ids(search.owner, project=project, client=client))
    return search, "thread" if call.thread else "all"


async def within_scope(call: Call, search: Search, scope: Literal["thread", "project"]) -> Search:
    """Of a thread that the caller's has left, only what came before that counts as the caller's own."""
    threads, owner = call.store.threads, call.access.owner
    if scope == "thread" and not call.name:
        return replace(search, thread_ids=await threads.ids(owner, fed_only=True))
    whole, items, notes = [], [], []
    for span in call.lineage:
        if span.last_item == LARGEST_ID and span.until == math.inf:
            whole.append(span.thread.id)
            continue
        items.append((span.thread.id, span.last_item))
        notes += [note.id for note in await call.store.notes.current([span])]
        left_behind = await call.store.items.select([Span(span.thread)], Selection(after=span.last_item), limit=1)
        left_at = left_behind[0].at if left_behind else math.inf
        children = await threads.children(span.thread)
        whole += [child.id for child in children if child.relation == "subagent" and child.created_at < left_at]
    ids = await threads.with_subagents(whole) if whole else []
    if scope == "project":
        ids = list({*ids, *await threads.ids(owner, project=call.project)})
    return replace(search, thread_ids=ids, inherited_items=items, inherited_notes=notes)


def search_gaps(call: Call, results: Results) -> str:
    gaps = ""
    if results.unindexed:
        advice = shorten(results.fault, 400) or "Try again shortly."
        gaps += f" {plural(results.unindexed, 'item')} not indexed yet, so not searched. {advice}"
    if call.progress and call.progress.unreadable:
        gaps += f" {plural(call.progress.unreadable, 'transcript record')} could not be read."
    if call.access.request.remote and not results.hits and not call.warning:
        gaps += f" {ONLY_APPENDED}"
    return gaps


async def view_search(
    call: Call, text: str, project: str | None, client: str | None, *, failed: bool = False, **filters: Any
) -> SearchView:
    """`filters` are fields of `Search`."""
    search, scope = await as_chosen(call, Search(text=text, owner=call.access.owner, **filters), project, client)
    matches, results = await find_matches(call, search, scope, failed=failed)
    threads = await view_threads(call.access, [match.thread for match in matches])
    hits = [
        _view_hit(match, thread, marks(match.hit.snippet, text, results.forms))
        for match, thread in zip(matches, threads, strict=True)
    ]
    remark = f"{results.loosened or ''}{search_gaps(call, results)}".strip()
    return SearchView(hits, results.hits[-1].cursor if results.more else None, remark)


def _view_hit(match: Match, thread: ThreadView, marked: list[tuple[int, int]]) -> HitView:
    hit, found = match.hit, match.hit.found
    item_id, path, label = (found.id, None, who(found)) if isinstance(found, Item) else (None, found.path, "note")
    return HitView(
        item_id, path, label, thread, found.window, found.at, hit.offset, hit.snippet, marked, hit.copies, match.notice
    )
