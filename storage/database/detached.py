"""Work that outlives the hook which starts it."""

import sys
from pathlib import Path


def start_detached(package: str, path: Path) -> None:
    """Run a package on a path. It has none of our pipes, or a client would wait for it as for the hook."""
    import subprocess

    command, nowhere = [sys.executable, "-P", "-m", package, str(path)], subprocess.DEVNULL
    # With DETACHED_PROCESS, a virtual environment's launcher would open a console window for the real Python.
    flags = subprocess.CREATE_NO_WINDOW if sys.platform == "win32" else 0
    subprocess.Popen(
        command, stdin=nowhere, stdout=nowhere, stderr=nowhere, start_new_session=True, creationflags=flags
    )
