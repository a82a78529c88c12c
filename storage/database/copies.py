"""Copies of the store, which are SQLite files whatever they were made from."""

import errno
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from . import Database


@contextmanager
def writing_copy(file: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(file, isolation_level=None)) as connection:
            yield connection
    except sqlite3.OperationalError as error:  # the store has just been read, so this is the copy's disk
        raise OSError(errno.EIO, str(error)) from error


def back_up(database: Database, file: Path) -> None:
    """Without tokens or grants, or restoring it would undo a revocation."""
    database.copy_to(file)
    with writing_copy(file) as copy:
        copy.executescript(
            "PRAGMA secure_delete = ON; PRAGMA foreign_keys = ON; DELETE FROM tokens;"
            "UPDATE state SET generation = lower(hex(randomblob(8)));"
        )
