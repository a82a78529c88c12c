"""What was done to a file, and what failed: for the tool and the command alike."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import dropwhile

from msgspec import Struct
from msgspec.structs import replace

from ...compaction.recap.edits import changed_lines
from ...compaction.recap.results import files_changed
from ...compaction.recap.selection import Excerpt
from ...compaction.text import ELLIPSIS, both_ends, byte_length, head_bytes, one_line, shorten, tail_bytes
from ...storage.calls.shell import is_absolute
from ...storage.errors import RethreadError
from ...storage.items import Selection
from ...storage.records import Item, Kind, Role, Span
from ...storage.search.query import Search
from ...storage.threads import inherited, with_user
from ..calls.call import Call
from ..wording import notice_line, plural, when, who
from .file_names import ends_with, in_checkout, in_project, is_same_file
from .notices import Notices
from .tool_uses import ToolUse, tool_uses

_REQUEST_CHARACTERS = 150  # of each end
_BARE_REPLY_BYTES = 30  # "yes, do that" tells nothing without what it answers
_ATTEMPTS_NAMED = 10
_LONGEST_PATH = 4096


class Found(Struct, frozen=True):
    use: ToolUse
    path: str = ""  # of the file that was asked for, as the call names it

    @property
    def place(self) -> tuple[float, int]:
        return self.use.item.at, self.use.item.id


class Entry(Struct, frozen=True):
    """A change to a file, or a failure."""

    id: int
    thread: str
    at: float
    label: str
    path: str
    lines: list[str]  # the diff or the command that made the change; or the call that failed and what it printed
    request: list[Excerpt]
    caveat: str


class ChangedFile(Struct, frozen=True):
    path: str
    changes: int
    at: float  # of the latest


async def changed_files(call: Call, covered: Search) -> list[ChangedFile]:
    """Latest first."""
    times: dict[str, list[float]] = defaultdict(list)
    async for use in tool_uses(call.store, covered):
        for path in {in_project(path, use.thread.project) for path in files_changed(use.call, use.outcome)}:
            times[path].append(use.item.at)
    return sorted((ChangedFile(path, len(at), max(at)) for path, at in times.items()), key=lambda file: -file.at)


async def find_activity(
    call: Call, covered: Search, project: str, file: str | None, *, failed: bool
) -> tuple[str, list[Found]]:
    """A heading, and the changes to a file or else the failures, oldest first. With both, its failed changes."""
    remark = ""
    if file is None:
        found = [Found(use) async for use in tool_uses(call.store, covered) if use.has_failed]
    elif failed:
        found = [one for one in await _attempts(call, covered, project, file) if one.use.has_failed]
    else:
        found, unmade = [], []
        for one in await _attempts(call, covered, project, file):
            (found if one.path in files_changed(one.use.call, one.use.outcome) else unmade).append(one)
        if ids := [f"#{one.use.item.id}" for one in unmade]:
            remark = f" Left out: {plural(len(ids), 'attempt')} that failed, met a refusal or gave no result"
            remark += f" ({', '.join(ids[-_ATTEMPTS_NAMED:])})."
        elif not found and in_project(file, "").count("/"):
            remark = " Try the file's name alone."
    counted = plural(len(found), "failed call" if failed else "change")
    heading = f"{counted}{f' to {shorten(one_line(file), 200, tail_share=1)}' if file else ''}.{remark}"
    return heading, sorted(found, key=lambda one: one.place)


async def _attempts(call: Call, covered: Search, project: str, file: str) -> list[Found]:
    """On that very file. If there is none, on any whose path ends so."""
    if len(file) > _LONGEST_PATH:
        raise RethreadError("That is too long for a file's path. Give one path, or the end of it.")
    own = await call.store.threads.get_many(await call.store.threads.ids(covered.owner, project=project))
    roots = {project, *(thread.project for thread in own.values())}
    located = file if call.access.request.remote else in_checkout(file, project)
    in_own = min((in_project(located, root) for root in roots), key=len)
    same, alike = [], []
    async for use in tool_uses(call.store, covered, mentioning=in_own.rpartition("/")[2]):
        root = use.thread.project
        asked = in_own if use.thread.id in own else in_project(file, root)
        paths = {in_project(path, root): Found(use, path) for path in use.call.changed}
        same += [one for path, one in paths.items() if is_same_file(asked, path, root)][:1]
        alike += [one for path, one in paths.items() if ends_with(path, asked, root)][:1]
    return same if same or is_absolute(file) else alike


async def entries_of(call: Call, found: Sequence[Found]) -> list[Entry]:
    notices, entries = Notices(call), []
    for one in found:
        use = one.use
        if not (item := await call.store.items.get(use.item.id)):  # it was forgotten a moment ago
            continue
        caveat = await notices.about(item)
        if one.path in files_changed(use.call, use.outcome):
            doubt = f" ({use.outcome.status}, so it may not have been made)" * (not use.outcome.is_done)
            label, request = shorten(item.tool or "call", 80) + doubt, await _request(call, use, notices)
            lines = changed_lines(item.arguments, one.path) or _from_mention(item.text, one.path)
        else:
            item = replace(use.result or item, failed=True)
            label, request, lines = who(item), [], _failure(use)
        path = one.path and in_project(one.path, use.thread.project)
        entries.append(Entry(item.id, use.thread.name, item.at, label, path, lines, request, caveat))
    return entries


def blocks_of(entries: Sequence[Entry], own_thread: str | None, detail_bytes: int) -> Iterator[str]:
    """The thread and the request are given where they change."""
    thread, request = own_thread, []
    for entry in entries:
        opening = [f'In thread "{entry.thread}":'] * (entry.thread != thread)
        opening += map(str, entry.request if entry.request != request else ())
        thread, request = entry.thread, entry.request
        heading = ", ".join(filter(None, (f"#{entry.id} {entry.label}", when(entry.at), one_line(entry.path))))
        detail = _ends(entry.lines, detail_bytes)
        # Indented, so that stored text cannot pass for an entry.
        yield "\n  ".join(["\n".join([*opening, heading + notice_line(entry.caveat)]), *detail.splitlines()])


def _ends(lines: Sequence[str], limit: int) -> str:
    """Both, since a diff's removed lines come before its added ones. They are whole lines, unless one is too long."""
    if byte_length(text := "\n".join(lines)) <= limit:
        return text
    head, tail = head_bytes(text, limit // 2), tail_bytes(text, limit // 2)
    gap = f"{ELLIPSIS} ({plural(len(lines), 'line')} in all)"
    return "\n".join([head.rpartition("\n")[0] or head, gap, tail.partition("\n")[2] or tail])


def _from_mention(script: str, path: str) -> list[str]:
    return list(dropwhile(lambda line: path.rpartition("/")[2] not in line, script.splitlines()))


def _failure(use: ToolUse) -> list[str]:
    facts = use.outcome.details(quotes_output=True)
    command = use.call.whole or use.call.text
    lines = command and f"#{use.item.id}: {command}{facts}", use.outcome.quote
    return [*filter(None, lines), *[f"The same passed in #{use.passed_in}."] * bool(use.passed_in)]


async def _request(call: Call, use: ToolUse, notices: Notices) -> list[Excerpt]:
    """The user's last message before a call, and a subagent's task."""
    lineage = await call.store.threads.lineage(use.thread)
    is_subagent = use.thread.relation == "subagent"
    # Ids follow the order of events only within a conversation.
    before = Selection(until=use.item.at) if is_subagent else Selection(before=use.item.id)

    async def last(selection: Selection, role: Role, kind: Kind, past: Sequence[Span]) -> list[Item]:
        selection = replace(selection, role=role, kinds=(kind,), rewound=False, min_size=1)
        return await call.store.items.select(past, selection, limit=1, newest_first=True)

    said = await last(before, "user", "message", with_user(lineage))
    if said and said[0].size < _BARE_REPLY_BYTES:
        said[:0] = await last(Selection(before=said[0].id), "assistant", "message", with_user(lineage))
    if is_subagent or not said:
        said += await last(Selection(before=use.item.id), "system", "task", inherited(lineage))
    excerpts = []
    for item in said:
        caveat = "" if item.role == "assistant" else notice_line(await notices.about(item))
        excerpts.append(Excerpt(item.id, who(item), both_ends(item.text, _REQUEST_CHARACTERS) + caveat))
    return excerpts
