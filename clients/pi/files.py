"""Where Pi keeps its files."""

import glob
import os
import re
import tempfile
from pathlib import Path

from ..folders import chosen_folder

_SAVED_OUTPUT = re.compile(r"pi-[a-z]+-[0-9a-f]{16}\.(?:log|txt)")


def agent_folder() -> Path:
    return chosen_folder("PI_CODING_AGENT_DIR", ".pi/agent").expanduser()


def prompt_folders(project: str) -> list[Path]:
    return [agent_folder() / "prompts", *([Path(project, ".pi", "prompts")] if project else [])]


def sessions(session_id: str | None = None) -> list[Path]:
    """Every session's file, or one session's. Their names begin with the time."""
    pattern = "*.jsonl" if session_id is None else f"*_{glob.escape(session_id)}.jsonl"
    if Path(pattern).name != pattern:
        return []
    found = set(agent_folder().glob(f"sessions/*/{pattern}"))
    if moved := os.environ.get("PI_CODING_AGENT_SESSION_DIR"):
        found.update(Path(moved).expanduser().glob(pattern))
    return sorted(found, key=lambda path: path.name)


def saved_output(recorded: object) -> Path | None:
    """Where the whole of a cut result is. A transcript may name any file, so only Pi's own kind is tried."""
    name = Path(recorded).name if isinstance(recorded, str) else ""
    return Path(tempfile.gettempdir(), name) if _SAVED_OUTPUT.fullmatch(name) else None
