"""The SQLite file: connections, transactions and migrations."""

import asyncio
import errno
import sqlite3
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing, contextmanager, suppress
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
_FORMAT = "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_user_version, pragma_application_id"
_UNWRITABLE = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN)
_GARBLED = ("Could not decode to UTF-8", "unsupported file format")  # damage that has no code of its own
_DAMAGED = "It is damaged and was left as it is. Restore a backup, or move its folder aside to start afresh."
_ADVICE = {
    sqlite3.SQLITE_BUSY: "Another program is holding it. Try again, or close that program.",
    sqlite3.SQLITE_FULL: "Free some disk space and try again.",
    sqlite3.SQLITE_IOERR: "Check the disk and its free space, then try again.",
    sqlite3.SQLITE_READONLY: "Make it writable and restart Rethread, or set RETHREAD_HOME to a folder that is.",
    sqlite3.SQLITE_CANTOPEN: "Make its folder writable, or set RETHREAD_HOME to one that is.",
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: _DAMAGED,
}


def as_json(values: Iterable[object]) -> str:
    """A list as one parameter, for `IN (SELECT value FROM json_each(?))`."""
    return msgspec.json.encode(list(values)).decode()


class Database:
    """Queries made inside `transaction()` run in it; all others see only what is committed."""

    _writer: aiosqlite.Connection
    _direct: sqlite3.Connection

    def __init__(self, path: Path, patience: float, connections: AsyncExitStack) -> None:
        self.path = path
        self._patience = patience
        self._connections = connections
        self._reader: aiosqlite.Connection | None = None  # None for as long as the disk has refused all writing
        self._turn = asyncio.Lock()
        self._writing_task: asyncio.Task[Any] | None = None

    async def connect(self) -> None:
        """Create or upgrade the file, and open it for writing."""
        async with AsyncExitStack() as stack:
            if not self.path.exists():
                self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                self.path.touch(mode=0o600)  # SQLite gives its side files the same mode
            writer = await stack.enter_async_context(_connect(self.path, self._patience))
            if _pending_migrations(await writer.execute_fetchall(_FORMAT), self.path):
                await _migrate(writer, self.path)
            await writer.executescript(_WRITER_PRAGMAS)
            reader = await stack.enter_async_context(_connect(self.path, self._patience))
            await reader.execute_fetchall("PRAGMA query_only = ON")
            self._direct = stack.enter_context(closing(sqlite3.connect(self.path)))
            self._direct.execute("PRAGMA query_only = ON")
            self._reader, self._writer = reader, writer
            self._connections.push_async_exit(stack.pop_all())

    async def rows(self, sql: str, *parameters: object) -> list[Any]:
        connection = self._writer if self._in_transaction() else self._reader
        with explained(self.path):
            if connection is None:
                return await asyncio.to_thread(_read_once, self.path, sql, parameters)
            return list(await connection.execute_fetchall(sql, parameters))

    async def row(self, sql: str, *parameters: object) -> Any:
        rows = await self.rows(sql, *parameters)
        return rows[0] if rows else None

    async def look_up(self, sql: str, *parameters: object) -> Any:
        """One row, by its key. A WAL reader waits for no writer, so this costs less than the hop to a thread."""
        if self._reader is None or self._in_transaction():
            return await self.row(sql, *parameters)
        with explained(self.path):
            return next(iter(self._direct.execute(sql, parameters).fetchall()), None)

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
            if self._reader is None:
                with explained(self.path):
                    await self.connect()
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

    async def maintain(self, sql: str) -> list[Any]:
        """Run a statement that cannot be part of a transaction, such as VACUUM."""
        async with self._turn:
            with explained(self.path):
                if self._reader is None:
                    await self.connect()
                return list(await self._writer.execute_fetchall(sql))

    async def verify(self) -> None:
        """Raise unless every page is sound and the file can be written."""
        if (fault := await self.value("PRAGMA quick_check(1)")) != "ok":
            raise RethreadError(f"Cannot use the store {self.path}: {' '.join(fault.split())}. {_DAMAGED}")
        await self.write("UPDATE store SET generation = generation")

    def _in_transaction(self) -> bool:
        return self._writing_task is asyncio.current_task()


@asynccontextmanager
async def open_database(path: Path, patience: float) -> AsyncIterator[Database]:
    """`patience` is how many seconds a write waits for another process. A full or read-only disk is still read."""
    async with AsyncExitStack() as connections:
        database = Database(path, patience, connections)
        with explained(path):
            if _size(_wal(path)) and _size(path) <= 1:  # SQLite would start afresh, and delete the log
                raise RethreadError(f"Cannot use the store {path}: it is empty, but its log is not. {_DAMAGED}")
            try:
                await database.connect()
            except sqlite3.OperationalError as error:
                if _code(error) not in _UNWRITABLE or _pending_migrations(_read_once(path, _FORMAT), path):
                    raise
            except UnicodeDecodeError as error:  # from SQLite's complaint, which quotes the schema
                raise RethreadError(f"Cannot use the store {path}: its schema is garbled. {_DAMAGED}") from error
        yield database


def connect_read_only(path: Path) -> tuple[sqlite3.Connection, bool]:
    """A connection for any thread, and whether it may be kept: otherwise it would miss later writes."""
    uri = f"{path.absolute().as_uri()}?mode=ro"
    connection = sqlite3.connect(uri, uri=True, check_same_thread=False)
    try:
        connection.execute("PRAGMA user_version").fetchall()
    except sqlite3.DatabaseError as error:
        connection.close()
        if _code(error) not in _UNWRITABLE or _size(_wal(path)):
            raise
        # Even a reader must make the side files. With nothing in the log, the main file is the whole store.
        return sqlite3.connect(f"{uri}&immutable=1", uri=True, check_same_thread=False), False
    return connection, True


def _read_once(path: Path, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
    with closing(connect_read_only(path)[0]) as connection:
        return connection.execute(sql, parameters).fetchall()


def _wal(path: Path) -> Path:
    return path.with_name(f"{path.name}-wal")


def _size(path: Path) -> int:
    with suppress(FileNotFoundError):
        return path.stat().st_size
    return 0


def _connect(path: Path, patience: float) -> aiosqlite.Connection:
    return aiosqlite.connect(path, timeout=patience, isolation_level=None)


def _pending_migrations(format_rows: Iterable[Any], path: Path) -> list[tuple[int, Path]]:
    [(version, application, tables)] = format_rows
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
        for version, script in _pending_migrations(await connection.execute_fetchall(_FORMAT), path):
            await connection.executescript(
                f"BEGIN IMMEDIATE; {script.read_text(encoding='utf-8')}"
                f"PRAGMA application_id = {_APPLICATION_ID}; PRAGMA user_version = {version}; COMMIT;"
            )


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        if str(error).startswith(_GARBLED):  # the rest of the message quotes what is stored
            raise RethreadError(f"Cannot use the store {path}: part of it is garbled. {_DAMAGED}") from error
        advice = _ADVICE.get(_code(error))
        if advice is None:
            raise
        raise RethreadError(f"Cannot use the store {path}: {error}. {advice}") from error
    except OSError as error:
        advice = _ADVICE[sqlite3.SQLITE_FULL if error.errno == errno.ENOSPC else sqlite3.SQLITE_CANTOPEN]
        raise RethreadError(f"Cannot use the store {path}: {error.strerror}. {advice}") from error


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
