"""The log of changes: what happened to the store, in the order in which it was committed."""

import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, NewType

from msgspec import Struct
from msgspec.structs import replace

from .bodies import unpack
from .database import IN_LIST, Database, as_json, connect_read_only
from .database.faults import explained
from .records import Decision, Item, Note, Window, columns

ChangeKind = Literal["thread", "parent", "items", "rewind", "window", "note", "decision", "forgetting"]
Position = NewType("Position", int)  # in the log; a consumer only keeps it and compares it
START = Position(0)

LOG_ITEMS = """INSERT INTO changes (owner, kind, thread_id, first_id, last_id, stored_at)
    SELECT owner, ?1, id, ?3, ?4, ?5 FROM threads WHERE id = ?2"""
SELECT_BODIES = """SELECT body FROM notes WHERE thread_id = ? AND scope = ? AND path = ? AND version BETWEEN ? AND ?
    ORDER BY version"""
TICK = 1e-6  # seconds of logical time
LATEST_LOGICAL_TIME = 4e9  # far beyond it, a float is too coarse to advance by a tick
RUN_ITEMS = 1_000
RUN_BYTES = 2_000_000

_POINTED_AT = {
    "items": (Item, "items", "id"),
    "window": (Window, "windows", "number"),
    "note": (Note, "notes", "id"),
    "decision": (Decision, "decisions", "id"),
}


class Change(Struct, frozen=True):
    id: Position
    owner: str | None  # None for a forgetting that is not one owner's
    thread_id: int | None
    kind: ChangeKind
    first_id: int | None
    last_id: int | None
    stored_at: float


def runs_of(items: Iterable[tuple[int, int, int]]) -> list[list[int]]:
    """From items' ids, threads and sizes, the thread, first id and last id of runs that are quick to read."""
    runs: list[list[int]] = []
    run_size = 0
    for item_id, thread_id, size in items:
        if not runs or runs[-1][0] != thread_id or run_size > RUN_BYTES or item_id - runs[-1][1] >= RUN_ITEMS:
            runs.append([thread_id, item_id, item_id])
            run_size = 0
        runs[-1][2] = item_id
        run_size += size
    return runs


class LogWriter:
    """For changes to many rows at once. The schema's triggers log all others."""

    def __init__(self, database: Database) -> None:
        self._db = database

    async def add_items(self, kind: Literal["items", "rewind"], runs: Iterable[Sequence[int]]) -> None:
        await self._db.write_many(LOG_ITEMS, [(kind, *run, time.time()) for run in runs])

    async def add_forgetting(self, owner: str | None) -> Position:
        return await self._db.value("INSERT INTO changes (owner, kind) VALUES (?, 'forgetting') RETURNING id", owner)

    async def head(self) -> Position:
        return await self._db.value("SELECT coalesce(max(id), 0) FROM changes")

    async def now(self) -> float:
        """The logical time: the clock's, but later than all that is stored even if the clock was set back."""
        [latest] = await self._db.look_up("SELECT logical_time FROM state")
        return max(time.time(), latest + TICK)

    async def tick(self, not_before: float = 0) -> float:
        """The logical time, such that whatever is written from now on has a later one."""
        sql = "UPDATE state SET logical_time = max(logical_time + ?, ?) RETURNING logical_time"
        return (await self._db.write(sql, TICK, max(time.time(), not_before)))[0][0]


