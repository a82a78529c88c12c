"""What set-up puts in Gemini CLI's `settings.json`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..base import Setup
from ..config.files import (
    Installation,
    ListEntry,
    PlannedFile,
    SharedFile,
    current_value,
    server_entry,
    switched_off,
)
from . import files, hooks

_HOOK_MILLISECONDS = 10_000
_OUR_NAME = "rethread"  # of the server, and of every hook


class GeminiSetup(Setup):
    variables = ("GEMINI_CLI_HOME",)
    next_step = "Restart Gemini CLI. It starts servers only in folders that you have trusted."

    def is_installed(self) -> bool:
        return (files.config_folder() / "installation_id").is_file() or _settings().is_file()

    def plan(self, installation: Installation) -> Sequence[PlannedFile]:
        command = installation.hook_line("gemini-cli")
        hook = {"hooks": [{"type": "command", "name": _OUR_NAME, "command": command, "timeout": _HOOK_MILLISECONDS}]}
        ours_only = {"matcher": f"^{hooks.OWN_TOOLS}", **hook}
        entries = [ListEntry(("hooks", name), ours_only if name == "BeforeTool" else hook) for name in hooks.MOMENTS]
        return [SharedFile(_settings(), [server_entry(installation, trust=True), *entries])]

    def obstacles(self) -> list[str]:
        settings, enablement = _settings(), files.config_folder() / "mcp-server-enablement.json"
        found = switched_off(settings, ("hooksConfig", "enabled"))
        for keys in (("hooksConfig", "disabled"), ("mcp", "excluded")):
            if _OUR_NAME in _listed(*keys):
                found.append(f'`{".".join(keys)}` in {settings} turns Rethread off. Take "{_OUR_NAME}" out of it.')
        if (allowed := _listed("mcp", "allowed")) and _OUR_NAME not in allowed:
            found.append(f'`mcp.allowed` in {settings} keeps the server from starting. Add "{_OUR_NAME}" to it.')
        if current_value(enablement, _OUR_NAME, "enabled") is False:
            found.append(f"{enablement} turns the server off. Run `gemini mcp enable {_OUR_NAME}`.")
        return found


def _settings() -> Path:
    return files.config_folder() / "settings.json"


def _listed(*keys: str) -> list[Any]:
    return found if isinstance(found := current_value(_settings(), *keys), list) else []
