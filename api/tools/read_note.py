"""`read_note`."""

import re

from msgspec import Struct

from ...compaction.text import age, byte_length, head_bytes, shorten
from ...storage.errors import RethreadError
from ...storage.records import Scope
from ..calls.call import Call
from ..history.notes import match_elsewhere, notes_in, open_note
from ..history.replacements import notices_of_replacement
from ..names import check_path
from ..projects.notes import cancelled_in, open_project_note, project_notes
from ..projects.project import project_of_call
from ..wording import notice_line, plural
from .arguments import Offset, Positive
from .reply import Reply, paged

_NOTICE_BYTES = 360
_LINE = re.compile(r"[^\n]*\n|[^\n]+")


class _Opened(Struct, frozen=True):
    version: int
    origin: str
    text: str
    notice: str


async def read_note(
    call: Call,
    reply: Reply,
    path: str = "",
    start_line: int | None = None,
    stop_line: int | None = None,
    version: Positive | None = None,
    offset: Offset = 0,
    scope: Scope = "thread",
) -> str:
    is_listing = path.strip() in ("", ".") or path.rstrip().endswith(("/", "\\"))
    folder = path.strip().strip("/\\")
    path = (f"{check_path(folder)}/" if folder not in ("", ".") else "") if is_listing else check_path(path)
    if not call.thread and (call.named_by_caller or (not call.name and scope == "thread")):
        return await reply.without_thread()
    if is_listing:
        return await (_list_project_notes if scope == "project" else _list_notes)(reply, path, start_line, stop_line)
    opened = await (_open_project_note if scope == "project" else _open_note)(call, path, version)
    lines = _LINE.findall(opened.text)
    first, last = _line_range(len(lines), start_line, stop_line)
    wanted = "".join(lines[first - 1 : last])
    if offset > len(wanted):
        raise RethreadError(
            f"`offset` is {offset:,}, but there are only {len(wanted):,} characters. Use a smaller one."
        )

    def with_body(body: str) -> str:
        read = wanted[: offset + len(body)]
        line = first + read.count("\n")
        extent = f"lines {first}-{min(last, line - read.endswith(chr(10)))} of {len(lines)}" if lines else "empty"
        heading = f"{path} (version {opened.version}, {opened.origin}, {extent}){notice_line(opened.notice)}"
        if len(read) == len(wanted):
            return f"{heading}\n{body}"
        rest = reply.show(
            "read_note",
            path=path,
            start_line=line,
            stop_line=last if last < len(lines) else None,
            offset=len(read) - read.rfind("\n") - 1 or None,
            version=opened.version,
            scope=reply.arguments.get("scope"),
        )
        return f"{heading}\n{body}\n[{len(wanted) - len(read):,} more characters. Continue: {rest}]"

    return with_body(_page(wanted[offset : offset + reply.room], reply.room - byte_length(with_body("")) - 40))


async def _open_note(call: Call, path: str, version: int | None) -> _Opened:
    opened = await open_note(call, path, version)
    holder = next(span.thread for span in call.lineage if span.thread.id == opened.note.thread_id)
    origin = "" if holder is call.thread else f', from thread "{holder.name}"'
    return _Opened(opened.note.version, age(opened.note.at) + origin, opened.text, opened.notice)


async def _open_project_note(call: Call, path: str, version: int | None) -> _Opened:
    note, text = await open_project_note(project := project_of_call(call), path, version)
    notices = (shorten(notice, _NOTICE_BYTES) for notice in (await cancelled_in(project, text), note.notice) if notice)
    return _Opened(note.version, note.origin, text, "; ".join(notices))


def _page(text: str, room: int) -> str:
    """What fits, ending with a whole line if it holds one. Never nothing, so that paging always advances."""
    page = head_bytes(text, room) or text[:1]
    return page if page == text else page[: page.rfind("\n") + 1] or page


def _line_range(count: int, start: int | None, stop: int | None) -> tuple[int, int]:
    if 0 in (start, stop):
        raise RethreadError("Lines count from 1, or from -1 at the end. There is no line 0.")
    first = 1 if start is None else start if start > 0 else max(1, count + 1 + start)
    last = count if stop is None else min(stop, count) if stop > 0 else count + 1 + stop
    if first > max(count, 1):
        raise RethreadError(f"`start_line` is {start}, but there are only {plural(count, 'line')}. Use a smaller one.")
    if count and last < 1:
        raise RethreadError(f"`stop_line` is {stop}, but there are only {plural(count, 'line')}. Use one nearer to -1.")
    if count and first > last:
        raise RethreadError(f"`stop_line` ({stop}) comes before `start_line` ({start or 1}). Swap or correct them.")
    return first, last


async def _list_project_notes(reply: Reply, prefix: str, start: int | None, stop: int | None) -> str:
    notes = [note for note in await project_notes(project_of_call(reply.call)) if note.path.startswith(prefix)]
    if not notes:
        return f"This project has no notes{prefix and ' under ' + prefix}."
    first, last = _line_range(len(notes), start, stop)
    lines = [f"{note.path} ({plural(note.size, 'byte')}, {note.origin})" for note in notes[first - 1 : last]]
    return _listing(reply, plural(len(notes), "project note"), lines, first)


async def _list_notes(reply: Reply, prefix: str, start: int | None, stop: int | None) -> str:
    call = reply.call
    notes = [note for note in await notes_in(call) if note.path.startswith(prefix)]
    if not notes:
        return f"This thread has no notes{prefix and ' under ' + prefix}.{await match_elsewhere(call, prefix)}"
    first, last = _line_range(len(notes), start, stop)
    replaced = await notices_of_replacement(call.store, notes[first - 1 : last], call.lineage)
    lines = [
        f"{note.path} ({plural(note.size, 'byte')}, {age(note.at)}"
        f"{'' if note.thread_id == call.lineage[0].thread.id else ', inherited'}){notice_line(replaced[note.id])}"
        for note in notes[first - 1 : last]
    ]
    return _listing(reply, plural(len(notes), "note"), lines, first)


def _listing(reply: Reply, count: str, lines: list[str], first: int) -> str:
    def resume(shown: int) -> str:
        return reply.show("read_note", **reply.arguments | {"start_line": first + shown})

    return paged(f"{count}, newest first:", lines, reply.room, resume)
