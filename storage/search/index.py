"""The search index as the rest of Rethread uses it. The work is done in threads, off the event loop."""

import asyncio
import math
import subprocess
import sys
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import cached_property, partial
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

from ..changes import START, Changes
from ..database import DATABASE_FILE
from ..errors import RethreadError
from ..records import LOCAL_OWNER
from ..semantic import has_extra
from ..store import Store
from .exact import exact_hits
from .folder import DamageError, damage_noticed
from .parts import Backlog, Parts
from .query import Results, Search
from .ranking.hits import ranked_search
from .scope import PartView, Scope
from .text.words import fold

if TYPE_CHECKING:
    from ..semantic.embedder import Embedder
    from ..semantic.fusion import Meaning

MAX_QUERY_CHARACTERS = 2_000

_CATCH_UP_SECONDS = 2.0
_SECONDS_BETWEEN_CLEARINGS = 1
_ITEMS_WORTH_A_PROCESS = 500
_RECORDS_WORTH_A_COMMIT = 200  # of one owner among many, each of whose writes would otherwise cost every host one

T = TypeVar("T")


class SearchIndex:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._next_clearing = -math.inf
        self._parts = Parts(store.folder, store.changes)
        self._to_index, self._to_embed = Backlog(store.changes), Backlog(store.changes)

    async def update(self, seconds: float = math.inf, *, owner: str | None = None) -> int:
        """Index what every part lacks, or one owner's, for at most about that long. Returns how many records remain."""
        deadline = time.monotonic() + seconds

        def work(stop: threading.Event) -> int:
            with self._store.changes.reading() as changes:
                owners = [owner] if owner else [LOCAL_OWNER, *changes.added_by_owner(START)[0]]
            return sum(self._index(stop, one, deadline - time.monotonic()) for one in owners)

        return await _in_thread(work)

    async def keep_up(self, seconds: float) -> None:
        """A server's share between calls, so that no search has much to index."""

        def work(stop: threading.Event) -> None:
            self._parts.close_forgotten()
            self._to_index.work_off(partial(self._index, stop), seconds, at_least=_RECORDS_WORTH_A_COMMIT)

        await self._clear_after_other_hosts()
        await _in_thread(work)

    async def clear_forgotten(self) -> None:
        """The local owner's part is built anew at once, since there may be no server to do that."""
        await self.update(owner=LOCAL_OWNER)
        await asyncio.to_thread(self._parts.clear_forgotten)

    @cached_property
    def embedder(self) -> "Embedder | None":
        if not has_extra():
            return None
        from ..semantic.embedder import Embedder

        return Embedder(self._store.folder)

    async def embed(self, seconds: float = math.inf) -> int:
        """Like `update`, for search by meaning."""
        if not (embedder := self.embedder):
            return 0

        def embed_part(stop: threading.Event, owner: str, seconds: float) -> int:
            with self._store.changes.reading(owner) as changes:
                return embedder.catch_up(changes, seconds, stop)

        return await _in_thread(lambda stop: self._to_embed.work_off(partial(embed_part, stop), seconds))

    async def search(self, search: Search) -> Results:
        if not search.text or not (search.exact or search.text.strip()):
            raise RethreadError("The query is empty. Give the words to look for.")
        if len(search.text) > MAX_QUERY_CHARACTERS:
            raise RethreadError(
                f"The query has {len(search.text):,} characters, and the limit is {MAX_QUERY_CHARACTERS:,}. "
                "Search for its most distinctive part."
            )
        await self._clear_after_other_hosts()  # a library has no work between calls in which to do it
        for _ in range(2):
            try:
                return await _in_thread(partial(self._search, search))
            except DamageError:
                for owner in (search.owner, *search.teams):
                    self._parts.of(owner).upkeep.discard()
        folder = self._parts.of(search.owner).folder
        raise RethreadError(f"The search index cannot be read. Delete {folder / 'index'} and try again.")

    @asynccontextmanager
    async def feeding(self) -> AsyncIterator[Callable[[], Awaitable[None]]]:
        """Index during an import, which awaits the yielded step after each commit, and finish at its end.

        The helper is a process because a thread would wait for the interpreter lock after every passage.
        """
        first, is_local = await self._store.items.newest_id(), not self._store.database.is_shared
        helper: subprocess.Popen[bytes] | None = None

        async def step() -> None:
            nonlocal helper
            if is_local and not helper and await self._store.items.newest_id() - first >= _ITEMS_WORTH_A_PROCESS:
                command = [sys.executable, "-P", "-m", str(__package__), str(self._store.folder / DATABASE_FILE)]
                # If it fails, the update below meets the same fault and reports it.
                helper = subprocess.Popen(
                    command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
                )

        try:
            yield step
        finally:
            if helper:
                await asyncio.to_thread(helper.communicate)
        await self.update(owner=None if is_local else LOCAL_OWNER)  # a shared store's other owners may be thousands

    async def _clear_after_other_hosts(self) -> None:
        if self._store.database.is_shared and time.monotonic() > self._next_clearing:
            self._next_clearing = time.monotonic() + _SECONDS_BETWEEN_CLEARINGS
            with suppress(RethreadError, OSError):  # it is tried again, and `doctor` says why
                await asyncio.to_thread(self._parts.clear_forgotten)

    def _index(self, stop: threading.Event, owner: str, seconds: float) -> int:
        with self._store.changes.reading(owner) as changes:
            return self._parts.of(owner).upkeep.catch_up(changes, seconds, stop)[1]

    def _search(self, search: Search, stop: threading.Event) -> Results:
        with self._store.changes.reading(search.owner) as changes:
            parts, pending, fault = self._caught_up(search, changes, stop)
            if not parts:
                return Results([], unindexed=pending)
            with damage_noticed():
                scope = Scope(parts, changes, search, stop)
                meaning = self._meaning(scope, stop)
                if search.exact or not fold(search.text).strip():  # punctuation alone has no words to rank by
                    hits, loosened, forms = list(islice(exact_hits(scope), search.limit + 1)), None, []
                else:
                    hits, loosened, forms = ranked_search(scope, search.limit + 1, meaning)
        if gap := meaning.gap if meaning else "":
            for part in parts:
                self._to_embed.add(part.owner, 1)
        return Results(hits[: search.limit], len(hits) > search.limit, pending, loosened, forms, fault, gap)

    def _caught_up(self, search: Search, changes: Changes, stop: threading.Event) -> tuple[list[PartView], int, str]:
        """The parts that there are, how many records they lack, and why, unless it was only for lack of time."""
        parts, pending, fault, deadline = [], 0, None, time.monotonic() + _CATCH_UP_SECONDS
        for owner, thread_ids in _threads_by_part(search, changes).items():
            part, log = self._parts.of(owner), changes.of(owner)
            try:
                snapshot, lacking = part.upkeep.catch_up(log, deadline - time.monotonic(), stop)
            except RethreadError as error:  # on a full or read-only disk, what is indexed can still be searched
                (snapshot, lacking), fault = part.upkeep.catch_up(log, -math.inf, stop), error
            if snapshot:
                parts.append(PartView(owner, snapshot, part.vocabulary, thread_ids))
            if lacking:
                pending += lacking
                self._to_index.add(owner, lacking)
        if fault and not parts:
            raise fault
        return parts, pending, str(fault or "")

    def _meaning(self, scope: Scope, stop: threading.Event) -> "Meaning | None":
        if not self.embedder:
            return None
        from ..semantic.fusion import Meaning

        return Meaning(self.embedder, scope, stop)


def _threads_by_part(search: Search, changes: Changes) -> dict[str, Sequence[int] | None]:
    """A part that has none of the search's threads is left out, so that nobody waits for it."""
    if not search.teams or search.thread_ids is None:
        return {search.owner: search.thread_ids}
    whole, covered = set(search.thread_ids), changes.threads_by_owner(search.all_thread_ids or ())
    owners = [owner for owner in (search.owner, *search.teams) if owner in covered]
    return {owner: [one for one in covered[owner] if one in whole] for owner in owners}


async def _in_thread(work: Callable[[threading.Event], T]) -> T:
    stop = threading.Event()
    try:
        return await asyncio.to_thread(work, stop)
    finally:
        stop.set()  # a cancelled caller leaves the thread behind
