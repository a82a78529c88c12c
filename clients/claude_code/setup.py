"""Installing the plugin. Claude Code loads one from its skills folder, so no file of the user's is changed."""

import json
import shutil
from pathlib import Path
from typing import Any

from ..base import Setup
from ..config.files import Installation, OwnFile, switched_off
from . import files

PLUGIN = Path(__file__).with_name("plugin")

_MANIFEST, _SERVERS, _HOOKS, _MOD = ".claude-plugin/plugin.json", ".mcp.json", "hooks/hooks.json", "hooks/reset.js"


class ClaudeCodeSetup(Setup):
    variables = ("CLAUDE_CONFIG_DIR",)
    can_reset = True
    next_step = "Restart Claude Code. It gains /rethread:checkpoint, /rethread:recall and /rethread:hint."

    def is_installed(self) -> bool:
        return files.config_folder().is_dir() or bool(shutil.which("claude"))

    def plan(self, installation: Installation) -> list[OwnFile]:
        """The plugin as it stands in the marketplace, but with this installation's paths and choice of mode."""
        manifest, servers, hooks = (json.loads(_read(name)) for name in (_MANIFEST, _SERVERS, _HOOKS))
        servers["mcpServers"]["rethread"] |= installation.server
        command, *arguments = installation.hook_command("claude-code")
        hooks["hooks"]["SessionEnd"][-1]["hooks"][0] |= {"command": command, "args": arguments}
        if installation.reset:
            manifest["userConfig"]["reset"]["default"] = True
        else:  # and a client from before mods meets nothing that it does not know
            del manifest["userConfig"], hooks["modules"]
        commands = [f"commands/{path.name}" for path in sorted((PLUGIN / "commands").glob("*.md"))]
        texts = {
            **{name: _read(name) for name in commands},
            _MOD: _read(_MOD) if installation.reset else None,
            _HOOKS: _shown(hooks),
            _SERVERS: _shown(servers),
            _MANIFEST: _shown(manifest),
        }
        return [OwnFile(files.config_folder() / "skills" / "rethread" / name, text) for name, text in texts.items()]

    def obstacles(self) -> list[str]:
        settings = files.settings_file()
        no_hooks = switched_off(settings, ("disableAllHooks",), off=True)
        return no_hooks + switched_off(settings, ("enabledPlugins", "rethread@skills-dir"))


def _read(name: str) -> str:
    return (PLUGIN / name).read_text(encoding="utf-8")


def _shown(data: Any) -> str:
    return json.dumps(data, indent=2, ensure_ascii=False) + "\n"
