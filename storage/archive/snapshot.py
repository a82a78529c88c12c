"""Reading the store for an export."""

import errno
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from msgspec.structs import astuple, replace

from ..bodies import unpack
from ..changes import START, ChangeKind, Changes
from ..database import IN_LIST, as_json, connect_read_only
from ..database.faults import explained
from ..errors import RethreadError
from ..records import Decision, Item, Note, Span, Thread, Window, columns
from .lines import (
    FORMAT,
    BatchLine,
    DecisionLine,
    End,
    Header,
    ItemLine,
    Line,
    NoteLine,
    ThreadLine,
    TombstoneLine,
    WindowLine,
)

Record = Item | Window | Note | Decision


class Snapshot:
    """The store at one moment, whatever is written meanwhile. Rows are streamed."""

    def __init__(self, path: Path, connection: sqlite3.Connection) -> None:
        self._path = path
        self._execute = connection.execute
        self._changes = Changes(connection)

    def lines(self, spans: Sequence[Span], *, is_whole: bool) -> Iterator[Line]:
        """What was forgotten cannot be told apart by thread, so it travels only with the whole store."""
        last_items = {span.thread.id: span.last_item for span in spans}
        ids = [as_json(last_items)]
        with explained(self._path):
            [(newest,)] = self._execute("SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'items'")
            yield Header(FORMAT, time.time(), newest if is_whole else 0)
            threads = self._execute(f"SELECT {columns(Thread)} FROM threads WHERE id {IN_LIST} ORDER BY id", ids)
            yield from (ThreadLine(*row) for row in threads)
            yield from map(self._line, self.records(spans, "items", "window", "note", "decision"))
            for row in self._execute(f"SELECT {columns(BatchLine)} FROM batches WHERE thread_id {IN_LIST}", ids):
                if (batch := BatchLine(*row)).last_item <= last_items[batch.thread_id]:
                    yield batch
            without_scopes = "SELECT key, until FROM tombstones WHERE key >= 0"
            yield from (TombstoneLine(*row) for row in (self._execute(without_scopes) if is_whole else ()))
        yield End()

    def records(self, spans: Sequence[Span], *kinds: ChangeKind) -> Iterator[Any]:
        """In the order of the log."""
        by_thread = {span.thread.id: span for span in spans}
        with explained(self._path):
            for change in self._changes.after(START, kinds, by_thread):
                yield from (one for one in self._changes.records(change) if _is_within(by_thread[one.thread_id], one))

    def name_of(self, thread_id: int) -> str:
        with explained(self._path):
            return "".join(name for (name,) in self._execute("SELECT name FROM threads WHERE id = ?", (thread_id,)))

    def text(self, note: Note) -> str:
        with explained(self._path):
            return self._changes.text(note)

    def _line(self, record: Record) -> Line:
        match record:
            case Item():
                return _item_line(record)
            case Window():
                return WindowLine(*astuple(record))
            case Decision():
                return DecisionLine(
                    *astuple(replace(record, by_user=bool(record.by_user), proposed=bool(record.proposed)))
                )
        [(body,)] = self._execute("SELECT body FROM notes WHERE id = ?", (record.id,))
        plain = ("thread_id", "path", "version", "at", "window", "thread_size", "logical_time", "after_item")
        return NoteLine(
            **{name: getattr(record, name) for name in (*plain, "scope", "action", "replaces", "renamed_from")},
            append=record.action == "append",
            by_user=bool(record.by_user),
            text=unpack(body),
            moved_ids=record.ids_here,
        )


def _is_within(span: Span, record: Record) -> bool:
    match record:
        case Item():
            return record.id <= span.last_item
        case Window():
            return record.after_item <= span.last_item and record.started_at <= span.until
    return record.logical_time <= span.until


def _item_line(item: Item) -> ItemLine:
    plain = ("id", "thread_id", "window", "role", "kind", "at", "tool", "call_id", "ruling_strength", "tokens", "key")
    return ItemLine(
        **{name: getattr(item, name) for name in plain},
        failed=bool(item.failed),
        from_rethread=bool(item.from_rethread),
        rewound=bool(item.rewound),
        text="" if item.kind == "call" else item.text,
        arguments=item.arguments,
    )


@contextmanager
def open_snapshot(database: Path) -> Iterator[Snapshot]:
    with explained(database):
        connection, _ = connect_read_only(database)
    with closing(connection):
        connection.execute("BEGIN")
        yield Snapshot(database, connection)


def back_up(database: Path, copy: Path) -> None:
    """Copy the store as it is at one moment. Without tokens or grants, or restoring it would undo a revocation."""
    with explained(database):
        source, _ = connect_read_only(database)
    with closing(source):
        with explained(database):
            source.execute("BEGIN")  # so that what is checked is what is copied
            [(verdict,)] = source.execute("PRAGMA quick_check(1)")
        if verdict != "ok":
            raise RethreadError(f"The store {database} is damaged, so no backup was made. Keep your earlier ones.")
        try:
            with closing(sqlite3.connect(copy)) as target:
                source.backup(target)
                target.executescript(
                    "PRAGMA secure_delete = ON; DELETE FROM access_tokens; DELETE FROM grants; DELETE FROM tokens;"
                    "UPDATE state SET generation = lower(hex(randomblob(8)));"
                )
        except sqlite3.OperationalError as error:  # the store has just been read, so this is the copy's disk
            raise OSError(errno.EIO, str(error)) from error
