"""Read-only connections to the SQLite database."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from ..records import LARGEST_ID
from . import Reader, Readers
from .faults import explained, is_unwritable
from .files import DatabaseFiles


class SqliteReader(Reader):
    def __init__(self, path: Path, connection: sqlite3.Connection) -> None:
        self._path = path
        self._execute = connection.execute

    def rows(self, sql: str, *parameters: object) -> list[Any]:
        try:
            return self._execute(sql, parameters).fetchall()
        except sqlite3.Error:
            with explained(self._path):  # entered only now, since a search makes many queries
                raise

    def stream(self, sql: str, *parameters: object) -> Iterator[Any]:
        with explained(self._path):
            for row in self._execute(sql, parameters):  # noqa: UP028 - `from` would close a closed database's cursor
                yield row

    def log_settled_through(self) -> int:
        return LARGEST_ID  # one writes at a time


class SqliteReaders(Readers):
    """Keeps those that it has lent, since opening one costs as much as a search."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._idle: list[sqlite3.Connection] = []
        self._closed = False

    @contextmanager
    def lend(self) -> Iterator[Reader]:
        with explained(self._path):
            try:
                connection, lasts = self._idle.pop(), True
            except IndexError:
                connection, lasts = connect_read_only(self._path)
            try:
                yield SqliteReader(self._path, connection)
            finally:
                if lasts:
                    self._idle.append(connection)
                else:
                    connection.close()
                if self._closed:
                    self.close()

    @contextmanager
    def snapshot(self) -> Iterator[Reader]:
        with explained(self._path):
            connection, _ = connect_read_only(self._path)
        with closing(connection):
            connection.execute("BEGIN")
            yield SqliteReader(self._path, connection)

    def close(self) -> None:
        self._closed = True
        with suppress(IndexError):
            while True:
                self._idle.pop().close()


def connect_read_only(path: Path) -> tuple[sqlite3.Connection, bool]:
    """A connection for any thread, and whether it may be kept: otherwise it would miss later writes."""
    uri = f"{path.absolute().as_uri()}?mode=ro"
    connection = sqlite3.connect(uri, uri=True, check_same_thread=False)
    try:
        connection.execute("PRAGMA user_version").fetchall()
    except sqlite3.DatabaseError as error:
        connection.close()
        if not is_unwritable(error) or DatabaseFiles(path).log_size:
            raise
        # Even a reader must make the side files. With nothing in the log, the main file is the whole store.
        return sqlite3.connect(f"{uri}&immutable=1", uri=True, check_same_thread=False), False
    return connection, True
