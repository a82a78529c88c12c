"""Searching, for the tool, the command and the viewer alike."""

import math
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from ...compaction.ledger.state import describe
from ...compaction.recap.calls import read_call
from ...compaction.recap.results import read_result
from ...compaction.text import one_line, shorten
from ...storage.items import Selection
from ...storage.records import LARGEST_ID, Item, Note, Role, Span, Thread
from ...storage.search.marks import marks
from ...storage.search.query import Hit, Results, Search
from ..calls.call import ONLY_APPENDED, Call
from ..calls.opening import catch_up_family
from ..dates import check_period
from ..wording import note_label, plural, who
from .decision_search import Decided, find_decisions
from .notices import Notices
from .threads import ThreadView, view_threads
from .tool_uses import ToolUse, failed_item_ids

Scope = Literal["thread", "project", "all"]
SearchRole = Role | Literal["note"]

_ITEMS_BETWEEN = 24  # that may stand between a call and its result
_COUNTERPART_BYTES = 100


class Match(Struct, frozen=True):
    hit: Hit
    thread: Thread
    notice: str  # says that it shows work that was called off
    counterpart: str = ""  # a line about a call's result, or a result's call


class Found(Struct, frozen=True):
    decisions: list[Decided]
    matches: list[Match]
    results: Results


class HitView(Struct, frozen=True):
    """An item has an `id`, a note a `path`, and a decision neither."""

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


async def find_matches(call: Call, search: Search, scope: Scope, *, failed: bool = False) -> Found:
    search = await caught_up(call, search, scope)
    if failed:
        search = replace(search, item_ids=await failed_item_ids(call.store, search))
    results = await call.access.search(search)
    threads = {span.thread.id: span.thread for span in call.lineage}
    if others := {hit.found.thread_id for hit in results.hits} - threads.keys():
        threads |= await call.store.threads.get_many(others)
    matches, is_question, notices = [], search.is_question, Notices(call, threads.values())
    likely = _likely_counterparts(results.hits, for_calls=is_question)
    beside = await call.store.items.get_many(likely.values()) if likely else {}
    for hit in results.hits:
        if thread := threads.get(hit.found.thread_id):
            use = None
            if isinstance(hit.found, Item) and hit.found.id in likely:
                use = await _tool_use(call, search, thread, hit.found, beside.get(likely[hit.found.id]))
            if isinstance(hit.found, Item) and hit.found.kind == "result" and (use or failed):
                hit = replace(hit, found=replace(hit.found, failed=failed or bool(use and use.has_failed)))
            if isinstance(hit.found, Note) and hit.found.scope == "project":  # which may have been renamed since
                log = await call.store.projects.note_log(thread.owner, thread.project)
                path = log.paths_by_part().get(hit.found.id, hit.found.path)
                hit = replace(hit, found=replace(hit.found, path=path))
            counterpart = _counterpart(use, hit.found) if use and is_question else ""
            matches.append(Match(hit, thread, await notices.about(hit.found), counterpart))
    return Found(await find_decisions(call, search, notices), matches, results)


def _likely_counterparts(hits: list[Hit], *, for_calls: bool) -> dict[int, int]:
    """The id of the item beside each result, or call. Most belong together, so one query finds them all."""
    items = [hit.found for hit in hits if isinstance(hit.found, Item) and hit.found.call_id]
    return {one.id: one.id + (1 if one.kind == "call" else -1) for one in items if for_calls or one.kind != "call"}


async def _tool_use(call: Call, search: Search, thread: Thread, found: Item, beside: Item | None) -> ToolUse | None:
    """The call and the result that a hit is one of, if the search covers both."""
    is_call, is_whole = found.kind == "call", thread.id in (search.thread_ids or ())
    past = [Span(thread, LARGEST_ID if is_whole else dict(search.inherited_items).get(thread.id, LARGEST_ID))]
    near = Selection(after=found.id) if is_call else Selection(before=found.id)
    if beside and (beside.thread_id, beside.call_id) == (thread.id, found.call_id) and beside.id <= past[0].last_item:
        items = [beside]
    else:
        items = await call.store.items.select(past, near, limit=_ITEMS_BETWEEN, newest_first=not is_call)
    other = next((item for item in items if item.call_id == found.call_id), None)
    if other is None or other.kind == found.kind:  # some models use an id again
        return None
    asked, result = (found, other) if is_call else (other, found)
    what = read_call(asked.tool or "", asked.arguments)
    return ToolUse(thread, asked, what, read_result(result, what), result)


def _counterpart(use: ToolUse, found: Item | Note) -> str:
    if use.result and found is use.item:
        quote = shorten(one_line(use.outcome.quote), _COUNTERPART_BYTES)
        return f"result #{use.result.id}, {use.outcome.status}: {quote}".rstrip(": ")
    return f"from call #{use.item.id}: {shorten(one_line(use.item.text), _COUNTERPART_BYTES)}"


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
        return replace(search, thread_ids=await call.access.own_store.threads.ids(owner, fed_only=True))
    whole, items, notes = [], [], []
    inheriting = call.lineage if call.lineage[1:] else []
    deleted = {note.path for note in await call.store.notes.current(inheriting, deleted=True)}
    for span in call.lineage:
        if span.last_item == LARGEST_ID and span.until == math.inf:
            whole.append(span.thread.id)
            continue
        items.append((span.thread.id, span.last_item))
        notes += [note.id for note in await call.store.notes.current([span]) if note.path not in deleted]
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
    if results.meaning_gap:
        gaps += f" {shorten(results.meaning_gap, 400)}"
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
    found = await find_matches(call, search, scope, failed=failed)
    results, hits = found.results, []
    decided_in = await view_threads(call.access, [one.thread for one in found.decisions])
    for decided, thread in zip(found.decisions, decided_in, strict=True):
        snippet, at = ": ".join(describe(decided.entry)), decided.entry.latest.at
        marked = marks(snippet, text, results.forms)
        hits.append(HitView(None, None, "decision", thread, decided.thread.window, at, 0, snippet, marked, 1, ""))
    threads = await view_threads(call.access, [match.thread for match in found.matches])
    for match, thread in zip(found.matches, threads, strict=True):
        hits.append(_view_hit(match, thread, marks(match.hit.snippet, text, results.forms)))
    remark = f"{results.loosened or ''}{search_gaps(call, results)}".strip()
    return SearchView(hits, results.hits[-1].cursor if results.more else None, remark)


def _view_hit(match: Match, thread: ThreadView, marked: list[tuple[int, int]]) -> HitView:
    hit, found = match.hit, match.hit.found
    item_id, path = (found.id, None) if isinstance(found, Item) else (None, found.path)
    label = who(found) if isinstance(found, Item) else note_label(found)
    return HitView(
        item_id, path, label, thread, found.window, found.at, hit.offset, hit.snippet, marked, hit.copies, match.notice
    )
