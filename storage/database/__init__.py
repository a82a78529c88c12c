"""The SQLite database: connections and transactions."""

import asyncio
import math
import sqlite3
import time
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, closing, suppress
from pathlib import Path
from typing import Any

import aiosqlite
import msgspec

from ..errors import BusyError, RethreadError
from .faults import busy, damaged, explained, is_unwritable
from .files import LOG_BYTES, DatabaseFiles
from .schema import FORMAT, READ_FORMAT, check_sqlite, create_or_upgrade, format_of

# `secure_delete` must be on from the start, or text that is later forgotten survives in free pages.
# Checkpoints are left to `DatabaseFiles`, and waiting for the write lock to `_begin`.
_WRITER_PRAGMAS = f"""
    PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;
    PRAGMA journal_size_limit = {LOG_BYTES}; PRAGMA cache_size = -16000;
    PRAGMA wal_autocheckpoint = 0; PRAGMA busy_timeout = 0;
"""
_FAIL_FAST_SECONDS = 0.5  # enough for the ordinary writes of other processes
_SECONDS_REFUSAL_HOLDS = 2
_SECONDS_BETWEEN_TRIES = 0.005

IN_LIST = "IN (SELECT value FROM json_each(?))"


def as_json(values: Iterable[object]) -> str:
    """A list as one parameter, for `IN_LIST`."""
    return msgspec.json.encode(list(values)).decode()


