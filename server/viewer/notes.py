"""Reading and correcting notes: those that a `project` shares if one is given, else the thread's."""

from functools import partial

from msgspec import Struct

from ...api import RethreadError
from ...api.calls.call import Call
from ...api.history import notes as own
from ...api.history.note_diff import Line
from ...api.names import check_path
from ...api.projects import notes as shared
from ...api.projects.project import Project
from ...api.wording import redacted
from .corrections import Corrected, undo
from .reading import Endpoint, Positive

_PROJECT_VERSIONS_LISTED = 100


class Listed(Struct, frozen=True):
    path: str
    size: int
    at: float
    origin: str
    is_deleted: bool
    replaced_in: str = ""  # the later thread that has the current note


class Version(Struct, frozen=True):
    number: int  # counted through the threads that this one continues
    at: float
    size: int
    origin: str = ""


class Opened(Struct, frozen=True):
    path: str
    version: int
    text: str
    lines: list[Line]
    caveat: str
    versions: list[Version]  # oldest first
    latest_text: str
    is_deleted: bool
    seen: int
    author: str = ""  # the teammate who shared it with the project


async def notes(call: Call, project: str | None = None) -> list[Listed]:
    listed = []
    for deleted in (False, True):
        if project:
            found = await shared.project_notes(Project(call.access, project), deleted=deleted)
            listed += [Listed(one.path, one.size, one.at, one.origin.rpartition(",")[0], deleted) for one in found]
        else:
            found = await own.notes_in(_in_thread(call), deleted=deleted)
            for one, view in zip(found, await own.view_notes(call.access, found), strict=True):
                is_own = one.thread_id == call.lineage[0].thread.id
                origin = _origin(call, one.thread_id)
                listed.append(Listed(one.path, one.size, one.at, origin, deleted, view.replaced_in if is_own else ""))
    return listed


async def note(call: Call, path: str, project: str | None = None, version: Positive | None = None) -> Opened:
    if project:
        return await _shared_note(Project(call.access, project), path, version)
    stored = await own.versions_of(_in_thread(call), path)
    number, latest = min(version or len(stored), len(stored)), stored[-1]
    versions = [Version(n, one.at, one.size, _origin(call, one.thread_id)) for n, one in enumerate(stored, start=1)]
    opened, change = await own.read_version(call, stored[number - 1]), await own.change_in(call, stored, number - 1)
    now = (await own.text_to_edit(call, path), latest.action == "delete", latest.version)
    return Opened(path, number, opened.text, change.lines, opened.notice, versions, *now)


async def _shared_note(project: Project, path: str, version: int | None) -> Opened:
    changes = await shared.project_note_changes(project, path, _PROJECT_VERSIONS_LISTED)
    change = next((one for one in changes if one.version == version), changes[0])
    latest, latest_text = await shared.open_project_note(project, path, changes[0].version)
    _, text = await shared.open_project_note(project, path, change.version)
    versions = [Version(one.version, one.at, one.size) for one in reversed(changes)]
    return Opened(
        path,
        change.version,
        text,
        change.lines,
        "",
        versions,
        latest_text,
        latest.is_deleted,
        latest.version,
        latest.author,
    )


async def edit_note(
    call: Call, path: str, text: str, original: str | None = None, project: str | None = None
) -> Corrected:
    """With no `original`, the note is a new one. What an agent appended meanwhile is kept."""
    path = check_path(path)
    if project:
        holder = Project(call.access, project)
        read, save = partial(shared.shared_text, holder), partial(shared.save_shared_edit, holder)
    else:
        read, save = partial(own.text_to_edit, _in_thread(call)), partial(own.save_edit, call)
    before, edit = await read(path), await save(path, original, text)
    saved, redactions, now = edit.note, edit.redactions, await read(path)
    place = {"path": saved.path, "project": project, "seen": saved.version}
    back = undo(delete_note, **place) if original is None else undo(edit_note, text=before, original=now, **place)
    return Corrected(f"Saved {saved.path}. {redacted(redactions)}", back, saved.path)


async def rename_note(call: Call, path: str, new_path: str, seen: Positive, project: str | None = None) -> Corrected:
    if project:
        saved = await shared.rename_project_note(Project(call.access, project), path, new_path, seen=seen)
    else:
        saved = await own.rename_note(_in_thread(call), path, new_path, seen=seen)
    back = undo(rename_note, path=saved.path, new_path=path, project=project, seen=saved.version)
    return Corrected(f"Renamed {path} to {saved.path}.", back, saved.path)


async def delete_note(call: Call, path: str, seen: Positive, project: str | None = None) -> Corrected:
    if project:
        saved = await shared.delete_project_note(Project(call.access, project), path, seen=seen)
    else:
        saved = await own.delete_note(_in_thread(call), path, seen=seen)
    back = undo(restore_note, path=path, project=project, seen=saved.version)
    return Corrected(f"Deleted {path}. Its versions are kept.", back, path)


async def restore_note(call: Call, path: str, seen: Positive, project: str | None = None) -> Corrected:
    if project:
        saved = await shared.restore_project_note(Project(call.access, project), path, seen=seen)
    else:
        saved = await own.restore_note(_in_thread(call), path, seen=seen)
    return Corrected(f"Restored {path}.", undo(delete_note, path=path, project=project, seen=saved.version), path)


def _in_thread(call: Call) -> Call:
    if not call.thread:
        raise RethreadError("Name a thread or a project.")
    return call


def _origin(call: Call, thread_id: int) -> str:
    return "" if thread_id == call.lineage[0].thread.id else "from an earlier thread"


NOTE_READS: tuple[Endpoint, ...] = (notes, note)
NOTE_CORRECTIONS: tuple[Endpoint, ...] = (edit_note, rename_note, delete_note, restore_note)
