"""The templates of OpenCode's slash commands."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ..config.jsonc import JsonText
from ..reading.jsonl import MALFORMED
from ..reading.templates import ANYTHING, Template, templates_in
from . import files

_NAMES = ("command", "commands")
# Enough of each to know it by, and to find its arguments.
_BUILT_IN = (
    ("init", f"Create or update `AGENTS.md` for this repository.{ANYTHING}these):$ARGUMENTS## How to{ANYTHING}"),
    ("init", f"Please analyze this codebase and create an AGENTS.md file containing:{ANYTHING}"),
    ("review", f"You are a code reviewer. Your job is{ANYTHING}Input:$ARGUMENTS---\n\n## Determining{ANYTHING}"),
    ("schedule", f"Manage scheduled prompts for this session.\n\nRequest:$ARGUMENTS\n\nUse the schedule{ANYTHING}"),
)


def templates(folder: str) -> Iterator[Template]:
    """Its own, the user's, and those of a session's folder and the folders above it."""
    yield from _BUILT_IN
    above = [Path(folder), *Path(folder).parents] if folder else []
    homes = [files.config_folder(), *(place / ".opencode" for place in above)]
    yield from templates_in(home / name for home in homes for name in _NAMES)
    for path in (place / name for place in (*homes, *above) for name in ("opencode.json", "opencode.jsonc")):
        with suppress(OSError, *MALFORMED):
            config = JsonText(path.read_text(encoding="utf-8-sig")).data()
            for name, command in (config.get("commands") or config["command"]).items():
                yield name, str(command["template"])
