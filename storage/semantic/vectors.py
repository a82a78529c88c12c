"""The file of vectors: a row for each message and note, which waits there until it is embedded.

Like the index, it is derived and disposable. It holds no text, but a vector gives much of its text away.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import xxhash

from ..changes import START, Changes, Position
from ..database import IN_LIST, as_json
from ..errors import RethreadError
from ..records import Item, Note
from ..search.feed import head, next_batch
from ..search.parts import part_folder
from ..search.query import Search
from ..search.schema import key_of, note_label, source_of
from . import VECTORS_FILE

_FORMAT = 1  # raise it with any change to the model or the pieces
_SCHEMA = """
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS progress (id INTEGER PRIMARY KEY, position INTEGER, stamp TEXT);
CREATE TABLE IF NOT EXISTS records (
    key INTEGER PRIMARY KEY, thread_id INTEGER, at DOUBLE, note TEXT, digest BLOB, spans BLOB, vectors BLOB
);
CREATE INDEX IF NOT EXISTS by_thread ON records (thread_id);
CREATE INDEX IF NOT EXISTS by_note ON records (note) WHERE note IS NOT NULL;
CREATE INDEX IF NOT EXISTS waiting ON records (at) WHERE vectors IS NULL;
"""
_BUSY_SECONDS = 5


class Vectors:
    def __init__(self, connection: sqlite3.Connection, changes: Changes) -> None:
        self._db = connection
        self._changes = changes

    def read_log(self) -> bool:
        """Give a bounded number of new records their rows, and say whether there may be more."""
        if self._position() == head(self._changes)[1]:
            return False
        with self._writing():
            generation, _ = head(self._changes)  # first, so that a forgetting from here on is noticed
            start = self._checked_position()
            records, position = next_batch(self._changes, start)
            notes = [record for record in records if isinstance(record, Note)]
            self._db.executemany(
                f"DELETE FROM records WHERE note = ? AND NOT key {IN_LIST}",
                [(name, as_json(map(key_of, notes))) for name in set(map(note_label, notes))],
            )
            rows = [self._row(record) for record in records if _is_dialogue(record)]
            self._db.executemany("INSERT OR IGNORE INTO records VALUES (?, ?, ?, ?, ?, NULL, NULL)", rows)
            self._set_position(generation, position)
        return position != start

    def waiting(self, search: Search | None, limit: int) -> list[tuple[int, bytes]]:
        """The key and digest of the newest that lack vectors."""
        where, values = _within(search)
        sql = f"SELECT key, digest FROM records WHERE vectors IS NULL AND {where} ORDER BY at DESC, key DESC LIMIT ?"
        return self._db.execute(sql, (*values, limit)).fetchall()

    def count_waiting(self, search: Search | None) -> int:
        """With all that the log has yet to bring, of which only some will be dialogue."""
        where, values = _within(search)
        [count] = self._db.execute(f"SELECT count(*) FROM records WHERE vectors IS NULL AND {where}", values).fetchone()
        return count + self._changes.count_between(self._position() or START, head(self._changes)[1])

    def text(self, key: int, digest: bytes) -> str | None:
        """None if the store no longer has what that row was made for."""
        record = self._changes.note(-key) if key < 0 else next(iter(self._changes.items([key])), None)
        return text if record and _digest(record, text := self._changes.text(record)) == digest else None

    def put(self, embedded: Sequence[tuple[int, bytes, bytes, bytes]]) -> None:
        """Each key, digest, spans and vectors. A text that was forgotten meanwhile has no row to take them."""
        with self._writing():
            self._db.executemany(
                "UPDATE records SET spans = ?, vectors = ? WHERE key = ? AND digest = ?",
                [(spans, vectors, key, digest) for key, digest, spans, vectors in embedded],
            )

    def embedded(self, search: Search) -> list[tuple[int, bytes, bytes]]:
        """Each key, spans and vectors. The index has the last word on which of them the search may see."""
        where, values = _within(search)
        sql = f"SELECT key, spans, vectors FROM records WHERE vectors IS NOT NULL AND {where}"
        return self._db.execute(sql, values).fetchall()

    def wipe(self) -> None:
        """Leave no trace of what the store has forgotten. The other vectors stay, since they were slow to make."""
        with self._writing():
            self._checked_position()
        self._db.execute("VACUUM")

    def _position(self) -> Position | None:
        """In the log. None after a forgetting, or if a backup took the store's place."""
        position, stamp = self._db.execute("SELECT position, stamp FROM progress").fetchone() or (START, "")
        return position if stamp == self._stamp(head(self._changes)[0], position) else None

    def _checked_position(self) -> Position:
        """If the rows cannot be trusted, drop each whose text is gone or changed, and start the log again."""
        if (position := self._position()) is not None:
            return position
        generation, _ = head(self._changes)
        rows = self._db.execute("SELECT key, digest FROM records")
        gone = [key for key, digest in rows if self.text(key, digest) is None]
        self._db.execute(f"DELETE FROM records WHERE key {IN_LIST}", (as_json(gone),))
        self._set_position(generation, START)
        return START

    def _set_position(self, generation: str, position: Position) -> None:
        self._db.execute("REPLACE INTO progress VALUES (1, ?, ?)", (position, self._stamp(generation, position)))

    def _stamp(self, generation: str, position: Position) -> str:
        return f"{_FORMAT} {generation} {xxhash.xxh3_64_hexdigest(self._changes.fingerprint(position).encode())}"

    def _row(self, record: Item | Note) -> tuple[object, ...]:
        note = note_label(record) if isinstance(record, Note) else None
        return key_of(record), record.thread_id, record.at, note, _digest(record, self._changes.text(record))

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield


@contextmanager
def open_vectors(store_folder: Path, changes: Changes) -> Iterator[Vectors]:
    """A damaged file is deleted, to be made anew."""
    path = part_folder(store_folder, changes.only_owner) / VECTORS_FILE
    try:
        if not path.exists():  # closing a file drops all of this process's locks on it
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch(mode=0o600)
        with closing(sqlite3.connect(path, _BUSY_SECONDS, isolation_level=None)) as connection:
            connection.executescript(_SCHEMA)
            yield Vectors(connection, changes)
    except (sqlite3.DatabaseError, OSError) as error:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            with suppress(OSError):
                path.unlink()
        raise RethreadError(f"Cannot use {path}: {error}.") from error


def wipe_vectors(store_folder: Path, changes: Changes) -> None:
    """It needs neither the extra nor the model, which may have been removed since."""
    try:
        with open_vectors(store_folder, changes) as vectors:
            vectors.wipe()
    except RethreadError:
        if (part_folder(store_folder, changes.only_owner) / VECTORS_FILE).exists():  # or it was damaged, and is gone
            raise


def _is_dialogue(record: Item | Note) -> bool:
    return isinstance(record, Note) or (source_of(record) in ("user", "assistant") and not record.from_rethread)


def _digest(record: Item | Note, text: str) -> bytes:
    return xxhash.xxh3_64_digest(f"{_FORMAT} {record.thread_id} {text}".encode(errors="replace"))


def _within(search: Search | None) -> tuple[str, list[str]]:
    if not search or (thread_ids := search.all_thread_ids) is None:
        return "TRUE", []
    return f"thread_id {IN_LIST}", [as_json(thread_ids)]
