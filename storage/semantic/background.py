"""A server's part. The first to take the lock embeds for all, so that the others need not load the model."""

import asyncio
import logging
from typing import NoReturn

from filelock import FileLock, Timeout

from ..search.index import SearchIndex
from ..store import Store

_IDLE_SECONDS = 1.0
_SECONDS_AFTER_A_FAULT = 30


async def keep_embedding(store: Store, index: SearchIndex) -> NoReturn:
    lock, is_displaced = FileLock(store.folder / "vectors.lock", mode=0o600), store.database.is_displaced
    while True:
        pause = _IDLE_SECONDS
        try:
            if not is_displaced():  # or the lock would make the folder anew
                with lock.acquire(blocking=False):
                    while not is_displaced():
                        await asyncio.sleep(0 if await index.embed(_IDLE_SECONDS) else _IDLE_SECONDS)
        except Timeout:
            pass
        except Exception as error:  # the next question meets and reports it; its text could quote stored content
            logging.getLogger(__name__).debug("Embedding failed: %s", type(error).__name__)
            pause = _SECONDS_AFTER_A_FAULT
        await asyncio.sleep(pause)
