"""The notes that a project's threads share."""

import time

from msgspec import Struct
from msgspec.structs import replace

from ...compaction.ledger.elsewhere import CancelledElsewhere
from ...compaction.ledger.state import what_was_called_off
from ...compaction.text import age, byte_length, one_line, shorten, show_call
from ...storage.errors import RethreadError, StaleError
from ...storage.notes import MAX_NOTE_BYTES, note_too_large
from ...storage.projects.note_log import NoteLog
from ...storage.records import Note, NoteAction, Thread, moved_ids_notice
from ...storage.redaction import completes_secret
from ...storage.teams.names import author_of, check_own
from ..calls.access import Access
from ..history.note_diff import differences
from ..history.notes import Change, Edit, appended_since, check_version, path_taken
from ..names import check_path
from .project import Project

_MOVED_IDS_SHOWN = 10


class ProjectNote(Struct, frozen=True):
    """A note as it stood at one version."""

    path: str
    version: int  # give it back as `seen`
    size: int
    at: float
    threads: list[str]  # the names of those whose agents wrote it, latest first
    by_user: bool  # the user wrote some of it in person
    is_deleted: bool
    notice: str = ""  # of what sync did to it

    @property
    def origin(self) -> str:
        return f"{'deleted' if self.is_deleted else 'written'} by {self.writers}, {age(self.at)}"

    @property
    def author(self) -> str:
        """The teammate who shared it, if it is not the user's."""
        return author_of(self.path)

    @property
    def writers(self) -> str:
        if self.author:
            return f"the teammate {self.author}"
        writers = ["the user"] * self.by_user
        if self.threads:
            others = f" and {len(self.threads) - 1:,} more" if self.threads[1:] else ""
            agents = "agents in threads" if others else "an agent in thread"
            writers.append(f'{agents} "{shorten(one_line(self.threads[0]), 60)}"{others}')
        return " and ".join(writers)


async def project_notes(project: Project, *, deleted: bool = False) -> list[ProjectNote]:
    """Newest first: those that stand, or else those that can be restored."""
    log = await _log(project)
    wanted = [path for path in log.paths() if (_can_restore(log, path) if deleted else log.parts(path))]
    return [await _view(project, log, path) for path in wanted]


async def shared_notes_in(access: Access, project: str | None, *, deleted: bool = False) -> list[ProjectNote]:
    """None stands for every project. Clones have the same notes, which are given once."""
    names = await access.store.projects.with_notes(access.owner) if project is None else [project]
    notes = [note for name in names for note in await project_notes(Project(access, name), deleted=deleted)]
    return list({(note.path, note.at): note for note in notes}.values())


async def project_note_paths(project: Project) -> list[str]:
    """Of the user's own that stand, newest first."""
    log = await _log(project)
    return [path for path in log.paths() if log.parts(path) and not author_of(path)]


async def open_project_note(project: Project, path: str, version: int | None = None) -> tuple[ProjectNote, str]:
    log = await _log(project)
    if version is None or path not in log.versions:
        await _check_stands(project, log, path)
    elif version > len(log.versions[path]):
        raise RethreadError(f"{path} has versions 1 to {len(log.versions[path])}. Ask for one of those.")
    return await _view(project, log, path, version), await project.rows.text(log.parts(path, version))


async def cancelled_in(project: Project, text: str) -> str:
    """What to say beside a note's text if it speaks of work that some thread cancelled; usually nothing."""
    cancelled = CancelledElsewhere(await project.rows.cancellations(project.access.owner, project.name, since=0))
    return one_line(what_was_called_off(cancelled.shown_in(text, written_at=0)))


async def project_note_changes(project: Project, path: str, limit: int) -> list[Change]:
    """What its latest versions changed, newest first."""
    log = await _log(project)
    if path not in log.versions:
        await _check_stands(project, log, path)
    changes, count = [], len(log.versions[path])
    for number in range(count, max(count - limit, 0), -1):
        before, after = [await project.rows.text(log.parts(path, one)) for one in (number - 1, number)]
        note = log.versions[path][number - 1]
        changes.append(Change(number, note.at, byte_length(after), note.window, differences(before, after)))
    return changes


async def write_project_note(
    project: Project, path: str, text: str, *, append: bool = False, seen: int | None = None
) -> tuple[ProjectNote, int]:
    """And how many secrets were redacted. To replace what another wrote, `seen` is the version read; 0 for none."""
    packer = project.access.store.packer
    if len(text) > MAX_NOTE_BYTES:
        raise note_too_large(path, byte_length(text))
    (path, in_path), (text, in_text) = packer.clean(check_path(path)), packer.clean(text)
    async with project.writing() as thread:
        log = await _log(project)
        if append and (parts := log.parts(path)):
            await _check_appending(project, path, parts, text)
            await _add(project, thread, log, path, "append", text)
        else:
            await _check_seen(project, thread, log, path, None if append else seen)
            await _add(project, thread, log, path, "write", text)
        if project.call and thread.title is None and thread.mode != "followed":
            thread.title, thread.updated_at = path, max(thread.updated_at, time.time())
            await project.access.store.threads.save(thread)
        return await _view(project, log, path), in_path + in_text


async def shared_text(project: Project, path: str) -> str:
    """Empty for a new note."""
    return await project.rows.text((await _log(project)).parts(path))


