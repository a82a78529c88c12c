"""What set-up puts in OpenCode's folder: the server, and our plugin."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from ..base import Setup
from ..config.files import Entry, Installation, OwnFile, PlannedFile, SharedFile
from ..hooks.relay import relay_script
from . import files


class OpenCodeSetup(Setup):
    variables = ("XDG_DATA_HOME",)
    next_step = "Restart OpenCode."

    def is_installed(self) -> bool:
        return files.config_folder().is_dir() or bool(shutil.which("opencode"))

    def plan(self, installation: Installation) -> Sequence[PlannedFile]:
        """Version 2 takes version 1's form of entry, and loads the same plugin file."""
        server = {"type": "local", "command": [*installation.command, "serve"], "environment": dict(installation.env)}
        plugin = relay_script(installation, "opencode", Path(__file__).with_name("plugin.js"))
        config = files.config_folder() / "opencode.jsonc"
        return [
            SharedFile(
                config if config.exists() else config.with_suffix(".json"), [Entry(("mcp", "rethread"), server)]
            ),
            OwnFile(files.config_folder() / "plugins" / "rethread.js", plugin),
        ]
