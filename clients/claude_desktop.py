"""Claude Desktop's chat, which has no hooks, no transcript and no conversation id."""

import sys
from collections.abc import Sequence
from pathlib import Path

from .base import Calls, Setup
from .config.files import Installation, PlannedFile, SharedFile, server_entry
from .folders import application_settings, package_caches

PREFERENCES = (
    "When I am working on something, use Rethread without being asked. Save the chat with write_note in every turn "
    "that brings a new fact, decision or change of mind. When I refer to earlier work, pick it up with thread_hint "
    "before you answer. A one-off question needs neither."
)


class ClaudeDesktopCalls(Calls):
    # Desktop's chat, a remote connector, or Cowork, which adds the server's name.
    client_name = "claude-ai|Anthropic/ClaudeAI|local-agent-mode.*"


class ClaudeDesktopSetup(Setup):
    next_step = (
        "Quit Claude Desktop fully and start it again. In a chat only what the model saves is kept, and a full "
        f"chat can save nothing, so paste this into Settings > Profile > Personal preferences:\n\n{PREFERENCES}"
    )

    def is_installed(self) -> bool:
        return config_folder().is_dir()

    def plan(self, installation: Installation) -> Sequence[PlannedFile]:
        return [SharedFile(config_folder() / "claude_desktop_config.json", [server_entry(installation)])]


def config_folder(platform: str = sys.platform) -> Path:
    if platform == "win32" and (caches := package_caches()):
        return caches[0] / "Roaming" / "Claude"
    return application_settings(platform) / "Claude"
