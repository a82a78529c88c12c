"""Writing, finding and listing notes and their versions."""

import math
from collections.abc import Sequence
from typing import Generic, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from ...compaction.text import age, byte_length, show_call
from ...storage.errors import RethreadError, StaleError
from ...storage.notes import MAX_NOTE_BYTES, note_too_large
from ...storage.records import Note, NoteAction, Thread
from ...storage.threads import title_from
from ..calls.access import Access
from ..calls.call import Call
from ..names import check_path
from ..projects.project import project_in_reach
from .note_diff import Line, differences
from .notices import Notices
from .replacements import notices_of_replacement, replacements
from .threads import ThreadView, threads_by_id

Saved = TypeVar("Saved")


class NoteView(Struct, frozen=True):
    thread: ThreadView
    path: str
    version: int
    size: int
    at: float
    window: int
    replaced_in: str = ""  # the later thread that has the current note


class Change(Struct, frozen=True):
    version: int
    at: float
    size: int
    window: int
    lines: list[Line]
    earlier_thread: str = ""  # that wrote it, and numbers its own versions, if this thread only inherited it


class NoteText(Struct, frozen=True):
    note: Note
    text: str
    notice: str  # says that it speaks of work that was called off


class Edit(Struct, Generic[Saved], frozen=True):
    note: Saved
    redactions: int
    kept_appended: bool  # text that an agent added meanwhile


def clean_note(call: Call, path: str, text: str) -> tuple[str, int]:
    if len(text) > MAX_NOTE_BYTES:
        raise note_too_large(path, byte_length(text))
    return call.store.packer.clean(text)


async def save_note(call: Call, thread: Thread, path: str, text: str, *, append: bool = False) -> Note:
    """Write cleaned text, inside `call.writing()`."""
    note = await call.store.notes.write(call.lineage, path, text, append=append, by_user=call.access.is_in_person)
    if not note.by_user:
        thread.updated_at = max(thread.updated_at, note.at)
    if thread.title is None and (thread.mode != "followed" or not thread.last_item):
        thread.title = title_from(text) or path
        await call.store.threads.save(thread)
    return note


def check_version(path: str, version: int, seen: int | None) -> None:
    if seen not in (None, version):
        raise StaleError(f"Nothing changed, because {path} is at version {version} by now, and not {seen}.")


def path_taken(path: str) -> RethreadError:
    return RethreadError(f"There is a note {path} already, so nothing changed. Choose another path, or delete it.")


async def delete_note(call: Call, path: str, *, seen: int | None = None) -> Note:
    """Its versions stay until they are forgotten."""
    async with call.writing():
        check_version(path, (await find_note(call, path)).version, seen)
        return await _add_version(call, path, "delete")


async def rename_note(call: Call, path: str, new_path: str, *, seen: int | None = None) -> Note:
    notes, new_path = call.store.notes, call.store.packer.clean(check_path(new_path))[0]
    async with call.writing():
        note = await find_note(call, path)
        check_version(path, note.version, seen)
        if (taken := await notes.find(call.lineage, new_path)) and taken.action != "delete":
            raise path_taken(new_path)
        await _add_version(call, path, "delete")
        return await _add_version(call, new_path, "rename", note)


async def restore_note(call: Call, path: str, *, seen: int | None = None) -> Note:
    notes = call.store.notes
    async with call.writing():
        deletion = await notes.find(call.lineage, path)
        if not deletion or deletion.action != "delete" or not (note := await _before_deletion(call, deletion)):
            raise StaleError(f"This thread has no deleted note {path!r}, so nothing changed.")
        check_version(path, deletion.version, seen)
        return await _add_version(call, path, "restore", note)


async def _add_version(call: Call, path: str, action: NoteAction, copied: Note | None = None) -> Note:
    notes, own = call.store.notes, call.lineage[:1]
    note = replace(await notes.next_version(own[0].thread, path), action=action, by_user=call.access.is_in_person)
    if copied:
        note = replace(note, renamed_from=copied.path if action == "rename" else "").with_ids_here(copied.ids_here)
    return await notes.add(note, await notes.text(copied) if copied else "", await notes.find(own, path), append=False)


async def _before_deletion(call: Call, deletion: Note) -> Note | None:
    """It may be an ancestor's."""
    past = [replace(span, until=min(span.until, math.nextafter(deletion.logical_time, 0))) for span in call.lineage]
    note = await call.store.notes.find(past, deletion.path)
    return note if note and note.action != "delete" else None


async def text_to_edit(call: Call, path: str) -> str:
    """Empty for a new note."""
    note = await call.store.notes.find(call.lineage, call.store.packer.clean(path)[0])
    return await call.store.notes.text(note) if note else ""


