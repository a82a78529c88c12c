"""VS Code's chat. Its transcripts are not read, so a thread holds what the model saves."""

from collections.abc import Sequence
from pathlib import Path

from ..storage.records import record_key
from .base import Caller, Calls, Setup
from .config.files import STANDING_INSTRUCTIONS, Entry, Installation, OwnFile, PlannedFile, SharedFile
from .folders import application_settings

_EDITIONS = ("Code", "Code - Insiders")
_FILE_NAME = "rethread.instructions.md"
_INSTRUCTIONS = f"""\
---
description: Keeping a long task on track with Rethread
applyTo: "**"
---
This applies if you have Rethread's tools. {STANDING_INSTRUCTIONS}
"""


class VsCodeCalls(Calls):
    client_name = "Visual Studio Code.*"
    meta_key = "vscode.conversationId"

    def fed_thread(self, caller: Caller) -> str | None:
        chat = caller.meta.get(self.meta_key)
        return f"vscode-{record_key(chat) % 16**12:012x}" if chat else None


class VsCodeSetup(Setup):
    next_step = "Open a new chat in VS Code, and trust the server when it asks. Only what the model saves is kept."

    def is_installed(self) -> bool:
        return any(folder.is_dir() for folder in _user_folders())

    def plan(self, installation: Installation) -> Sequence[PlannedFile]:
        server = Entry(("servers", "rethread"), {"type": "stdio", **installation.server})
        # Copilot's sessions read instructions from a folder of their own, and the editor's from its profile.
        planned: list[PlannedFile] = [OwnFile(Path.home() / ".copilot" / "instructions" / _FILE_NAME, _INSTRUCTIONS)]
        for folder in [folder for folder in _user_folders() if folder.is_dir()] or _user_folders()[:1]:
            planned.append(SharedFile(folder / "mcp.json", [server]))
            planned.append(OwnFile(folder / "prompts" / _FILE_NAME, _INSTRUCTIONS))
        return planned


def _user_folders() -> list[Path]:
    return [application_settings() / edition / "User" for edition in _EDITIONS]
