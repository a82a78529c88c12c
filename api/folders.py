"""Where the data folder is.

On Windows it must be outside AppData, where Claude Desktop's package gives its servers private files of their own.
"""

import os
import secrets
import sys
from contextlib import suppress
from pathlib import Path

from ..clients.folders import local_app_data, package_caches
from ..storage.database import DATABASE_FILE

ON_WINDOWS = sys.platform == "win32"

_WINDOWS_NAME = ".rethread"


def data_folder(chosen: Path | None = None) -> Path:
    if not chosen and (variable := os.environ.get("RETHREAD_HOME")):
        chosen = Path(variable).expanduser().absolute()
    if ON_WINDOWS and (not chosen or _is_windows_default(chosen)):
        return _leave_app_data()
    if chosen:
        return chosen
    import platformdirs

    return platformdirs.user_data_path("rethread", appauthor=False)


def names_for(folder: Path) -> list[Path]:
    """All that a client's settings may say to lead to this data folder."""
    return [_windows_folder(), _earlier_folder()] if _is_windows_default(folder) else [folder]


def stores_to_merge(folder: Path) -> list[Path]:
    """The folders that were moved out of AppData, and that this one has yet to take in."""
    found = Path.home().glob(f"{_WINDOWS_NAME}-earlier-*/{DATABASE_FILE}") if _is_windows_default(folder) else ()
    return [database.parent for database in found]


def left_in_app_data(folder: Path) -> list[Path]:
    """The stores that could not be moved yet."""
    return [old for old in _earlier_folders() if (old / DATABASE_FILE).exists()] if _is_windows_default(folder) else []


def _leave_app_data() -> Path:
    """A rename is all or nothing, and Windows refuses it while any program has a file in the folder open."""
    folder, earlier = _windows_folder(), _earlier_folders()
    with suppress(OSError):
        for old in earlier:
            if old == earlier[-1] and not folder.exists():
                old.rename(folder)
            elif (old / DATABASE_FILE).exists():
                old.rename(folder.with_name(f"{_WINDOWS_NAME}-earlier-{secrets.token_hex(4)}"))
    return _earlier_folder() if earlier and not folder.exists() else folder


def _earlier_folders() -> list[Path]:
    """The private ones first, since inside the package they hide the real one."""
    private = [cache / "Local" / "rethread" for cache in package_caches()]
    return [folder for folder in [*private, _earlier_folder()] if folder.is_dir()]


def _is_windows_default(folder: Path) -> bool:
    """Set-up wrote the earlier default into clients' settings, so that counts too."""
    return ON_WINDOWS and folder in (_windows_folder(), _earlier_folder())


def _windows_folder() -> Path:
    return Path.home() / _WINDOWS_NAME


def _earlier_folder() -> Path:
    return local_app_data() / "rethread"
