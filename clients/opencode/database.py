"""OpenCode's database. Each session in it is a transcript, with the path `DATABASE/SESSION_ID`."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from ...storage.records import Event, NewItem, record_key
from ..base import Batch
from ..folders import PLAIN_ID
from ..reading.content import text_of
from ..reading.jsonl import drop_oldest
from .messages import Message, Time
from .session import Info, Position, SessionReader

SIGNATURE = b"SQLite format 3\0"

# The same file holds the user's logins, so SQLite is told to refuse every other table.
_READABLE = {"sqlite_master", "session", "message", "part", "session_v2", "session_message"}
_CHECKOUTS = {("project", "id"), ("project", "worktree")}
_SMALLEST_PAGE = 512
_SECONDS_FOR_A_LOCK = 2
_PRUNED = "[Old tool result content cleared]"
_CHANGING_MESSAGES = 8  # a reply that is still being written is among the latest few
_REVERTIBLE_PROMPTS = 200


class _Schema(Struct, frozen=True):
    """Two tables, and three expressions over a message's row."""

    sessions: str
    messages: str
    order: str
    kind: str
    progress: str  # tells two changes within one millisecond apart


_VERSION_1 = _Schema(
    "session",
    "message",
    "time_created",
    "CASE WHEN json_valid(data) THEN json_extract(data, '$.role') END",
    "length(data), (SELECT count(*) || ' ' || total(time_updated) FROM part WHERE message_id = own.id)",
)
_VERSION_2 = _Schema("session_v2", "session_message", "seq", "type", "length(data)")


class _Cursor(Position):
    table: str = ""
    after: tuple[int, str] = (-1, "")  # the order and id of the last message before which nothing can change
    prompts: dict[str, int] = {}  # the key of each recent one, by message id. A revert deletes their rows.
    rewound_from: int | None = None


class _Database:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self.rows = connection.execute
        tables = {name for (name,) in self.rows("SELECT name FROM sqlite_master")}
        # The newer comes first: an upgrade copies each session, and leaves the old rows behind.
        self.schemas = [each for each in (_VERSION_2, _VERSION_1) if {each.sessions, each.messages} <= tables]

    def session_ids(self, condition: str = "1", *values: object) -> list[str]:
        """Oldest first, so that an original comes before its forks."""
        queries = [
            f"SELECT time_created, id FROM {each.sessions} AS own WHERE {condition.format(messages=each.messages)}"
            for each in self.schemas
        ]
        found = self.rows(f"{' UNION '.join(queries)} ORDER BY 1, 2", values) if queries else ()
        return list(dict.fromkeys(name for _, name in found if isinstance(name, str) and PLAIN_ID.fullmatch(name)))

    def session(self, session_id: str) -> tuple[_Schema, Info]:
        """From the tables in which it was last used."""
        query = "SELECT coalesce(time_updated, 0) + 0, time_created, parent_id, directory, title FROM {} WHERE id = ?"
        found = [(each, row) for each in self.schemas for row in self.rows(query.format(each.sessions), [session_id])]
        if not found:
            raise FileNotFoundError(session_id)
        schema, (_, created, *fields) = max(found, key=lambda pair: pair[1][0])
        parent_id, directory, title = (field if isinstance(field, str) else "" for field in fields)
        return schema, Info(session_id, parent_id, directory, title, Time(created))

    def checkout(self, schema: _Schema, session_id: str) -> str:
        """The main folder of a session's repository. Sessions outside any have the project "global"."""
        query = f"""SELECT project.worktree FROM {schema.sessions} AS own JOIN project ON project.id = project_id
            WHERE own.id = ? AND project_id != 'global'"""
        with suppress(sqlite3.OperationalError):  # some versions have no such table
            return text_of([folder for (folder,) in self.rows(query, [session_id])])
        return ""


@contextmanager
def _opened(path: Path) -> Iterator[_Database]:
    """One snapshot, read-only. Its faults are raised as those of any other file."""
    if path.stat().st_size % _SMALLEST_PAGE:  # SQLite would read the missing end as zeros
        raise OSError("the database is cut short")
    # SQLite cannot read in WAL mode where it cannot make the log's files; but nobody is writing there either.
    is_frozen = not os.access(path.parent, os.W_OK) and not Path(f"{path}-wal").exists()
    address = f"{path.resolve(strict=True).as_uri()}?mode=ro&immutable={is_frozen:d}"
    try:
        with closing(sqlite3.connect(address, uri=True, timeout=_SECONDS_FOR_A_LOCK)) as connection:
            connection.set_authorizer(_conversations_only)
            connection.text_factory = lambda data: data.decode(errors="replace")
            connection.execute("BEGIN")
            yield _Database(connection)
    except (sqlite3.Error, UnicodeDecodeError) as error:  # the second is SQLite quoting a damaged schema
        raise OSError(str(error)) from error


def _conversations_only(action: int, table: str | None, column: str | None, *_: Any) -> int:
    is_allowed = action != sqlite3.SQLITE_READ or table in _READABLE or (table, column) in _CHECKOUTS
    return sqlite3.SQLITE_OK if is_allowed else sqlite3.SQLITE_DENY


def is_ours(path: Path) -> bool:
    with _opened(path) as database:
        return any(
            "directory" in {column for _, column, *_ in database.rows(f"PRAGMA table_info({each.sessions})")}
            for each in database.schemas
        )


def sessions(path: Path) -> list[Path]:
    with _opened(path) as database:
        return [path / session_id for session_id in database.session_ids()]


def holds(path: Path, session_id: str) -> bool:
    with _opened(path) as database:
        return bool(database.session_ids("id = ?1", session_id))


