"""Notes and their versions."""

import time
from collections.abc import Iterable, Sequence

from msgspec.structs import astuple

from .bodies import pack, unpack
from .database import Database, as_json
from .errors import RethreadError
from .records import Note, Span, Thread, columns

MAX_NOTE_BYTES = 1_000_000

SELECT_BODIES = "SELECT body FROM notes WHERE thread_id = ? AND path = ? AND version BETWEEN ? AND ? ORDER BY version"
_SELECT = f"SELECT {columns(Note)} FROM notes"
_VERSIONS_IN_A_TAIL = 100


def note_too_large(path: str, size: int) -> RethreadError:
    return RethreadError(
        f"{path} would be {size:,} bytes, and a note holds at most {MAX_NOTE_BYTES:,}. "
        "Split it over several paths. Nothing was saved."
    )


class Notes:
    def __init__(self, database: Database, threads: str = "threads") -> None:
        self._db = database
        self._threads = threads

    async def get_many(self, ids: Iterable[int]) -> dict[int, Note]:
        rows = await self._db.rows(f"{_SELECT} WHERE id IN (SELECT value FROM json_each(?))", as_json(ids))
        return {row[0]: Note(*row) for row in rows}

    async def find(self, past: Sequence[Span], path: str) -> Note | None:
        """The latest version in the nearest thread that has this path."""
        for span in past:
            sql = f"{_SELECT} WHERE thread_id = ? AND path = ? AND at <= ? ORDER BY version DESC LIMIT 1"
            if row := await self._db.look_up(sql, span.thread.id, path, span.until):
                return Note(*row)
        return None

    async def versions(self, note: Note) -> list[Note]:
        """This version and all before it, oldest first."""
        sql = f"{_SELECT} WHERE thread_id = ? AND path = ? AND version <= ? ORDER BY version"
        return [Note(*row) for row in await self._db.rows(sql, note.thread_id, note.path, note.version)]

    async def current(self, past: Sequence[Span]) -> list[Note]:
        """What `find` would give for each path, newest first."""
        notes: dict[str, Note] = {}
        for span in reversed(past):
            rows = await self._db.rows(
                f"{_SELECT} WHERE thread_id = ?1 AND replaced_at IS NULL AND at <= ?2 UNION ALL "
                f"{_SELECT} WHERE thread_id = ?1 AND replaced_at > ?2 AND at <= ?2",
                span.thread.id,
                span.until,
            )
            notes |= {note.path: note for note in (Note(*row) for row in rows)}
        return sorted(notes.values(), key=lambda note: note.id, reverse=True)

    async def of_threads(self, thread_ids: Iterable[int]) -> list[Note]:
        """The latest version of each of these threads' own notes, newest first."""
        sql = f"{_SELECT} WHERE thread_id IN (SELECT value FROM json_each(?)) AND replaced_at IS NULL ORDER BY id DESC"
        return [Note(*row) for row in await self._db.rows(sql, as_json(thread_ids))]

    async def latest_in_project(self, owner: str, project: str, prefix: str) -> tuple[str, str] | None:
        """The path and thread name of the project's newest note whose path starts so."""
        return await self._db.row(
            f"""SELECT path, name FROM {self._threads} JOIN notes ON thread_id = threads.id AND replaced_at IS NULL
            WHERE owner = ?1 AND project = ?2 AND substr(path, 1, length(?3)) = ?3 ORDER BY notes.id DESC LIMIT 1""",
            owner,
            project,
            prefix,
        )

    async def text(self, note: Note) -> str:
        rows = await self._db.rows(
            SELECT_BODIES,
            note.thread_id,
            note.path,
            note.base,
            note.version,
        )
        return "".join(unpack(body) for (body,) in rows)

    async def tail(self, note: Note, characters: int) -> str:
        """The end of a note, as far as its latest versions hold it."""
        rows = await self._db.rows(
            """SELECT body FROM notes WHERE thread_id = ? AND path = ? AND version BETWEEN ? AND ? AND size > ?
            ORDER BY version""",
            note.thread_id,
            note.path,
            max(note.base, note.version - _VERSIONS_IN_A_TAIL),
            note.version,
            note.size - characters,
        )
        return "".join(unpack(body) for (body,) in rows)[-characters:]

    async def write(self, past: Sequence[Span], path: str, text: str, *, append: bool) -> Note:
        """Add a version to the first thread of `past`. Appending to an ancestor's note copies it."""
        thread = past[0].thread
        async with self._db.transaction():
            previous = await self.find(past if append else past[:1], path)
            if previous and previous.thread_id != thread.id:
                text, previous = await self.text(previous) + text, None
            return await self._add_version(thread, path, text, previous, append)

    async def _add_version(self, thread: Thread, path: str, text: str, previous: Note | None, append: bool) -> Note:
        data = text.encode(errors="replace")
        version = previous.version + 1 if previous else 1
        base, size = (previous.base, previous.size + len(data)) if previous and append else (version, len(data))
        if size > MAX_NOTE_BYTES:
            raise note_too_large(path, size)
        note = Note(0, thread.id, path, version, base, size, time.time(), thread.window, thread.size, None)
        row = await self._db.row(
            f"INSERT INTO notes ({columns(Note)}, body) VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
            *astuple(note)[1:],
            pack(data),
        )
        return Note(row[0], *astuple(note)[1:])
