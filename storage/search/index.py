"""The search index as the rest of Rethread uses it. The work is done in threads, off the event loop."""

import asyncio
import math
import subprocess
import sys
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

from ..changes import Changes
from ..errors import RethreadError
from ..semantic import has_extra
from ..store import Store
from .exact import exact_hits
from .folder import DamageError, damage_noticed
from .query import Results, Search
from .ranking.hits import ranked_search
from .scope import Scope
from .text.words import fold
from .upkeep import Upkeep
from .vocabulary import Vocabulary

if TYPE_CHECKING:
    from ..semantic.embedder import Embedder
    from ..semantic.fusion import Meaning

MAX_QUERY_CHARACTERS = 2_000

_CATCH_UP_SECONDS = 2.0
_ITEMS_WORTH_A_PROCESS = 500

T = TypeVar("T")


class SearchIndex:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._upkeep = Upkeep(store.folder)
        self._vocabulary = Vocabulary()

    async def update(self, seconds: float | None = None) -> int:
        """Index what is pending, for at most about that long, and return how many records still are."""
        limit = math.inf if seconds is None else seconds
        _, pending = await self._in_thread(lambda changes, stop: self._upkeep.catch_up(changes, limit, stop))
        return pending

    @cached_property
    def embedder(self) -> "Embedder | None":
        if not has_extra():
            return None
        from ..semantic.embedder import Embedder

        return Embedder(self._store.folder)

    async def embed(self, seconds: float = math.inf) -> int:
        """Like `update`, for search by meaning."""
        embedder = self.embedder
        return await self._in_thread(lambda changes, stop: embedder.catch_up(changes, seconds, stop)) if embedder else 0

    async def search(self, search: Search) -> Results:
        if not search.text or not (search.exact or search.text.strip()):
            raise RethreadError("The query is empty. Give the words to look for.")
        if len(search.text) > MAX_QUERY_CHARACTERS:
            raise RethreadError(
                f"The query has {len(search.text):,} characters, and the limit is {MAX_QUERY_CHARACTERS:,}. "
                "Search for its most distinctive part."
            )
        for _ in range(2):
            try:
                return await self._in_thread(lambda changes, stop: self._search(search, changes, stop))
            except DamageError:
                self._upkeep.discard()
        raise RethreadError(f"The search index cannot be read. Delete {self._store.folder / 'index'} and try again.")

    @asynccontextmanager
    async def feeding(self) -> AsyncIterator[Callable[[], Awaitable[None]]]:
        """Index during an import, which awaits the yielded step after each commit, and finish at its end.

        The helper is a process because a thread would wait for the interpreter lock after every passage.
        """
        first = await self._store.items.newest_id()
        helper: subprocess.Popen[bytes] | None = None

        async def step() -> None:
            nonlocal helper
            if not helper and await self._store.items.newest_id() - first >= _ITEMS_WORTH_A_PROCESS:
                command = [sys.executable, "-P", "-m", str(__package__), str(self._store.database.path)]
                # If it fails, the update below meets the same fault and reports it.
                helper = subprocess.Popen(
                    command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
                )

        try:
            yield step
        finally:
            if helper:
                await asyncio.to_thread(helper.communicate)
        await self.update()

    def _search(self, search: Search, changes: Changes, stop: threading.Event) -> Results:
        fault = ""
        try:
            snapshot, pending = self._upkeep.catch_up(changes, _CATCH_UP_SECONDS, stop)
        except RethreadError as error:  # on a full or read-only disk, what is indexed can still be searched
            snapshot, pending = self._upkeep.catch_up(changes, -math.inf, stop)
            if not snapshot:
                raise
            fault = str(error)
        if not snapshot:
            return Results([], unindexed=pending)
        with damage_noticed():
            scope = Scope(snapshot, self._vocabulary, changes, search, stop)
            meaning = self._meaning(scope, stop)
            if search.exact or not fold(search.text).strip():  # punctuation alone has no words to rank by
                hits, loosened, forms = list(islice(exact_hits(scope), search.limit + 1)), None, []
            else:
                hits, loosened, forms = ranked_search(scope, search.limit + 1, meaning)
        gap = meaning.gap if meaning else ""
        return Results(hits[: search.limit], len(hits) > search.limit, pending, loosened, forms, fault, gap)

    def _meaning(self, scope: Scope, stop: threading.Event) -> "Meaning | None":
        if not self.embedder:
            return None
        from ..semantic.fusion import Meaning

        return Meaning(self.embedder, scope, stop)

    async def _in_thread(self, work: Callable[[Changes, threading.Event], T]) -> T:
        stop = threading.Event()

        def run() -> T:
            with self._store.changes.reading() as changes:
                return work(changes, stop)

        try:
            return await asyncio.to_thread(run)
        finally:
            stop.set()  # a cancelled caller leaves the thread behind
