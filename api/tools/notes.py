"""`write_note` and `read_note`."""

import re

from ...compaction.text import age, byte_length, head_bytes, show_call
from ...storage.errors import RethreadError
from ...storage.notes import MAX_NOTE_BYTES, note_too_large
from ...storage.records import Note, Thread
from ...storage.threads import title_from
from ..call import Call
from ..data.split_secrets import redact_seam
from ..replies import paged, plural, without_thread
from ..views.caveats import Caveats
from .arguments import Offset, Positive

MOST_PATH_BYTES = 200

_LINE = re.compile(r"[^\n]*\n|[^\n]+")


def check_path(path: str) -> str:
    """Paths are virtual, so `/plan.md`, `./plan.md` and `plan.md` are one note."""
    cleaned = path.strip().replace("\\", "/").removeprefix("./").removeprefix("/")
    if not cleaned.isprintable() or byte_length(cleaned) > MOST_PATH_BYTES:
        raise RethreadError(f"A note's path must be printable and at most {MOST_PATH_BYTES} bytes. Choose another.")
    if any(part in ("", ".", "..") for part in cleaned.split("/")):
        raise RethreadError(
            f'{path[:80]!r} is not a note path: no part of it may be empty, "." or "..". '
            'Use one such as "checkpoint.md" or "research/api.md".'
        )
    return cleaned


async def write_note(call: Call, path: str, text: str, append: bool = False) -> str:
    path, redactions_in_path = call.store.packer.clean(check_path(path))
    text, redactions = clean_note(call, path, text)
    async with call.writing() as thread:
        text, completed, removal = await redact_seam(call, path, text) if append else (text, 0, None)
        if removal:
            await call.store.forgetting.remove(removal)
            thread = await call.store.threads.get(thread.id) or thread
        note = await save_note(call, thread, path, text, append=append)
    if removal:
        from ..data.leftovers import finish_wipe_if_possible  # which loads too much for a hook

        await finish_wipe_if_possible(call.store, call.service.index)
    return saved(note, redactions + completed + redactions_in_path)


def clean_note(call: Call, path: str, text: str) -> tuple[str, int]:
    if len(text) > MAX_NOTE_BYTES:
        raise note_too_large(path, byte_length(text))
    return call.store.packer.clean(text)


async def save_note(call: Call, thread: Thread, path: str, text: str, *, append: bool = False) -> Note:
    """Write cleaned text, inside `call.writing()`."""
    note = await call.store.notes.write(call.lineage, path, text, append=append)
    thread.updated_at = max(thread.updated_at, note.at)
    if thread.title is None and (thread.mode != "followed" or not thread.last_item):
        thread.title = title_from(text) or path
        await call.store.threads.save(thread)
    return note


def saved(note: Note, redactions: int) -> str:
    return f"Saved {note.path} (version {note.version}, {plural(note.size, 'byte')}). {redacted(redactions)}".rstrip()


def redacted(redactions: int) -> str:
    return f"{plural(redactions, 'secret')} redacted." if redactions else ""


async def read_note(
    call: Call,
    path: str = "",
    start_line: int | None = None,
    stop_line: int | None = None,
    version: Positive | None = None,
    offset: Offset = 0,
) -> str:
    is_listing = path.strip() in ("", ".") or path.rstrip().endswith(("/", "\\"))
    folder = path.strip().strip("/\\")
    path = (f"{check_path(folder)}/" if folder not in ("", ".") else "") if is_listing else check_path(path)
    if not call.thread and (call.named_by_caller or not call.name):
        return await without_thread(call)
    if is_listing:
        return await _list_notes(call, path, start_line, stop_line)
    note = await find_note(call, path, version)
    text = await call.store.notes.text(note)
    lines = _LINE.findall(text)
    first, last = _line_range(len(lines), start_line, stop_line)
    wanted = "".join(lines[first - 1 : last])
    if offset > len(wanted):
        raise RethreadError(
            f"`offset` is {offset:,}, but there are only {len(wanted):,} characters. Use a smaller one."
        )
    holder = next(span.thread for span in call.lineage if span.thread.id == note.thread_id)
    origin = "" if holder is call.thread else f', from thread "{holder.name}"'
    caveat = await Caveats(call).about(note, text)

    def reply(body: str) -> str:
        read = wanted[: offset + len(body)]
        line = first + read.count("\n")
        extent = f"lines {first}-{min(last, line - read.endswith(chr(10)))} of {len(lines)}" if lines else "empty"
        heading = f"{path} (version {note.version}, {age(note.at)}{origin}, {extent}){caveat}"
        if len(read) == len(wanted):
            return f"{heading}\n{body}"
        rest = call.show(
            "read_note",
            path=path,
            start_line=line,
            stop_line=last if last < len(lines) else None,
            offset=len(read) - read.rfind("\n") - 1 or None,
            version=note.version,
        )
        return f"{heading}\n{body}\n[{len(wanted) - len(read):,} more characters. Continue: {rest}]"

    return reply(_page(wanted[offset : offset + call.room], call.room - byte_length(reply("")) - 40))


def _page(text: str, room: int) -> str:
    """What fits, ending with a whole line if it holds one. Never nothing, so that paging always advances."""
    page = head_bytes(text, room) or text[:1]
    return page if page == text else page[: page.rfind("\n") + 1] or page


async def find_note(call: Call, path: str, version: int | None = None) -> Note:
    note = await call.store.notes.find(call.lineage, path)
    if note is None:
        here = [note.path for note in (await call.store.notes.current(call.lineage))[:3]]
        listing = f" The latest here: {', '.join(here)}; read_note() lists all." if here else " It has no notes."
        raise RethreadError(f"This thread has no note {path!r}.{listing}{await _elsewhere(call, path)}")
    if version is None or version == note.version:
        return note
    if version > note.version:
        raise RethreadError(f"{path} has versions 1 to {note.version}. Ask for one of those.")
    return (await call.store.notes.versions(note))[version - 1]


async def _elsewhere(call: Call, prefix: str) -> str:
    found = await call.store.notes.latest_in_project(call.owner, call.project, prefix)
    if not found:
        return ""
    return f" Another thread of this project has a match: {show_call('read_note', path=found[0], thread=found[1])}"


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


async def _list_notes(call: Call, prefix: str, start: int | None, stop: int | None) -> str:
    notes = [note for note in await call.store.notes.current(call.lineage) if note.path.startswith(prefix)]
    if not notes:
        return f"This thread has no notes{prefix and ' under ' + prefix}.{await _elsewhere(call, prefix)}"
    first, last = _line_range(len(notes), start, stop)
    lines = [
        f"{note.path} ({plural(note.size, 'byte')}, {age(note.at)}"
        f"{'' if note.thread_id == call.lineage[0].thread.id else ', inherited'})"
        for note in notes[first - 1 : last]
    ]
    return paged(
        f"{plural(len(notes), 'note')}, newest first:",
        lines,
        call.room,
        lambda shown: call.show("read_note", path=prefix or None, start_line=first + shown, stop_line=stop),
    )
