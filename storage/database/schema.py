"""Creating the database, and bringing its format up to date."""

import sqlite3
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from ..errors import BusyError, RethreadError
from .detached import start_detached
from .migrations import MIGRATIONS, SCHEMA_FORMAT

FORMAT = SCHEMA_FORMAT + len(MIGRATIONS)
READ_FORMAT = "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_user_version, pragma_application_id"
APPLICATION_ID = 0x52544844

_OLDEST_SQLITE = (3, 35, 0)  # which brought RETURNING
_BYTES_UPGRADED_IN_A_SECOND = 10_000_000  # on a slow machine
_PATIENT_SECONDS = 30  # whoever waits that long for a lock also waits for an upgrade of any length


def check_sqlite() -> None:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise RethreadError(
            f"Rethread needs SQLite {'.'.join(map(str, _OLDEST_SQLITE))} or later, and this Python has "
            f"{sqlite3.sqlite_version}. Install it with a Python that brings its own: `uv tool install "
            "--managed-python`."
        )


def read_schema() -> str:
    return Path(__file__).with_name("schema.sql").read_text(encoding="utf-8")


def migrations_after(version: int) -> str:
    """Those that a store of that format lacks. One that has just been made from the schema lacks all."""
    return "\n".join(MIGRATIONS[max(version - SCHEMA_FORMAT, 0) :])


def statements_in(script: str) -> Iterator[str]:
    statement = ""
    for piece in script.split(";"):
        statement += f"{piece};"
        if sqlite3.complete_statement(statement):  # and so not within a text, a comment or a trigger
            yield statement.removesuffix(";")
            statement = ""


def format_of(format_rows: Iterable[Any], path: Path) -> int:
    """0 for an empty database. One that this code must not touch is an error."""
    [(version, application, tables)] = format_rows
    if tables and application != APPLICATION_ID:
        raise RethreadError(f"{path} is not a Rethread store. Move it aside, or set RETHREAD_HOME elsewhere.")
    if version > FORMAT:
        raise RethreadError(
            f"The store {path} has format {version}, from a newer Rethread; this one reads up to "
            f"{FORMAT}. Upgrade Rethread. The store was not changed."
        )
    return version


def create_or_upgrade(path: Path, busy_timeout: float) -> None:
    """An upgrade that would outlast `busy_timeout`, as a hook's, is left to a process of its own."""
    from filelock import FileLock, Timeout

    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        with FileLock(path.with_suffix(".lock"), timeout=busy_timeout, mode=0o600):
            if not path.exists():
                _create(path)
            seconds = path.stat().st_size / _BYTES_UPGRADED_IN_A_SECOND
            if seconds < busy_timeout or busy_timeout >= _PATIENT_SECONDS:
                _bring_up_to_date(path, busy_timeout, shows_progress=seconds > 1)
                return
            start_detached(str(__package__), path)
    except Timeout:
        pass
    raise BusyError(f"The store {path} is being upgraded to a new format. Try again shortly.")


def _create(path: Path) -> None:
    """The file gets its name only once it has a header, so that an empty one is always a damaged one."""
    draft = path.with_suffix(".new")
    draft.unlink(missing_ok=True)
    draft.touch(mode=0o600)  # SQLite gives its side files the same mode
    with closing(sqlite3.connect(draft)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
    draft.replace(path)


def _bring_up_to_date(path: Path, busy_timeout: float, *, shows_progress: bool) -> None:
    """In one transaction, so that a kill leaves the format as it was."""
    from . import format_1

    with closing(sqlite3.connect(path, timeout=busy_timeout, isolation_level=None)) as connection:
        version = format_of(connection.execute(READ_FORMAT).fetchall(), path)
        if version == FORMAT:
            return
        schema = {0: read_schema(), 1: format_1.SET_ASIDE + read_schema()}.get(version, "")
        connection.executescript(
            "PRAGMA wal_autocheckpoint = 0; PRAGMA secure_delete = ON; PRAGMA journal_mode = WAL;"
            f"PRAGMA cache_size = -32000; BEGIN IMMEDIATE; {schema}"
        )
        for percent in format_1.move_rows(connection) if version == 1 else ():
            if shows_progress:
                print(f"Upgrading the store: {percent}%", file=sys.stderr)
        for statement in statements_in(migrations_after(version)):  # `executescript` would commit first
            connection.execute(statement)
        connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        connection.execute(f"PRAGMA user_version = {FORMAT}")
        connection.execute("COMMIT")
