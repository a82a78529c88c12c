"""The database and its write-ahead log as files, which people move, delete and overwrite while they are open."""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from .faults import damaged

LOG_BYTES = 4_000_000  # SQLite cuts the log back to this whenever it starts over

_ROOM_TO_WRITE = 1_000_000
_SMALLEST_DATABASE = 2  # SQLite takes anything shorter for a new one


class DatabaseFiles:
    """SQLite notices none of that, and goes on committing to a file that is gone or no longer fits its log."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._log = path.with_name(f"{path.name}-wal")
        self._log_index = path.with_name(f"{path.name}-shm")  # with a new one, others write over our part of the log
        self._last_stamp = path.with_suffix(".stamp")  # of the database, as the last of our processes left it
        self._trusted_stamp = ""
        self._opened: list[int] | None = None

    @property
    def log_size(self) -> int:
        return log.st_size if (log := _status(self._log)) else 0

    def before_opening(self) -> None:
        has_log = self.log_size  # asked first, since another process may be creating both
        database = _status(self._path)
        if database.st_size < _SMALLEST_DATABASE if database else has_log:
            raise damaged(self._path, "it is empty" if database else "it is missing, but its log is not")
        if database and not has_log:
            self.trust()

    def after_opening(self) -> None:
        self._opened = self._inodes()

    def are_displaced(self) -> bool:
        """Whether the files that were opened have left their paths."""
        return self._opened is not None and self._inodes() != self._opened

    def are_trusted(self) -> bool:
        """False after another program changed the database, as by copying a backup over it."""
        stamp = self._stamp()
        if stamp != self._trusted_stamp:
            with suppress(OSError):
                self._trusted_stamp = self._last_stamp.read_text(encoding="utf-8", errors="replace")
        return stamp == self._trusted_stamp

    def trust(self) -> None:
        if not self.are_trusted():
            self._trusted_stamp = self._stamp()
            with suppress(OSError):  # without it, other processes check the database for themselves
                self._last_stamp.touch(mode=0o600)
                self._last_stamp.write_text(self._trusted_stamp, encoding="utf-8")

    def checkpoint(self) -> None:
        """Copy the log into the database, unless another process is writing: that one will do it next.

        SQLite's own checkpoints let a write overlap them, which before version 3.51.3 can corrupt the database.
        """
        uri = f"{self._path.absolute().as_uri()}?mode=rw"
        with (
            suppress(sqlite3.Error),
            closing(sqlite3.connect(uri, uri=True, timeout=0)) as lock_holder,
            closing(sqlite3.connect(uri, uri=True)) as copier,
        ):
            lock_holder.execute("BEGIN IMMEDIATE")
            if self.are_trusted():
                copier.execute("PRAGMA wal_checkpoint(PASSIVE)")
                self.trust()

    def flush_log(self) -> None:
        with self._log.open("rb+") as log:
            os.fsync(log.fileno())

    def check_room(self) -> None:
        """A small commit proves nothing, since it may reuse space in the log."""
        import tempfile

        with tempfile.TemporaryFile(dir=self._path.parent) as file:
            file.write(os.urandom(_ROOM_TO_WRITE))
            file.flush()
            os.fsync(file.fileno())

    def _inodes(self) -> list[int]:
        files = database, *_ = [_status(path) for path in (self._path, self._log, self._log_index)]
        return [file.st_ino for file in files if file] if database and database.st_size >= _SMALLEST_DATABASE else []

    def _stamp(self) -> str:
        database = _status(self._path)
        return f"{database.st_ino} {database.st_size} {database.st_mtime_ns}" if database else "missing"


def _status(path: Path) -> os.stat_result | None:
    try:
        return path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
