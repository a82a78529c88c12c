"""Reading the store for an export."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ..changes import Change, ChangeKind, Changes
from ..database import NEWEST_ITEM_ID, Database, Reader
from ..decisions import SOURCE_IS_REWOUND, TURN_IS_REWOUND, still_counting
from ..records import Decision, Item, Note, Span, Thread, Window, columns
from .lines import FORMAT, End, Header, Line, TombstoneLine
from .writing import LineWriter, Record

_RECORD_KINDS = ("items", "window", "note", "decision")


class Snapshot:
    """The store at one moment, whatever is written meanwhile. Rows are streamed."""

    def __init__(self, reader: Reader) -> None:
        self.rows = reader.rows
        self._stream = reader.stream
        self._changes = Changes(reader)

    def lines(self, spans: Sequence[Span], *, is_whole: bool) -> Iterator[Line]:
        """What was forgotten cannot be told apart by thread, so it travels only with the whole store."""
        writer = self.line_writer()
        [(newest,)] = self.rows(NEWEST_ITEM_ID)
        yield Header(FORMAT, time.time(), newest if is_whole else 0, self.holds_secrets())
        last_items = {span.thread.id: span.last_item for span in spans}
        threads = {one: last_items[one] for one in sorted(last_items) if writer.thread(one)}
        yield from (writer.thread_line(*thread) for thread in threads.items())
        yield from map(writer.record_line, self.records(spans, *_RECORD_KINDS))
        for thread_id, last_item in threads.items():
            yield writer.rewind_line(thread_id, last_item)
            yield from writer.batch_lines(thread_id, 0, last_item)
        without_scopes = "SELECT key, max(until) FROM tombstones WHERE key >= 0 GROUP BY key ORDER BY key"
        yield from (TombstoneLine(*row) for row in (self._stream(without_scopes) if is_whole else ()))
        yield End()

    def holds_secrets(self) -> bool:
        return bool(self.rows("SELECT holds_secrets FROM state")[0][0])

    def added_by(self, change: Change) -> list[Record]:
        return self._changes.records(change) if change.kind in _RECORD_KINDS else []

    def line_writer(self, may_name: Callable[[Thread], bool] = lambda _: True) -> LineWriter:
        return LineWriter(self.rows, may_name)

    def records(self, spans: Sequence[Span], *kinds: ChangeKind) -> Iterator[Any]:
        """In the order of the log."""
        by_thread = {span.thread.id: span for span in spans}
        for change in self._changes.in_order_of_items(kinds, by_thread):
            yield from (one for one in self._changes.records(change) if _is_within(by_thread[one.thread_id], one))

    def rewound_decisions(self, thread_id: int) -> list[Decision]:
        """Those of the thread's that a rewind has taken back."""
        sql = f"""SELECT {columns(Decision)}, {SOURCE_IS_REWOUND}, {TURN_IS_REWOUND} FROM decisions
            WHERE thread_id = ? ORDER BY logical_time, at, id"""
        events = [(Decision(*row), source, turn) for *row, source, turn in self.rows(sql, thread_id)]
        counting = {decision.id for decision in still_counting(events)}
        return [decision for decision, _, _ in events if decision.id not in counting]

    def name_of(self, thread_id: int) -> str:
        return "".join(name for (name,) in self.rows("SELECT name FROM threads WHERE id = ?", thread_id))

    def text(self, note: Note) -> str:
        return self._changes.text(note)


def _is_within(span: Span, record: Record) -> bool:
    match record:
        case Item():
            return record.id <= span.last_item
        case Window():
            return record.after_item <= span.last_item and record.started_at <= span.until
    return record.logical_time <= span.until


@contextmanager
def open_snapshot(database: Database) -> Iterator[Snapshot]:
    with database.readers.snapshot() as reader:
        yield Snapshot(reader)
