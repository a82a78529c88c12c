"""Items and notes as a log of changes. The index reads it from a worker thread, so nothing here is async."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from .bodies import unpack
from .database import as_json, connect_read_only
from .database.faults import explained
from .notes import SELECT_BODIES
from .records import Item, Note, columns

_BATCH_ROWS = 1_000
_BATCH_BYTES = 2_000_000

Record = TypeVar("Record", Item, Note)


class Position(Struct, frozen=True):
    """The ids of the last item and the last note."""

    item: int = 0
    note: int = 0

    def behind(self, other: "Position") -> int:
        return max(other.item - self.item, 0) + max(other.note - self.note, 0)


class Changes:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._execute = connection.execute

    def head(self) -> tuple[str, Position]:
        """The store's generation, and the end of its log."""
        generation, item, note = self._execute(
            "SELECT generation, (SELECT max(id) FROM items), (SELECT max(id) FROM notes) FROM store"
        ).fetchone()
        return generation, Position(item or 0, note or 0)

    def fingerprint(self, position: Position) -> str:
        """Differs if a restored backup lacks these rows, or has given their ids to others."""
        rows = self._execute(
            "SELECT thread_id, at, size, key FROM items WHERE id = ?"
            " UNION ALL SELECT thread_id, at, size, version FROM notes WHERE id = ?",
            (position.item, position.note),
        )
        return repr(rows.fetchall())

    def after(self, position: Position) -> tuple[list[Item | Note], Position]:
        """The next batch, of bounded size and without replaced notes, and the position that follows it."""
        notes = self._batch(Note, "notes WHERE replaced_at IS NULL AND", position.note)
        items = self._batch(Item, "items WHERE", position.item)
        end = Position(items[-1].id if items else position.item, notes[-1].id if notes else position.note)
        return [*notes, *items], end

    def owner_and_turns(self, thread_id: int, before_item: int) -> tuple[str, int]:
        """A thread's owner, and how many items it had before that one."""
        return self._execute(
            "SELECT (SELECT owner FROM threads WHERE id = ?1), count(*) FROM items WHERE thread_id = ?1 AND id < ?2",
            (thread_id, before_item),
        ).fetchone()

    def items(self, ids: Iterable[int]) -> list[Item]:
        sql = f"SELECT {columns(Item)} FROM items WHERE id IN (SELECT value FROM json_each(?))"
        return [Item(*row) for row in self._execute(sql, (as_json(ids),))]

    def current_note(self, note_id: int) -> Note | None:
        sql = f"SELECT {columns(Note)} FROM notes WHERE id = ? AND replaced_at IS NULL"
        row = self._execute(sql, (note_id,)).fetchone()
        return row and Note(*row)

    def text(self, record: Item | Note) -> str:
        if isinstance(record, Item):
            return replace(record).text  # on a copy, or a page of hits would keep every text in memory
        rows = self._execute(SELECT_BODIES, (record.thread_id, record.path, record.base, record.version))
        return "".join(unpack(body) for (body,) in rows)

    def _batch(self, record: type[Record], source: str, after: int) -> list[Record]:
        batch, size = [], 0
        sql = f"SELECT {columns(record)} FROM {source} id > ? ORDER BY id LIMIT {_BATCH_ROWS}"
        with closing(self._execute(sql, (after,))) as rows:
            for row in rows:
                batch.append(record(*row))
                if (size := size + batch[-1].size) > _BATCH_BYTES:
                    break
        return batch


class ChangeLog:
    """Lends read-only connections to threads, and keeps them, since opening one costs as much as a search."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._idle: list[sqlite3.Connection] = []
        self._closed = False

    @contextmanager
    def reading(self) -> Iterator[Changes]:
        with explained(self.path):
            try:
                connection, lasts = self._idle.pop(), True
            except IndexError:
                connection, lasts = connect_read_only(self.path)
            try:
                yield Changes(connection)
            finally:
                if lasts:
                    self._idle.append(connection)
                else:
                    connection.close()
                if self._closed:
                    self.close()

    def close(self) -> None:
        self._closed = True
        with suppress(IndexError):
            while True:
                self._idle.pop().close()
