"""What SQLite and the disk report, as errors that say what to do."""

import errno
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import BusyError, RethreadError

_UNWRITABLE = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN)
_GARBLED = ("Could not decode to UTF-8", "unsupported file format")  # damage that has no code of its own
_DAMAGED = "It is damaged and was left as it is. Restore a backup, or move its folder aside to start afresh."
_ADVICE = {
    sqlite3.SQLITE_FULL: "Free some disk space and try again.",
    sqlite3.SQLITE_IOERR: "Check the disk and its free space, then try again.",
    sqlite3.SQLITE_READONLY: "Make it writable and restart Rethread, or set RETHREAD_HOME to a folder that is.",
    sqlite3.SQLITE_CANTOPEN: "Make its folder writable, or set RETHREAD_HOME to one that is.",
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: _DAMAGED,
}


def damaged(path: Path, how: str) -> RethreadError:
    return RethreadError(f"Cannot use the store {path}: {how}. {_DAMAGED}")


def busy(path: Path) -> BusyError:
    return BusyError(f"Cannot use the store {path}: another program is holding it. Try again, or close that program.")


def is_unwritable(error: sqlite3.Error) -> bool:
    return _code(error) in _UNWRITABLE


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        if str(error).startswith(_GARBLED):  # the rest of the message quotes what is stored
            raise damaged(path, "part of it is garbled") from error
        if getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_IOERR_SHORT_READ:
            raise damaged(path, "one of its files was deleted or cut short") from error
        if _code(error) == sqlite3.SQLITE_BUSY:
            raise busy(path) from error
        advice = _ADVICE.get(_code(error))
        if advice is None:
            raise
        raise RethreadError(f"Cannot use the store {path}: {error}. {advice}") from error
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        advice = _ADVICE[sqlite3.SQLITE_FULL if is_full else sqlite3.SQLITE_CANTOPEN]
        raise RethreadError(f"Cannot use the store {path}: {error.strerror}. {advice}") from error


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
