"""The sync that a hook starts. It says nothing: `rethread sync --status` tells how it went."""

import asyncio
import os
import sys
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from ...storage.errors import RethreadError


async def _sync(folder: Path, waiting: FileLock) -> None:
    from ..service import open_service
    from .machine import sync_once

    async with open_service(folder) as service:
        await sync_once(service, on_start=waiting.release)


def main(folder: Path) -> None:
    os.umask(0o077)
    # One process that waits for its turn is enough, however many hooks fire while a sync is under way.
    with suppress(RethreadError, OSError), FileLock(folder / "sync-next.lock", mode=0o600, blocking=False) as waiting:
        asyncio.run(_sync(folder, waiting))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
