"""How the last sync went, whichever process ran it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from ...storage.errors import RethreadError

ATTEMPT_FILE = "sync-attempt.json"


class Attempt(Struct):
    level_at: float | None = None  # when this machine last had all that the server had, and the reverse
    fault: str = ""  # since then
    is_offline: bool = False  # that fault will pass by itself


class OfflineError(RethreadError):
    """The server cannot be reached just now."""


def last_attempt(folder: Path) -> Attempt:
    with suppress(OSError, ValueError):
        return msgspec.json.decode((folder / ATTEMPT_FILE).read_bytes(), type=Attempt)
    return Attempt()


@contextmanager
def recording_attempt(folder: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # Only our own messages are sure to quote neither the token nor the history.
        fault = str(error) if isinstance(error, RethreadError) else f"It failed with {type(error).__name__}."
        _save(folder, Attempt(last_attempt(folder).level_at, fault, isinstance(error, OfflineError)))
        raise
    _save(folder, Attempt(time.time()))


def _save(folder: Path, attempt: Attempt) -> None:
    with suppress(OSError):
        (folder / ATTEMPT_FILE).write_bytes(msgspec.json.encode(attempt))
