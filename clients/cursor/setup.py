"""What set-up puts in Cursor's `mcp.json` and `hooks.json`."""

from collections.abc import Sequence

from ..base import Setup
from ..config.files import Default, Installation, ListEntry, PlannedFile, SharedFile, server_entry
from .hooks import MOMENTS
from .reader import config_folder

_HOOK_SECONDS = 10


class CursorSetup(Setup):
    next_step = "Open a new chat in Cursor, and allow Rethread's tools when it asks."

    def is_installed(self) -> bool:
        return config_folder().is_dir()

    def plan(self, installation: Installation) -> Sequence[PlannedFile]:
        hook = {"command": installation.hook_line("cursor"), "timeout": _HOOK_SECONDS}
        hooks = [ListEntry(("hooks", name), hook) for name in MOMENTS]
        return [
            SharedFile(config_folder() / "mcp.json", [Default(("mcpServers",), {}), server_entry(installation)]),
            SharedFile(config_folder() / "hooks.json", [Default(("version",), 1), Default(("hooks",), {}), *hooks]),
        ]