async def save_edit(call: Call, path: str, original: str | None, edited: str) -> Edit[Note]:
    path = call.store.packer.clean(path)[0]
    edited, redactions = clean_note(call, path, edited)
    async with call.writing() as thread:
        appended = appended_since(path, original, await text_to_edit(call, path), edited)
        return Edit(await save_note(call, thread, path, edited + appended), redactions, bool(appended))


def appended_since(path: str, original: str | None, current: str, edited: str) -> str:
    """What an agent added while the user edited. With no `original`, the note must be a new one."""
    if current and original is None:
        raise path_taken(path)
    if current == edited:  # or an edit that only adds, sent twice, would pass for an agent's addition
        raise StaleError(f"Nothing changed, because {path} has that text already.")
    if not current.startswith(original or ""):
        raise StaleError(f"{path} was rewritten while you edited it, so nothing was saved. Edit it again.")
    return current.removeprefix(original or "")


async def open_note(call: Call, path: str, version: int | None = None) -> NoteText:
    return await read_version(call, await find_note(call, path, version))


async def read_version(call: Call, note: Note) -> NoteText:
    text = await call.store.notes.text(note)
    return NoteText(note, text, await Notices(call).about(note, text))


async def find_note(call: Call, path: str, version: int | None = None) -> Note:
    """A deleted note is found only by a version."""
    note = await _latest_version(call, path)
    if version is None and note.action == "delete":
        last = f" Version {note.version - 1} has its last text." if note.version > 1 else ""
        raise StaleError(f"{path} was deleted {age(note.at)}.{last}")
    if version is None or version == note.version:
        return note
    if version > note.version:
        raise RethreadError(f"{path} has versions 1 to {note.version}. Ask for one of those.")
    return (await call.store.notes.versions(note))[version - 1]


async def _latest_version(call: Call, path: str) -> Note:
    note = await call.store.notes.find(call.lineage, path)
    if note is None:
        here = [note.path for note in (await call.store.notes.current(call.lineage))[:3]]
        listing = f" The latest here: {', '.join(here)}; read_note() lists all." if here else " It has no notes."
        raise RethreadError(f"This thread has no note {path!r}.{listing}{await match_elsewhere(call, path)}")
    return note


async def match_elsewhere(call: Call, prefix: str) -> str:
    if project := project_in_reach(call):
        log = await call.store.projects.note_log(call.access.owner, project)
        if path := next((path for path in log.paths() if path.startswith(prefix) and log.parts(path)), None):
            return f" The project has a shared note: {show_call('read_note', path=path, scope='project')}"
    found = await call.store.notes.latest_in_project(call.access.owner, call.project, prefix)
    if not found:
        return ""
    return f" Another thread of this project has a match: {show_call('read_note', path=found[0], thread=found[1])}"


async def versions_of(call: Call, path: str) -> list[Note]:
    """Oldest first, from the threads that this one came from too."""
    await _latest_version(call, path)
    latest = [await call.store.notes.find([span], path) for span in reversed(call.lineage)]
    return [version for note in latest if note for version in await call.store.notes.versions(note)]


async def change_in(call: Call, versions: Sequence[Note], place: int) -> Change:
    """Against the version before; the first is all new."""
    notes, note = call.store.notes, versions[place]
    lines = differences(await notes.text(versions[place - 1]) if place else "", await notes.text(note))
    writer = next((span.thread.name for span in call.lineage[1:] if span.thread.id == note.thread_id), "")
    return Change(note.version, note.at, note.size, note.window, lines, writer)


async def notes_in(call: Call, project: str | None = None, *, deleted: bool = False) -> list[Note]:
    """Newest first: those that the call's thread can read if it names one, else a project's or everyone's."""
    if call.name:
        return await call.store.notes.current(call.lineage, deleted=deleted)
    thread_ids = await call.store.threads.ids(call.access.owner, project=project)
    return await call.store.notes.of_threads(thread_ids, deleted=deleted)


async def notes_of(access: Access, threads: Sequence[Thread], limit: int) -> list[tuple[Note, str]]:
    """Their own, newest first, each with a notice if a later thread has replaced it."""
    notes = (await access.store.notes.of_threads(thread.id for thread in threads))[:limit]
    notices = await notices_of_replacement(access.store, notes)
    return [(note, notices[note.id]) for note in notes]


async def view_notes(access: Access, notes: Sequence[Note]) -> list[NoteView]:
    threads = await threads_by_id(access, [note.thread_id for note in notes])
    later = {note_id: one.writer.name for note_id, one in (await replacements(access.store, notes)).items()}
    return [
        NoteView(threads[n.thread_id], n.path, n.version, n.size, n.at, n.window, later.get(n.id, "")) for n in notes
    ]
