"""Cursor: the editor's agent and its command."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..base import Batch, Caller, Client
from ..config.files import Default, Entry, Installation, Member, PlannedFile, SharedFile
from ..hooks.dialect import strings_of
from ..hooks.events import HookEvent, Moment
from ..reading.jsonl import read_lines
from ..reading.opening import opening_records
from .transcript import Transcript, is_filed_under

_MOMENTS: dict[str, Moment] = {
    "sessionStart": "start",
    "beforeSubmitPrompt": "prompt",
    "postToolUse": "after_tools",
    "preCompact": "after_compaction",
    "stop": "stop",
    "sessionEnd": "end",
}
_HOOK_SECONDS = 10
_CONVERSATION_ID = re.compile(r"[\w-]+")


class Cursor(Client):
    name = "cursor"
    label = "Cursor"
    reset_advice = "Cursor starts a new window when this one fills, or when the user runs /summarize."

    def is_caller(self, caller: Caller) -> bool:
        return caller.client_name.lower().startswith("cursor")

    def transcripts(self) -> Iterator[Path]:
        return _config_folder().glob("projects/*/agent-transcripts/**/*.jsonl")

    def recognises(self, path: Path, head: bytes) -> bool:
        return any(
            record.keys() <= {"role", "message"} and "role" in record and isinstance(record.get("message"), dict)
            for record in opening_records(head)
        )

    def read(self, path: Path, position: bytes | None) -> Iterator[Batch]:
        return read_lines(path, position, Transcript)

    def may_come_from(self, path: Path, folder: Path) -> bool:
        return is_filed_under(path, folder)

    def locate(self, name: str) -> list[Path]:
        places = ("", f"{name}/", "*/subagents/") if _CONVERSATION_ID.fullmatch(name) else ()
        patterns = (f"projects/*/agent-transcripts/{place}{name}.jsonl" for place in places)
        return next(filter(None, (sorted(_config_folder().glob(pattern)) for pattern in patterns)), [])

    def subagents(self, path: Path) -> Sequence[Path]:
        return sorted(path.parent.glob("subagents/*.jsonl")) if path.parent.name == path.stem else ()

    def is_installed(self) -> bool:
        return _config_folder().is_dir()

    def plan(self, installation: Installation) -> Sequence[PlannedFile]:
        hook = {"command": installation.hook_line(self.name), "timeout": _HOOK_SECONDS}
        hooks = [Member(("hooks", name), hook) for name in _MOMENTS]
        server = Entry(("mcpServers", "rethread"), installation.server)
        return [
            SharedFile(_config_folder() / "mcp.json", [Default(("mcpServers",), {}), server]),
            SharedFile(_config_folder() / "hooks.json", [Default(("version",), 1), Default(("hooks",), {}), *hooks]),
        ]

    def advice(self, installation: Installation) -> str:
        return "Open a new chat in Cursor, and allow Rethread's tools when it asks."

    def event(self, payload: Mapping[str, Any]) -> HookEvent | None:
        fields = strings_of(payload)
        moment = _MOMENTS.get(name := fields.get("hook_event_name", ""))
        if not moment or not (thread := fields.get("conversation_id") or fields.get("session_id")):
            return None
        root = next(iter(payload.get("workspace_roots") or ()), "")
        transcript = fields.get("transcript_path", "")
        return HookEvent(
            moment=moment,
            thread=thread,
            transcript=transcript if transcript.endswith(".jsonl") else "",
            folder=re.sub(r"^/(?=\w:)", "", root),  # on Windows, as in a URL
            heard=moment in ("prompt", "after_tools"),
            lasts=moment != "prompt",  # Cursor takes context with a prompt, but does not promise to
            boundary="never",
            prompt=fields.get("prompt", ""),
            used_tokens=int(payload.get("context_tokens") or 0) or None,
            context_window=int(payload.get("context_window_size") or 0) or None,
            name=name,
        )

    def output(self, event: HookEvent, text: str) -> str:
        if event.moment == "start":  # a call says nothing of its chat, and this text outlasts every compaction
            text = f'Pass thread="{event.thread}" to every Rethread tool in this conversation.'
        output = {"continue": True} if event.moment == "prompt" else {}
        return json.dumps({**output, "additional_context": text} if text else output)


def _config_folder() -> Path:
    return Path.home() / ".cursor"
