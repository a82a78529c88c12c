"""A stretch of a window as a conversation, in which each call stands with its result."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from ...compaction.recap.calls import read_call
from ...compaction.recap.edits import changed_lines
from ...compaction.recap.results import NO_RESULT, Status, read_result
from ...storage.items import Selection
from ...storage.records import Item, Thread
from ...storage.teams.names import author_of
from ..calls.call import Call
from ..history.file_names import in_project
from ..history.items import ItemView, view_item
from ..history.note_diff import Line
from ..history.notices import Notices
from ..history.threads import ThreadView, view_threads
from ..history.timeline import WindowView
from ..history.tool_uses import ToolUse
from .subagents import SECONDS_APART, starting_call

Shown = Literal["all", "messages", "user"]

_ITEMS_BEFORE, _ITEMS_AFTER = 120, 200  # so that even folded calls fill more than a screen each way
_ITEMS_BETWEEN = 30  # that may stand between a call and its result
_SECONDS_TO_START = 3600  # a subagent may wait for the user's permission
_MESSAGE_CHARACTERS = 2_000
_LINE_CHARACTERS = 300
_SHOWN: dict[Shown, dict[str, Any]] = {
    "all": {},
    "messages": {"kinds": ("message", "task")},
    "user": {"role": "user", "kinds": ("message",)},
}


class CallView(Struct, frozen=True):
    brief: str
    status: Status
    result: ItemView | None
    files: list[str]
    added: int  # lines
    removed: int
    subagents: list[ThreadView]


class Row(Struct, frozen=True):
    item: ItemView  # with only the start of its text
    call: CallView | None


class Rows(Struct, frozen=True):
    rows: list[Row]
    around: int
    has_earlier: bool
    has_later: bool


class FileEdit(Struct, frozen=True):
    path: str
    lines: list[Line]


async def rows_around(call: Call, window: WindowView, shown: Shown, around: int) -> Rows:
    """The thread's own rows each side of an id. One outside the window stands for its start or its end."""
    select, own = call.store.items.select, call.lineage[:1]
    whole = Selection.between(*window.ids, **_SHOWN[shown])
    if whole.role and author_of(own[0].thread.name):
        whole = replace(whole, role="teammate")
    centre = min(max(around, whole.after + 1), whole.before)
    earlier = await select(own, replace(whole, before=centre), limit=_ITEMS_BEFORE + _ITEMS_BETWEEN, newest_first=True)
    later = await select(own, replace(whole, after=centre - 1), limit=_ITEMS_AFTER + _ITEMS_BETWEEN)
    results = _results_by_call([*reversed(earlier), *later])
    answers = {result.id for result in results.values()}
    items = [item for item in (*reversed(earlier[:_ITEMS_BEFORE]), *later[:_ITEMS_AFTER]) if item.id not in answers]
    thread, notices, subagents, rows = own[0].thread, Notices(call), await _subagents_by_call(call, items), []
    for item in items:
        is_spoken, told = item.kind in ("message", "task"), None
        if item.kind == "call":
            told = await _view_call(thread, item, results.get(item.id), subagents[item.id], notices)
        characters = _MESSAGE_CHARACTERS if is_spoken else 0 if told else _LINE_CHARACTERS
        rows.append(Row(await view_item(item, thread, notices, characters), told))
    return Rows(rows, around, has_earlier=len(earlier) > _ITEMS_BEFORE, has_later=len(later) > _ITEMS_AFTER)


def edits_in(item: Item, thread: Thread) -> list[FileEdit]:
    """The lines that a call removes and adds, in each file whose changes it spells out."""
    edits = []
    for path in dict.fromkeys(read_call(item.tool or "", item.arguments).changed) if item.kind == "call" else ():
        changed = (line for line in changed_lines(item.arguments, path) if line.startswith(("+", "-")))
        if lines := [Line("+" if line[0] == "+" else "-", line[1:]) for line in changed]:
            edits.append(FileEdit(in_project(path, thread.project), lines))
    return edits


def _results_by_call(items: Sequence[Item]) -> dict[int, Item]:
    """A result answers the latest call with its id. Calls that have no ids are answered in order."""
    waiting: dict[str | None, list[int]] = defaultdict(list)
    results = {}
    for item in items:
        if item.kind == "call":
            waiting[item.call_id].append(item.id)
        elif item.kind == "result" and waiting[item.call_id]:
            results[waiting[item.call_id].pop(-1 if item.call_id else 0)] = item
        elif item.role == "user":
            waiting.pop(None, None)
    return results


async def _subagents_by_call(call: Call, items: Sequence[Item]) -> dict[int, list[ThreadView]]:
    thread, started = call.lineage[0].thread, defaultdict(list)
    for child in await call.store.threads.children(thread) if items else ():
        is_near = items[0].at - SECONDS_APART <= child.created_at <= items[-1].at + _SECONDS_TO_START
        if is_near and (starter := await starting_call(call.store, thread, child, before=items[-1].id + 1)):
            started[starter] += await view_threads(call.access, [child])
    return started


async def _view_call(
    thread: Thread, item: Item, result: Item | None, subagents: list[ThreadView], notices: Notices
) -> CallView:
    asked = read_call(item.tool or "", item.arguments)
    use = ToolUse(thread, item, asked, read_result(result, asked) if result else NO_RESULT)
    is_empty_search = use.outcome.status.endswith("FAILED") and not use.has_failed
    files = [in_project(path, thread.project) for path in dict.fromkeys(asked.changed)]
    signs = [line.sign for edit in edits_in(item, thread) for line in edit.lines] if files else []
    brief = asked.whole or ", ".join(files) or item.head(_LINE_CHARACTERS).replace("\n", " · ")
    return CallView(
        brief=brief.replace(f"{thread.project}/", "") if thread.project[1:] else brief,
        status="no error seen" if is_empty_search else use.outcome.status,
        result=result and await view_item(result, thread, notices, 0),
        files=files,
        added=signs.count("+"),
        removed=signs.count("-"),
        subagents=subagents,
    )
