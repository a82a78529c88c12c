"""Claude Desktop's chat, which has no hooks, no transcript and no conversation id."""

import sys
from collections.abc import Sequence
from pathlib import Path

from .base import Calls, Setup
from .config.files import Installation, PlannedFile, SharedFile, server_entry
from .folders import application_settings, package_caches

PREFERENCES = (
    "In any chat that runs past a few turns, use Rethread without being asked. After each milestone, and at least "
    "every five turns, save checkpoint.md with write_note: the goal, my requirements in my own words, key facts, "
    "what is done and the next step. Pass the thread name that it returns on every later call. When I cancel or "
    "change something, call record_decision. When I ask to continue an earlier chat, find it with "
    'list_history(scope="all"), then call thread_hint with continue_from.'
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
