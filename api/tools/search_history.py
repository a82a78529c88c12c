"""`search_history`."""

from collections.abc import Sequence
from typing import Literal

from msgspec.structs import replace

from ...compaction.text import shorten
from ...storage.errors import RethreadError
from ...storage.records import Item, Role
from ...storage.search.query import Hit, Results, Search
from ..call import ONLY_APPENDED, Call
from ..dates import parse_date
from ..replies import item_heading, paged, plural, when, without_thread
from ..views.caveats import Caveats
from .arguments import Positive, Scope

_MOST_HITS = 200
_LONG_NAME = 32  # a UUID, or longer


async def search_history(
    call: Call,
    query: str,
    exact: bool = False,
    scope: Scope = "thread",
    role: Role | Literal["note"] | None = None,
    tool: str | None = None,
    window: Positive | None = None,
    since: str | None = None,
    until: str | None = None,
    recent_first: bool = False,
    limit: Positive = 10,
    cursor: str | None = None,
) -> str:
    if call.named_by_caller and not call.thread and scope != "all":
        return await without_thread(call)
    search = Search(
        text=query,
        owner=call.owner,
        exact=exact,
        role=role,
        tool=tool or None,
        window=window,
        since=parse_date("since", since),
        until=parse_date("until", until),
        recent_first=recent_first,
        limit=min(limit, _MOST_HITS),
        cursor=cursor or None,
    )
    results = await find(call, search, scope)
    gaps = search_gaps(call, results)
    if not results.hits:
        return f"No {'more matches' if cursor else 'match'}.{gaps}{await _advice(call, search, scope)}"

    def resume(shown: int) -> str:
        return call.show(
            "search_history",
            query=query,
            exact=exact,
            scope=None if scope == "thread" else scope,
            role=role,
            tool=search.tool,
            window=window,
            since=since,
            until=until,
            recent_first=recent_first,
            limit=None if limit == 10 else limit,
            cursor=results.hits[shown - 1].cursor,
        )

    caveats = Caveats(call)
    lines = [
        _hit_lines(hit, label, await caveats.about(hit.found))
        for hit, label in zip(results.hits, await _thread_labels(call, results.hits), strict=True)
    ]
    guess = results.loosened and results.loosened + await _project_advice(call, search, scope)
    heading = f"{guess or ''}{gaps}".strip()
    return paged(heading, lines, call.room, resume, results.more)


async def find(call: Call, search: Search, scope: Scope) -> Results:
    if search.since is not None and search.until is not None and search.since > search.until:
        raise RethreadError("`since` is later than `until`. Swap them.")
    await call.catch_up_family()
    if scope != "all":
        search = replace(search, thread_ids=await _threads_in(call, scope))
    return await call.search(search)


async def _threads_in(call: Call, scope: Literal["thread", "project"]) -> list[int]:
    threads = call.store.threads
    family = await threads.with_subagents(span.thread.id for span in call.lineage) if call.lineage else []
    if scope == "project":
        return list({*family, *await threads.ids(call.owner, project=call.project)})
    if call.name:
        return family
    call.is_narrowed = True
    return await threads.ids(call.owner, fed_only=True)


async def _thread_labels(call: Call, hits: Sequence[Hit]) -> list[str]:
    """For hits in other threads than the caller's. A long name is given in full only once."""
    others = {hit.found.thread_id for hit in hits} - {span.thread.id for span in call.lineage[:1]}
    threads = await call.store.threads.get_many(others) if others else {}
    names, labels = {thread.id: thread.name for thread in threads.values()}, []
    for hit in hits:
        name = names.get(hit.found.thread_id)
        labels.append(f', thread "{name}"' if name else "")
        if name and len(name) >= _LONG_NAME:
            names[hit.found.thread_id] = f"…{name[-6:]}"
    return labels


def _hit_lines(hit: Hit, thread_label: str, caveat: str) -> str:
    found = hit.found
    heading = item_heading(found) if isinstance(found, Item) else f"note {found.path}, {when(found.at)}"
    copies = f", {hit.copies} copies" if hit.copies > 1 else ""
    # Indented, so that stored text cannot pass for a hit.
    snippet = "\n  ".join(hit.snippet.splitlines())
    return f"{heading}{thread_label}, offset {hit.offset}{copies}{caveat}\n  {snippet}"


def search_gaps(call: Call, results: Results) -> str:
    gaps = ""
    if results.unindexed:
        advice = shorten(results.fault, 400) or "Try again shortly."
        gaps += f" {plural(results.unindexed, 'item')} not indexed yet, so not searched. {advice}"
    if call.progress and call.progress.unreadable:
        gaps += f" {plural(call.progress.unreadable, 'transcript record')} could not be read."
    if call.remote and not results.hits and not call.warning:
        gaps += f" {ONLY_APPENDED}"
    return gaps


async def _advice(call: Call, search: Search, scope: Scope) -> str:
    if search.cursor:
        return ""
    if elsewhere := await _project_advice(call, search, scope):
        return elsewhere
    if search.exact:
        return " Drop `exact`, which needs the very characters and case."
    filtered = any((search.role, search.tool, search.window, search.since, search.until))
    can_widen = scope != "all" and not call.is_confined and not (scope == "project" and call.reach.is_narrow)
    return f" Try other words{', or fewer filters' * filtered}{', or a wider `scope`' * can_widen}."


async def _project_advice(call: Call, search: Search, scope: Scope) -> str:
    if scope != "thread" or search.cursor:
        return ""
    wider = await call.search(replace(search, limit=1, thread_ids=await _threads_in(call, "project")))
    if not wider.hits or wider.loosened:
        return ""
    again = call.show("search_history", query=search.text, exact=search.exact, scope="project")
    return f" Other threads of this project have matches: {again}"
