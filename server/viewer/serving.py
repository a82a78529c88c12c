"""Running the viewer on a loopback port."""

import asyncio
from collections.abc import Callable

import uvicorn

from ...api.service import open_service
from ..listening import listen
from .app import Keys, create_viewer


async def serve_viewer(port: int, announce: Callable[[str, Keys], None]) -> None:
    """Until interrupted. `announce` gets the page's address once that can be opened. Port 0 is any free one."""
    with listen("127.0.0.1", port) as listener:
        async with open_service() as service:
            keys = Keys()
            # No access log, since addresses hold what was searched for.
            config = uvicorn.Config(
                create_viewer(service, keys), log_level="warning", access_log=False, lifespan="off", ws="none"
            )
            upkeep = asyncio.create_task(service.keep_up())
            announce(f"http://127.0.0.1:{listener.getsockname()[1]}/", keys)
            try:
                await uvicorn.Server(config).serve([listener])
            finally:
                upkeep.cancel()