def subagents(session: Path) -> list[Path]:
    with _opened(session.parent) as database:
        found = [session.name]
        for parent in found:
            found += [child for child in database.session_ids("parent_id = ?1", parent) if child not in found]
        return [session.parent / child for child in found[1:]]


def origins(session: Path) -> list[Path]:
    """A subagent's parent, or the sessions whose messages a fork holds. Copies keep their times."""
    with _opened(session.parent) as database:
        schema, info = database.session(session.name)
        if info.parent_id:
            return [session.parent / parent for parent in database.session_ids("id = ?1", info.parent_id)]
        query = f"SELECT min(time_created) FROM {schema.messages} WHERE session_id = ? AND time_created < ?"
        [(copied_at,)] = database.rows(query, (info.id, info.time.created))
        if copied_at is None:
            return []
        shares_it = (
            "time_created < ?1 AND EXISTS (SELECT 1 FROM {messages} WHERE session_id = own.id AND time_created = ?2)"
        )
        return [session.parent / older for older in database.session_ids(shares_it, info.time.created, copied_at)]


def stamp(session: Path) -> str:
    """The file's own time will not do: a commit shows only after it is written, and may be another session's."""
    with _opened(session.parent) as database:
        schema, info = database.session(session.name)
        latest = database.rows(
            f"""SELECT id, time_updated, {schema.progress} FROM {schema.messages} AS own
            WHERE session_id = ? ORDER BY {schema.order} DESC LIMIT ?""",
            (info.id, _CHANGING_MESSAGES),
        )
        return str(record_key(schema.messages, info.title, latest.fetchall()))


def read(session: Path, saved: bytes | None) -> Iterator[Batch]:
    with _opened(session.parent) as database:
        schema, info = database.session(session.name)
        cursor = msgspec.json.decode(saved or b"{}", type=_Cursor)
        if cursor.table != schema.messages:
            cursor = _Cursor(table=schema.messages)
        if not os.path.lexists(info.directory):
            info.checkout = database.checkout(schema, info.id)
        reader = SessionReader(info, cursor)
        yield from reader.batches(_SessionRows(database, schema, info.id, reader, cursor).new_events())


class _SessionRows(Struct):
    database: _Database
    schema: _Schema
    session_id: str
    reader: SessionReader
    cursor: _Cursor

    def new_events(self) -> Iterator[list[Event]]:
        """The cursor stops before a message that may still change, so the next reading starts with it."""
        cursor, is_held = self.cursor, False
        self._notice_revert()
        for order, message_id, kind, data in self._after(cursor.after, f"{self.schema.kind}, CAST(data AS BLOB)"):
            unreadable = cursor.unreadable
            message = self._message(message_id, kind, data)
            is_open = message is not None and self._is_open(message, (order, message_id))
            events = self.reader.events(message, is_open=is_open)
            self._note_prompt(message_id, events)
            if is_held := is_held or is_open:
                cursor.unreadable = unreadable  # counted when the cursor passes
            else:
                cursor.after = (order, message_id)
            yield events

    def _after(self, place: tuple[int, str], columns: str) -> sqlite3.Cursor:
        order = self.schema.order
        return self.database.rows(
            f"""SELECT {order}, id, {columns} FROM {self.schema.messages}
            WHERE session_id = ? AND ({order}, id) > (?, ?) ORDER BY {order}, id""",
            (self.session_id, *place),
        )

    def _message(self, message_id: str, kind: str, data: bytes) -> Message | None:
        message = self.reader.message(data, self._part_rows(message_id) if self.schema is _VERSION_1 else ())
        if message:
            message.id, message.type = message_id, str(kind or "")
            if len(self.database.schemas) > 1 and _PRUNED.encode() in data:
                self._restore_pruned(message)
        return message

    def _part_rows(self, message_id: str) -> list[bytes]:
        query = "SELECT CAST(data AS BLOB) FROM part WHERE message_id = ? ORDER BY id"
        return [data for (data,) in self.database.rows(query, [message_id])]

    def _restore_pruned(self, message: Message) -> None:
        """The upgrade does not copy pruned output, but the old rows still have it."""
        originals = {part.call_id: part.state for part in map(self.reader.part, self._part_rows(message.id)) if part}
        for part in message.parts:
            if part.id and part.state and text_of(part.state.content) == _PRUNED:
                part.state = originals.get(part.id) or part.state

    def _is_open(self, message: Message, place: tuple[int, str]) -> bool:
        """A prompt's parts are written after it. A reply that a crash cut off ends when the next one starts."""
        if message.role != "user" and message.is_finished:
            return False
        successor = "shell" if message.kind == "shell" else "assistant"
        later = self._after(place, self.schema.kind)
        return not any(message.kind == "user" or kind == successor for *_, kind in later)

    def _notice_revert(self) -> None:
        cursor = self.cursor
        for message_id in reversed(list(cursor.prompts)):
            if self.database.rows(f"SELECT 1 FROM {cursor.table} WHERE id = ?", [message_id]).fetchone():
                return
            cursor.rewound_from = cursor.prompts.pop(message_id)

    def _note_prompt(self, message_id: str, events: list[Event]) -> None:
        cursor, first = self.cursor, next((event for event in events if isinstance(event, NewItem)), None)
        if first and message_id not in cursor.prompts:
            first.replaces, cursor.rewound_from = cursor.rewound_from, None
            if any(isinstance(event, NewItem) and event.role == "user" for event in events):
                cursor.prompts[message_id] = first.key or 0
            drop_oldest(cursor.prompts, _REVERTIBLE_PROMPTS)
