"""Upgrading a store of format 1."""

import sqlite3
import time
from collections import Counter
from collections.abc import Iterator

import msgspec

from ..bodies import Body, unpack
from ..calls.effects import action_kind
from ..changes import LOG_ITEMS, TICK, runs_of
from ..records import record_key, thread_key
from ..remotes import checkout_of, remote_of

_ITEMS_AT_ONCE = 2_000
_STEPS_SHOWN = 10
_TABLES = ("store", "threads", "windows", "items", "notes", "decisions", "batches", "bookmarks", "tokens", "tombstones")
_INDEXES = (
    *("threads_by_parent", "threads_by_project", "notes_in_force", "decisions_by_thread", "bookmarks_by_thread"),
    *("items_by_thread", "items_by_key", "items_by_role", "items_rewound", "items_with_cues"),
)

SET_ASIDE = "".join(
    [
        "DROP TRIGGER note_written;",
        *(f"DROP INDEX {index};" for index in _INDEXES),
        *(f"ALTER TABLE {table} RENAME TO old_{table};" for table in _TABLES),
    ]
)

_MOVE_THREADS = """INSERT INTO threads
    SELECT *, thread_key(name, mode, created_at), remote_of(project), NULL, '', 0, 0, checkout_of(project)
    FROM old_threads"""
_MOVE_ITEMS = """INSERT INTO items
    SELECT id, thread_id, window, role, kind, tool, call_id, at, size, failed, echo, cues,
    CASE kind WHEN 'call' THEN action_kind(tool, body) ELSE 0 END, rewound, tokens,
    coalesce(key, (SELECT item_key(name, created_at, at, kind, item.body) FROM threads WHERE id = thread_id)),
    body, NULL, NULL FROM old_items AS item WHERE id BETWEEN ? AND ? ORDER BY id"""
_MOVE_THE_REST = (
    "INSERT INTO windows SELECT * FROM old_windows",
    "CREATE INDEX items_by_time ON items (thread_id, at)",
    """INSERT INTO notes SELECT id, thread_id, path, version, base, size, at, window, thread_size, replaced_at, at,
    coalesce((
        SELECT id FROM items WHERE thread_id = note.thread_id AND at <= note.at ORDER BY at DESC, id DESC LIMIT 1
    ), 0), '{}', 'thread', CASE base WHEN version THEN 'write' ELSE 'append' END, coalesce((
        SELECT at FROM old_notes WHERE thread_id = note.thread_id AND path = note.path AND version = note.version - 1
    ), 0), '', FALSE, version, body, 0 FROM old_notes AS note ORDER BY id""",
    "DROP INDEX items_by_time",
    # One that was recorded after the clock was set back keeps its place.
    f"""INSERT INTO decisions SELECT *, CASE max(at) OVER so_far WHEN at THEN at
    ELSE max(at) OVER so_far + id * {TICK} END, 'thread', FALSE, NULL,
    (SELECT id FROM items WHERE thread_id = decision.thread_id AND id <= after_item
        AND NOT from_rethread AND kind NOT IN ('hint', 'summary') ORDER BY id DESC LIMIT 1), FALSE, FALSE
    FROM old_decisions AS decision WINDOW so_far AS (PARTITION BY thread_id ORDER BY id) ORDER BY id""",
    "INSERT INTO batches SELECT * FROM old_batches",
    "INSERT INTO read_positions SELECT * FROM old_bookmarks",
    "INSERT INTO tokens SELECT * FROM old_tokens",
    "INSERT INTO changes (kind) SELECT 'forgetting' FROM old_tombstones LIMIT 1",
    "INSERT INTO tombstones SELECT *, (SELECT max(id) FROM changes), '' FROM old_tombstones",
    """UPDATE state SET unwiped = (SELECT unwiped FROM old_store),
    logical_time = max(logical_time, (SELECT coalesce(max(branched_at), 0) FROM threads WHERE relation != 'fork'))""",
    # The ids of forgotten rows stay unused.
    "DELETE FROM sqlite_sequence WHERE 'old_' || name IN (SELECT name FROM sqlite_sequence)",
    "UPDATE sqlite_sequence SET name = substr(name, 5) WHERE name GLOB 'old_*'",
    *(f"DROP TABLE old_{table}" for table in _TABLES),
)


class ItemKeys:
    """Format 1 had no key for an appended item. A store and its exports arrive at the same one.

    It comes from the item's text, so that forgetting one item of a batch changes no other's key.
    """

    def __init__(self) -> None:
        self._seen: Counter[int] = Counter()

    def __call__(self, thread_name: str, thread_created_at: float, at: float, kind: str, body: Body) -> int:
        described = record_key(thread_key(thread_name, "fed", thread_created_at), float(at), kind, unpack(body))
        self._seen[described] += 1
        return record_key(described, self._seen[described])


def _stored_action_kind(tool: str | None, body: Body) -> int:
    try:
        return action_kind(tool or "", msgspec.json.decode(unpack(body)))
    except (msgspec.DecodeError, RecursionError):  # one unreadable call must not keep the store from opening
        return 0


def move_rows(connection: sqlite3.Connection) -> Iterator[int]:
    """From the tables that were set aside into the new ones, yielding the percentage done."""
    execute, shown = connection.execute, -1
    connection.create_function("thread_key", 3, thread_key)
    connection.create_function("remote_of", 1, remote_of)
    connection.create_function("checkout_of", 1, checkout_of)
    connection.create_function("item_key", 5, ItemKeys())
    connection.create_function("action_kind", 2, _stored_action_kind)
    execute(_MOVE_THREADS)
    [(last,)] = execute("SELECT max(id) FROM old_items")
    while items := execute(f"SELECT id, thread_id, size FROM old_items ORDER BY id LIMIT {_ITEMS_AT_ONCE}").fetchall():
        if (step := _STEPS_SHOWN * items[0][0] // (last + 1)) > shown:
            yield 100 * (shown := step) // _STEPS_SHOWN
        ids = items[0][0], items[-1][0]
        execute(_MOVE_ITEMS, ids)
        execute("DELETE FROM old_items WHERE id BETWEEN ? AND ?", ids)  # so that the file hardly grows
        connection.executemany(LOG_ITEMS, (("items", *run, time.time()) for run in runs_of(items)))
    for statement in _MOVE_THE_REST:
        execute(statement)
    yield 100
