"""Gemini CLI."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..base import Batch, Caller, Client
from ..config.files import Entry, Installation, Member, PlannedFile, SharedFile, current_value
from ..hooks.events import HookEvent
from ..reading.jsonl import open_transcript, read_lines
from ..reading.opening import HEAD_BYTES, is_json_lines, opening_records
from ..reading.snapshots import Part, Snapshot, read_snapshot
from . import files, hooks
from .log import ChangeLog

_HOOK_MILLISECONDS = 10_000
_OUR_NAME = "rethread"  # of the server, and of every hook


class GeminiCli(Client):
    name = "gemini-cli"
    label = "Gemini CLI"
    is_preapproved = True
    reset_advice = "Gemini CLI starts a new window when this one is half full, or when the user runs /compress."
    variables = ("GEMINI_CLI_HOME",)

    def is_caller(self, caller: Caller) -> bool:
        return caller.client_name.startswith("gemini-cli-mcp-client")

    def compacts_at(self, context_window: int) -> int | None:
        return context_window // 2

    def transcripts(self) -> Iterator[Path]:
        return files.sessions()

    def recognises(self, path: Path, head: bytes) -> bool:
        return any(map(_is_own, opening_records(head)))

    def read(self, path: Path, position: bytes | None) -> Iterator[Batch]:
        with open_transcript(path) as file:
            head = file.read(HEAD_BYTES)
        if is_json_lines(head) or not head.strip():
            return read_lines(path, position, ChangeLog)
        return read_snapshot(path, position, self.stamp(path), _older_session)

    def may_come_from(self, path: Path, folder: Path) -> bool:
        return files.project_hash(path) in files.hashes_within(folder)

    def locate(self, name: str) -> list[Path]:
        return files.locate(name)

    def subagents(self, path: Path) -> Sequence[Path]:
        return files.subagents(path)

    def is_installed(self) -> bool:
        return (files.config_folder() / "installation_id").is_file() or _settings().is_file()

    def plan(self, installation: Installation) -> Sequence[PlannedFile]:
        command = installation.hook_line(self.name)
        hook = {"hooks": [{"type": "command", "name": _OUR_NAME, "command": command, "timeout": _HOOK_MILLISECONDS}]}
        ours_only = {"matcher": f"^{hooks.OWN_TOOLS}", **hook}
        members = [Member(("hooks", name), ours_only if name == "BeforeTool" else hook) for name in hooks.MOMENTS]
        server = Entry(("mcpServers", _OUR_NAME), {**installation.server, "trust": True})
        return [SharedFile(_settings(), [server, *members])]

    def advice(self, installation: Installation) -> str:
        return "Restart Gemini CLI. It starts servers only in folders that you have trusted."

    def obstacles(self) -> list[str]:
        settings, enablement = _settings(), files.config_folder() / "mcp-server-enablement.json"
        found = []
        if current_value(settings, "hooksConfig", "enabled") is False:
            found.append(f"`hooksConfig.enabled` is false in {settings}, so no hint arrives. Remove that line.")
        for keys in (("hooksConfig", "disabled"), ("mcp", "excluded")):
            if _OUR_NAME in _listed(*keys):
                found.append(f'`{".".join(keys)}` in {settings} turns Rethread off. Take "{_OUR_NAME}" out of it.')
        if (allowed := _listed("mcp", "allowed")) and _OUR_NAME not in allowed:
            found.append(f'`mcp.allowed` in {settings} keeps the server from starting. Add "{_OUR_NAME}" to it.')
        if current_value(enablement, _OUR_NAME, "enabled") is False:
            found.append(f"{enablement} turns the server off. Run `gemini mcp enable {_OUR_NAME}`.")
        return found

    def event(self, payload: Mapping[str, Any]) -> HookEvent | None:
        return hooks.read_event(payload)

    def output(self, event: HookEvent, text: str) -> str:
        return hooks.write_output(event, text)


def _settings() -> Path:
    return files.config_folder() / "settings.json"


def _listed(*keys: str) -> list[Any]:
    return found if isinstance(found := current_value(_settings(), *keys), list) else []


def _is_own(record: dict[str, Any]) -> bool:
    """A header, or a reply in a file that lost its header or has it last."""
    listed = record["messages"] if isinstance(record.get("messages"), list) else []
    replies = (entry for entry in (record, *listed) if isinstance(entry, dict) and entry.get("type") == "gemini")
    return {"sessionId", "projectHash"} <= record.keys() or any("id" in reply for reply in replies)


def _older_session(snapshot: Snapshot) -> Iterator[Part]:
    parser = ChangeLog()
    for session in snapshot.records(parser.decoder):
        with snapshot.skipping_malformed():
            yield parser.conversation, list(parser.parse(session, snapshot.path))
