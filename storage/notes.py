"""Notes and their versions."""

import time
from collections.abc import Iterable, Sequence

from msgspec.structs import astuple, replace

from .bodies import pack, unpack
from .changes import LOG_ITEMS, SELECT_BODIES, LogWriter
from .database import IN_LIST, Database, as_json
from .errors import RethreadError
from .reach import in_same_project
from .records import Note, Span, Thread, columns

MAX_NOTE_BYTES = 1_000_000

_SELECT = f"SELECT {columns(Note)} FROM notes WHERE scope = 'thread'"
_SHORT_NOTE_BYTES = 10_000
_VERSIONS_IN_A_TAIL = 100


def note_too_large(path: str, size: int) -> RethreadError:
    return RethreadError(
        f"{path} would be {size:,} bytes, and a note holds at most {MAX_NOTE_BYTES:,}. "
        "Split it over several paths. Nothing was saved."
    )


def _identity(note: Note) -> tuple[float, float, int]:
    """Two slow clocks can give one logical time, and in format 1 a coarse one gave several versions one time."""
    return note.logical_time, note.at, note.written_as


def _saw(note: Note, other: Note) -> bool:
    return note.replaces == other.logical_time and other.written_as < note.written_as


def _placed_after(previous: Note | None, note: Note, own_size: int) -> Note:
    version = previous.version + 1 if previous else 1
    if previous and note.action == "append" and previous.action != "delete":
        note = note.with_ids_here(previous.ids_here | note.ids_here)
        return replace(note, version=version, base=previous.base, size=previous.size + own_size)
    return replace(note, version=version, base=version, size=own_size)