class Changes:
    """Reads the log and the rows that it points at. Consumers work in threads, so nothing here is async."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._execute = connection.execute

    def head(self, kinds: Sequence[ChangeKind]) -> tuple[str, Position]:
        """The store's generation, which a forgetting changes, and the position of the last such change."""
        last = f"SELECT id FROM changes WHERE {_is_one_of(kinds)} ORDER BY id DESC LIMIT 1"
        return self._execute(f"SELECT generation, coalesce(({last}), 0) FROM state").fetchone()

    def fingerprint(self, position: Position) -> str:
        """Differs if a restored backup lacks that change, or has another in its place."""
        return repr(self._execute(f"SELECT {columns(Change)} FROM changes WHERE id = ?", (position,)).fetchall())

    def after(
        self, position: Position, kinds: Sequence[ChangeKind], thread_ids: Iterable[int] | None = None
    ) -> Iterator[Change]:
        threads = [] if thread_ids is None else [as_json(thread_ids)]
        conditions = " AND ".join(["id > ?", _is_one_of(kinds), *[f"thread_id {IN_LIST}"] * len(threads)])
        sql = f"SELECT {columns(Change)} FROM changes WHERE {conditions} ORDER BY id"
        with closing(self._execute(sql, (position, *threads))) as rows:
            yield from (Change(*row) for row in rows)

    def count_between(self, start: Position, end: Position) -> int:
        """About how many items and notes were added."""
        sql = "SELECT sum(last_id - first_id + 1) FROM changes WHERE id > ? AND id <= ? AND kind IN ('items', 'note')"
        return self._execute(sql, (start, end)).fetchone()[0] or 0

    def records(self, change: Change) -> list[Any]:
        """The items, window, note or decision that a change added, less what has been forgotten since."""
        record, table, number = _POINTED_AT[change.kind]
        sql = (
            f"SELECT {columns(record)} FROM {table} WHERE thread_id = ? AND {number} BETWEEN ? AND ? ORDER BY {number}"
        )
        return [record(*row) for row in self._execute(sql, (change.thread_id, change.first_id, change.last_id))]

    def owner(self, thread_id: int) -> str:
        return self._execute("SELECT (SELECT owner FROM threads WHERE id = ?)", (thread_id,)).fetchone()[0]

    def turns_before(self, item: Item) -> int:
        """How many messages the user and the assistant had written in its thread."""
        sql = """SELECT count(*) FROM items INDEXED BY items_by_role
            WHERE thread_id = ? AND role IN ('user', 'assistant') AND kind = 'message' AND id < ?"""
        return self._execute(sql, (item.thread_id, item.id)).fetchone()[0]

    def items(self, ids: Iterable[int]) -> list[Item]:
        sql = f"SELECT {columns(Item)} FROM items WHERE id {IN_LIST}"
        return [Item(*row) for row in self._execute(sql, (as_json(ids),))]

    def note(self, note_id: int) -> Note | None:
        row = self._execute(f"SELECT {columns(Note)} FROM notes WHERE id = ?", (note_id,)).fetchone()
        return row and Note(*row)

    def versions_in_use(self, thread_id: int, path: str) -> list[Note]:
        """Newest first: a note's latest version, and the earlier ones that other threads inherited."""
        versions = "notes WHERE thread_id = ?1 AND scope = 'thread' AND path = ?2"
        sql = f"""SELECT {columns(Note)} FROM {versions} AND version IN (
            SELECT max(version) FROM {versions}
            UNION SELECT (SELECT max(version) FROM {versions} AND logical_time <= branched_at)
            FROM threads WHERE parent_id = ?1 AND branched_at IS NOT NULL
        ) ORDER BY version DESC"""
        return [Note(*row) for row in self._execute(sql, (thread_id, path))]

    def rewritten_by_parent(self, thread_id: int | None) -> list[tuple[int, str]]:
        """The thread and path of each note that this thread inherited, and its parent has since written again."""
        sql = """SELECT thread_id, path FROM threads JOIN notes ON thread_id = parent_id
            WHERE threads.id = ? AND logical_time <= branched_at AND replaced_at > branched_at"""
        return self._execute(sql, (thread_id,)).fetchall()

    def text(self, record: Item | Note) -> str:
        if isinstance(record, Item):
            return replace(record).text  # on a copy, or a page of hits would keep every text in memory
        rows = self._execute(SELECT_BODIES, (record.thread_id, record.scope, record.path, record.base, record.version))
        return "".join(unpack(body) for (body,) in rows)


def _is_one_of(kinds: Sequence[ChangeKind]) -> str:
    return f"kind IN ({', '.join(map(repr, kinds))})"


class LogReaders:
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