class Database:
    """Queries made inside `transaction()` run in it; all others see only what is committed."""

    _writer: aiosqlite.Connection
    # For `few_rows`: a connection of its own, and the one that `_writer` drives.
    _direct: sqlite3.Connection
    _direct_writer: sqlite3.Connection

    def __init__(self, path: Path, busy_timeout: float, connections: AsyncExitStack) -> None:
        self.path = path
        self.files = DatabaseFiles(path)
        self._busy_timeout = busy_timeout
        self._connections = connections
        self._reader: aiosqlite.Connection | None = None  # None for as long as the disk has refused all writing
        self._turn = asyncio.Lock()
        self._writing_task: asyncio.Task[Any] | None = None
        self._refused_at = -math.inf
        self._is_in_bulk = False

    async def connect(self) -> None:
        """Create or upgrade the file, and open it for writing."""
        self.files.before_opening()
        async with AsyncExitStack() as stack:
            if not self.path.exists():
                await asyncio.to_thread(create_or_upgrade, self.path, self._busy_timeout)
                self.files.trust()
            closed_last = stack.enter_context(ExitStack())
            self._direct_writer = _connect(self.path, self._busy_timeout)
            writer = await stack.enter_async_context(_in_thread(self._direct_writer))
            if format_of(await writer.execute_fetchall(READ_FORMAT), self.path) < FORMAT:
                await asyncio.to_thread(create_or_upgrade, self.path, self._busy_timeout)
            await writer.executescript(_WRITER_PRAGMAS)
            reader = await stack.enter_async_context(_in_thread(_connect(self.path, self._busy_timeout)))
            await reader.execute_fetchall("PRAGMA query_only = ON")
            self._direct = stack.enter_context(closing(sqlite3.connect(self.path)))
            self._direct.execute("PRAGMA query_only = ON")
            self._reader, self._writer = reader, writer
            self.files.after_opening()
            stack.callback(self._spare_the_log, closed_last)
            self._connections.push_async_exit(stack.pop_all())

    def _spare_the_log(self, closed_last: ExitStack) -> None:
        """The last connection to close copies what it knows of the log and deletes it, unless it is read-only.

        Once our files are displaced, we do not know what other processes have added to the log.
        """
        if self.files.are_displaced() and self.files.log_size:
            with suppress(sqlite3.Error):
                reader = sqlite3.connect(f"{self.path.absolute().as_uri()}?mode=ro", uri=True)
                closed_last.enter_context(closing(reader)).execute("PRAGMA user_version").fetchall()

    async def rows(self, sql: str, *parameters: object) -> list[Any]:
        connection = self._writer if self._in_transaction() else self._reader
        with explained(self.path):
            self._check_in_place()
            if connection is None:
                return await asyncio.to_thread(_read_once, self.path, sql, parameters)
            if self._is_in_bulk and self._in_transaction():
                return self._direct_writer.execute(sql, parameters).fetchall()
            return list(await connection.execute_fetchall(sql, parameters))

    async def row(self, sql: str, *parameters: object) -> Any:
        rows = await self.rows(sql, *parameters)
        return rows[0] if rows else None

    async def few_rows(self, sql: str, *parameters: object) -> list[Any]:
        """For rows that an index leads straight to. That waits for no lock, and costs less than the hop to a thread."""
        if self._reader is None:
            return await self.rows(sql, *parameters)
        connection = self._direct_writer if self._in_transaction() else self._direct
        with explained(self.path):
            self._check_in_place()
            return connection.execute(sql, parameters).fetchall()

    async def look_up(self, sql: str, *parameters: object) -> Any:
        """One row, by its key."""
        return next(iter(await self.few_rows(sql, *parameters)), None)

    async def value(self, sql: str, *parameters: object) -> Any:
        row = await self.row(sql, *parameters)
        return row[0] if row else None

    async def write(self, sql: str, *parameters: object) -> list[Any]:
        async with self.transaction():
            return await self.rows(sql, *parameters)

    async def write_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        async with self.transaction():
            if self._is_in_bulk:
                self._direct_writer.executemany(sql, rows)
            else:
                await self._writer.executemany(sql, rows)

    @asynccontextmanager
    async def in_bulk(self) -> AsyncIterator[None]:
        """For a process that only imports: statements block the event loop, and commits reach the disk at the end.

        A kill still loses no commit. A power cut can lose the latest ones, but leaves the store sound.
        """
        await self.maintain("PRAGMA synchronous = NORMAL")
        self._is_in_bulk = True
        try:
            yield
        finally:
            self._is_in_bulk = False
            await self.maintain("PRAGMA synchronous = FULL")
        with explained(self.path):
            await asyncio.to_thread(self.files.flush_log)

    @asynccontextmanager
    async def transaction(self, *, fail_fast: bool = False) -> AsyncIterator[None]:
        """All or nothing, and on disk by the end of the block. A nested block joins the outer one.

        A `fail_fast` one is for a read or a hook, and raises BusyError sooner than keep that waiting.
        """
        if self._in_transaction():
            yield
            return
        async with self._writers_turn(fail_fast) as deadline:
            self._writing_task = asyncio.current_task()
            try:
                await self._begin(deadline)
                yield
                await self._writer.commit()
            except BaseException:
                # This is queued before it is awaited, so it runs even in a cancelled task.
                await self._writer.rollback()
                raise
            finally:
                self._writing_task = None
            self._check_in_place()
            if self.files.log_size > LOG_BYTES:
                await asyncio.to_thread(self.files.checkpoint)

    async def maintain(self, sql: str) -> list[Any]:
        """Run a statement that cannot be part of a transaction, such as VACUUM."""
        async with self._writers_turn(fail_fast=False):
            try:
                await self._writer.execute_fetchall(f"PRAGMA busy_timeout = {int(1000 * self._busy_timeout)}")
                rows = list(await self._writer.execute_fetchall(sql))
            finally:
                await self._writer.execute_fetchall("PRAGMA busy_timeout = 0")
            self._check_in_place()
            return rows

    async def verify(self) -> None:
        """Raise unless every page is sound and the store can grow."""
        self._check_verdict(await self.value("PRAGMA quick_check(1)"))
        async with self.transaction():
            await self.write("UPDATE state SET generation = generation")
            await asyncio.to_thread(self.files.check_room)

    @asynccontextmanager
    async def _writers_turn(self, fail_fast: bool) -> AsyncIterator[float]:
        """Sole use of the writing connection, and until when to wait for other processes."""
        now = time.monotonic()
        was_just_refused = now - self._refused_at < _SECONDS_REFUSAL_HOLDS  # one read may try several writes
        seconds = (0 if was_just_refused else _FAIL_FAST_SECONDS) if fail_fast else self._busy_timeout
        try:
            async with asyncio.timeout(seconds if fail_fast else None):
                await self._turn.acquire()
        except TimeoutError:
            self._refused_at = time.monotonic()
            raise busy(self.path) from None
        try:
            with explained(self.path):
                self._check_in_place()
                if self._reader is None:
                    await self.connect()
                yield now + seconds
        finally:
            self._turn.release()

    async def _begin(self, deadline: float) -> None:
        """SQLite's own wait for the lock could be neither shortened nor cancelled."""
        while True:
            try:
                with explained(self.path):
                    await self._writer.execute_fetchall("BEGIN IMMEDIATE")
            except BusyError:
                if time.monotonic() >= deadline:
                    self._refused_at = time.monotonic()
                    raise
                await asyncio.sleep(_SECONDS_BETWEEN_TRIES)
                continue
            self._refused_at = -math.inf
            if self.files.are_trusted():
                # A newer Rethread may have upgraded the store since it was opened.
                if self._direct.execute("PRAGMA user_version").fetchall() != [(FORMAT,)]:
                    raise RethreadError(f"The store {self.path} changed its format while in use. Restart Rethread.")
                return
            await self._writer.rollback()
            await self._writer.execute_fetchall("PRAGMA shrink_memory")  # which drops cached pages
            self._check_verdict(await self.value("PRAGMA integrity_check(1)"))
            self.files.trust()

    def _check_verdict(self, verdict: str) -> None:
        if verdict != "ok":
            raise damaged(self.path, " ".join(verdict.split()))

    def _check_in_place(self) -> None:
        if self.files.are_displaced():
            raise RethreadError(
                f"The store {self.path} was moved, deleted or replaced while in use. Restart Rethread, then try again."
            )

    def _in_transaction(self) -> bool:
        return self._writing_task is asyncio.current_task()


@asynccontextmanager
async def open_database(path: Path, busy_timeout: float) -> AsyncIterator[Database]:
    """`busy_timeout` is how many seconds a write waits for another process. A full or read-only disk is still read."""
    check_sqlite()
    async with AsyncExitStack() as connections:
        database = Database(path, busy_timeout, connections)
        with explained(path):
            try:
                await database.connect()
            except sqlite3.OperationalError as error:
                is_readable = is_unwritable(error) and path.exists()
                if not is_readable or format_of(_read_once(path, READ_FORMAT), path) < FORMAT:
                    raise
            except UnicodeDecodeError as error:  # from SQLite's complaint, which quotes the schema
                raise damaged(path, "its schema is garbled") from error
        yield database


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


def _read_once(path: Path, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
    with closing(connect_read_only(path)[0]) as connection:
        return connection.execute(sql, parameters).fetchall()


def _connect(path: Path, busy_timeout: float) -> sqlite3.Connection:
    return sqlite3.connect(path, timeout=busy_timeout, isolation_level=None, check_same_thread=False)


def _in_thread(connection: sqlite3.Connection) -> aiosqlite.Connection:
    return aiosqlite.Connection(lambda: connection, iter_chunk_size=64)
