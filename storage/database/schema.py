"""Creating the database, and bringing its schema up to date."""

import sqlite3
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

from ..errors import RethreadError

MIGRATIONS = Path(__file__).with_name("migrations")
FORMAT = "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_user_version, pragma_application_id"

_APPLICATION_ID = 0x52544844
_OLDEST_SQLITE = (3, 35, 0)  # which brought RETURNING


def check_sqlite() -> None:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise RethreadError(
            f"Rethread needs SQLite {'.'.join(map(str, _OLDEST_SQLITE))} or later, and this Python has "
            f"{sqlite3.sqlite_version}. Install it with a Python that brings its own: `uv tool install "
            "--managed-python`."
        )


def pending_migrations(format_rows: Iterable[Any], path: Path) -> list[tuple[int, Path]]:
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


def create_or_upgrade(path: Path, patience: float) -> None:
    from filelock import FileLock

    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock"), mode=0o600):
        if not path.exists():
            _create(path)
        with closing(sqlite3.connect(path, timeout=patience, isolation_level=None)) as connection:
            connection.execute("PRAGMA wal_autocheckpoint = 0")
            for version, script in pending_migrations(connection.execute(FORMAT).fetchall(), path):
                connection.executescript(
                    f"PRAGMA journal_mode = WAL; BEGIN IMMEDIATE; {script.read_text(encoding='utf-8')}"
                    f"PRAGMA application_id = {_APPLICATION_ID}; PRAGMA user_version = {version}; COMMIT;"
                )


def _create(path: Path) -> None:
    """The file gets its name only once it has a header, so that an empty one is always a damaged one."""
    draft = path.with_suffix(".new")
    draft.unlink(missing_ok=True)
    draft.touch(mode=0o600)  # SQLite gives its side files the same mode
    with closing(sqlite3.connect(draft)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
    draft.replace(path)
