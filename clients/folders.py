"""Where programs keep their files on each system, and the ids by which they name them."""

import os
import re
import sys
from pathlib import Path

UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
PLAIN_ID = re.compile(r"[\w-]+")  # safe in a path and in a glob pattern


def chosen_folder(variable: str, usual: str = "") -> Path:
    """The one that an environment variable names, or else the usual one under the user's home."""
    return Path(os.environ.get(variable) or Path.home() / usual)


def application_settings(platform: str = sys.platform) -> Path:
    """The folder in which desktop applications each keep one of their own."""
    if platform == "darwin":
        return Path.home() / "Library" / "Application Support"
    if platform == "win32":
        return chosen_folder("APPDATA", "AppData/Roaming")
    return chosen_folder("XDG_CONFIG_HOME", ".config")


def local_app_data() -> Path:
    return chosen_folder("LOCALAPPDATA", "AppData/Local")


def package_caches() -> list[Path]:
    """On Windows, where an MSIX install of Claude Desktop keeps what it and its servers create under AppData."""
    return [package / "LocalCache" for package in (local_app_data() / "Packages").glob("Claude_*")]
