"""What the rest of the store asks of a database. SQL is written once, as SQLite takes it, with `?` for parameters."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager, asynccontextmanager
from pathlib import Path
from typing import Any, Self

import msgspec

from ..errors import RethreadError

DATABASE_FILE = "rethread.db"
FAIL_FAST_SECONDS = 0.5  # enough for the ordinary writes of other processes
NO_OWNER = ""  # for `of_owner`, of the rows that are in no owner's history
IN_LIST = "IN (SELECT value FROM json_each(?))"
NEWEST_ITEM_ID = "SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'items'"
NUL_IN_LITERAL = "' || char(0) || '"


def as_json(values: Iterable[object]) -> str:
    """A list as one parameter, for `IN_LIST`. Anywhere else, `json_each` takes only integers."""
    return msgspec.json.encode(list(values)).decode()


def literal(text: str) -> str:
    """For SQL that goes into other queries, whose parameters one more would renumber."""
    return "('{}')".format(text.replace("'", "''").replace("\0", NUL_IN_LITERAL))


class Reader(ABC):
    """A read-only connection for work in a thread."""

    @abstractmethod
    def rows(self, sql: str, *parameters: object) -> list[Any]: ...

    @abstractmethod
    def stream(self, sql: str, *parameters: object) -> Iterator[Any]:
        """For more rows than memory should hold, in a snapshot."""

    @abstractmethod
    def log_settled_through(self) -> int:
        """An id of the log, up to which no entry is still to be committed."""


class Readers(ABC):
    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def lend(self) -> AbstractContextManager[Reader]:
        """Each of its queries sees what is committed by then."""

    @abstractmethod
    def snapshot(self) -> AbstractContextManager[Reader]:
        """All of its queries see the same moment."""


class Database(ABC):
    """Queries made inside `transaction()` run in it; all others see only what is committed."""

    is_shared = False  # by several hosts, each with a data folder of its own
    location: str  # for people, and so without a password
    readers: Readers

    @abstractmethod
    async def rows(self, sql: str, *parameters: object) -> list[Any]: ...

    async def row(self, sql: str, *parameters: object) -> Any:
        rows = await self.rows(sql, *parameters)
        return rows[0] if rows else None

    async def few_rows(self, sql: str, *parameters: object) -> list[Any]:
        """For rows that an index leads straight to."""
        return await self.rows(sql, *parameters)

    async def look_up(self, sql: str, *parameters: object) -> Any:
        """One row, by its key."""
        return next(iter(await self.few_rows(sql, *parameters)), None)

    async def value(self, sql: str, *parameters: object) -> Any:
        row = await self.row(sql, *parameters)
        return row[0] if row else None

    async def write(self, sql: str, *parameters: object) -> list[Any]:
        async with self.transaction():
            return await self.rows(sql, *parameters)

    @abstractmethod
    async def write_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None: ...

    async def write_few(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        """For a statement that touches one row, by its key, each time that it runs."""
        await self.write_many(sql, rows)

    @abstractmethod
    def transaction(self, *, fail_fast: bool = False) -> AbstractAsyncContextManager[None]:
        """All or nothing, and on disk by the end of the block. A nested block joins the outer one.

        A `fail_fast` one is for a read or a hook, and raises BusyError sooner than keep that waiting.
        """

    def of_owner(self, owner: str) -> Self:
        """The same, for transactions that write only that owner's rows, and so need not keep other owners waiting."""
        return self

    @property
    def writing_for(self) -> str | None:
        """The owner that the current transaction is confined to, if others can write beside it."""
        return None

    @abstractmethod
    async def claim_item_ids(self, count: int, at_least: int) -> int:
        """The newest item id. The next `count` are the caller's, and so are any more up to `at_least`."""

    @asynccontextmanager
    async def in_bulk(self) -> AsyncIterator[None]:
        """For a process that only imports."""
        yield

    def is_displaced(self) -> bool:
        """Whether its files were moved, deleted or replaced since it was opened."""
        return False

    @abstractmethod
    async def verify(self) -> None:
        """Raise unless it is sound and can be written."""

    @abstractmethod
    async def engine(self) -> tuple[str, str]:
        """The name of the database program, and a sentence about its version."""

    @abstractmethod
    async def wipe(self) -> None:
        """Clear its files of deleted rows, as far as that can be done."""

    @abstractmethod
    def copy_to(self, file: Path) -> None:
        """Write all of it, as it is at one moment, to an empty file, which becomes an SQLite store."""

    async def fill_from(self, file: Path) -> None:
        """Take in all of an SQLite store. Only a shared database does, and only while it is empty."""
        raise NotImplementedError


def open_database(folder: Path, url: str, busy_timeout: float) -> AbstractAsyncContextManager[Database]:
    """The one at `url`, or else the folder's. `busy_timeout` is how many seconds a write waits for another process."""
    if not url:
        from .sqlite import open_sqlite

        return open_sqlite(folder / DATABASE_FILE, busy_timeout)
    try:
        from .postgres import open_postgres
    except ImportError as error:
        raise RethreadError(
            f"RETHREAD_DATABASE_URL is set, but PostgreSQL's driver cannot be loaded: {error}. "
            "Install rethread-mcp[postgres]."
        ) from error
    return open_postgres(folder, url, busy_timeout)
