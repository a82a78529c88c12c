"""The parts of the index, one for each owner.

So neither an owner's searches nor their forgetting meet others', and on a new host they wait only for their own items.
"""

import hashlib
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
from .upkeep import LOCK_FILE, Upkeep
from .vocabulary import Vocabulary

OWNERS_FOLDER = "owners"

MOST_OPEN = 256


def part_folder(store_folder: Path, owner: str | None) -> Path:
    if owner in (None, LOCAL_OWNER):
        return store_folder
    return store_folder / OWNERS_FOLDER / hashlib.sha256(owner.encode(errors="replace")).hexdigest()[:32]


class Part:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.upkeep = Upkeep(folder)
        self.vocabulary = Vocabulary()


class Parts:
    """All of it blocks."""

    def __init__(self, folder: Path, log: LogReaders) -> None:
        self._folder = folder
        self._log = log
        self._open: dict[str, Part] = {}
        self._lock = threading.Lock()
        self._clearing = threading.Lock()
        self._closed_at = self._cleared_at = ""  # the store's generations

    def of(self, owner: str) -> Part:
        with self._lock:
            part = self._open.pop(owner, None) or Part(part_folder(self._folder, owner))
            self._open[owner] = part
            if len(self._open) > MOST_OPEN:
                del self._open[next(iter(self._open))]
            return part

    def close_forgotten(self) -> None:
        """Let go of the files of each part that has lost something."""
        with self._log.reading() as changes:
            if (latest := changes.generation()) == self._closed_at:
                return
            generations = changes.generations_by_owner()
        with self._lock:
            for owner, part in list(self._open.items()):
                if part.upkeep.is_open_at_other_than(generations.get(owner, "")):
                    del self._open[owner]
        self._closed_at = latest

    def clear_forgotten(self) -> None:
        """Delete each such part, whichever host was told to forget. It is built again when its owner next needs it."""
        with self._clearing:
            with self._log.reading() as changes:
                if (latest := changes.generation()) == self._cleared_at:
                    return
                folders = _folders_in(self._folder / OWNERS_FOLDER)  # first, since an owner may arrive at any moment
                # The local folder is looked into each time, since in format 1 it held everyone's index.
                generations = changes.generations_by_owner() | {LOCAL_OWNER: latest}
            self.close_forgotten()
            for owner, generation in generations.items():
                folders.discard(folder := part_folder(self._folder, owner))
                if generation and folder.exists() and _cleared_for(folder) != generation:
                    self._clear(owner)
                    (folder / "cleared").write_text(generation, encoding="utf-8")
            for folder in folders:  # of owners that the database does not know, as after a backup was restored
                _delete(folder)
            self._cleared_at = latest

    def _clear(self, owner: str) -> None:
        from filelock import FileLock

        folder = part_folder(self._folder, owner)
        indexes = _folders_in(folder / "index")  # first, so that none is newer than the generation
        with self._log.reading(owner) as changes:
            generation = changes.generation()
            for index in indexes:
                if not index.name.startswith(generation):
                    with FileLock(folder / LOCK_FILE, mode=0o600):  # or a commit under way would add files to it
                        _delete(index)
            if (folder / VECTORS_FILE).exists():
                from ..semantic.vectors import wipe_vectors

                wipe_vectors(self._folder, changes)


class Backlog:
    """Which parts the log has added to, for one kind of work."""

    def __init__(self, log: LogReaders) -> None:
        self._log = log
        self._position = START
        self._records = Counter[str]()
        self._lock = threading.Lock()
        self._found_behind: dict[str, int] = {}

    def add(self, owner: str, records: int) -> None:
        """For a part that a search could not finish, as after a forgetting. It waits for no work under way."""
        self._found_behind[owner] = records

    def work_off(self, work: Callable[[str, float], int], seconds: float, *, at_least: int = 1) -> int:
        """`work` takes an owner and the seconds left, and like this returns how many records remain.

        The local owner's part comes first, however little it lacks.
        """
        deadline = time.monotonic() + seconds
        local = work(LOCAL_OWNER, seconds)
        with self._lock:
            with self._log.reading() as changes:
                added, self._position = changes.added_by_owner(self._position)
            self._records.update(added)
            while self._found_behind:
                owner, self._records[owner] = self._found_behind.popitem()
            del self._records[LOCAL_OWNER]
            for owner, count in list(self._records.items()):
                if count >= at_least and time.monotonic() < deadline:
                    self._records[owner] = work(owner, deadline - time.monotonic())
            self._records = +self._records
            return local + self._records.total()


def _folders_in(parent: Path) -> set[Path]:
    """A file manager may have left a file of its own beside them."""
    return set(filter(Path.is_dir, parent.glob("*")))


def _cleared_for(folder: Path) -> str:
    with suppress(OSError):
        return (folder / "cleared").read_text(encoding="utf-8", errors="replace")
    return ""


def _delete(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        raise RethreadError(f"The old index {folder} cannot be deleted. Close the clients that use Rethread.")
