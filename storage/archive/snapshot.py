"""The export format: JSON Lines that hold a store's contents, and nothing that depends on its machine."""

import errno
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct, field

from ..bodies import unpack
from ..database import as_json, connect_read_only
from ..database.faults import explained
from ..errors import RethreadError
from ..records import Decision, Item, Kind, Role, Span, Thread, Window, columns

FORMAT = 1

Id = Annotated[int, Meta(ge=0, lt=2**48)]
Time = Annotated[float, Meta(ge=0, lt=2**34)]


class Header(Struct, tag="rethread-export"):
    format: int
    exported_at: float
    newest_item: Id = 0  # in an export of a whole store, the highest id that it had given out


class ThreadLine(Thread, tag="thread"):
    pass


class ItemLine(Struct, tag="item", kw_only=True, omit_defaults=True):
    id: Id
    thread_id: int
    window: int
    role: Role
    kind: Kind
    at: Time
    tool: str | None = None
    call_id: str | None = None
    failed: bool = False
    from_rethread: bool = field(default=False, name="echo")
    rewound: bool = False
    ruling_strength: int = field(default=0, name="cues")
    tokens: int | None = None
    key: int | None = None
    text: str = ""
    arguments: Any = None


class NoteLine(Struct, tag="note"):
    thread_id: int
    path: str
    version: int
    append: bool  # whether `text` is added to the version before, or replaces it
    at: Time
    window: int
    thread_size: int
    text: str


class WindowLine(Window, tag="window", frozen=True):
    pass


class DecisionLine(Decision, tag="decision", frozen=True):
    pass


class BatchLine(Struct, tag="batch"):
    thread_id: int
    key: int
    digest: int
    first_item: int
    last_item: int


class TombstoneLine(Struct, tag="forgotten"):
    key: int
    until: float


class End(Struct, tag="end"):
    """Tells a whole file from one that was cut short."""


Line = Header | ThreadLine | ItemLine | NoteLine | WindowLine | DecisionLine | BatchLine | TombstoneLine | End

# Each row of `spans` is a thread's id, and the last item and the latest time that are wanted of it.
_SPANS = """WITH spans (thread_id, last_id, until) AS MATERIALIZED (
    SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]'), coalesce(json_extract(value, '$[2]'), 9e999)
    FROM json_each(?)
)"""


class Snapshot:
    """The store at one moment, whatever is written meanwhile. Rows are streamed."""

    def __init__(self, path: Path, connection: sqlite3.Connection) -> None:
        self._path = path
        self._connection = connection

    def lines(self, spans: Sequence[Span], *, is_whole: bool) -> Iterator[Line]:
        """What was forgotten cannot be told apart by thread, so it travels only with the whole store."""
        [(newest,)] = self._execute("SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'items'")
        yield Header(FORMAT, time.time(), newest if is_whole else 0)
        sql = f"{_SPANS} SELECT {columns(Thread)} FROM threads JOIN spans ON thread_id = id ORDER BY id"
        yield from (ThreadLine(*row) for row in self._execute(sql, (_as_json(spans),)))
        yield from map(_item_line, self.items(spans))
        yield from self.windows(spans)
        yield from self.notes(spans)
        yield from self.decisions(spans)
        yield from (BatchLine(*row) for row in self._rows(columns(BatchLine), "batches", "last_item <= last_id", spans))
        if is_whole:
            without_blankets = "SELECT key, until FROM tombstones WHERE key >= 0"
            yield from (TombstoneLine(*row) for row in self._execute(without_blankets))
        yield End()

    def items(self, spans: Sequence[Span]) -> Iterator[Item]:
        """In the order of their ids. Only the ids are sorted, not the bodies."""
        wanted = "SELECT id FROM spans JOIN items USING (thread_id) WHERE id <= last_id"
        sql = f"{_SPANS} SELECT {columns(Item)} FROM items WHERE id IN ({wanted}) ORDER BY id"
        return (Item(*row) for row in self._execute(sql, (_as_json(spans),)))

    def windows(self, spans: Sequence[Span]) -> Iterator[WindowLine]:
        condition = "after_item <= last_id AND started_at <= until ORDER BY thread_id, number"
        return (WindowLine(*row) for row in self._rows(columns(Window), "windows", condition, spans))

    def notes(self, spans: Sequence[Span]) -> Iterator[NoteLine]:
        fields = "thread_id, path, version, base, at, window, thread_size, body"
        for thread_id, path, version, base, *when, body in self._rows(
            fields, "notes", "at <= until ORDER BY id", spans
        ):
            yield NoteLine(thread_id, path, version, base != version, *when, text=unpack(body))

    def decisions(self, spans: Sequence[Span]) -> Iterator[DecisionLine]:
        for *row, by_user in self._rows(columns(Decision), "decisions", "at <= until ORDER BY id", spans):
            yield DecisionLine(*row, by_user=bool(by_user))

    def name_of(self, thread_id: int) -> str:
        return "".join(name for (name,) in self._execute("SELECT name FROM threads WHERE id = ?", (thread_id,)))

    def _execute(self, sql: str, parameters: Sequence[object] = ()) -> Iterator[Any]:
        with explained(self._path):
            rows = self._connection.execute(sql, parameters)
            while row := rows.fetchone():
                yield row

    def _rows(self, fields: str, table: str, condition: str, spans: Sequence[Span]) -> Iterator[Any]:
        sql = f"{_SPANS} SELECT {fields} FROM spans JOIN {table} USING (thread_id) WHERE {condition}"
        return self._execute(sql, (_as_json(spans),))


def _as_json(spans: Sequence[Span]) -> str:
    return as_json((span.thread.id, span.last_item, span.until) for span in spans)  # infinity becomes null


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
    """Copy the store as it is at one moment. Without its tokens, or restoring it would undo a revocation."""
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
                    "PRAGMA secure_delete = ON; DELETE FROM tokens;"
                    "UPDATE store SET generation = lower(hex(randomblob(8)));"
                )
        except sqlite3.OperationalError as error:  # the store has just been read, so this is the copy's disk
            raise OSError(errno.EIO, str(error)) from error
