"""Writing, finding and listing notes and their versions."""

from collections.abc import Sequence

from msgspec import Struct

from ...compaction.text import byte_length, show_call
from ...storage.errors import RethreadError
from ...storage.notes import MAX_NOTE_BYTES, note_too_large
from ...storage.records import Note, Thread
from ...storage.threads import title_from
from ..calls.access import Access
from ..calls.call import Call
from .note_diff import Line, differences
from .notices import Notices
from .threads import ThreadView, threads_by_id


class NoteView(Struct, frozen=True):
    thread: ThreadView
    path: str
    version: int
    size: int
    at: float
    window: int


class Change(Struct, frozen=True):
    version: int
    at: float
    size: int
    window: int
    lines: list[Line]


class NoteText(Struct, frozen=True):
    note: Note
    text: str
    notice: str  # says that it speaks of work that was called off


class Edit(Struct, frozen=True):
    note: Note
    redactions: int
    kept_appended: bool  # text that an agent added meanwhile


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


async def text_to_edit(call: Call, path: str) -> str:
    """Empty for a new note."""
    note = await call.store.notes.find(call.lineage, call.store.packer.clean(path)[0])
    return await call.store.notes.text(note) if note else ""


async def save_edit(call: Call, path: str, original: str, edited: str) -> Edit:
    path = call.store.packer.clean(path)[0]
    edited, redactions = clean_note(call, path, edited)
    async with call.writing() as thread:
        current = await text_to_edit(call, path)
        if not current.startswith(original):
            raise RethreadError(f"{path} was rewritten while you edited it, so nothing was saved. Edit it again.")
        appended = current.removeprefix(original)
        return Edit(await save_note(call, thread, path, edited + appended), redactions, bool(appended))


async def open_note(call: Call, path: str, version: int | None = None) -> NoteText:
    note = await find_note(call, path, version)
    text = await call.store.notes.text(note)
    return NoteText(note, text, await Notices(call).about(note, text))


async def find_note(call: Call, path: str, version: int | None = None) -> Note:
    note = await call.store.notes.find(call.lineage, path)
    if note is None:
        here = [note.path for note in (await call.store.notes.current(call.lineage))[:3]]
        listing = f" The latest here: {', '.join(here)}; read_note() lists all." if here else " It has no notes."
        raise RethreadError(f"This thread has no note {path!r}.{listing}{await match_elsewhere(call, path)}")
    if version is None or version == note.version:
        return note
    if version > note.version:
        raise RethreadError(f"{path} has versions 1 to {note.version}. Ask for one of those.")
    return (await call.store.notes.versions(note))[version - 1]


async def match_elsewhere(call: Call, prefix: str) -> str:
    found = await call.store.notes.latest_in_project(call.access.owner, call.project, prefix)
    if not found:
        return ""
    return f" Another thread of this project has a match: {show_call('read_note', path=found[0], thread=found[1])}"


async def versions_of(call: Call, path: str) -> list[Note]:
    """Oldest first."""
    return await call.store.notes.versions(await find_note(call, path))


async def change_in(call: Call, note: Note) -> Change:
    """Against the version before; the first is all new."""
    notes = call.store.notes
    before = await notes.text(await find_note(call, note.path, note.version - 1)) if note.version > 1 else ""
    return Change(note.version, note.at, note.size, note.window, differences(before, await notes.text(note)))


async def notes_in(call: Call, project: str | None = None) -> list[Note]:
    """Newest first: those that the call's thread can read if it names one, else a project's or everyone's."""
    if call.name:
        return await call.store.notes.current(call.lineage)
    return await call.store.notes.of_threads(await call.store.threads.ids(call.access.owner, project=project))


async def notes_of(access: Access, threads: Sequence[Thread]) -> list[Note]:
    """Their own, newest first."""
    return await access.store.notes.of_threads(thread.id for thread in threads)


async def view_notes(access: Access, notes: Sequence[Note]) -> list[NoteView]:
    threads = await threads_by_id(access, [note.thread_id for note in notes])
    return [NoteView(threads[n.thread_id], n.path, n.version, n.size, n.at, n.window) for n in notes]
