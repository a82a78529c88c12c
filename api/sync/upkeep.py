"""Sync beside a running server. It loads nothing more on a machine that has joined none."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from importlib import import_module
from typing import NoReturn

from ...storage.errors import RethreadError
from ..service import Service
from .membership import has_joined, sync_elsewhere

_SECONDS_BETWEEN_TRIES = 1  # to be the one that syncs


@asynccontextmanager
async def syncing(service: Service) -> AsyncIterator[None]:
    """What is unsent at the end is left to another process, so that the client can exit."""
    task = asyncio.create_task(_keep_trying(service))
    try:
        yield
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task
        if has_joined(service.folder):
            from .background import has_unsent

            with suppress(RethreadError):
                if await has_unsent(service):
                    sync_elsewhere(service.folder)


async def _keep_trying(service: Service) -> NoReturn:
    while True:
        if has_joined(service.folder) and not service.is_displaced():
            # In a thread, so that no call waits for the import.
            background = await asyncio.to_thread(import_module, ".background", __package__)
            with suppress(RethreadError, OSError):  # `doctor` says why
                await background.keep_in_step(service)
        await asyncio.sleep(_SECONDS_BETWEEN_TRIES)
