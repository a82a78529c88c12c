"""The process that indexes beside an import. It stops when its input closes, as when its parent dies."""

import os
import sys
import threading
from pathlib import Path

from .upkeep import Upkeep


def main() -> None:
    stop = threading.Event()
    threading.Thread(target=lambda: (os.read(0, 1), stop.set()), daemon=True).start()
    Upkeep(Path(sys.argv[1])).follow(stop)


if __name__ == "__main__":
    main()
