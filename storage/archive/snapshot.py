"""Reading the store for an export."""

import errno
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from ..changes import START, Change, ChangeKind, Changes
from ..database import connect_read_only
from ..database.faults import explained
from ..errors import RethreadError
from ..records import Item, Note, Span, Thread, Window
from .lines import FORMAT, End, Header, Line, TombstoneLine
from .writing import LineWriter, Record

_RECORD_KINDS = ("items", "window", "note", "decision")


class Snapshot:
    """The store at one moment, whatever is written meanwhile. Rows are streamed."""

    def __init__(self, path: Path, connection: sqlite3.Connection) -> None:
        self._path = path
        self._execute = connection.execute
        self._changes = Changes(connection)

    def lines(self, spans: Sequence[Span], *, is_whole: bool) -> Iterator[Line]:
        """What was forgotten cannot be told apart by thread, so it travels only with the whole store."""
        with explained(self._path):
            writer = self.line_writer()
            [(newest,)] = self._execute("SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'items'")
            yield Header(FORMAT, time.time(), newest if is_whole else 0)
            last_items = {span.thread.id: span.last_item for span in spans}
            threads = {one: last_items[one] for one in sorted(last_items) if writer.thread(one)}
            yield from (writer.thread_line(*thread) for thread in threads.items())
            yield from map(writer.record_line, self.records(spans, *_RECORD_KINDS))
            for thread_id, last_item in threads.items():
                yield writer.rewind_line(thread_id, last_item)
                yield from writer.batch_lines(thread_id, 0, last_item)
            without_scopes = "SELECT key, max(until) FROM tombstones WHERE key >= 0 GROUP BY key ORDER BY key"
            yield from (TombstoneLine(*row) for row in (self._execute(without_scopes) if is_whole else ()))
        yield End()

    def rows(self, sql: str, *parameters: object) -> list[Any]:
        return self._execute(sql, parameters).fetchall()

    def added_by(self, change: Change) -> list[Record]:
        return self._changes.records(change) if change.kind in _RECORD_KINDS else []

    def line_writer(self, may_name: Callable[[Thread], bool] = lambda _: True) -> LineWriter:
        return LineWriter(self._execute, may_name)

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


def _is_within(span: Span, record: Record) -> bool:
    match record:
        case Item():
            return record.id <= span.last_item
        case Window():
            return record.after_item <= span.last_item and record.started_at <= span.until
    return record.logical_time <= span.until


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
