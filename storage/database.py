"""The SQLite file: connections, transactions and migrations."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any

import aiosqlite
import msgspec

from .errors import RethreadError

MIGRATIONS = Path(__file__).with_name("migrations")
_APPLICATION_ID = 0x52544844
# `secure_delete` must be on from the start, or text that is later forgotten survives in free pages.
_WRITER_PRAGMAS = """
    PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;
    PRAGMA journal_size_limit = 4000000; PRAGMA cache_size = -16000;
"""
_ADVICE = {
    sqlite3.SQLITE_BUSY: "Another program is holding it. Try again, or close that program.",
    sqlite3.SQLITE_FULL: "Free some disk space and try again.",
    sqlite3.SQLITE_IOERR: "Check the disk and its free space, then try again.",
    sqlite3.SQLITE_READONLY: "Make it writable, or set RETHREAD_HOME to a folder that is.",
    sqlite3.SQLITE_CANTOPEN: "Make its folder writable, or set RETHREAD_HOME to one that is.",
    sqlite3.SQLITE_CORRUPT: "It is damaged and was left as it is. Restore a backup, or move it aside.",
    sqlite3.SQLITE_NOTADB: "It is damaged and was left as it is. Restore a backup, or move it aside.",
}


def as_json(values: Iterable[object]) -> str:
    """A list as one parameter, for `IN (SELECT value FROM json_each(?))`."""
    return msgspec.json.encode(list(values)).decode()


class Database:
    """Queries made inside `transaction()` run in it; all others see only what is committed."""

    def __init__(self, path: Path, reader: aiosqlite.Connection, writer: aiosqlite.Connection) -> None:
        self.path = path
        self._reader = reader
        self._writer = writer
        self._turn = asyncio.Lock()
        self._writing_task: asyncio.Task[Any] | None = None

    async def rows(self, sql: str, *parameters: object) -> list[Any]:
        connection = self._writer if self._in_transaction() else self._reader
        with explained(self.path):
            return list(await connection.execute_fetchall(sql, parameters))

    async def row(self, sql: str, *parameters: object) -> Any:
        rows = await self.rows(sql, *parameters)
        return rows[0] if rows else None

    async def value(self, sql: str, *parameters: object) -> Any:
        row = await self.row(sql, *parameters)
        return row[0] if row else None

    async def write(self, sql: str, *parameters: object) -> list[Any]:
        async with self.transaction():
            return await self.rows(sql, *parameters)

    async def write_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        async with self.transaction():
            await self._writer.executemany(sql, rows)

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[None]:
        """All or nothing, and on disk by the end of the block. A nested block joins the outer one."""
        if self._in_transaction():
            yield
            return
        async with self._turn:
            self._writing_task = asyncio.current_task()
            try:
                with explained(self.path):
                    await self._writer.execute_fetchall("BEGIN IMMEDIATE")
                    yield
                    await self._writer.commit()
            except BaseException:
                # This is queued before it is awaited, so it runs even in a cancelled task.
                await self._writer.rollback()
                raise
            finally:
                self._writing_task = None

    def _in_transaction(self) -> bool:
        return self._writing_task is asyncio.current_task()


@asynccontextmanager
async def open_database(path: Path, patience: float) -> AsyncIterator[Database]:
    """Create or upgrade the file. `patience` is how many seconds a write waits for another process."""
    async with AsyncExitStack() as stack:
        with explained(path):
            if not path.exists():
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                path.touch(mode=0o600)  # SQLite gives its side files the same mode
            writer = await stack.enter_async_context(_connect(path, patience))
            if await _pending_migrations(writer, path):
                await _migrate(writer, path)
            await writer.executescript(_WRITER_PRAGMAS)
            reader = await stack.enter_async_context(_connect(path, patience))
            await reader.execute_fetchall("PRAGMA query_only = ON")
        yield Database(path, reader, writer)


def _connect(path: Path, patience: float) -> aiosqlite.Connection:
    return aiosqlite.connect(path, timeout=patience, isolation_level=None)


async def _pending_migrations(connection: aiosqlite.Connection, path: Path) -> list[tuple[int, Path]]:
    [(version, application, tables)] = await connection.execute_fetchall(
        "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_user_version, pragma_application_id"
    )
    scripts = sorted(MIGRATIONS.glob("*.sql"))
    if tables and application != _APPLICATION_ID:
        raise RethreadError(f"{path} is not a Rethread store. Move it aside, or set RETHREAD_HOME elsewhere.")
    if version > len(scripts):
        raise RethreadError(
            f"The store {path} has format {version}, from a newer Rethread; this one reads up to "
            f"{len(scripts)}. Upgrade Rethread. The store was not changed."
        )
    return list(enumerate(scripts, start=1))[version:]


async def _migrate(connection: aiosqlite.Connection, path: Path) -> None:
    from filelock import AsyncFileLock

    # The switch to WAL fails at once, without waiting, if another process is doing the same.
    async with AsyncFileLock(path.with_suffix(".lock"), mode=0o600):
        await connection.execute_fetchall("PRAGMA journal_mode = WAL")
        for version, script in await _pending_migrations(connection, path):
            await connection.executescript(
                f"BEGIN IMMEDIATE; {script.read_text(encoding='utf-8')}"
                f"PRAGMA application_id = {_APPLICATION_ID}; PRAGMA user_version = {version}; COMMIT;"
            )


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        advice = _ADVICE.get(getattr(error, "sqlite_errorcode", 0) & 0xFF)
        if advice is None:
            raise
        raise RethreadError(f"Cannot use the store {path}: {error}. {advice}") from error
    except OSError as error:
        advice = _ADVICE[sqlite3.SQLITE_CANTOPEN]
        raise RethreadError(f"Cannot use the store {path}: {error.strerror}. {advice}") from error
