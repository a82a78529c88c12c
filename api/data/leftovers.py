"""Clearing the text that `forget` has put out of reach, or that a killed `export` left, from the disk."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, NoReturn

from filelock import AsyncFileLock, Timeout

from ...storage.errors import RethreadError
from ...storage.store import Store
from ..drafts import delete_abandoned_drafts

if TYPE_CHECKING:
    from ...storage.search.index import SearchIndex

_SECONDS_BETWEEN_CHECKS = 10
_LONGEST_PAUSE = 3600
_SECONDS_FOR_A_READER = 2  # every writer waits as long


@asynccontextmanager
async def wiping(store: Store, index: "SearchIndex") -> AsyncIterator[None]:
    """Clear the store's files of what the block removes. The lock tells others that someone is seeing to it."""
    async with _wipe_lock(store):
        yield
        await _wipe(store, index)


async def is_wipe_due(store: Store) -> bool:
    """Whether removed text is still in the store's files, with no process at work on it."""
    if not await store.forgetting.unwiped():
        return False
    with suppress(Timeout):
        async with await _wipe_lock(store).acquire(blocking=False):
            return True
    return False


async def finish_wipe(store: Store, index: "SearchIndex") -> bool:
    """Say whether one was due."""
    if is_due := await is_wipe_due(store):
        async with _wipe_lock(store):
            await _wipe(store, index)
    return is_due


async def finish_wipe_if_possible(store: Store, index: "SearchIndex") -> bool:
    """Gives way to a long reader, since nobody asked for it. Says whether that leaves nothing to try again."""
    try:
        if not store.database.is_displaced() and await store.forgetting.unwiped():
            async with store.open_again(busy_timeout=_SECONDS_FOR_A_READER) as impatient:
                await finish_wipe(impatient, index)
    except Exception as error:  # its text could quote stored content
        logging.getLogger(__name__).debug("Clearing the store's files failed: %s", type(error).__name__)
        return False
    return True


async def keep_clear(store: Store, index: "SearchIndex") -> NoReturn:
    """A server's part: it finishes what any killed process left."""
    pause = _SECONDS_BETWEEN_CHECKS
    while True:
        with suppress(OSError):
            delete_abandoned_drafts(store.folder)
        is_clear = await finish_wipe_if_possible(store, index)
        pause = _SECONDS_BETWEEN_CHECKS if is_clear else min(2 * pause, _LONGEST_PAUSE)
        await asyncio.sleep(pause)


def _wipe_lock(store: Store) -> AsyncFileLock:
    return AsyncFileLock(store.folder / "forget.lock", mode=0o600)


async def _drop_stale_copies(store: Store) -> bool:
    return any([await store.of_owner(team).teams.drop_stale(team) for team in await store.teams.with_copies()])


async def _wipe(store: Store, index: "SearchIndex") -> None:
    forgetting = store.forgetting
    # The generation is read first, or a forgetting on another host could be marked as wiped while its copies stay.
    while (generation := await forgetting.unwiped()) and await _drop_stale_copies(store):
        pass
    if not generation:
        return
    try:
        try:
            await store.database.wipe()
        finally:
            await index.clear_forgotten()
    except RethreadError as error:
        raise RethreadError(
            f"It is out of reach, but may still be in the store's files. {error} Then run `rethread forget` to finish."
        ) from error
    await forgetting.mark_wiped(generation)