class Notes:
    def __init__(self, database: Database, threads: str = "threads") -> None:
        self._db = database
        self._log = LogWriter(database)
        self._threads = threads

    async def find(self, past: Sequence[Span], path: str) -> Note | None:
        """The latest version in the nearest thread that has this path, even if that is its deletion."""
        for span in past:
            sql = f"{_SELECT} AND thread_id = ? AND path = ? AND logical_time <= ? ORDER BY version DESC LIMIT 1"
            if row := await self._db.look_up(sql, span.thread.id, path, span.until):
                return Note(*row)
        return None

    async def versions(self, note: Note) -> list[Note]:
        """This version and all before it, oldest first."""
        sql = f"{_SELECT} AND thread_id = ? AND path = ? AND version <= ? ORDER BY version"
        return [Note(*row) for row in await self._db.rows(sql, note.thread_id, note.path, note.version)]

    async def current(self, past: Sequence[Span], *, deleted: bool = False) -> list[Note]:
        """What `find` would give for each path, newest first: the notes that stand, or else the `deleted` ones."""
        notes: dict[str, Note] = {}
        for span in reversed(past):
            rows = await self._db.few_rows(
                f"{_SELECT} AND thread_id = ?1 AND replaced_at IS NULL AND logical_time <= ?2 UNION ALL "
                f"{_SELECT} AND thread_id = ?1 AND replaced_at > ?2 AND logical_time <= ?2",
                span.thread.id,
                span.until,
            )
            notes |= {note.path: note for note in (Note(*row) for row in rows)}
        wanted = (note for note in notes.values() if (note.action == "delete") == deleted)
        return sorted(wanted, key=lambda note: note.id, reverse=True)

    async def of_threads(self, thread_ids: Iterable[int], *, deleted: bool = False) -> list[Note]:
        """The latest version of each of these threads' own notes, newest first."""
        action = "action = 'delete'" if deleted else "action != 'delete'"
        sql = f"{_SELECT} AND thread_id {IN_LIST} AND replaced_at IS NULL AND {action} ORDER BY id DESC"
        return [Note(*row) for row in await self._db.rows(sql, as_json(thread_ids))]

    async def latest_in_project(self, owner: str, project: str, prefix: str) -> tuple[str, str] | None:
        """The path and thread name of the project's newest note whose path starts so."""
        return await self._db.row(
            f"""SELECT path, name FROM {self._threads} JOIN notes ON thread_id = threads.id AND replaced_at IS NULL
            WHERE owner = ?1 AND {in_same_project(owner, project)} AND substr(path, 1, length(?2)) = ?2
            AND scope = 'thread' AND action != 'delete' ORDER BY notes.id DESC LIMIT 1""",
            owner,
            prefix,
        )

    async def edited_twice(self, owner: str) -> list[tuple[str, str]]:
        """The path and thread name of each note whose latest version was written without sight of another."""
        return await self._db.rows(
            f"""SELECT path, name FROM {self._threads} JOIN notes ON thread_id = threads.id AND replaced_at IS NULL
            WHERE owner = ? AND scope = 'thread' AND written_as < version ORDER BY notes.id DESC""",
            owner,
        )

    async def text(self, note: Note) -> str:
        """Of a project's note, only what this version added."""
        read = self._db.few_rows if note.size <= _SHORT_NOTE_BYTES else self._db.rows
        rows = await read(SELECT_BODIES, note.thread_id, note.scope, note.path, note.base, note.version)
        return "".join(unpack(body) for (body,) in rows)

    async def tail(self, note: Note, characters: int) -> str:
        """The end of a note, as far as its latest versions hold it."""
        rows = await self._db.rows(
            """SELECT body FROM notes WHERE thread_id = ? AND scope = 'thread' AND path = ?
            AND version BETWEEN ? AND ? AND size > ? ORDER BY version""",
            note.thread_id,
            note.path,
            max(note.base, note.version - _VERSIONS_IN_A_TAIL),
            note.version,
            note.size - characters,
        )
        return "".join(unpack(body) for (body,) in rows)[-characters:]

    async def mark_secret_tails(self, tails: dict[Note, int]) -> None:
        """So many characters at the end of each version's own text never leave the store."""
        sql = "UPDATE notes SET secret_tail = max(secret_tail, ?) WHERE id = ?"
        await self._db.write_many(sql, [(characters, note.id) for note, characters in tails.items()])

    async def next_version(self, thread: Thread, path: str) -> Note:
        """One that is written now, for `add` to number and store."""
        when = {"at": time.time(), "logical_time": await self._log.now(), "after_item": thread.last_item}
        return Note(0, thread.id, path, window=thread.window, thread_size=thread.size, **when)

    async def write(self, past: Sequence[Span], path: str, text: str, *, append: bool, by_user: bool = False) -> Note:
        """Add a version to the first thread of `past`. Appending to an ancestor's note copies it."""
        thread = past[0].thread
        async with self._db.transaction():
            note = replace(await self.next_version(thread, path), by_user=by_user)
            previous = await self.find(past if append else past[:1], path)
            if previous and previous.thread_id != thread.id:
                note, text, previous = note.with_ids_here(previous.ids_here), await self.text(previous) + text, None
            return await self.add(note, text, previous, append=append)

    async def add(self, note: Note, text: str, previous: Note | None, *, append: bool) -> Note:
        """Store a note as the version after `previous`."""
        data = text.encode(errors="replace")
        version = previous.version + 1 if previous else 1
        action = "write" if note.action == "append" else note.action
        replaces = note.replaces or (previous.logical_time if previous else 0)
        is_added = previous and append and previous.action != "delete"
        note = replace(note, action="append" if is_added else action, replaces=replaces, written_as=version)
        note = _placed_after(previous, note, len(data))
        if note.size > MAX_NOTE_BYTES:
            raise note_too_large(note.path, note.size)
        return await self._insert(note, data)

    async def merge(self, note: Note, text: str) -> Note | None:
        """Store another store's version, unless it is here. Returns the note's latest version.

        Versions stand in the order of their logical times, so stores agree whatever order they came in.
        """
        same_note = f"SELECT {columns(Note)} FROM notes WHERE thread_id = ? AND scope = ? AND path = ?"
        place, data = (note.thread_id, note.scope, note.path), text.encode(errors="replace")
        versions = [Note(*row) for row in await self._db.rows(f"{same_note} ORDER BY version DESC LIMIT 1", *place)]
        if versions and not (_saw(note, versions[0]) and versions[0].version + 1 == note.written_as):
            versions = [Note(*row) for row in await self._db.rows(f"{same_note} ORDER BY version", *place)]
        if any(_identity(one) == _identity(note) for one in versions):
            return None
        if note.scope == "project":  # its versions are put in order as they are read
            return await self.add_to_project(note, text)
        later: list[Note] = []
        while versions and _identity(versions[-1]) > _identity(note) and not _saw(note, versions[-1]):
            later.insert(0, versions.pop())
        parts = [len((await self.text(replace(one, base=one.version))).encode()) for one in later]
        # Out of the way first, since no two rows may share a version.
        await self._db.write_many("UPDATE notes SET version = -version WHERE id = ?", [(one.id,) for one in later])
        latest = await self._insert(_placed_after(versions[-1] if versions else None, note, len(data)), data)
        for one, size in zip(later, parts, strict=True):
            await self._db.write("UPDATE notes SET replaced_at = ? WHERE id = ?", one.logical_time, latest.id)
            latest = _placed_after(latest, one, size)
            sql = "UPDATE notes SET version = ?, base = ?, size = ?, moved_ids = ? WHERE id = ?"
            await self._db.write(sql, latest.version, latest.base, latest.size, latest.moved_ids, latest.id)
        if later:  # what reads the log takes a note's last entry for its latest version
            await self._db.write(LOG_ITEMS, "note", latest.thread_id, latest.id, latest.id, time.time())
        return latest

    async def add_to_project(self, note: Note, text: str) -> Note:
        """Store a version of a project's note, with only the text that it adds."""
        sql = "SELECT coalesce(max(version), 0) + 1 FROM notes WHERE thread_id = ? AND scope = 'project' AND path = ?"
        version, data = await self._db.value(sql, note.thread_id, note.path), text.encode(errors="replace")
        if len(data) > MAX_NOTE_BYTES:
            raise note_too_large(note.path, len(data))
        note = replace(note, scope="project", version=version, base=version, written_as=note.written_as or version)
        return await self._insert(replace(note, size=len(data)), data)

    async def _insert(self, note: Note, data: bytes) -> Note:
        values = [*astuple(note)[1:], pack(data)]
        insert = (
            f"INSERT INTO notes ({columns(Note).removeprefix('id, ')}, body) VALUES ({', '.join('?' * len(values))})"
        )
        return replace(note, id=await self._db.value(f"{insert} RETURNING id", *values))
