"""Connections to PostgreSQL. All of it blocks, and so runs in threads, whatever event loop the program has."""

import secrets
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import psycopg

from ...errors import BusyError, RethreadError
from ...records import LARGEST_ID
from .. import Reader, Readers
from ..schema import FORMAT
from .address import Address
from .translation import translate
from .values import adapt, with_bodies

_ROWS_AT_ONCE = 200
_SECONDS_TO_ASK_AFTER_A_COMMIT = 30
_SECONDS_BETWEEN_TRIES = 0.1


def unavailable(reason: str) -> BusyError:
    return BusyError(
        f"Cannot use the PostgreSQL store: {reason}. Nothing was saved. Try again. "
        "If this goes on, check the database and RETHREAD_DATABASE_URL."
    )


class Session(Reader):
    """It connects when it is first used, and again after it was cut off, though never within a transaction."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self._connection: psycopg.Connection[Any] | None = None
        self._is_in_transaction = False
        self._receipt = (0, 0)

    def rows(self, sql: str, *parameters: object) -> list[Any]:
        statement, literals = translate(sql)
        return self.run(statement.sql, statement.bind(parameters, literals))

    def write_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        statement, literals = translate(sql)
        with self.cursor() as cursor:
            cursor.executemany(statement.sql.encode(), [statement.bind(row, literals) for row in rows])

    def stream(self, sql: str, *parameters: object) -> Iterator[Any]:
        (statement, literals), name = translate(sql), f"rows_{secrets.token_hex(8)}"
        self.run(f"DECLARE {name} NO SCROLL CURSOR FOR {statement.sql}", statement.bind(parameters, literals))
        while rows := self.run(f"FETCH {_ROWS_AT_ONCE} FROM {name}"):
            yield from rows
        self.run(f"CLOSE {name}")

    def log_settled_through(self) -> int:
        return LARGEST_ID if self._is_in_transaction else self.run("SELECT log_settled_through()", [])[0][0]

    def run(self, sql: str, parameters: Sequence[object] | None = None) -> list[Any]:
        """PostgreSQL's own SQL. Without parameters it may be several statements, and the last one's rows come back."""
        may_be_stale = self._connection is not None and not self._is_in_transaction
        try:
            with self.cursor() as cursor:
                cursor.execute(sql.encode(), parameters, prepare=False if parameters is None else None)
                while cursor.nextset():
                    pass
                return with_bodies(cursor.fetchall(), cursor) if cursor.rownumber is not None else []
        except BusyError:
            if may_be_stale and self._connection is None:  # as after a restart. Nothing outside a transaction writes
                return self.run(sql, parameters)
            raise

    @contextmanager
    def cursor(self) -> Iterator[psycopg.Cursor[Any]]:
        """Errors say what to do. They leave out PostgreSQL's details, which can quote a row."""
        try:
            yield (self._connection or self._connect()).cursor()
        except psycopg.Error as error:
            reason = error.diag.message_primary or str(error).partition("\n")[0].rpartition("failed: ")[2]
            reason = " ".join(reason.removeprefix("FATAL:").split()).rstrip(".")
            is_demoted = isinstance(error, psycopg.errors.ReadOnlySqlTransaction)
            if not self._connection or self._connection.closed or is_demoted:
                self.close()
                raise unavailable(reason) from None
            if isinstance(error, psycopg.errors.LockNotAvailable):
                raise unavailable("another write is taking long") from None
            if isinstance(error, psycopg.OperationalError) and not (error.sqlstate or "").startswith("54"):  # a limit
                raise unavailable(reason) from None
            raise RethreadError(f"PostgreSQL refused: {reason}. Nothing was saved.") from None

    @contextmanager
    def atomically(self, mode: str = "READ COMMITTED") -> Iterator[None]:
        try:
            self.run(f"BEGIN ISOLATION LEVEL {mode}")
            self._is_in_transaction = True
            yield
            self.run("COMMIT")
        finally:
            self.roll_back()

    def begin_writing(self, owner_key: int, seconds: float) -> None:
        """Wait that long for the owner's other writers, or with the key 0 for all. It is one round trip."""
        self._receipt = owner_key, secrets.randbits(63)
        arguments = f"{owner_key}, {max(1, round(1000 * seconds))}, {self._receipt[1]}"
        found = self.run(f"BEGIN ISOLATION LEVEL READ COMMITTED; SELECT begin_writing({arguments})")
        self._is_in_transaction = True
        if found != [(FORMAT,)]:
            raise RethreadError("The PostgreSQL store changed its format while in use. Upgrade Rethread.")

    def commit(self) -> None:
        if self._connection and self._connection.info.transaction_status == psycopg.pq.TransactionStatus.INERROR:
            raise unavailable("a part of the write failed")  # COMMIT would undo it all, and report no error
        try:
            self.run("COMMIT")
        except BusyError:
            if not self._was_committed(*self._receipt):
                raise
        self._is_in_transaction = False

    def roll_back(self) -> None:
        if self._connection and self._connection.info.transaction_status != psycopg.pq.TransactionStatus.IDLE:
            with suppress(RethreadError):
                self.run("ROLLBACK")
        self._is_in_transaction = False

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.close()

    def _was_committed(self, owner_key: int, receipt: int) -> bool:
        """Once we have the lock that the transaction held, it has ended, and its receipt tells how."""
        deadline = time.monotonic() + _SECONDS_TO_ASK_AFTER_A_COMMIT
        self.close()
        self._is_in_transaction = False
        while (seconds := deadline - time.monotonic()) > 0:
            try:
                self.begin_writing(owner_key, seconds)
                return bool(self.run(f"SELECT 1 FROM receipts WHERE writer = {owner_key} AND number = {receipt}"))
            except BusyError:
                time.sleep(_SECONDS_BETWEEN_TRIES)
            finally:
                self.roll_back()
        raise RethreadError(
            "PostgreSQL went away during a commit and has not come back, so this may or may not be saved. Once it is "
            "back, look before you repeat it. A batch with a `key` is safe to repeat."
        )

    def _connect(self) -> psycopg.Connection[Any]:
        if self._is_in_transaction:
            raise unavailable("the connection was lost")
        self._connection = connection = self._address.connect()
        adapt(connection)
        # A pooler gives a process id of its own. Behind one, a prepared statement's name may mean another client's.
        if connection.execute("SELECT pg_backend_pid()").fetchall() != [(connection.info.backend_pid,)]:
            connection.prepare_threshold = None
        return connection


class PostgresReaders(Readers):
    """There are at most as many as threads that read at once."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self._idle: list[Session] = []
        self._closed = False

    @contextmanager
    def lend(self) -> Iterator[Session]:
        try:
            session = self._idle.pop()
        except IndexError:
            session = Session(self._address)
        try:
            yield session
        finally:
            self._idle.append(session)
            if self._closed:
                self.close()

    @contextmanager
    def snapshot(self) -> Iterator[Session]:
        with self.lend() as session, session.atomically("REPEATABLE READ, READ ONLY"):
            yield session

    def close(self) -> None:
        self._closed = True
        with suppress(IndexError):
            while True:
                self._idle.pop().close()
