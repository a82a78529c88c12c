"""Claude Desktop's chat, which has no hooks, no transcript and no conversation id."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from .base import Caller, Client
from .config.files import Entry, Installation, PlannedFile, SharedFile, application_settings

PREFERENCES = (
    "In any chat that runs past a few turns, use Rethread without being asked. After each milestone, and at least "
    "every five turns, save checkpoint.md with write_note: the goal, my requirements in my own words, key facts, "
    "what is done and the next step. Pass the thread name that it returns on every later call. When I cancel or "
    "change something, call record_decision. When I ask to continue an earlier chat, find it with "
    'list_history(scope="all"), then call thread_hint with continue_from.'
)


class ClaudeDesktop(Client):
    name = "claude-desktop"
    label = "Claude Desktop"
    is_chat = True

    def is_caller(self, caller: Caller) -> bool:
        """Desktop's chat, a remote connector, or Cowork, which adds the server's name."""
        name = caller.client_name
        return name in ("claude-ai", "Anthropic/ClaudeAI") or name.startswith("local-agent-mode")

    def is_installed(self) -> bool:
        return config_folder().is_dir()

    def plan(self, installation: Installation) -> Sequence[PlannedFile]:
        server = Entry(("mcpServers", "rethread"), installation.server)
        return [SharedFile(config_folder() / "claude_desktop_config.json", [server])]

    def advice(self, installation: Installation) -> str:
        return (
            "Quit Claude Desktop fully and start it again. In a chat only what the model saves is kept, and a full "
            "chat can save nothing, so paste this into Settings > Profile > Personal preferences:\n\n"
            f"{PREFERENCES}"
        )


def config_folder(platform: str = sys.platform) -> Path:
    if platform == "win32" and (caches := package_caches()):
        return caches[0] / "Roaming" / "Claude"
    return application_settings(platform) / "Claude"


def package_caches() -> list[Path]:
    """On Windows, where an MSIX install keeps what it and its servers create under AppData."""
    return [package / "LocalCache" for package in (local_app_data() / "Packages").glob("Claude_*")]


def local_app_data() -> Path:
    return Path(os.environ.get("LOCALAPPDATA") or Path.home() / "AppData" / "Local")
