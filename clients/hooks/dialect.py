"""The hook format that Claude Code began and Codex shares."""

import json
from collections.abc import Mapping
from typing import Any

from .events import Moment

_MOMENTS: dict[str, Moment] = {
    "SubagentStart": "start",
    "UserPromptSubmit": "prompt",
    "PreToolUse": "before_tool",
    "PostToolUse": "after_tools",
    "PostToolBatch": "after_tools",
    "PreCompact": "before_compaction",
    "Stop": "stop",
    "SubagentStop": "stop",
    "SessionEnd": "end",
}
_STARTS: dict[str, Moment] = {"compact": "after_compaction", "clear": "after_clear"}


def strings_of(payload: Mapping[str, Any]) -> dict[str, str]:
    """A placeholder gives a missing field as an empty string, and a command hook gives it as null."""
    return {name: value for name, value in payload.items() if isinstance(value, str) and value}


def moment_of(fields: Mapping[str, str]) -> Moment | None:
    name = fields.get("hook_event_name", "")
    return _STARTS.get(fields.get("source", ""), "start") if name == "SessionStart" else _MOMENTS.get(name)


def specific_output(event_name: str, **fields: object) -> str:
    return json.dumps({"hookSpecificOutput": {"hookEventName": event_name, **fields}}, ensure_ascii=False)
