"""What set-up puts in Codex's `config.toml` and `hooks.json`."""

import hashlib
import json
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..base import Setup
from ..config.files import (
    ANYTHING,
    RUNS_RETHREAD,
    Entry,
    Installation,
    ListEntry,
    SharedFile,
    current_value,
    position_of,
    switched_off,
)
from . import files

SERVER = "notes"  # Codex asks only a server of this name for the hint
TOKEN_BUDGET = {
    "enabled": True,
    "guidance_message": (
        "[Rethread] When this window fills it is replaced, with no summary: the next one opens with a short hint and "
        "your checkpoint. Keep checkpoint.md current with write_note (goal, what is done, key facts and ids, next "
        "step), and call record_decision when the user cancels or changes something. Earlier turns stay within reach "
        "of search_history and read_history, so look there before you redo work or ask again."
    ),
    "reminder_threshold_tokens": 6144,
    "reminder_message_template": (
        "[Rethread] About {n_remaining} tokens are left in this window. Save checkpoint.md with write_note, then "
        "call new_context."
    ),
    "auto_compact_fallback_buffer_tokens": 16384,
    "auto_compact_fallback_prompt": (
        "[Rethread] This window is full. Start nothing new: save the goal, progress and next step in checkpoint.md "
        "with one write_note, then call new_context."
    ),
}

_OUR_HOOK = rf"{RUNS_RETHREAD}|\bmcp_tool {SERVER} hook codex\b"
# Codex refuses a placeholder for a field that an event lacks.
_HOOK_FIELDS = {
    "SessionStart": ("source",),
    "UserPromptSubmit": ("prompt",),
    "PostToolUse": (),
    "SubagentStart": (),
    "Stop": (),
    "SubagentStop": (),
}


class CodexSetup(Setup):
    variables = ("CODEX_HOME",)
    can_reset = True

    def is_installed(self) -> bool:
        return files.codex_home().is_dir() or bool(shutil.which("codex"))

    def plan(self, installation: Installation) -> list[SharedFile]:
        server = installation.server | {
            "required": True,  # or the first request can go out before the server is up
            "startup_timeout_sec": 30,
            "omit_tools_from": ["deferred", "code_mode"],
            "env_vars": ["CODEX_HOME", "RETHREAD_PRIVACY_EXCLUDE", "RETHREAD_PRIVACY_REACH", "RETHREAD_PRIVACY_REDACT"],
        }
        server["env"] = server.pop("env")  # a table of its own, which must come last
        budget = TOKEN_BUDGET if installation.reset else None
        entries = list(_hooks(installation))
        hooks = SharedFile(files.codex_home() / "hooks.json", entries)
        settings = [
            Entry(("mcp_servers", SERVER), server),
            Entry(("features", "token_budget"), budget, mark=r"\[Rethread\]", if_taken="yield"),
            *(_trust(hooks.path, entry) for entry in entries),
        ]
        return [hooks, SharedFile(files.codex_home() / "config.toml", settings)]

    def advice(self, installation: Installation) -> str:
        trust = (
            "Codex runs only hooks that are trusted, so set-up marked Rethread's own, and no others, as trusted "
            "(`hooks.state` in config.toml). /hooks in Codex shows them and turns them off. Restart Codex."
        )
        if not installation.reset:
            return trust
        budget = current_value(files.codex_home() / "config.toml", "features", "token_budget")
        if budget is not None and "[Rethread]" not in str(budget):
            return f"{trust}\nYour own `features.token_budget` was left alone. Remove it to get Rethread's."
        return f"{trust}\nCodex lists token budget as under development, and says so when it starts."

    def obstacles(self) -> list[str]:
        config = files.codex_home() / "config.toml"
        places = (
            _place(config.with_name("hooks.json"), _hook_entry(event, None)) for event in (*_HOOK_FIELDS, "SessionEnd")
        )
        switches = [
            ("features", "hooks"),
            ("features", "codex_hooks"),  # its earlier name
            ("mcp_servers", SERVER, "enabled"),
            *((*table, "enabled") for table, is_there in places if is_there),
        ]
        return switched_off(config, *switches)


def _hooks(installation: Installation) -> Iterator[ListEntry]:
    for event, own_fields in _HOOK_FIELDS.items():
        fields = {name: f"${{{name}}}" for name in ("session_id", "cwd", *own_fields)}
        payload = {"hook_event_name": event, **fields, **({"token_budget": True} if installation.reset else {})}
        call = {"server": SERVER, "tool": "hook", "input": {"client": "codex", "payload": payload}}
        matcher = {"matcher": "compact|clear"} if event == "SessionStart" else {}
        yield _hook_entry(event, {**matcher, "hooks": [{"type": "mcp_tool", **call, "timeout": 20}]})
    # By then the server is gone.
    at_exit = {"type": "command", "command": installation.hook_line("codex"), "timeout": 3, "async": False}
    yield _hook_entry("SessionEnd", {"hooks": [at_exit]})


def _hook_entry(event: str, group: dict[str, Any] | None) -> ListEntry:
    return ListEntry(
        ("hooks", event), group, _OUR_HOOK, placeholder={"hooks": []}
    )  # a hook that moved would lose its trust


def _trust(path: Path, hook: ListEntry) -> Entry:
    """Codex keeps a hook's trust as a hash of its settings with every default given."""
    table, is_there = _place(path, hook)
    identity: dict[str, Any] = {"event_name": _event_of(hook), **hook.value}
    canonical = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    digest = f"sha256:{hashlib.sha256(canonical.encode()).hexdigest()}"
    return Entry(table, {"trusted_hash": digest}, ANYTHING if is_there else digest, if_taken="replace")


def _place(path: Path, hook: ListEntry) -> tuple[tuple[str, ...], bool]:
    """The table for a hook's trust and switch, which is named for its place in the file, and whether it is there."""
    index, is_there = position_of(hook, path)
    return ("hooks", "state", f"{path.parent.resolve() / path.name}:{_event_of(hook)}:{index}:0"), is_there


def _event_of(hook: ListEntry) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", hook.keys[-1]).lower()
