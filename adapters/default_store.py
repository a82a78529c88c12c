"""The store that adapters use unless they are given one. It opens when first needed, and closes at exit."""

import os
import threading
from pathlib import Path

from ..api import BlockingRethread
from ..api.folders import data_folder

_opening = threading.Lock()
_stores: dict[tuple[int, Path], BlockingRethread] = {}


def default_store() -> BlockingRethread:
    """A forked process, such as a web server's worker, has no background thread and so opens its own."""
    pid, folder = os.getpid(), data_folder()
    with _opening:
        if (pid, folder) not in _stores:
            _stores[pid, folder] = BlockingRethread()
        return _stores[pid, folder]
