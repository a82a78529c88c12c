"""The process that upgrades a large store for a hook, which cannot wait."""

import asyncio
import sys
from pathlib import Path

from .sqlite import open_sqlite


async def main() -> None:
    async with open_sqlite(Path(sys.argv[1]), busy_timeout=60):
        pass


if __name__ == "__main__":
    asyncio.run(main())
