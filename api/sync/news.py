"""Waking the machines that wait for news. A process looks at the log once for all of them."""

import asyncio
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from ...storage.changes import LogReaders, Position
from ...storage.errors import RethreadError

_SECONDS_BETWEEN_LOOKS = 0.2  # at the store, which another process may have written to


class News:
    def __init__(self, log: LogReaders) -> None:
        self._log = log
        self._waiting: dict[asyncio.Event, frozenset[str]] = {}
        self._looking: asyncio.Task[None] | None = None

    @contextmanager
    def of(self, owners: Collection[str]) -> Iterator[asyncio.Event]:
        """Set at first, and again whenever those owners may have news. Clear it before looking for that."""
        event = asyncio.Event()
        event.set()
        self._waiting[event] = frozenset(owners)
        looking = self._looking = self._looking or asyncio.create_task(self._keep_looking())
        try:
            yield event
        finally:
            del self._waiting[event]
            if not self._waiting:
                looking.cancel()
                self._looking = None

    async def _keep_looking(self) -> None:
        position: Position | None = None
        seen: dict[str | None, Position] = {}  # entries turn up again for as long as an earlier write is open
        while True:
            is_for_all = position is None  # the first look may come after anyone's news
            try:
                newest, position = await asyncio.to_thread(self._look, position)
            except RethreadError:  # each that waits meets the fault, and reports it
                newest, position, is_for_all = {}, None, True
            changed, seen = {owner for owner, entry in newest.items() if entry != seen.get(owner)}, newest
            for event, owners in self._waiting.items():
                if is_for_all or None in changed or not changed.isdisjoint(owners):
                    event.set()
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)

    def _look(self, position: Position | None) -> tuple[dict[str | None, Position], Position]:
        with self._log.reading() as changes:
            settled = changes.settled()  # first, so that whatever the look misses comes after it
            return changes.newest_by_owner(settled if position is None else position), settled
