"""A running server's part: of those on one machine, one keeps it in step, and another takes over when that ends."""

import asyncio
import logging
from contextlib import suppress

from filelock import FileLock, Timeout

from ...storage.records import LOCAL_OWNER
from ..service import Service
from .connection import HttpServer, connected
from .machine import read_link, sync_once
from .membership import read_membership
from .messages import Request

_SECONDS_BETWEEN_LOOKS = 0.2  # at the store, which any process may have written to
_FIRST_PAUSE, _LONGEST_PAUSE = 1, 60  # after a failure


async def keep_in_step(service: Service) -> None:
    """Returns if another process is doing so, or once the membership has changed."""
    with suppress(Timeout), FileLock(service.folder / "sync-watch.lock", mode=0o600, blocking=False):
        membership, pause = read_membership(service.folder), _FIRST_PAUSE
        async with connected(membership.url, membership.token) as server:
            while (now := read_membership(service.folder)).url == membership.url and now.token == membership.token:
                try:
                    await sync_once(service, server)
                    pause = _FIRST_PAUSE
                    await _wait_for_news(service, server)
                except Exception as error:  # `rethread sync --status` tells of it
                    logging.getLogger(__name__).debug("Sync failed: %s", type(error).__name__)
                    if service.is_displaced():
                        return
                    await asyncio.sleep(pause)
                    pause = min(2 * pause, _LONGEST_PAUSE)


async def has_unsent(service: Service) -> bool:
    links, link = service.store.links, await read_link(service.store)
    is_forgetting = await links.forget_keys(LOCAL_OWNER) != set(link.forget_keys)
    return is_forgetting or await links.has_changes(LOCAL_OWNER, link.key, link.sent)


async def _wait_for_news(service: Service, server: HttpServer) -> None:
    """From either side, or until the server's patience ends."""
    link = await read_link(service.store)
    request = Request(link=link.key, received=link.received, forget_keys=link.forget_keys, team_place=link.team_place)
    waiting = asyncio.create_task(server.wait(request))
    try:
        while not (await asyncio.wait([waiting], timeout=_SECONDS_BETWEEN_LOOKS))[0]:
            if await has_unsent(service):
                return
        waiting.result()
    finally:
        waiting.cancel()
        await asyncio.gather(waiting, return_exceptions=True)
