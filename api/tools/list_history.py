"""`list_history`."""

from typing import Annotated, Literal, TypeVar

import msgspec

from ...compaction.ledger.rules import Rule
from ...compaction.ledger.state import describe
from ...compaction.recap.ranges import preview_of_edit
from ...compaction.text import byte_length, one_line, shorten
from ...storage.errors import RethreadError
from ...storage.items import Selection
from ...storage.records import Item, Role, Thread
from ...storage.search.query import Search
from ...storage.threads import inherited, with_user
from ..calls.call import Call
from ..calls.opening import catch_up_family
from ..chats.chains import choice_lines, recent_choices
from ..dates import check_period, parse_date
from ..history.activity import Found, blocks_of, entries_of, find_activity
from ..history.decisions import ledger_entries
from ..history.items import page_of
from ..history.notices import Notices
from ..history.search import Scope, caught_up
from ..history.threads import recent_threads
from ..history.timeline import windows_of
from ..projects.project import Project, project_of_call
from ..projects.rules import rules_and_offers, rules_of
from ..window.recap import check_window, recaps_during
from ..wording import item_heading, notice_line, plural, thread_line, when
from .arguments import Positive
from .reply import Reply, paged

_ITEMS_LISTED = 50
_THREADS_LISTED = 10
_MOST_LISTED = 500
_PREVIEW_BYTES = 120
_DETAIL_BYTES = 600  # of a diff, or more if there are few
_BYTES_BESIDE_DETAIL = 800
_RULE_LABELS = {"binding": "", "proposed": ", only proposed by an agent", "lifted": ", no longer in force"}
_RELATIONS = {"subagent": "Subagent", "fork": "Fork", "continued": "Continuation", "cleared": "Fresh start"}

_Number = Annotated[int, msgspec.Meta(ge=0, lt=2**62)]
T = TypeVar("T")


async def list_history(
    call: Call,
    reply: Reply,
    scope: Scope | None = None,
    window: Positive | None = None,
    role: Role | Literal["decision"] | None = None,
    tool: str | None = None,
    file: str | None = None,
    failed: bool = False,
    since: str | None = None,
    until: str | None = None,
    recent_first: bool = False,
    limit: Positive | None = None,
    cursor: str | None = None,
) -> str:
    scope = scope or ("project" if file else "thread")
    start, end = parse_date("since", since), parse_date("until", until)
    check_period(start, end)
    if file or failed:
        if role not in (None, "tool"):
            raise RethreadError("`file` and `failed` list tool calls. Drop `role`.")
        if not call.thread and (scope == "thread" or call.named_by_caller):
            return await reply.without_thread()
        covered = Search(text="", owner=call.access.owner, window=window, tool=tool or None, since=start, until=end)
        covered = await caught_up(call, covered, scope)
        heading, found = await find_activity(call, covered, call.project, file or None, failed=failed)
        return await _list_activity(reply, heading, found, recent_first, limit, cursor)
    is_filtered, has_period = window is not None or role is not None or bool(tool), (start, end) != (None, None)
    if role == "decision" and scope == "project":
        lines = _rule_lines(await rules_and_offers(project_of_call(call)))
        heading = "The project's rules, latest change first:" if lines else "This project has no rules."
        return _list_lines(reply, heading, lines, limit, cursor)
    if scope != "thread":
        if is_filtered:
            raise RethreadError(
                "`window`, `role` and `tool` list one thread's items. Drop `scope`, or use search_history."
            )
        period = Selection(since=start, until=end) if has_period else None
        return await _list_threads(reply, scope, period, min(limit or _THREADS_LISTED, _MOST_LISTED), cursor)
    if not (thread := call.thread):
        return await reply.without_thread()
    if role == "decision":
        entries = await ledger_entries(call)
        lines = [f"{label}: {shorten(one_line(text), 600)}" for label, text in map(describe, entries)]
        rules = await rules_of(Project(call.access, with_user(call.lineage)[0].thread.project), "binding")
        lines = [*_rule_lines(rules), *lines]
        heading = "The ledger, latest change first:" if lines else "No decision is recorded."
        return _list_lines(reply, heading, lines, limit, cursor)
    if not is_filtered and not has_period:
        return _list_lines(reply, thread_line(thread), await _outline(call, thread, recent_first), limit, cursor)
    check_window(thread, window)
    selection = Selection(window=window, role=role, tool=tool or None, since=start, until=end)
    return await _list_items(reply, selection, recent_first, min(limit or _ITEMS_LISTED, _MOST_LISTED), cursor)


def _rule_lines(rules: list[Rule]) -> list[str]:
    return [f"project rule {rule.id}{_rule_label(rule)}: {one_line(rule.text)}" for rule in rules]


def _rule_label(rule: Rule) -> str:
    if rule.is_offer:
        return f", the teammate {rule.author}'s, not in force unless the user runs `rethread rules accept {rule.id}`"
    return _RULE_LABELS[rule.status] + (f", worded by the teammate {rule.author}" if rule.author else "")


