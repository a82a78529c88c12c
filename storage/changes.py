"""The log of changes: what happened to the store, in the order in which it was committed."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal, NewType

from msgspec import Struct
from msgspec.structs import replace

from .bodies import unpack
from .database import IN_LIST, Database, Reader, Readers, as_json
from .records import LOCAL_OWNER, Decision, Item, Note, Window, columns

ChangeKind = Literal["thread", "parent", "items", "rewind", "window", "note", "decision", "forgetting"]
Position = NewType("Position", int)  # in the log; a consumer only keeps it and compares it
START = Position(0)

LOG_ITEMS = """INSERT INTO changes (owner, kind, thread_id, first_id, last_id, stored_at)
    SELECT owner, ?1, id, ?3, ?4, ?5 FROM threads WHERE id = ?2"""
OWNERS_LAST_ENTRY = "SELECT id FROM changes WHERE owner = ? ORDER BY id DESC LIMIT 1"
SELECT_BODIES = """SELECT body FROM notes WHERE thread_id = ? AND scope = ? AND path = ? AND version BETWEEN ? AND ?
    ORDER BY version"""
TICK = 1e-6  # seconds of logical time
LATEST_LOGICAL_TIME = 4e9  # far beyond it, a float is too coarse to advance by a tick
RUN_ITEMS = 1_000
RUN_BYTES = 2_000_000

_ENTRIES_AT_ONCE = 200
_RECORDS = "CASE kind WHEN 'parent' THEN 1 ELSE last_id - first_id + 1 END"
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
        await self._db.write_few(LOG_ITEMS, [(kind, *run, time.time()) for run in runs])

    async def add_forgetting(self, owner: str | None) -> Position:
        sql = "INSERT INTO changes (owner, kind) VALUES (?, 'forgetting') RETURNING id"
        return await self._db.value(sql, owner or self._db.writing_for)

    async def head(self) -> Position:
        """The last entry that a transaction would have to wait for."""
        if (owner := self._db.writing_for) is None:
            return await self._db.value("SELECT coalesce(max(id), 0) FROM changes")
        return await self._db.value(OWNERS_LAST_ENTRY, owner) or START

    async def now(self) -> float:
        """The logical time: the clock's, but later than all that is stored even if the clock was set back."""
        owners = [] if (owner := self._db.writing_for) is None else [owner]
        of_owners = f"SELECT coalesce(max(logical_time), 0) FROM owners {'WHERE name = ?' * len(owners)}"
        [latest] = await self._db.look_up(f"SELECT max(logical_time, ({of_owners})) FROM state", *owners)
        return max(time.time(), latest + TICK)

    async def tick(self, not_before: float = 0) -> float:
        """The logical time, such that whatever is written from now on has a later one."""
        async with self._db.transaction():
            now = max(await self.now(), not_before)
            if (owner := self._db.writing_for) is None:
                await self._db.write("UPDATE state SET logical_time = ?", now)
            else:
                sql = "INSERT INTO owners VALUES (?1, ?2, '') ON CONFLICT (name) DO UPDATE SET logical_time = ?2"
                await self._db.write(sql, owner, now)
            return now


