"""The store in PostgreSQL, which any number of hosts share. It needs the `postgres` extra."""

import asyncio
import time
import zlib
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from copy import copy
from pathlib import Path
from typing import Any, Self, TypeVar
from weakref import WeakValueDictionary

from .. import FAIL_FAST_SECONDS, NO_OWNER, Database
from .address import Address
from .moving import copy_in, copy_out
from .schema import bring_up_to_date, definitions
from .sessions import PostgresReaders, Session, unavailable

READERS = 4
WRITERS = 6

_POOL_IS_FULL = "all of this process's connections are busy"

T = TypeVar("T")


class _Writer:
    """A session with a thread of its own, so that a rollback waits for the statement that a cancelled task left."""

    def __init__(self, address: Address) -> None:
        self.session = Session(address)
        self.thread = ThreadPoolExecutor(1)
        self.owner: str | None = None

    def do(self, work: Callable[..., T], *arguments: object) -> asyncio.Future[T]:
        return asyncio.wrap_future(self.thread.submit(work, *arguments))


class PostgresDatabase(Database):
    is_shared = True

    def __init__(self, address: Address, busy_timeout: float) -> None:
        self.location = str(address)
        self.readers = self._readers = PostgresReaders(address)
        self._busy_timeout = busy_timeout
        self._owner: str | None = None
        self._reading_threads = ThreadPoolExecutor(READERS)
        self._writers = [_Writer(address) for _ in range(WRITERS)]
        self._idle = asyncio.LifoQueue[_Writer]()
        for writer in self._writers:
            self._idle.put_nowait(writer)
        self._turns = WeakValueDictionary[str | None, asyncio.Lock]()
        self._writing: dict[object, _Writer] = {}  # by task

    def of_owner(self, owner: str) -> Self:
        confined = copy(self)
        confined._owner = owner
        return confined

    @property
    def writing_for(self) -> str | None:
        writer = self._writing.get(asyncio.current_task())
        return writer.owner if writer else self._owner

    async def rows(self, sql: str, *parameters: object) -> list[Any]:
        return await self._in_session(lambda session: session.rows(sql, *parameters))

    async def write_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        if listed := list(rows):
            async with self.transaction():
                if len(listed) == 1:  # which is quicker by itself than in a pipeline
                    await self.rows(sql, *listed[0])
                else:
                    await self._in_session(lambda session: session.write_many(sql, listed))

    @asynccontextmanager
    async def transaction(self, *, fail_fast: bool = False) -> AsyncIterator[None]:
        if (task := asyncio.current_task()) in self._writing:
            yield
            return
        deadline = time.monotonic() + (FAIL_FAST_SECONDS if fail_fast else self._busy_timeout)
        async with self._writer(deadline) as writer:
            self._writing[task], writer.owner = writer, self._owner
            try:
                await writer.do(writer.session.begin_writing, _lock_key(self._owner), deadline - time.monotonic())
                yield
                await writer.do(writer.session.commit)
            except BaseException:
                writer.thread.submit(writer.session.roll_back)
                raise
            finally:
                del self._writing[task]

    async def claim_item_ids(self, count: int, at_least: int) -> int:
        async with self.transaction():
            return await self.value("SELECT claim_item_ids(?, ?)", count, at_least)

    async def verify(self) -> None:
        async with self.of_owner(NO_OWNER).transaction():  # which writes its receipt, and keeps no owner waiting
            pass

    async def engine(self) -> tuple[str, str]:
        [(version,)] = await self._in_session(lambda session: session.run("SHOW server_version"))
        return "PostgreSQL", f"This is version {version.split()[0]}."

    async def wipe(self) -> None:
        """Not VACUUM FULL, which would stop every owner while it rewrote the tables."""
        tables = ", ".join(f'"{name}"' for name in definitions("table"))
        await self._in_session(lambda session: session.run(f"VACUUM (ANALYZE) {tables}"))

    def copy_to(self, file: Path) -> None:
        with self._readers.snapshot() as session:
            copy_out(session, file)

    async def fill_from(self, file: Path) -> None:
        async with self.transaction():
            await self._in_session(lambda session: copy_in(session, file))

    async def connect(self) -> None:
        await self._in_session(bring_up_to_date)

    def close(self) -> None:
        for writer in self._writers:
            writer.thread.shutdown()
            writer.session.close()
        self._reading_threads.shutdown()
        self._readers.close()

    async def _in_session(self, work: Callable[[Session], T]) -> T:
        if writer := self._writing.get(asyncio.current_task()):
            return await writer.do(work, writer.session)
        deadline = time.monotonic() + self._busy_timeout

        def read() -> T:
            if time.monotonic() > deadline:
                raise unavailable(_POOL_IS_FULL)
            with self._readers.lend() as session:
                return work(session)

        return await asyncio.get_running_loop().run_in_executor(self._reading_threads, read)

    @asynccontextmanager
    async def _writer(self, deadline: float) -> AsyncIterator[_Writer]:
        """An owner's writes queue here, so that they never take more than one of the connections."""
        turn = self._turns.setdefault(self._owner, asyncio.Lock())
        await _before(deadline, turn.acquire(), "another write is taking long")
        try:
            writer = await _before(deadline, self._idle.get(), _POOL_IS_FULL)
            try:
                yield writer
            except BaseException:
                # Only once it has finished what it was left with, or the next owner would wait for that.
                writer.do(lambda: None).add_done_callback(lambda _: self._idle.put_nowait(writer))
                raise
            self._idle.put_nowait(writer)
        finally:
            turn.release()


async def _before(deadline: float, wait: Awaitable[T], reason: str) -> T:
    try:
        async with asyncio.timeout(deadline - time.monotonic()):
            return await wait
    except TimeoutError:
        raise unavailable(reason) from None


def _lock_key(owner: str | None) -> int:
    """Two owners that share one only take turns."""
    return 0 if owner is None else zlib.crc32(owner.encode(errors="replace")) >> 1 or 1


@asynccontextmanager
async def open_postgres(folder: Path, url: str, busy_timeout: float) -> AsyncIterator[PostgresDatabase]:
    database = PostgresDatabase(Address(url), busy_timeout)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # for what this host derives from it
        await database.connect()
        yield database
    finally:
        await asyncio.to_thread(database.close)