def _next_page(reply: Reply, *position: float) -> str:
    return reply.next_page(msgspec.json.encode(position).decode().strip("[]"))


def _position(cursor: str, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(f"[{cursor}]", type=shape)
    except (msgspec.DecodeError, UnicodeError):
        raise RethreadError("That `cursor` is not from this listing. Copy the call as given, or drop it.") from None


def _list_lines(reply: Reply, heading: str, lines: list[str], limit: int | None, cursor: str | None) -> str:
    (start,) = _position(cursor, tuple[_Number]) if cursor else (0,)
    page = lines[start : start + (limit or len(lines))]
    return paged(
        heading, page, reply.room, lambda shown: _next_page(reply, start + shown), start + len(page) < len(lines)
    )


async def _list_activity(
    reply: Reply, heading: str, found: list[Found], recent_first: bool, limit: int | None, cursor: str | None
) -> str:
    found = found[::-1] if recent_first else found
    if cursor:
        last = _position(cursor, tuple[float, _Number])
        found = [one for one in found if (one.place < last if recent_first else one.place > last)]
    page = found[: min(limit or _ITEMS_LISTED, _MOST_LISTED)]
    detail_bytes = max(reply.room // max(len(page), 1) - _BYTES_BESIDE_DETAIL, min(_DETAIL_BYTES, reply.room // 4))
    blocks = list(blocks_of(await entries_of(reply.call, page), reply.call.name, detail_bytes))
    return paged(heading, blocks, reply.room, lambda n: _next_page(reply, *page[n - 1].place), len(found) > len(page))


async def _list_threads(reply: Reply, scope: Scope, period: Selection | None, limit: int, cursor: str | None) -> str:
    call, before = reply.call, _position(cursor, tuple[float, _Number]) if cursor else None
    project = call.project if scope == "project" else None
    if period:  # in which an earlier chat of a chain may be the one that was active
        found, more = await recent_threads(call.access, limit, project, before=before, period=period)
    else:
        found, more = await recent_choices(call.access, limit, project, before)
    if not found:
        absence = "Nothing was said in that time" if period else "There are no threads"
        return absence + (' in this project. Try scope="all".' if scope == "project" else ".")
    lines = await choice_lines(call.access, found, call.name)
    heading = 'Recent threads. To carry one on here, call thread_hint(continue_from="NAME").'
    if period:
        recaps = await recaps_during(call, found, period, reply.room - byte_length("\n".join([heading, *lines])))
        lines = [f"\n{line}\n{recap.text}".rstrip() for line, recap in zip(lines, recaps, strict=True)]
    return paged(
        heading, lines, reply.room, lambda n: _next_page(reply, found[n - 1].updated_at, found[n - 1].id), more
    )


async def _outline(call: Call, thread: Thread, recent_first: bool) -> list[str]:
    await catch_up_family(call)
    store, windows = call.store, await windows_of(call)
    lines = []
    for window in reversed(windows) if recent_first else windows:
        line = f"Window {window.number}{' (current)' * (window.number == thread.window)}: "
        if window.items:
            ids = f"#{window.first_item} to #{window.last_item}"
            line += f"{plural(window.items, 'item')}, {ids}, from {when(window.started_at)}"
        else:
            line += "no items"
        if window.strategy:
            others = {"client": "the client compacted", "remote": "the provider compacted"}
            line += f", after {others.get(window.strategy, 'a ' + window.strategy)}"
        lines.append(line)
    if thread.relation and len(call.lineage) > 1:
        lines.append(f"{_RELATIONS[thread.relation]} from {thread_line(call.lineage[1].thread)}")
    lines += [
        f"{_RELATIONS[child.relation or 'fork']}: {thread_line(child)}"
        for child in await store.threads.children(thread)
    ]
    if call.progress and call.progress.unreadable:
        lines.append(f"{plural(call.progress.unreadable, 'transcript record')} could not be read.")
    return lines


async def _list_items(reply: Reply, selection: Selection, recent_first: bool, limit: int, cursor: str | None) -> str:
    call = reply.call
    past = inherited(call.lineage, selection.window)
    last = _position(cursor, tuple[_Number, _Number]) if cursor else None
    items, more = await page_of(call, past, selection, limit, newest_first=recent_first, cursor=last)
    notices = Notices(call)
    lines = [f"{item_heading(item)}: {_preview(item)}{notice_line(await notices.about(item))}" for item in items]
    heading = "" if lines else "No items match. list_history() shows the thread's windows."
    return paged(heading, lines, reply.room, lambda n: _next_page(reply, items[n - 1].thread_id, items[n - 1].id), more)


def _preview(item: Item) -> str:
    text = preview_of_edit(item) or item.head(2 * _PREVIEW_BYTES)
    return shorten(one_line(text[: 2 * _PREVIEW_BYTES]), _PREVIEW_BYTES)
