"""Searching, for the tool, the command and the viewer alike."""

from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from ...compaction.text import shorten
from ...storage.errors import RethreadError
from ...storage.records import Item, Role, Thread
from ...storage.search.marks import marks
from ...storage.search.query import Hit, Results, Search
from ..calls.call import ONLY_APPENDED, Call
from ..calls.opening import catch_up_family
from ..replies import plural, who
from .notices import Notices
from .threads import ThreadView, view_threads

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


async def find_matches(call: Call, search: Search, scope: Scope) -> tuple[list[Match], Results]:
    if search.since is not None and search.until is not None and search.since > search.until:
        raise RethreadError("`since` is later than `until`. Swap them.")
    await catch_up_family(call)
    if scope != "all":
        search = replace(search, thread_ids=await threads_in_scope(call, scope))
    results, notices = await call.access.search(search), Notices(call)
    threads = {span.thread.id: span.thread for span in call.lineage}
    if others := {hit.found.thread_id for hit in results.hits} - threads.keys():
        threads |= await call.store.threads.get_many(others)
    hits = [hit for hit in results.hits if hit.found.thread_id in threads]
    return [Match(hit, threads[hit.found.thread_id], await notices.about(hit.found)) for hit in hits], results


async def threads_in_scope(call: Call, scope: Literal["thread", "project"]) -> list[int]:
    threads, owner = call.store.threads, call.access.owner
    family = await threads.with_subagents(span.thread.id for span in call.lineage) if call.lineage else []
    if scope == "project":
        return list({*family, *await threads.ids(owner, project=call.project)})
    return family if call.name else await threads.ids(owner, fed_only=True)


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


async def view_search(call: Call, text: str, project: str | None, client: str | None, **filters: Any) -> SearchView:
    """In the call's thread, else in those of a project or a client, else in all. `filters` are fields of `Search`."""
    search = Search(text=text, owner=call.access.owner, **filters)
    if not call.thread and (project is not None or client is not None):
        search = replace(search, thread_ids=await call.store.threads.ids(search.owner, project=project, client=client))
    matches, results = await find_matches(call, search, "thread" if call.thread else "all")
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