class Changes:
    """Reads the log and the rows that it points at. Consumers work in threads, so nothing here is async."""

    def __init__(self, reader: Reader, only_owner: str | None = None) -> None:
        """One owner's entries commit in order. With all owners', it reads only as far as none can still turn up."""
        self.only_owner = only_owner
        self._reader = reader
        self._rows = reader.rows

    def of(self, owner: str) -> "Changes":
        return Changes(self._reader, owner)

    def generation(self) -> str:
        """It changes when something is forgotten."""
        return self.head(())[0]

    def generations_by_owner(self) -> dict[str, str]:
        """Empty for those who never had anything forgotten."""
        never = dict.fromkeys((owner for (owner,) in self._rows("SELECT DISTINCT owner FROM threads")), "")
        return never | dict(self._rows("SELECT name, generation FROM owners"))

    def head(self, kinds: Sequence[ChangeKind]) -> tuple[str, Position]:
        """The generation, and the position of the last such change."""
        within, bound = self._within()
        last = f"SELECT id FROM changes WHERE {within} AND {_is_one_of(kinds)} ORDER BY id DESC LIMIT 1"
        of_owner = "coalesce((SELECT nullif(generation, '') FROM owners WHERE name = ?1), 'first')"
        generation = "generation" if self.only_owner is None else of_owner
        return self._rows(f"SELECT {generation}, coalesce(({last}), 0) FROM state", bound)[0]

    def fingerprint(self, position: Position) -> str:
        """Differs if a restored backup lacks that change, or has another in its place."""
        return repr(self._rows(f"SELECT {columns(Change)} FROM changes WHERE id = ?", position))

    def after(
        self, position: Position, kinds: Sequence[ChangeKind], thread_ids: Iterable[int] | None = None
    ) -> Iterator[Change]:
        (within, bound), threads = self._within(), [] if thread_ids is None else [as_json(thread_ids)]
        conditions = " AND ".join([within, "id > ?", _is_one_of(kinds), *[f"thread_id {IN_LIST}"] * len(threads)])
        sql = f"SELECT {columns(Change)} FROM changes WHERE {conditions} ORDER BY id LIMIT {_ENTRIES_AT_ONCE}"
        while True:
            page = [Change(*row) for row in self._rows(sql, bound, position, *threads)]
            yield from page
            if len(page) < _ENTRIES_AT_ONCE:
                return
            position = page[-1].id

    def in_order_of_items(self, kinds: Sequence[ChangeKind], thread_ids: Iterable[int]) -> Iterator[Change]:
        """All of a snapshot's, each owner's in the order of the log. Between owners the items' ids decide."""
        sql = f"""SELECT {columns(Change)} FROM changes WHERE {_is_one_of(kinds)} AND thread_id {IN_LIST}
            ORDER BY max(CASE kind WHEN 'items' THEN first_id ELSE 0 END) OVER (PARTITION BY owner ORDER BY id), id"""
        return (Change(*row) for row in self._reader.stream(sql, as_json(thread_ids)))

    def count_between(self, start: Position, end: Position) -> int:
        """About how many items and notes were added."""
        within, bound = self._within()
        sql = f"SELECT sum({_RECORDS}) FROM changes WHERE {within} AND id > ? AND id <= ? AND kind IN ('items', 'note')"
        return self._rows(sql, bound, start, end)[0][0] or 0

    def added_by_owner(self, start: Position) -> tuple[dict[str, int], Position]:
        """About how many records each owner but the local one has gained for a search, and up to where."""
        sql = f"""SELECT owner, sum({_RECORDS}) FROM changes WHERE id > ? AND id <= ? AND +owner != ?
            AND kind IN ('items', 'note', 'parent') GROUP BY +owner ORDER BY max(id) DESC"""
        return dict(self._rows(sql, start, end := self.settled(), LOCAL_OWNER)), end

    def settled(self) -> Position:
        """The last entry before which none can still turn up."""
        within, bound = self._within()
        return self._rows(f"SELECT coalesce(max(id), 0) FROM changes WHERE {within}", bound)[0][0]

    def newest_by_owner(self, start: Position) -> dict[str | None, Position]:
        """Each owner's last entry after that position, settled or not."""
        return dict(self._rows("SELECT owner, max(id) FROM changes WHERE id > ? GROUP BY +owner", start))

    def records(self, change: Change) -> list[Any]:
        """The items, window, note or decision that a change added, less what has been forgotten since."""
        record, table, number = _POINTED_AT[change.kind]
        sql = (
            f"SELECT {columns(record)} FROM {table} WHERE thread_id = ? AND {number} BETWEEN ? AND ? ORDER BY {number}"
        )
        return [record(*row) for row in self._rows(sql, change.thread_id, change.first_id, change.last_id)]

    def threads_by_owner(self, thread_ids: Iterable[int]) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for owner, thread_id in self._rows(f"SELECT owner, id FROM threads WHERE id {IN_LIST}", as_json(thread_ids)):
            found.setdefault(owner, []).append(thread_id)
        return found

    def turns_before(self, item: Item) -> int:
        """How many messages the user and the assistant had written in its thread."""
        sql = """SELECT count(*) FROM items INDEXED BY items_by_role
            WHERE thread_id = ? AND role IN ('user', 'teammate', 'assistant') AND kind = 'message' AND id < ?"""
        return self._rows(sql, item.thread_id, item.id)[0][0]

    def items(self, ids: Iterable[int]) -> list[Item]:
        sql = f"SELECT {columns(Item)} FROM items WHERE id {IN_LIST}"
        return [Item(*row) for row in self._rows(sql, as_json(ids))]

    def note(self, note_id: int) -> Note | None:
        rows = self._rows(f"SELECT {columns(Note)} FROM notes WHERE id = ?", note_id)
        return Note(*rows[0]) if rows else None

    def versions_in_use(self, thread_id: int, path: str) -> list[Note]:
        """Newest first: a note's latest version, and the earlier ones that other threads inherited."""
        versions = "notes WHERE thread_id = ?1 AND scope = 'thread' AND path = ?2"
        sql = f"""SELECT {columns(Note)} FROM {versions} AND version IN (
            SELECT max(version) FROM {versions}
            UNION SELECT (SELECT max(version) FROM {versions} AND logical_time <= branched_at)
            FROM threads WHERE parent_id = ?1 AND branched_at IS NOT NULL
        ) ORDER BY version DESC"""
        return [Note(*row) for row in self._rows(sql, thread_id, path)]

    def rewritten_by_parent(self, thread_id: int | None) -> list[tuple[int, str]]:
        """The thread and path of each note that this thread inherited, and its parent has since written again."""
        sql = """SELECT thread_id, path FROM threads JOIN notes ON thread_id = parent_id
            WHERE threads.id = ? AND logical_time <= branched_at AND replaced_at > branched_at"""
        return self._rows(sql, thread_id)

    def text(self, record: Item | Note) -> str:
        if isinstance(record, Item):
            return replace(record).text  # on a copy, or a page of hits would keep every text in memory
        rows = self._rows(SELECT_BODIES, record.thread_id, record.scope, record.path, record.base, record.version)
        return "".join(unpack(body) for (body,) in rows)

    def _within(self) -> tuple[str, object]:
        """The condition for the entries that it may read, and its parameter, which comes first."""
        if self.only_owner is None:
            return "id <= ?1", self._reader.log_settled_through()
        return "owner = ?1", self.only_owner


def _is_one_of(kinds: Sequence[ChangeKind]) -> str:
    return f"kind IN ({', '.join(map(repr, kinds))})" if kinds else "FALSE"


class LogReaders:
    def __init__(self, readers: Readers) -> None:
        self._readers = readers

    @contextmanager
    def reading(self, only_owner: str | None = None) -> Iterator[Changes]:
        with self._readers.lend() as reader:
            yield Changes(reader, only_owner)
