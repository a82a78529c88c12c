"""Keeping the threads that call us up to date with their transcripts."""

import time
from pathlib import Path

from msgspec import Struct

from ...clients.base import Client
from ...clients.reading.jsonl import UNREADABLE_FILE
from ...storage.errors import BusyError, RethreadError
from ...storage.records import LOCAL_OWNER
from ...storage.store import Store
from .transcripts import Capture

_MOST_FOLLOWED = 100
_SECONDS_BETWEEN_LOOKS = 2  # for the transcript of a thread that is not calling


class Progress(Struct):
    """How a thread's stored history compares with its transcripts."""

    changed: bool = False
    behind: bool = False
    locked_out: bool = False  # behind because another process is writing
    missing: bool = False
    excluded: bool = False
    unreadable: int = 0
    fault: str = ""
    unfinished: Path | None = None  # the transcript that it is behind on

    @property
    def warning(self) -> str:
        if self.excluded:
            return "This project is excluded from capture, so its history is not stored."
        if self.fault:
            return f"History is stale: {self.fault}. `rethread doctor` may say more."
        if self.locked_out:
            return "History is behind while another program writes to the store, so the latest turns may be missing."
        if self.missing:
            return "No transcript of this thread was found, so its history may be stale or empty."
        return "History is still being read, so the latest turns may be missing. Try again shortly." * self.behind


class _Followed(Struct):
    client: Client
    name: str
    paths: list[Path] = []
    looked_at: float = float("-inf")
    subagents: list[Path] | None = None  # None when the thread has grown since they were looked for


class Follower:
    def __init__(self, store: Store, capture: Capture) -> None:
        self._store = store
        self._capture = capture
        self._followed: dict[str, _Followed] = {}

    async def catch_up(
        self,
        client: Client,
        name: str,
        deadline: float,
        *,
        transcript: Path | None = None,
        is_calling: bool = False,
        with_subagents: bool = False,
    ) -> Progress:
        """Read what is new, until `deadline` on the monotonic clock, and go on following the thread."""
        followed = self._followed[name] = self._followed.pop(name, None) or _Followed(client, name)
        if len(self._followed) > _MOST_FOLLOWED:
            del self._followed[next(iter(self._followed))]
        for path in [
            *([transcript] if transcript else []),
            *(client.reader.continuations(name) if followed.paths else []),
        ]:
            if path not in followed.paths:
                followed.paths.append(path)
        progress = await self._read_thread(followed, deadline, is_calling, with_subagents)
        progress.missing = is_calling and not followed.paths  # history outlives its transcript
        return progress

    async def poll(self, deadline: float) -> bool:
        """Catch up on every followed thread, and say whether there is more to read at once."""
        behind = False
        for followed in list(self._followed.values()):
            if followed.paths:
                progress = await self._read_thread(followed, deadline, False, False)
                behind |= progress.behind and not progress.locked_out
        return behind

    async def _read_thread(
        self, followed: _Followed, deadline: float, is_calling: bool, with_subagents: bool
    ) -> Progress:
        client, progress = followed.client, Progress()
        lost = not followed.paths or not await self._read(client, followed.paths, deadline, progress)
        if lost and (followed.paths or is_calling or time.monotonic() - followed.looked_at > _SECONDS_BETWEEN_LOOKS):
            followed.paths, followed.looked_at = await self._locate(followed), time.monotonic()
            progress = Progress(changed=progress.changed)
            await self._read(client, followed.paths, deadline, progress)
        if progress.changed:
            followed.subagents = None
        if with_subagents:
            if followed.subagents is None:
                followed.subagents = [child for path in followed.paths for child in client.reader.subagents(path)]
            await self._read(client, followed.subagents, deadline, progress)
        return progress

    async def _locate(self, followed: _Followed) -> list[Path]:
        """In the client's own folders, or else wherever it was imported from."""
        if paths := followed.client.reader.locate(followed.name):
            return paths
        thread = await self._store.threads.named(LOCAL_OWNER, followed.name)
        positions = await self._store.read_positions.of_threads([thread.id]) if thread else []
        return [path for read_so_far in positions if (path := Path(read_so_far.path)).exists()]

    async def _read(self, client: Client, paths: list[Path], deadline: float, progress: Progress) -> bool:
        """Whether all the files are still there."""
        all_there = True
        for path in paths:
            try:
                reading = await self._capture.read(client, path, deadline)
            except FileNotFoundError:
                all_there = False
            except UNREADABLE_FILE as error:
                progress.fault = f"its transcript cannot be read ({getattr(error, 'strerror', None) or error})"
            except BusyError:
                progress.behind, progress.locked_out, progress.unfinished = True, True, path
                break
            except RethreadError as error:  # what is stored can be read though nothing can be added
                progress.fault = f"it cannot be saved ({error})"
            else:
                progress.changed |= reading.changed
                progress.excluded |= reading.excluded
                progress.unreadable += reading.unreadable
                progress.behind |= not reading.finished
                if not reading.finished:
                    progress.unfinished = path
                    break
        return all_there
