"""`search_history`."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ...compaction.ledger.state import describe
from ...compaction.text import one_line, shorten
from ...storage.records import Item
from ...storage.search.query import Search
from ..calls.call import Call
from ..dates import parse_date
from ..history.decision_search import Decided
from ..history.search import Match, Scope, SearchRole, find_matches, search_gaps, within_scope
from ..wording import item_heading, note_heading, notice_line
from .arguments import Positive
from .reply import Reply, paged

_HITS, _MOST_HITS = 10, 200
_ANSWERS = 16  # since the best match for a question is less often its answer
_DECISION_BYTES = 400
_ROOM_PER_DECISION = 1000  # so that they leave room for a hit
_LONG_NAME = 32  # a UUID, or longer


async def search_history(
    call: Call,
    reply: Reply,
    query: str,
    exact: bool = False,
    scope: Scope = "thread",
    role: SearchRole | None = None,
    tool: str | None = None,
    failed: bool = False,
    window: Positive | None = None,
    since: str | None = None,
    until: str | None = None,
    recent_first: bool = False,
    limit: Positive | None = None,
    cursor: str | None = None,
) -> str:
    if call.named_by_caller and not call.thread and scope != "all":
        return await reply.without_thread()
    search = Search(
        text=query,
        owner=call.access.owner,
        exact=exact,
        role=role,
        tool=tool or None,
        window=window,
        since=parse_date("since", since),
        until=parse_date("until", until),
        recent_first=recent_first,
        cursor=cursor or None,
    )
    search = replace(search, limit=min(limit or (_ANSWERS if search.is_question else _HITS), _MOST_HITS))
    reply.mentions_reach |= scope == "thread" and not call.name
    found = await find_matches(call, search, scope, failed=failed)
    matches, results = found.matches, found.results
    decided = found.decisions[: reply.max_bytes // _ROOM_PER_DECISION] if matches else found.decisions
    decisions = [_decision_line(one, call.name, reply.room // 8) for one in decided]
    gaps = search_gaps(call, results)
    if failed and not matches:
        return f"No match in what failed.{gaps} {reply.show('list_history', failed=True, scope=scope)} lists it all."
    if not matches and not decisions:
        return f"No {'more matches' if cursor else 'match'}.{gaps}{await _advice(call, reply, search, scope)}"

    guess = results.loosened and results.loosened + (
        "" if failed else await _project_advice(call, reply, search, scope)
    )
    heading = "\n".join([f"{guess or ''}{gaps}", *decisions]).strip()
    blocks = list(_blocks(matches, call.name))
    return paged(heading, blocks, reply.room, lambda n: reply.next_page(matches[n - 1].hit.cursor), results.more)


def _decision_line(decided: Decided, own_thread: str | None, room: int) -> str:
    label, text = describe(decided.entry)
    thread = f', thread "{decided.thread.name}"' if decided.thread.name != own_thread else ""
    return f"Ledger{thread}: {label}: {shorten(one_line(text), min(room, _DECISION_BYTES))}"


def _blocks(matches: Sequence[Match], own_thread: str | None) -> Iterator[str]:
    """A match in another thread than the caller's names it, and a long name is given in full only once."""
    named = set()
    for match in matches:
        hit, found, name = match.hit, match.hit.found, match.thread.name
        heading = item_heading(found) if isinstance(found, Item) else note_heading(found)
        if name != own_thread:
            heading += f', thread "…{name[-6:]}"' if name in named and len(name) >= _LONG_NAME else f', thread "{name}"'
            named.add(name)
        copies = f", {hit.copies} copies" if hit.copies > 1 else ""
        # Indented, so that stored text cannot pass for a hit, or for a line about one.
        snippet = "\n  ".join(hit.snippet.splitlines())
        beside = match.counterpart and f"\n({match.counterpart})"
        yield f"{heading}, offset {hit.offset}{copies}{notice_line(match.notice)}\n  {snippet}{beside}"


async def _advice(call: Call, reply: Reply, search: Search, scope: Scope) -> str:
    if search.cursor:
        return ""
    if elsewhere := await _project_advice(call, reply, search, scope):
        return elsewhere
    if search.exact:
        return " Drop `exact`, which needs the very characters and case."
    filtered = any((search.role, search.tool, search.window, search.since, search.until))
    is_widest = call.access.request.is_confined or (scope == "project" and call.access.reach.is_narrow)
    can_widen = scope != "all" and not is_widest
    return f" Try other words{', or fewer filters' * filtered}{', or a wider `scope`' * can_widen}."


async def _project_advice(call: Call, reply: Reply, search: Search, scope: Scope) -> str:
    if scope != "thread" or search.cursor:
        return ""
    wider = await call.access.search(await within_scope(call, replace(search, limit=1), "project"))
    if not wider.hits or wider.loosened:
        return ""
    again = reply.show("search_history", query=search.text, exact=search.exact, scope="project")
    return f" Other threads of this project have matches: {again}"
