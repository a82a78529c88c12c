"""Keeping the index level with the database, beside any number of processes that do the same."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from ..changes import START, Changes, Position
from ..errors import RethreadError
from .feed import head
from .folder import DamageError, Marker, Snapshot, clear_around, damage_noticed, index_path, open_snapshot
from .writer import Writer

LOCK_FILE = "index.lock"

_COMMIT_SECONDS = 1.0  # other processes' searches wait for the next commit
_POLL_SECONDS = 0.02
_MOST_REBUILDS = 3  # in a row


class Upkeep:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._snapshot: Snapshot | None = None
        self._rebuilds = 0

    def catch_up(self, changes: Changes, seconds: float, stop: threading.Event) -> tuple[Snapshot | None, int]:
        """The index after at most about that long, and how many records it lacks."""
        deadline = time.monotonic() + seconds
        generation, goal = head(changes)
        if goal == START:  # the part of an owner with no threads would be cleared away in use
            return None, 0
        while True:
            snapshot = self._sound_snapshot(changes, generation)
            position = snapshot.marker.position if snapshot else START
            if snapshot and position >= goal:
                return snapshot, 0
            if stop.is_set() or time.monotonic() > deadline:
                return snapshot, changes.count_between(position, goal)
            with self._writer(changes) as writer:
                if writer:
                    _write(writer, goal, deadline, stop)
                else:
                    stop.wait(_POLL_SECONDS)
            generation, latest = head(changes)
            goal = min(goal, latest)  # `forget` shortens the log

    def follow(self, changes: Changes, stop: threading.Event) -> None:
        """Index records as they arrive, until told to stop."""
        while not stop.is_set():
            with self._writer(changes) as writer:
                generation, _ = head(changes)
                while writer and not stop.is_set() and head(changes)[0] == generation:
                    _write(writer, None, time.monotonic() + _COMMIT_SECONDS, stop)
            stop.wait(_POLL_SECONDS)

    def is_open_at_other_than(self, generation: str) -> bool:
        return bool(self._snapshot and not self._snapshot.name.startswith(generation))

    def discard(self) -> None:
        """Have the index rebuilt, after it failed in a way that its checksums did not foretell."""
        if snapshot := self._snapshot:
            self._snapshot = None
            with suppress(OSError):
                Path(next(iter(snapshot.stamps))).unlink()

    def _sound_snapshot(self, changes: Changes, generation: str) -> Snapshot | None:
        path = index_path(self._folder, generation)
        snapshot = self._snapshot
        if not (snapshot and snapshot.name == path.name and snapshot.is_current()):
            try:
                snapshot = open_snapshot(path, snapshot)
            except DamageError:
                snapshot = None
        if snapshot and snapshot.marker.fingerprint != changes.fingerprint(snapshot.marker.position):
            snapshot = None
        self._snapshot, self._rebuilds = snapshot, 0 if snapshot else self._rebuilds
        return snapshot

    @contextmanager
    def _writer(self, changes: Changes) -> Iterator[Writer | None]:
        """None while another has the lock. Only under the lock is an unsound index surely damaged."""
        from filelock import FileLock, Timeout

        folder = self._folder
        lock = FileLock(folder / LOCK_FILE, mode=0o600)
        try:
            with damage_noticed():
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                try:
                    lock.acquire(blocking=False)
                except Timeout:
                    yield None
                    return
                try:
                    generation, _ = head(changes)
                    path, snapshot = index_path(folder, generation), self._sound_snapshot(changes, generation)
                    self._rebuilds += snapshot is None
                    if self._rebuilds > _MOST_REBUILDS:
                        self._rebuilds = 0
                        raise DamageError("what was written cannot be read back")
                    clear_around(path, keep=snapshot is not None)
                    with closing(Writer(path, changes, snapshot.marker if snapshot else Marker())) as writer:
                        if not snapshot:
                            writer.commit()
                        yield writer
                finally:
                    lock.release()
        except DamageError as error:
            raise RethreadError(
                f"Cannot write the search index in {folder}. "
                f"Check that the folder is writable and its disk has room, then try again. ({error})"
            ) from error


def _write(writer: Writer, goal: Position | None, deadline: float, stop: threading.Event) -> None:
    committed, commit_at = writer.position, time.monotonic() + _COMMIT_SECONDS
    while True:
        if not writer.add_batch():
            if goal is not None:
                break
            stop.wait(_POLL_SECONDS)
        if stop.is_set() or time.monotonic() > deadline or (goal is not None and writer.position >= goal):
            break
        if time.monotonic() > commit_at and math.isinf(deadline):
            writer.commit()
            committed, commit_at = writer.position, time.monotonic() + _COMMIT_SECONDS
    if writer.position != committed:
        writer.commit()
