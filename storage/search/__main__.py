"""The process that indexes beside an import. It stops when its input closes, as when its parent dies."""

import os
import sys
import threading
from contextlib import closing
from pathlib import Path

from ..changes import LogReaders
from ..database.readers import SqliteReaders
from ..records import LOCAL_OWNER
from .upkeep import Upkeep


def main() -> None:
    stop = threading.Event()
    threading.Thread(target=lambda: (os.read(0, 1), stop.set()), daemon=True).start()
    database = Path(sys.argv[1])
    with closing(SqliteReaders(database)) as readers, LogReaders(readers).reading(LOCAL_OWNER) as changes:
        Upkeep(database.parent).follow(changes, stop)


if __name__ == "__main__":
    main()
