"""What set-up puts in Pi's folder: the server, and our extension."""

from collections.abc import Sequence
from pathlib import Path

from ..base import Setup
from ..config.files import Installation, OwnFile, PlannedFile, SharedFile, server_entry
from ..hooks.relay import relay_script
from . import files


class PiSetup(Setup):
    variables = ("PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR")
    can_reset = True
    next_step = "Restart Pi, or run /reload in it."

    def is_installed(self) -> bool:
        return files.agent_folder().is_dir()  # other programs are called `pi` too

    def plan(self, installation: Installation) -> Sequence[PlannedFile]:
        folder = files.agent_folder()
        server = server_entry(installation, exposure="direct")
        extension = relay_script(installation, "pi", Path(__file__).with_name("extension.js"), RESET=installation.reset)
        return [SharedFile(folder / "mcp.json", [server]), OwnFile(folder / "extensions" / "rethread.js", extension)]
