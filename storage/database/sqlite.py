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

from ..errors import BusyError, RethreadError
from . import FAIL_FAST_SECONDS, NEWEST_ITEM_ID, Database
from .copies import writing_copy
from .faults import busy, damaged, explained, is_unwritable
from .files import LOG_BYTES, DatabaseFiles
from .readers import SqliteReaders, connect_read_only
from .schema import FORMAT, READ_FORMAT, check_sqlite, create_or_upgrade, format_of

# `secure_delete` must be on from the start, or text that is later forgotten survives in free pages.
# Checkpoints are left to `DatabaseFiles`, and waiting for the write lock to `_begin`.
_WRITER_PRAGMAS = f"""
    PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;
    PRAGMA journal_size_limit = {LOG_BYTES}; PRAGMA cache_size = -16000;
    PRAGMA wal_autocheckpoint = 0; PRAGMA busy_timeout = 0;
"""
_SECONDS_REFUSAL_HOLDS = 2
_SECONDS_BETWEEN_TRIES = 0.005
_ROWS_WORTH_A_THREAD, _BYTES_WORTH_A_THREAD = 32, 100_000


class SqliteDatabase(Database):
    _writer: aiosqlite.Connection
    # For `few_rows` and `write_few`: a connection of its own, and the one that `_writer` drives.
    _direct: sqlite3.Connection
    _direct_writer: sqlite3.Connection

    def __init__(self, path: Path, busy_timeout: float, connections: AsyncExitStack) -> None:
        self.path, self.location = path, str(path)
        self.readers = SqliteReaders(path)
        self.files = DatabaseFiles(path)
        self._busy_timeout = busy_timeout
        self._connections = connections
        self._reader: aiosqlite.Connection | None = None  # None for as long as the disk has refused all writing
        self._turn = asyncio.Lock()
        self._writing_task: asyncio.Task[Any] | None = None
        self._refused_at = -math.inf
        self._is_in_bulk = False
        self._is_writer_idle = False  # after a cancelled task, its thread may still have statements to run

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

    async def few_rows(self, sql: str, *parameters: object) -> list[Any]:
        """On the event loop: that waits for no lock, and costs less than the hop to a thread."""
        if self._reader is None:
            return await self.rows(sql, *parameters)
        connection = self._direct_writer if self._in_transaction() else self._direct
        with explained(self.path):
            self._check_in_place()
            return connection.execute(sql, parameters).fetchall()

    async def write_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        async with self.transaction():
            if self._is_in_bulk:
                self._direct_writer.executemany(sql, rows)
            else:
                await self._writer.executemany(sql, rows)

    async def write_few(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        """On the event loop too, since a transaction has the lock, and only its commit waits for the disk."""
        sizes = (len(value) for row in rows for value in row if isinstance(value, bytes | str))
        if len(rows) > _ROWS_WORTH_A_THREAD or sum(sizes) > _BYTES_WORTH_A_THREAD:
            await self.write_many(sql, rows)
        else:
            async with self.transaction():
                self._direct_writer.executemany(sql, rows)

    async def claim_item_ids(self, count: int, at_least: int) -> int:
        [newest] = await self.look_up(NEWEST_ITEM_ID)
        if at_least > newest + count:  # otherwise the items themselves will move the sequence on
            await self.write("DELETE FROM sqlite_sequence WHERE name = 'items'")
            await self.write("INSERT INTO sqlite_sequence VALUES ('items', ?)", at_least)
        return newest

    @asynccontextmanager
    async def in_bulk(self) -> AsyncIterator[None]:
        """Statements block the event loop, and commits reach the disk at the end.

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
        if self._in_transaction():
            yield
            return
        async with self._writers_turn(fail_fast) as deadline:
            self._writing_task = asyncio.current_task()
            try:
                await self._begin(deadline)
                yield
                await self._writer.commit()
                self._is_writer_idle = True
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
            self._is_writer_idle = False
            try:
                await self._writer.execute_fetchall(f"PRAGMA busy_timeout = {int(1000 * self._busy_timeout)}")
                rows = list(await self._writer.execute_fetchall(sql))
            finally:
                await self._writer.execute_fetchall("PRAGMA busy_timeout = 0")
            self._check_in_place()
            return rows

    async def verify(self) -> None:
        self._check_verdict(await self.value("PRAGMA quick_check(1)"))
        async with self.transaction():
            await self.write("UPDATE state SET generation = generation")
            await asyncio.to_thread(self.files.check_room)

    def is_displaced(self) -> bool:
        return self.files.are_displaced()

    async def engine(self) -> tuple[str, str]:
        version = sqlite3.sqlite_version_info
        is_fixed = version >= (3, 51, 3) or (3, 50, 7) <= version < (3, 51) or (3, 44, 6) <= version < (3, 45)
        bug = ", which has the WAL-reset bug. Rethread avoids it by never writing during a checkpoint"
        return "SQLite", f"This is version {sqlite3.sqlite_version}{'' if is_fixed else bug}."

    async def wipe(self) -> None:
        """Rewrite the file, since moving rows leaves copies that `secure_delete` misses, and empty the WAL."""
        await self._empty_log()  # if a reader stands in the way, the rewrite would be in vain
        await self.maintain("VACUUM")
        await self._empty_log()

    def copy_to(self, file: Path) -> None:
        with explained(self.path):
            source, _ = connect_read_only(self.path)
        with closing(source):
            with explained(self.path):
                source.execute("BEGIN")  # so that what is checked is what is copied
                [(verdict,)] = source.execute("PRAGMA quick_check(1)")
            if verdict != "ok":
                raise RethreadError(f"The store {self.path} is damaged, so no backup was made. Keep your earlier ones.")
            with writing_copy(file) as target:
                source.backup(target)

    async def _empty_log(self) -> None:
        [(is_busy, *_)] = await self.maintain("PRAGMA wal_checkpoint(TRUNCATE)")
        if is_busy:
            raise RethreadError("A program is in the middle of reading the store, such as an export. Let it end.")

    @asynccontextmanager
    async def _writers_turn(self, fail_fast: bool) -> AsyncIterator[float]:
        """Sole use of the writing connection, and until when to wait for other processes."""
        now = time.monotonic()
        was_just_refused = now - self._refused_at < _SECONDS_REFUSAL_HOLDS  # one read may try several writes
        seconds = (0 if was_just_refused else FAIL_FAST_SECONDS) if fail_fast else self._busy_timeout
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
            is_idle, self._is_writer_idle = self._is_writer_idle, False
            try:
                with explained(self.path):
                    if is_idle:  # which saves the hop to its thread
                        self._direct_writer.execute("BEGIN IMMEDIATE")
                    else:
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
async def open_sqlite(path: Path, busy_timeout: float) -> AsyncIterator[SqliteDatabase]:
    """A full or read-only disk is still read."""
    check_sqlite()
    async with AsyncExitStack() as connections:
        database = SqliteDatabase(path, busy_timeout, connections)
        with explained(path):
            try:
                await database.connect()
            except sqlite3.OperationalError as error:
                is_readable = is_unwritable(error) and path.exists()
                if not is_readable or format_of(_read_once(path, READ_FORMAT), path) < FORMAT:
                    raise
            except UnicodeDecodeError as error:  # from SQLite's complaint, which quotes the schema
                raise damaged(path, "its schema is garbled") from error
        with closing(database.readers):
            yield database


def _read_once(path: Path, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
    with closing(connect_read_only(path)[0]) as connection:
        return connection.execute(sql, parameters).fetchall()


def _connect(path: Path, busy_timeout: float) -> sqlite3.Connection:
    return sqlite3.connect(path, timeout=busy_timeout, isolation_level=None, check_same_thread=False)


def _in_thread(connection: sqlite3.Connection) -> aiosqlite.Connection:
    return aiosqlite.Connection(lambda: connection, iter_chunk_size=64)