async def save_shared_edit(project: Project, path: str, original: str | None, edited: str) -> Edit[ProjectNote]:
    async with project.writing():
        appended = appended_since(path, original, await shared_text(project, path), edited)
        return Edit(*await write_project_note(project, path, edited + appended), bool(appended))


async def delete_project_note(project: Project, path: str, *, seen: int | None = None) -> ProjectNote:
    """Its versions stay until they are forgotten."""
    async with project.writing() as thread:
        await _check_stands(project, log := await _log(project), path)
        await _check_seen(project, thread, log, path, seen)
        await _add(project, thread, log, path, "delete")
        return await _view(project, log, path)


async def rename_project_note(project: Project, path: str, new_path: str, *, seen: int | None = None) -> ProjectNote:
    new_path = project.access.store.packer.clean(check_path(new_path))[0]
    async with project.writing() as thread:
        await _check_stands(project, log := await _log(project), path)
        check_version(path, len(log.versions[path]), seen)
        if log.parts(new_path):
            raise path_taken(new_path)
        await _add(project, thread, log, path, "delete")
        await _add(project, thread, log, new_path, "rename", origin=path)
        return await _view(project, log, new_path)


async def restore_project_note(project: Project, path: str, *, seen: int | None = None) -> ProjectNote:
    async with project.writing() as thread:
        if not _can_restore(log := await _log(project), path):
            raise StaleError(f"This project has no deleted note {path!r}, so nothing changed.")
        check_version(path, len(log.versions[path]), seen)
        await _add(project, thread, log, path, "restore")
        return await _view(project, log, path)


async def _log(project: Project) -> NoteLog:
    return await project.rows.note_log(project.access.owner, project.name) if project.name else NoteLog(())


def _can_restore(log: NoteLog, path: str) -> bool:
    count = len(log.versions.get(path, ()))
    return not log.parts(path) and bool(log.parts(path, log.before_deletion(path, count)))


async def _view(project: Project, log: NoteLog, path: str, version: int | None = None) -> ProjectNote:
    version = version or len(log.versions[path])
    latest, parts = log.versions[path][version - 1], log.parts(path, version)
    written = parts or [latest]
    ids = dict.fromkeys(part.thread_id for part in reversed(written) if not part.by_user)
    threads = await project.access.store.threads.get_many(ids)
    names = [threads[thread_id].name for thread_id in ids if thread_id in threads]
    by_user, size = any(part.by_user for part in written), sum(part.size for part in parts)
    return ProjectNote(
        path, version, size, written[-1].at, names, by_user, not parts, _notice(log, path, version, parts)
    )


def _notice(log: NoteLog, path: str, version: int, parts: list[Note]) -> str:
    notices = ["edited on two machines at once, and both texts are here"] * (len(log.open_ends(path, version)) > 1)
    return "; ".join(
        dict.fromkeys(filter(None, [*notices, *(moved_ids_notice(part, _MOVED_IDS_SHOWN) for part in parts)]))
    )


async def _check_stands(project: Project, log: NoteLog, path: str) -> None:
    if log.parts(path):
        return
    if _can_restore(log, path):
        note = await _view(project, log, path)
        last = log.before_deletion(path, note.version)
        raise StaleError(f"The project's note {path} was {note.origin}. Version {last} has its last text.")
    listing = show_call("read_note", scope="project") if project.call else "`rethread notes`"
    raise RethreadError(f"This project has no note {path!r}. {listing} lists those there are.")


async def _check_seen(project: Project, thread: Thread, log: NoteLog, path: str, seen: int | None) -> None:
    """An agent that gives no version has seen only what its own thread wrote."""
    check_own(path)
    parts, version = log.parts(path), len(log.versions.get(path, ()))
    if not project.call:
        check_version(path, version, seen if parts or seen else None)
    elif parts and seen != version and any(part.thread_id != thread.id or part.by_user for part in parts):
        note = await _view(project, log, path)
        raise StaleError(
            f"Nothing changed: the project's note {path} ({note.origin}) has text that you may not have seen. Use "
            f"`append`, or call {show_call('read_note', path=path, scope='project')} and then pass its `version`."
        )


async def _check_appending(project: Project, path: str, parts: list[Note], text: str) -> None:
    if (size := sum(part.size for part in parts) + byte_length(text)) > MAX_NOTE_BYTES:
        raise note_too_large(path, size)
    # Also with `redact = false`, since it may be synced.
    if completes_secret(await project.rows.text(parts[-1:]), text):
        raise RethreadError(
            "Nothing was appended: the text would complete a secret that the note ends with. "
            "Leave the secret out, or start the text with a new line."
        )


async def _add(
    project: Project,
    thread: Thread,
    log: NoteLog,
    path: str,
    action: NoteAction,
    text: str = "",
    origin: str = "",
) -> None:
    """To the store and to `log`. Versions that were written apart each need one of their own to end them."""
    check_own(path)
    store, versions = project.access.store, log.versions[path]
    latest = versions[-1].logical_time if versions else 0
    others = [end.logical_time for end in log.open_ends(path) if end.logical_time != latest]
    steps: list[tuple[NoteAction, float]] = [("delete", other) for other in others if action in ("write", "delete")]
    for step, replaces in (*steps, (action, latest)):
        note = replace(await store.notes.next_version(thread, path), action=step, replaces=replaces)
        note = replace(note, renamed_from=origin, by_user=project.call is None)
        versions.append(await store.notes.add_to_project(note, text if step == action else ""))
