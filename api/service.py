"""The long-lived parts that every operation shares."""

import asyncio
import logging
import os
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from ..compaction.tokens import TokenCounter
from ..storage.errors import RethreadError
from ..storage.records import LOCAL_OWNER
from ..storage.store import Store, open_store
from .capture.following import Follower
from .capture.late_writes import LateWrites
from .capture.transcripts import Capture
from .folders import data_folder, stores_to_merge
from .settings import Settings, load_settings
from .window.conversations import ConversationReader

if TYPE_CHECKING:
    from ..storage.search.index import SearchIndex
    from .sync.news import News

DATABASE_VARIABLE = "RETHREAD_DATABASE_URL"

_IDLE_SECONDS = 1.0
_SLICE_SECONDS = 0.25
_SECONDS_FOR_A_LAST_LOOK = 0.5

logger = logging.getLogger(__name__)


class Service:
    def __init__(self, store: Store, settings: Settings) -> None:
        self.store = store
        self.folder = store.folder
        self.settings = settings
        self.tokens = TokenCounter(store.folder)
        self.capture = Capture(store.of_owner(LOCAL_OWNER), settings.privacy)
        self.follower = Follower(store, self.capture)
        self.late_writes = LateWrites(store)
        self.conversations = ConversationReader(store)
        self.rewrites: dict[str, list[float]] = {}  # when each owner's appends made us rewrite the store
        self.copying = defaultdict[int, asyncio.Lock](asyncio.Lock)  # by share, so that callers do not repeat the work

    @cached_property
    def index(self) -> "SearchIndex":
        from ..storage.search.index import SearchIndex  # which a hook never needs

        return SearchIndex(self.store)

    @cached_property
    def news(self) -> "News":
        from .sync.news import News

        return News(self.store.changes)

    def is_displaced(self) -> bool:
        """Whether the store's files were moved, deleted or replaced since it was opened."""
        return self.store.database.is_displaced()

    @property
    def is_one_of_many(self) -> bool:
        """Whether servers on other hosts may take a client's next request."""
        return self.store.database.is_shared

    def earlier_stores(self) -> list[Path]:
        """To be merged into this one. A person's history never goes to a shared store unasked."""
        return [] if self.store.database.is_shared else stores_to_merge(self.folder)

    @asynccontextmanager
    async def keeping_up(self) -> AsyncIterator[None]:
        """A server's work between calls."""
        upkeep = asyncio.gather(self._follow(), self._clear(), self._embed())
        try:
            yield
        finally:
            upkeep.cancel()
            with suppress(asyncio.CancelledError):
                await upkeep
            with suppress(RethreadError):  # a client that was killed fired no last hook
                await self.follower.poll(time.monotonic() + _SECONDS_FOR_A_LAST_LOOK)

    async def _clear(self) -> NoReturn:
        await asyncio.sleep(_IDLE_SECONDS)  # so that the first call waits for no import
        from .data.leftovers import keep_clear

        await keep_clear(self.store, self.index)

    async def _embed(self) -> None:
        await asyncio.sleep(_IDLE_SECONDS)
        if self.index.embedder:
            from ..storage.semantic.background import keep_embedding

            await keep_embedding(self.store, self.index)

    async def _follow(self) -> NoReturn:
        """Follow transcripts and index, so that a call seldom has to."""
        behind = False
        while True:
            await asyncio.sleep(0 if behind else _IDLE_SECONDS)
            if self.is_displaced():  # indexing would make the folder anew
                behind = False
                continue
            try:
                behind = await self.follower.poll(time.monotonic() + _SLICE_SECONDS)
                await self.index.keep_up(_SLICE_SECONDS)
            except Exception as error:
                # The next call meets the same fault and reports it. Its text could quote stored content.
                level = logging.DEBUG if isinstance(error, RethreadError) else logging.ERROR
                logger.log(level, "Background capture failed: %s", type(error).__name__)
                behind = False


@asynccontextmanager
async def open_service(
    folder: Path | None = None,
    settings: Settings | None = None,
    *,
    busy_timeout: float = 60,
    database_url: str | None = None,
) -> AsyncIterator[Service]:
    """`busy_timeout` is how many seconds a write waits for another process. An empty URL means SQLite."""
    url = os.environ.get(DATABASE_VARIABLE, "").strip() if database_url is None else database_url
    folder = data_folder(folder)
    settings = settings or load_settings(folder)
    async with open_store(folder, url, busy_timeout=busy_timeout, redacts=settings.privacy.redact) as store:
        service = Service(store, settings)
        for other in service.earlier_stores():
            from .data.merging import merge

            with suppress(RethreadError, OSError):  # it is tried again at the next start, and `doctor` says why
                await merge(service, other)
        yield service
