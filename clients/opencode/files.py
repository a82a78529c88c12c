"""Where OpenCode keeps its files. It uses the XDG folders on every system."""

import os
from pathlib import Path

from ..folders import chosen_folder


def data_folder() -> Path:
    return chosen_folder("XDG_DATA_HOME", ".local/share") / "opencode"


def config_folder() -> Path:
    usual = chosen_folder("XDG_CONFIG_HOME", ".config") / "opencode"
    return Path(os.environ.get("OPENCODE_CONFIG_DIR") or usual)


def databases() -> list[Path]:
    """The usual one, those of other release channels, and any that the user chose."""
    folder = data_folder()
    chosen = [folder / name] if (name := os.environ.get("OPENCODE_DB")) else []
    return [path for path in dict.fromkeys([*chosen, *sorted(folder.glob("opencode*.db"))]) if path.is_file()]


def saved_output(recorded: str) -> Path | None:
    """Where the whole of a cut result is. A transcript may name any file, so only OpenCode's own are tried."""
    path = Path(os.path.normpath(recorded))
    return path if any(path.is_relative_to(data_folder() / name) for name in ("tool-output", "shell")) else None
