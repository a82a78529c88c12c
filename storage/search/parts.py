"""The parts of the index. A store that hosts share has one for each owner; any other has one for all.

So on a new host an owner waits only for their own items, and neither their searches nor their forgetting meet others'.
"""

import hashlib
import math
import shutil
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ..changes import START, LogReaders
from ..errors import RethreadError
from ..records import LOCAL_OWNER
from ..semantic import VECTORS_FILE
from .upkeep import Upkeep
from .vocabulary import Vocabulary

OWNERS_FOLDER = "owners"

MOST_OPEN = 256


def part_folder(store_folder: Path, owner: str | None) -> Path:
    if owner in (None, LOCAL_OWNER):
        return store_folder
    return store_folder / OWNERS_FOLDER / hashlib.sha256(owner.encode(errors="replace")).hexdigest()[:32]


class Part:
    def __init__(self, folder: Path, owner: str | None) -> None:
        self.folder = folder
        self.owner = owner
        self.upkeep = Upkeep(folder)
        self.vocabulary = Vocabulary()


class Parts:
    """All of it blocks."""

    def __init__(self, folder: Path, log: LogReaders, is_by_owner: bool) -> None:
        self._folder = folder
        self._log = log
        self._is_by_owner = is_by_owner
        self._open: dict[str | None, Part] = {}
        self._lock = threading.Lock()
        self._clearing = threading.Lock()
        self._cleared_at = ""  # the store's generation

    def of(self, owner: str | None) -> Part:
        owner = owner if self._is_by_owner else None
        with self._lock:
            part = self._open.pop(owner, None) or Part(part_folder(self._folder, owner), owner)
            self._open[owner] = part
            if len(self._open) > MOST_OPEN:
                del self._open[next(iter(self._open))]
            return part

    def clear_forgotten(self, stop: threading.Event) -> None:
        """Leave in this host's files nothing that was forgotten, whichever host was told to."""
        if self._is_by_owner:
            with self._clearing:
                self._clear_owners()
            return
        with self._log.reading() as changes:
            self.of(None).upkeep.catch_up(changes, math.inf, stop)  # a new index, for the new generation
        self._clear(None)
        _delete(self._folder / OWNERS_FOLDER)  # left by a shared store that this one is a backup of

    def _clear_owners(self) -> None:
        """Their indexes are only deleted. Each is built again when its owner next needs it."""
        with self._log.reading() as changes:
            if (latest := changes.generation()) == self._cleared_at:
                return
            folders = set(self._folder.glob(f"{OWNERS_FOLDER}/*"))  # first, since an owner may arrive at any moment
            generations = changes.generations_by_owner()
        for owner, generation in generations.items():
            folders.discard(folder := part_folder(self._folder, owner))
            if generation and folder.exists() and _cleared_for(folder) != generation:
                with self._lock:
                    self._open.pop(owner, None)
                self._clear(owner)
                (folder / "cleared").write_text(generation, encoding="utf-8")
        for folder in folders:  # of owners that the database does not know, as after a backup was restored
            _delete(folder)
        self._cleared_at = latest

    def _clear(self, owner: str | None) -> None:
        folder = part_folder(self._folder, owner)
        indexes = list(folder.glob("index/*"))  # first, so that none is newer than the generation
        with self._log.reading(owner) as changes:
            generation = changes.generation()
            for index in indexes:
                if not index.name.startswith(generation):
                    _delete(index)
            if (folder / VECTORS_FILE).exists():
                from ..semantic.vectors import wipe_vectors

                wipe_vectors(self._folder, changes)


class Backlog:
    """Which parts the log has added to, for one kind of work."""

    def __init__(self, log: LogReaders, is_by_owner: bool) -> None:
        self._log = log
        self._is_by_owner = is_by_owner
        self._position = START
        self._records = Counter[str]()
        self._lock = threading.Lock()

    def work_off(
        self, work: Callable[[str | None, float], int], seconds: float, *, at_least: int = 1, visits_all: bool = False
    ) -> int:
        """`work` takes an owner and the seconds left, and like this returns how many records remain."""
        if not self._is_by_owner:
            return work(None, seconds)
        with self._lock:
            deadline = time.monotonic() + seconds
            with self._log.reading() as changes:
                added, self._position = changes.added_by_owner(self._position)
            self._records.update(added)
            for owner, count in list(self._records.items()):
                if count >= at_least and (visits_all or time.monotonic() < deadline):
                    self._records[owner] = work(owner, deadline - time.monotonic())
            self._records = +self._records
            return self._records.total()


def _cleared_for(folder: Path) -> str:
    with suppress(OSError):
        return (folder / "cleared").read_text(encoding="utf-8", errors="replace")
    return ""


def _delete(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        raise RethreadError(f"The old index {folder} cannot be deleted. Close the clients that use Rethread.")
