"""Claude Code: the command, and the Code tab of Claude Desktop."""

import asyncio
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ...storage.records import Event
from ..base import Batch, Caller, Client, Identity
from ..config.files import Installation, PlannedFile
from ..hooks.events import HookEvent
from ..reading.jsonl import read_end, read_lines
from ..reading.opening import opening_records
from . import files, forks, hooks, setup
from .transcript import Transcript

_TOOL_USE_ID = "claudecode/toolUseId"
_MODS_CALL = "toolu_plugin_"  # how its id starts; a hook's call has none
_OWN_FIELDS = {"parentUuid", "leafUuid", "isSnapshotUpdate"}
_OPENING_TYPES = ("user", "assistant", "queue-operation", "mode")
_SECONDS_TO_FIND_CALL = 10
_MOST_EXPECTED_CALLS = 200
_LARGEST_USED_WINDOW = 400_000
_COMPACTION_RESERVE = 33_000


class ClaudeCode(Client):
    name = "claude-code"
    label = "Claude Code"
    is_preapproved = True
    forks_by_copying = True
    reset_advice = "Claude Code starts a new window when this one fills, or when the user runs /compact."
    variables = ("CLAUDE_CONFIG_DIR",)
    can_reset = writes_late = lists_hook_tool = True

    def __init__(self) -> None:
        self._last_caller: Path | None = None
        self._expected: dict[str, Identity] = {}  # by tool use id
        self._cleared = ""  # each client has a server of its own

    def is_caller(self, caller: Caller) -> bool:
        return caller.client_name == "claude-code" or _TOOL_USE_ID in caller.meta

    def is_models_call(self, caller: Caller) -> bool:
        return not str(caller.meta.get(_TOOL_USE_ID, _MODS_CALL)).startswith(_MODS_CALL)

    async def identify(self, caller: Caller) -> Identity | None:
        """The thread that a hook announced this very call for, or else the transcript that holds it.

        The session id in the environment is no use: it is stale after /clear and wrong under --continue.
        """
        tool_use_id = caller.meta.get(_TOOL_USE_ID)
        if not isinstance(tool_use_id, str):
            return None
        if expected := self._expected.pop(tool_use_id, None):
            return expected
        started = time.monotonic()
        # The call's record is written only when the model's response ends.
        while not (path := self._find_call(tool_use_id, waited := time.monotonic() - started)):
            if waited > _SECONDS_TO_FIND_CALL:
                return None
            await asyncio.sleep(0.005 + waited / 5)
        self._last_caller = path
        return Identity(files.thread_of(path), path)

    def _find_call(self, tool_use_id: str, waited: float) -> Path | None:
        if self._last_caller and files.holder_of_call(tool_use_id, [self._last_caller]):
            return self._last_caller
        own = files.project_folder()
        # A long path gets a shortened folder name, and a session can move to a worktree.
        projects = [own] if own.is_dir() and waited < 1 else list(files.projects_folder().glob("*/"))
        return files.holder_of_call(tool_use_id, files.active_transcripts(projects))

    def compacts_at(self, context_window: int) -> int | None:
        limit = min(context_window, setup.chosen_window() or _LARGEST_USED_WINDOW) - _COMPACTION_RESERVE
        return limit if limit > 0 else None

    def transcripts(self) -> Iterator[Path]:
        return files.projects_folder().rglob("*.jsonl")

    def recognises(self, path: Path, head: bytes) -> bool:
        return any(
            record.keys() & _OWN_FIELDS or ("sessionId" in record and record.get("type") in _OPENING_TYPES)
            for record in opening_records(head)
        )

    def read(self, path: Path, position: bytes | None) -> Iterator[Batch]:
        return read_lines(path, position, Transcript)

    def read_end(self, path: Path) -> list[Event]:
        return read_end(path, Transcript)

    def locate(self, name: str) -> list[Path]:
        return files.locate(name)

    def origins(self, path: Path) -> Sequence[Path]:
        if (folder := files.session_folder(path)) in path.parents:
            return [folder.with_name(f"{folder.name}.jsonl")]
        return forks.originals(path)

    def subagents(self, path: Path) -> Sequence[Path]:
        return files.subagent_transcripts(path)

    def is_installed(self) -> bool:
        return files.config_folder().is_dir() or bool(shutil.which("claude"))

    def plan(self, installation: Installation) -> Sequence[PlannedFile]:
        return setup.plugin_files(installation, self.name)

    def advice(self, installation: Installation) -> str:
        return "Restart Claude Code. It gains /rethread:checkpoint, /rethread:recall and /rethread:hint."

    def obstacles(self) -> list[str]:
        return setup.obstacles()

    def event(self, payload: Mapping[str, Any]) -> HookEvent | None:
        event = hooks.read_event(payload, self._cleared)
        if event and event.moment in ("clear", "after_clear"):
            self._cleared = event.thread if event.moment == "clear" else ""
        return event

    def output(self, event: HookEvent, text: str) -> str:
        return hooks.write_output(event, text)

    def expect_call(self, event: HookEvent) -> None:
        self._expected[event.call_id] = Identity(event.thread, Path(event.transcript) if event.transcript else None)
        if len(self._expected) > _MOST_EXPECTED_CALLS:  # another hook refused them
            del self._expected[next(iter(self._expected))]
